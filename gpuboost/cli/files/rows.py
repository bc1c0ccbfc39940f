"""From a source to typed batches, and to a table and its targets for an estimator."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow
from pyarrow import compute
from pyarrow.parquet import ParquetWriter

from ...columns.base import NUMBER, TEXT
from ...columns.values import Values
from ...data.examples import Given
from ...data.parquet import ParquetTable, open_files
from ...errors import Fault
from ...kernels.files import write_atomically
from ...model.schema import Schema
from .cells import Reading, Spelling, column_threads, read_cells
from .evidence import Evidence
from .layout import Layout, Roles, label_reading
from .sources import Batch, CsvSource, ParquetSource, Source, is_text


class Reader(NamedTuple):
    source: Source
    readings: dict[str, Reading]  # a Parquet column that is not text needs none
    spelling: Spelling
    unjudged: Mapping[str, Evidence] = {}  # `open_rows` adds their readings

    def parses(self, name: str) -> bool:
        """A Parquet file keeps its own types, unless it has text where something else is due."""
        if not isinstance(self.source, ParquetSource):
            return True
        wanted = self.readings.get(name, Reading(TEXT))
        is_converted = wanted.kind != TEXT or wanted.is_cleaned
        return is_converted and is_text(self.source.files.schema.field(name).type)

    def batches(
        self, names: Sequence[str], untouched: Sequence[str] = ()
    ) -> Iterator[tuple[Batch, Batch]]:
        """The typed columns `names`, and the columns `untouched` as the file has them."""
        first, parsed = 0, [name for name in names if self.parses(name)]

        def read(name: str, texts: Values) -> Values:
            if name not in self.readings:
                return self.unjudged[name].add(texts)
            return read_cells(texts, self.readings[name], self.spelling, name, first)

        with column_threads() as threads:
            for raw in self.source.batches(list(dict.fromkeys([*names, *untouched]))):
                typed = {name: raw[name] for name in names}
                with naming(self.source.title):
                    typed |= zip(
                        parsed, threads.map(read, parsed, map(raw.get, parsed)), strict=True
                    )
                yield typed, {name: raw[name] for name in untouched}
                first += len(raw[names[0]])


@contextmanager
def naming(title: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{title}: {error}") from error


def role_readings(roles: Roles, target: Reading) -> dict[str, Reading]:
    readings = dict.fromkeys(roles.names, Reading(NUMBER))
    return (
        readings | dict.fromkeys(roles.group, Reading(TEXT)) | dict.fromkeys(roles.target, target)
    )


def reader_like_training(
    source: Source, layout: Layout, schema: Schema, classes: np.ndarray | None
) -> tuple[Reader, list[str]]:
    """A reader of more labelled rows for a model, and the names of its features."""
    features, target = layout.features(schema, source, ()), Reading(NUMBER)
    if classes is not None and len(layout.roles.target) == 1:
        target = label_reading(classes, layout)
    readings = role_readings(layout.roles, target) | features
    return Reader(source, readings, layout.spelling), list(features)


def _spool(reader: Reader, names: Sequence[str], path: str) -> None:
    batches = (pyarrow.record_batch(typed) for typed, _ in reader.batches(names))
    first = next(batches, None)
    if first is None:
        raise ValueError(f"{reader.source.title} has a header but no rows.")
    texts = [field.name for field in first.schema if is_text(field.type)]
    packing = {"use_dictionary": texts, "compression": "none"}  # numbers pack slowly, and little
    with (
        write_atomically(path) as stream,
        ParquetWriter(stream, first.schema, write_statistics=False, **packing) as writer,
    ):
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)


@contextmanager
def open_rows(
    reader: Reader, features: Sequence[str], roles: Roles
) -> Iterator[tuple[ParquetTable, Given]]:
    """Training passes over a table several times, so text is parsed once, to a temporary file."""
    source, names = reader.source, list(dict.fromkeys([*features, *roles.names]))
    with tempfile.TemporaryDirectory(prefix="gpuboost-") as folder:
        if isinstance(source, CsvSource) or any(map(reader.parses, names)):
            path = os.path.join(folder, "rows.parquet")
            _spool(reader, names, path)
            with naming(source.title):
                reader.readings.update({n: each.verdict() for n, each in reader.unjudged.items()})
            if not all(each.has_read_rightly() for each in reader.unjudged.values()):
                os.remove(path)
                _spool(reader, names, path)
            files = open_files(path)
        else:
            assert isinstance(source, ParquetSource)
            files = source.files
            if not files.count_rows():
                raise ValueError(f"{source.title} has no rows.")
        table = ParquetTable(files, list(set(files.schema.names) - set(features)))
        for role, columns in roles._asdict().items():
            # Of several targets, some may be unknown.
            for name in () if role == "target" and len(columns) > 1 else columns:
                _refuse_gaps(files.to_table(columns=[name])[0], name, role, source.title)
        columns = map(table.read_columns, roles)
        yield table, Given(*(c[:, 0] if c is not None and c.shape[1] == 1 else c for c in columns))


def _refuse_gaps(column: Values, name: str, role: str, title: str) -> None:
    gaps = column.is_null(nan_is_null=True)
    row, count = compute.index(gaps, True).as_py(), compute.sum(gaps).as_py()
    if row >= 0:
        others = f" {count:,} rows have none." * (count > 1)
        raise ValueError(
            f"{title}: Column {name!r} is the {role.replace('_', ' ')}, but row {row + 1:,} has "
            "no value. Fill it in or drop the row; if a word such as NA is a value there, pass "
            f"`--not-missing NA`.{others}"
        )


def stacked(batch: Batch, names: Sequence[str]) -> np.ndarray | None:
    return np.column_stack([np.asarray(batch[name]) for name in names]) if names else None


@contextmanager
def in_users_words(roles: Roles, first_row: int = 0) -> Iterator[None]:
    """An estimator's errors name its arguments and count rows from 0. A file's user has neither."""
    try:
        yield
    except Fault as fault:
        names = dict(zip(Given._fields, roles, strict=True)).get(fault.argument or "")
        raise fault.restated(
            argument=f"Column {', '.join(map(repr, names))}" if names else fault.argument,
            row=None if fault.row is None else first_row + fault.row + 1,
        ) from fault
