"""Writing batches of predictions as CSV, JSON Lines or Parquet."""

import gzip
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow
from pyarrow import compute, csv
from pyarrow.parquet import ParquetWriter

from ..kernels.files import write_atomically
from ..reading.texts import Values, is_text, matches, only

_UNWRITTEN = ".xlsx", ".xlsm", ".xls", ".ods", ".feather", ".arrow", ".zip", ".bz2", ".xz"
_FORMULA = r"(?s)^\s*[-+=@]."
_SIGNED_NUMBER = r"^\s*[-+][\d.,]*\d([eE][-+]?\d+)?\s*$"


def _as_cells(column: Values) -> Values:
    """A spreadsheet would run text that opens like a formula, unless an apostrophe comes first."""
    if pyarrow.types.is_floating(column.type) or pyarrow.types.is_integer(column.type):
        return column
    texts = column.cast(pyarrow.string())
    if is_text(column.type) and matches(texts.unique(), _FORMULA).true_count:
        is_formula = compute.and_not(matches(texts, _FORMULA), matches(texts, _SIGNED_NUMBER))
        texts = compute.if_else(is_formula, compute.utf8_replace_slice(texts, 0, 0, "'"), texts)
    return texts


def _write_csv(columns: list[Values], stream: IO[bytes], separator: str) -> None:
    """Arrow quotes all texts or none, so they are quoted in a batch where one needs it."""
    cells = list(map(_as_cells, columns))
    special = f'[{separator}"\r\n]' + "|^$" * (len(cells) == 1)  # a blank line would be no row
    quotes = any(matches(each.unique(), special).true_count for each in cells if is_text(each.type))
    style = "needed" if quotes else "none"
    options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=style)
    csv.write_csv(pyarrow.record_batch(cells, [""] * len(cells)), stream, options)


def _json_texts(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    for batch in batches:
        columns = [
            only(column, compute.is_finite(column))
            if pyarrow.types.is_floating(column.type)
            else column
            for column in batch.columns
        ]
        rows = pyarrow.record_batch(columns, batch.schema.names).to_pylist()
        yield "".join(encode(row) + "\n" for row in rows)


def write_batches(batches: Iterator[pyarrow.RecordBatch], path: Path | None, as_json: bool) -> None:
    """The file's name decides its format. There is at least one batch."""
    name = path.name.lower() if path else ""
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in _UNWRITTEN:
        raise ValueError(f"Cannot write {path}: name it .csv, .csv.gz, .tsv, .jsonl or .parquet.")
    with ExitStack() as stack:
        stream: Any = stack.enter_context(write_atomically(path)) if path else sys.stdout.buffer
        if name.endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        first = next(batches)
        batches = chain([first], batches)
        if suffix == ".parquet":
            writer = stack.enter_context(ParquetWriter(stream, first.schema))
            for batch in batches:
                writer.write_batch(batch)
        elif as_json or suffix in (".jsonl", ".json"):
            stream.writelines(text.encode() for text in _json_texts(batches))
        else:
            header = [pyarrow.array([name]) for name in first.schema.names]
            for columns in chain([header], (batch.columns for batch in batches)):
                _write_csv(columns, stream, "\t" if suffix == ".tsv" else ",")
        stream.flush()
