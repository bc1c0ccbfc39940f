"""Writing batches of predictions as CSV, JSON Lines or Parquet."""

import csv
import gzip
import io
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import compute
from pyarrow.parquet import ParquetWriter

from ..kernels.files import write_atomically
from .cells import matches, only
from .sources import FOREIGN, is_text

_FORMULA = r"(?s)^\s*[-+=@]."
_SIGNED_NUMBER = r"^\s*[-+][\d.,]*\d([eE][-+]?\d+)?\s*$"


def _as_cells(column: Any) -> list[str | None]:
    """A spreadsheet would run text that opens like a formula, unless an apostrophe comes first."""
    texts = column.cast(pyarrow.string())
    if is_text(column.type):
        is_formula = compute.and_not(matches(texts, _FORMULA), matches(texts, _SIGNED_NUMBER))
        texts = compute.if_else(is_formula, compute.utf8_replace_slice(texts, 0, 0, "'"), texts)
    return texts.to_pylist()


def _csv_texts(batches: Iterable[Any], separator: str) -> Iterator[str]:
    for index, batch in enumerate(batches):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        if index == 0:
            writer.writerow(_as_cells(pyarrow.array(batch.schema.names)))
        writer.writerows(zip(*map(_as_cells, batch.columns), strict=True))
        yield text.getvalue()


def _json_texts(batches: Iterable[Any]) -> Iterator[str]:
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


def write_batches(batches: Iterator[Any], path: Path | None, as_json: bool) -> None:
    """The file's name decides its format. There is at least one batch."""
    name = path.name.lower() if path else ""
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in FOREIGN:
        raise ValueError(f"Cannot write {path}: name it .csv, .csv.gz, .tsv, .jsonl or .parquet.")
    with ExitStack() as stack:
        stream: Any = stack.enter_context(write_atomically(path)) if path else sys.stdout.buffer
        if name.endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        if suffix == ".parquet":
            first = next(batches)
            writer = stack.enter_context(ParquetWriter(stream, first.schema))
            for batch in chain([first], batches):
                writer.write_batch(batch)
            return
        if as_json or suffix in (".jsonl", ".json"):
            texts = _json_texts(batches)
        else:
            texts = _csv_texts(batches, "\t" if suffix == ".tsv" else ",")
        stream.writelines(text.encode() for text in texts)
        stream.flush()
