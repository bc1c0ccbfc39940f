"""Parquet files as a table that is read a batch at a time."""

import glob
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow
import pyarrow.dataset
from pyarrow.parquet import ParquetFile

from ..columns.values import Values
from .tables import Table

READ_BYTES = 1 << 16

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def listed(names: str | Sequence[str] | None) -> Sequence[str]:
    return [] if names is None else [names] if isinstance(names, str) else names


def open_files(paths: Paths) -> Any:
    """A file, a folder, a glob or a list of files. Folders and globs are read in order of name."""
    source: str | list[str]
    if isinstance(paths, (str, os.PathLike)):
        path = os.path.abspath(os.path.expanduser(paths))
        source = path if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    else:
        source = [os.path.abspath(os.path.expanduser(path)) for path in paths]
    files = pyarrow.dataset.dataset(source, format="parquet", partitioning="hive")
    if not files.files:
        raise FileNotFoundError(f"No Parquet file matches {paths}.")
    schemas = {part.path: part.physical_schema for part in files.get_fragments()}
    first, *others = schemas
    for path in others:
        if differing := set(schemas[first].names) ^ set(schemas[path].names):
            raise ValueError(f"{first} and {path} do not both have {sorted(differing)}.")
    schema = pyarrow.unify_schemas([files.schema, *schemas.values()], promote_options="permissive")
    return files.replace_schema(schema)


class ParquetTable(Table):
    is_from_python = False

    def __init__(self, files: Any, left_out: Sequence[str]) -> None:
        names = files.schema.names
        for name in left_out:
            if name not in names:
                raise ValueError(f"The files have no column {name!r}. They have {names[:50]}.")
        index = (files.schema.pandas_metadata or {}).get("index_columns", [])
        self._files = files
        self._names = [name for name in names if name not in left_out and name not in index]
        super().__init__(files.count_rows(), len(self._names), self._names)

    def read_columns(self, names: str | Sequence[str] | None) -> Any:
        """Whole columns, such as the target."""
        columns = [self._read_column(name) for name in listed(names)]
        return np.column_stack(columns) if columns else None

    def _read_column(self, name: str) -> np.ndarray:
        column = self._files.to_table(columns=[name])[0]
        if not (pyarrow.types.is_primitive(column.type) or column.null_count):
            # Rows of one label share one Python object.
            coded = column.combine_chunks().dictionary_encode()
            return np.asarray(coded.dictionary)[np.asarray(coded.indices)]
        return np.asarray(column)

    def batches(self, positions: Sequence[int], size: int) -> Iterator[list[Values]]:
        names = [self._names[position] for position in positions]
        kinds = {field.name: field.type for field in self._files.schema}
        for part in self._files.get_fragments():
            from_folders = pyarrow.dataset.get_partition_keys(part.partition_expression)
            # Arrow's dataset scanner reads far ahead of a slow consumer; a buffered file does not.
            with ParquetFile(part.path, buffer_size=READ_BYTES, pre_buffer=False) as file:
                stored = set(file.schema_arrow.names)
                for batch in file.iter_batches(size, columns=[n for n in names if n in stored]):
                    yield [
                        batch[name].cast(kinds[name])
                        if name in stored
                        else pyarrow.repeat(
                            pyarrow.scalar(from_folders.get(name), kinds[name]), len(batch)
                        )
                        for name in names
                    ]
