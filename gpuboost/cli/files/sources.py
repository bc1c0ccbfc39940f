"""CSV and Parquet files as streams of named columns. A CSV's cells are all text."""

import difflib
import glob
import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import reduce
from itertools import product
from typing import Any

import duckdb
import pyarrow
from pyarrow import compute

from ...columns.values import Values
from ...data.parquet import ParquetTable, open_files
from ..arguments import FileArguments

BATCH_CELLS = 1 << 20
MOST_BATCH_ROWS = 1 << 16
TITLE_ROWS = 50  # the most that may stand above a header
# Formats that are not read or written, and that CSV under their name would be mistaken for.
FOREIGN = (".xlsx", ".xlsm", ".xls", ".ods", ".feather", ".arrow", ".zip", ".bz2", ".xz")

Batch = dict[str, Values]  # Arrow arrays of one length, by name

# On one thread DuckDB reads no further ahead than it is asked to, so memory stays constant.
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
    "temp_directory": "",
}
# Titles and blank lines have too few cells. Those that they lack are null; an empty cell is not.
_READ = """
    FROM read_csv({}, header = false, all_varchar = true, quote = '"', escape = '"', comment = '',
                  null_padding = true, nullstr = chr(0), allow_quoted_nulls = false,
                  buffer_size = 4200000, hive_partitioning = false)
"""


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _batch_rows(n_columns: int) -> int:
    return min(max(BATCH_CELLS // n_columns, 2048), MOST_BATCH_ROWS)


class Source(ABC):
    title: str  # as the user gave it
    paths: list[str]
    names: list[str]

    @abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """Some columns, in the order of their rows. No batch is empty."""

    def require(self, names: Sequence[str], purpose: str) -> None:
        known = set(self.names)
        for name in names:
            if name not in known:
                lowered = {other.lower(): other for other in self.names}
                close = difflib.get_close_matches(name.lower(), lowered, 1, 0.75)
                advice = (
                    f"Did you mean {lowered[close[0]]!r}?"
                    if close
                    else f"Its columns are {self.names[:30]}."
                )
                raise ValueError(f"{self.title} has no column {name!r}, {purpose}. {advice}")

    def listed(self, items: Sequence[str], option: str) -> list[str]:
        """The columns that an option names. Commas part names, unless they belong to one."""
        names: list[str] = []
        for item in items:
            names += [item] if item in self.names else map(str.strip, item.split(","))
        self.require(names, f"which {option} names")
        return list(dict.fromkeys(names))


class ParquetSource(Source):
    def __init__(self, title: str) -> None:
        self.title = title
        try:
            files = open_files(title)
        except pyarrow.ArrowException as error:
            raise ValueError(f"{title} cannot be read as Parquet: {error}") from error
        index = (files.schema.pandas_metadata or {}).get("index_columns", [])
        self.index = [name for name in index if isinstance(name, str)]
        self.files = files.replace_schema(files.schema.remove_metadata())
        self.paths, self.names = [title, *files.files], files.schema.names

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        if self.files.count_rows():
            table = ParquetTable(self.files, [])
            positions = [self.names.index(name) for name in names]
            for columns in table.batches(positions, _batch_rows(len(names))):
                yield dict(zip(names, columns, strict=True))


def is_text(kind: pyarrow.DataType) -> bool:
    kind = kind.value_type if pyarrow.types.is_dictionary(kind) else kind
    return kind in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view())


class CsvSource(Source):
    """`expected` are names that tell the header from the titles above it."""

    def __init__(
        self, title: str, paths: list[str], expected: Sequence[str], dialect: dict[str, str | None]
    ) -> None:
        self.title, self.paths, self._dialect = title, paths, dialect
        self._expected = {name.strip(): name for name in expected}
        self._headers = {path: self._find_header(path) for path in paths}
        first = self._headers[paths[0]][1]
        self.names = [name for name in first if name]
        self.n_unnamed = len(first) - len(self.names)
        for path, (_, names) in self._headers.items():
            if differing := set(names) ^ set(first):
                raise ValueError(f"{paths[0]} and {path} do not both have {sorted(differing)}.")

    def _scan(self, path: str, size: int, in_blocks: bool) -> Iterator[pyarrow.RecordBatch]:
        arguments = [_quoted(glob.escape(os.path.abspath(path))), f"parallel = {in_blocks}"]
        arguments += [f"{name} = {_quoted(text)}" for name, text in self._dialect.items() if text]
        with duckdb.connect(config=_SETTINGS) as connection:
            connection.execute("SET enable_progress_bar = false")
            rows = connection.sql(_READ.format(", ".join(arguments)))
            if not in_blocks and not path.endswith((".gz", ".zst")):
                # This scan keeps the bytes it has passed, up to the limit if it can reread them.
                connection.execute(f"SET memory_limit = '{128 + len(rows.columns)}MB'")
            yield from rows.to_arrow_reader(size)

    def _read(self, path: str, size: int) -> Generator[pyarrow.RecordBatch, None, None]:
        """DuckDB's scan in blocks takes constant memory, but stops at a line break in a cell."""
        n_done = 0
        try:
            try:
                for batch in self._scan(path, size, in_blocks=True):
                    n_done += len(batch)
                    yield batch
            except (duckdb.Error, OSError) as error:
                if "quoted new lines" not in str(error):
                    raise
                for batch in self._scan(path, size, in_blocks=False):
                    if n_done < len(batch):
                        yield batch.slice(n_done)
                    n_done = max(n_done - len(batch), 0)
        except (duckdb.Error, OSError) as error:
            raise ValueError(f"{path} cannot be read as CSV. {_cause(error)}") from error

    def _find_header(self, path: str) -> tuple[int, list[str]]:
        """The number of rows up to the data, and the names."""
        with closing(self._read(path, TITLE_ROWS + 1)) as batches:
            columns = [column.to_pylist() for column in next(batches, ())]
        rows = [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]
        widths = [sum(map(bool, row)) for row in rows]
        if not any(widths):
            raise ValueError(f"{path} is empty.")
        full = [at for at, width in enumerate(widths) if 2 * width > max(widths)]
        at = next((at for at in full if self._expected.keys() & rows[at]), None)
        if at is None:
            self._refuse_joined_names(path, rows)
            at = full[0]
        width = sum(column[at] is not None for column in columns)
        names = [self._expected.get(name, name) for name in rows[at][:width]]
        repeated = [name for name, count in Counter(names).items() if name and count > 1]
        if repeated and (self._expected.keys() & rows[at] or not self._expected):
            raise ValueError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
        return at + 1, names

    def _refuse_joined_names(self, path: str, rows: list[list[str]]) -> None:
        for (cell, *_), mark in product(rows, ";\t,|"):
            if mark in cell and self._expected.keys() & [n.strip(' "') for n in cell.split(mark)]:
                commas = " and, for decimal commas, `--decimal ,`" if mark == ";" else ""
                raise ValueError(
                    f"The header of {path} is read as one name, {cell[:60]!r}. Check that its "
                    f"quotes are closed, or pass `--separator {mark!r}`{commas}."
                )

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for path, (n_above, header) in self._headers.items():
            positions, first = {name: at for at, name in enumerate(header)}, 0
            for batch in _read_ahead(self._read(path, _batch_rows(len(header)))):
                rows, n_above = _filled(batch.slice(n_above)), 0
                _check_widths(rows, header, path, first)
                if len(rows):
                    yield {name: rows.column(positions[name]) for name in names}
                first += len(rows)


def _read_ahead(
    batches: Generator[pyarrow.RecordBatch, None, None],
) -> Iterator[pyarrow.RecordBatch]:
    """The next batch is read while this one is used."""
    with closing(batches), ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _filled(rows: pyarrow.RecordBatch) -> pyarrow.RecordBatch:
    """Without the empty rows. In a file of one column, a quoted empty cell is a missing value."""

    def is_filled(column: Values) -> Values:
        return compute.not_equal(compute.utf8_trim_whitespace(column), "").fill_null(False)

    if rows.num_columns == 1 or is_filled(rows.column(0)).true_count == len(rows):
        return rows
    return rows.filter(reduce(compute.or_, map(is_filled, rows.columns)))


def _check_widths(rows: pyarrow.RecordBatch, header: list[str], path: str, first: int) -> None:
    """A row of another width is cut short, or has its cells under the wrong names."""
    last_named = max(at for at, name in enumerate(header) if name)
    is_ragged = rows.column(last_named).is_null()
    if rows.num_columns > len(header):
        is_ragged = compute.or_(is_ragged, rows.column(len(header)).is_valid())
    if is_ragged.true_count:
        row = compute.index(is_ragged, True).as_py()
        cells = [column[row].as_py() for column in rows.columns if column[row].is_valid]
        raise ValueError(
            f"{path}: Row {first + row + 1:,}, which opens with {cells[0][:40]!r}, has "
            f"{len(cells)} cell(s), but the header has {len(header)}. Mend or drop the row."
        )


def _cause(error: Exception) -> str:
    """DuckDB's finding, without its advice, which is about options that this command lacks."""
    finding = re.split(r"Possible [fFsS]|The search space|\n\n", str(error))[0]
    finding = re.sub(r"Original Line:.*|^[\w ]*Error: ", "", finding)
    advice = (
        "Save it as UTF-8, or pass --encoding."
        if re.search("unicode|encod", finding, re.IGNORECASE)
        else "Check that the file is whole, and its rows alike in their cells and line ends."
    )
    return f"{' '.join(finding.split()).rstrip('.')}. {advice}"


def open_source(title: str, expected: Sequence[str], given: FileArguments) -> Source:
    title = os.path.expanduser(title)
    if os.path.isdir(title):
        return ParquetSource(title)
    paths = [title] if os.path.exists(title) else sorted(glob.glob(title, recursive=True))
    if not paths:
        raise FileNotFoundError(f"No file is named or matches {title}.")
    if not os.path.isfile(paths[0]):
        raise ValueError(f"{paths[0]} is not a regular file. Name a file, a folder or their glob.")
    with open(paths[0], "rb") as stream:
        if stream.read(4) == b"PAR1":
            return ParquetSource(title)
    if paths[0].lower().endswith((*FOREIGN, ".json", ".jsonl")):
        raise ValueError(f"{paths[0]} is in a format that is not read. Save it as CSV or Parquet.")
    dialect = {"encoding": given.encoding, "sep": given.separator}
    parts = [part for name in expected for part in (name, *name.split(",")) if part.strip()]
    return CsvSource(title, paths, parts, dialect)
