"""Parquet files, read a batch at a time."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import unquote

import pyarrow
from pyarrow import types

from .options import Options
from .sources import Batch, Paths, Source
from .texts import Values, cast_or_none, is_text, matches

READ_BYTES = 1 << 16
BATCH_CELLS = 1 << 20
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


def batch_rows(n_columns: int) -> int:
    return min(max(BATCH_CELLS // n_columns, 2048), 1 << 16)


def _open(path: str) -> "pyarrow.parquet.ParquetFile":
    """Buffered, since Arrow's scanner reads far ahead. Nanoseconds would wrap the year 9999."""
    from pyarrow.parquet import ParquetFile

    settings = {"pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    return ParquetFile(path, buffer_size=READ_BYTES, **settings)


def _files_in(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    names = [name for name in os.listdir(path) if not name.startswith((".", "_"))]
    return sorted(each for name in names for each in _files_in(os.path.join(path, name)))


def _folder_keys(paths: Paths, files: list[str]) -> dict[str, Values]:
    """For folders such as `region=north` below the path that was given, each file's value."""
    if isinstance(paths, (str, os.PathLike)):
        base = os.path.expanduser(paths)
        base = base if os.path.exists(base) else os.path.dirname(re.split(r"[*?\[]", base)[0])
    else:
        base = os.path.commonpath(list(map(os.path.abspath, files)))
    folders = [os.path.relpath(file, base or ".").split(os.sep)[:-1] for file in files]
    pairs = ([part.partition("=") for part in own if "=" in part] for own in folders)
    keys = [{unquote(name): unquote(value) for name, _, value in own} for own in pairs]
    columns = {}
    for name in {name: None for own in keys for name in own}:
        texts = pyarrow.array(
            [own.get(name) if own.get(name) != _NO_KEY else None for own in keys], "string"
        )
        are_whole = not matches(texts, r"^(0|-?[1-9]\d*)$").false_count
        whole = cast_or_none(texts, pyarrow.int64()) if are_whole else None
        columns[name] = texts if whole is None else whole
    return columns


def _common_type(kinds: set[pyarrow.DataType]) -> pyarrow.DataType:
    """A column stays a category only if it is one in every file."""
    kinds = kinds - {pyarrow.null()} or kinds
    if len(kinds) == 1:
        return kinds.pop()
    plain = [kind.value_type if types.is_dictionary(kind) else kind for kind in kinds]
    schemas = [pyarrow.schema({"": pyarrow.large_string() if is_text(k) else k}) for k in plain]
    common = pyarrow.unify_schemas(schemas, promote_options="permissive").types[0]
    return pyarrow.dictionary("int32", common) if all(map(types.is_dictionary, kinds)) else common


class ParquetSource(Source):
    def __init__(self, paths: Paths, options: Options) -> None:
        super().__init__(paths, options)
        self.files = [os.path.abspath(each) for path in self.paths for each in _files_in(path)]
        if not self.files:
            raise FileNotFoundError(f"No Parquet file matches {paths}.")
        schemas, self.n_groups, self.n_rows = {}, [], 0
        for path in self.files:
            try:
                with _open(path) as file:
                    schemas[path], self.n_rows = (
                        file.schema_arrow,
                        self.n_rows + file.metadata.num_rows,
                    )
                    self.n_groups.append(file.num_row_groups)
            except pyarrow.ArrowException as error:
                raise ValueError(f"{path} cannot be read as Parquet: {error}") from error
            first = schemas[self.files[0]]
            if differing := set(first.names) ^ set(schemas[path].names):
                raise ValueError(
                    f"{self.files[0]} and {path} do not both have {sorted(differing)}."
                )
        if len(set(first.names)) < len(first.names):
            raise ValueError(f"{self.title} has two columns of one name. Rename one.")
        self.types = {}
        for name in first.names:
            kinds = {schema.field(name).type for schema in schemas.values()}
            try:
                self.types[name] = _common_type(kinds)
            except pyarrow.ArrowException as error:
                found = " and ".join(sorted(map(str, kinds)))
                raise ValueError(f"The files of {self.title} hold {name!r} as {found}.") from error
        self._keys = {
            k: v for k, v in _folder_keys(paths, self.files).items() if k not in self.types
        }
        self.types |= {name: values.type for name, values in self._keys.items()}
        self.names, self.paths = list(self.types), [*self.paths, *self.files]
        index = (first.pandas_metadata or {}).get("index_columns", [])
        self.unwanted = [name for name in index if name in self.names]

    def holds_text(self, name: str) -> bool:
        return is_text(self.types[name])

    def batches(
        self, names: Sequence[str], plain: Collection[str] = (), size: int | None = None
    ) -> Iterator[Batch]:
        for number in range(len(self.files)):
            yield from self.read(number, None, names, size or batch_rows(len(names)))

    def read(
        self, number: int, group: int | None, names: Sequence[str], size: int
    ) -> Iterator[Batch]:
        """One file, or one of its row groups."""
        stored = [name for name in names if name not in self._keys]
        with _open(self.files[number]) as file:
            for batch in file.iter_batches(size, None if group is None else [group], stored):
                yield {
                    name: pyarrow.repeat(self._keys[name][number], len(batch))
                    if name in self._keys
                    else self._widened(batch[name], self.types[name])
                    for name in names
                }

    @staticmethod
    def _widened(values: Values, kind: pyarrow.DataType) -> Values:
        return (
            values if values.type == kind else values.cast(kind, safe=not types.is_floating(kind))
        )
