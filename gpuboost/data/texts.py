"""A table's columns of text that hold numbers or times, read as those."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ..backend import Device
from ..columns.values import Values, is_category, stored_type
from ..kernels.peers import Peers
from ..model.schema import Schema
from ..reading import times
from ..reading.cells import FLAG, NUMBER, TEXT, WHOLE, Reading, Stretch
from ..reading.evidence import Evidence, Want
from ..reading.options import MISSING_WORDS
from ..reading.streams import typed
from ..reading.texts import is_text
from ..reading.verdict import settle, telling
from .numbering import Numbering
from .tables import ArrayTable, ColumnTable, SparseTable, Table

BATCH_ROWS = 1 << 16


class _TypedTable(Table):
    may_be_empty = True

    def __init__(self, table: Table, ways: Mapping[int, tuple[Reading, Want]]) -> None:
        super().__init__(table.n_rows, table.n_columns, table.names)
        self._table, self._ways, self.home, self.options = table, ways, table.home, table.options

    def read(self, position: int, values: Values) -> Values:
        if position not in self._ways or not is_text(stored_type(values)):
            return values
        return typed(Stretch(values, self.options), *self._ways[position])

    def numbering(self, device: Device) -> Numbering:
        return self._table.numbering(device)

    def openings(self, positions: Sequence[int]) -> list[Values]:
        return list(map(self.read, positions, self._table.openings(positions)))

    def batches(self, positions: Sequence[int], size: int) -> Iterator[list[Values]]:
        for batch in self._table.batches(positions, size):
            yield list(map(self.read, positions, batch))


def _in_memory(table: ColumnTable, read: _TypedTable) -> Table:
    """Each column is then read only once."""

    def column(at: int) -> Values:
        return next(read.batches([at], table.n_rows))[0] if at in read._ways else table._column(at)

    whole = ColumnTable(table.n_rows, table.n_columns, table.names, column)
    whole.home = table.home
    return whole


def _unless_meant_as_text(
    columns: Mapping[int, Evidence], readings: Mapping[int, Reading]
) -> dict[int, Reading]:
    """A table has types, so whole numbers or flags that it holds as text are codes.

    That is, unless it holds plain fractions as text too, which shows that nobody has typed it.
    """
    bare = [
        at
        for at, r in readings.items()
        if r.kind in (NUMBER, WHOLE, FLAG) and "dressed" not in columns[at].signs
    ]
    codes = {at for at in bare if columns[at].is_judged and "fraction" not in columns[at].signs}
    is_untyped = any("fraction" in columns[at].signs for at in bare)
    return {
        at: reading
        for at, reading in readings.items()
        if reading.kind != TEXT and (is_untyped or at not in codes)
    }


def read_texts(
    table: Table, wants: Mapping[int, Want], peers: Peers
) -> tuple[Table, dict[int, Reading]]:
    """Judge columns of text by all their rows. Also gives the readings worth remembering."""
    if not wants:
        return table, {}
    columns = {at: Evidence(table.label(at), want, table.options) for at, want in wants.items()}
    for at, evidence in columns.items():
        for [values] in table.batches([at], BATCH_ROWS):
            if is_text(stored_type(values)):
                evidence.add(values)
            if evidence.is_text:
                break
    columns, *others = peers.gather(columns)
    for other in others:
        for at, evidence in columns.items():
            evidence.absorb(other[at])
    readings = _unless_meant_as_text(columns, settle(columns, warns=True))
    if not readings:
        return table, {}
    read = _TypedTable(table, {at: (reading, wants[at]) for at, reading in readings.items()})
    return _in_memory(table, read) if isinstance(table, ColumnTable) else read, telling(
        columns, readings
    )


def _text_columns(table: Table, positions: Sequence[int]) -> dict[int, Values]:
    if isinstance(table, ArrayTable | SparseTable) or not positions:
        return {}
    openings = zip(positions, table.openings(positions), strict=True)
    return {at: values for at, values in openings if is_text(stored_type(values))}


def read_for_training(
    table: Table, declared: Collection[int], peers: Peers
) -> tuple[Table, dict[int, Reading]]:
    if table.readings is not None:
        return table, table.readings
    texts = _text_columns(table, [at for at in range(table.n_columns) if at not in declared])
    return read_texts(table, {at: Want() for at, v in texts.items() if not is_category(v)}, peers)


def want_of(schema: Schema, position: int) -> Want:
    column = schema.column(position)
    earlier = schema.readings.get(position, Reading(NUMBER) if column.holds == NUMBER else None)
    absent = [w for w in MISSING_WORDS if w not in column.levels] if column.holds == TEXT else []
    return Want(column.holds, earlier, times.ANY_ZONE if column.zone else times.UTC, absent)


def read_like_training(table: Table, schema: Schema, peers: Peers | None = None) -> Table:
    """Text where the model has numbers or times."""
    places = table.match(schema)
    if isinstance(table, ArrayTable | SparseTable):
        return table
    own = {place: at for at, place in enumerate(places) if schema.column(at).holds != TEXT}
    wants = {place: want_of(schema, own[place]) for place in _text_columns(table, list(own))}
    return read_texts(table, wants, peers or Peers())[0]
