"""Learning a table's schema: each column's kind, levels and cut points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow

from ..arrays import array_module, as_float64, gpu_of, to_host, within_reach
from ..backend import Array, Device
from ..kernels.layout import MAX_BINS
from ..model.cuts import Cuts
from ..model.schema import (
    CODE,
    DENSE,
    FIRST_CODE,
    NUMBER,
    PLAIN,
    SPARSE,
    SPARSE_WITH_NAN,
    TEXT,
    Column,
    Schema,
    positions_of,
)
from . import values as reading
from .cutting import BLOCK_CELLS, CutFinder, as_floats, find_origins
from .tables import ArrayTable, SparseTable, Table

# Set splits overfit levels that have few rows, so such columns get target statistics instead.
MOST_SET_LEVELS = MAX_BINS - FIRST_CODE
ALWAYS_SET_LEVELS = 8
ROWS_PER_SET_LEVEL = 50
MAX_LEVELS = 1 << 26


def declared_positions(declared: Any, table: Table) -> set[int]:
    """`categorical_features` as positions: it holds names, positions, or a flag a column."""
    items = [declared] if isinstance(declared, str) else [] if declared is None else list(declared)
    if items and all(isinstance(item, (bool, np.bool_)) for item in items):
        if len(items) != table.n_columns:
            raise ValueError(
                f"categorical_features has {len(items)} flags for {table.n_columns} columns."
            )
        return set(np.flatnonzero(items).tolist())
    return set(positions_of(items, table.names or range(table.n_columns), "categorical_features"))


def _tally(values: reading.Values, kind: str, counted: Array | None) -> Any:
    """An Arrow table of the levels in a batch and their numbers of rows."""
    if kind == TEXT:
        texts, places = reading.split_text(values)
        if places is None:
            coded = texts.dictionary_encode()
            texts, places = reading.split_text(coded)
        counts = np.bincount(places if counted is None else places[counted], minlength=len(texts))
        return pyarrow.table({"level": texts, "rows": counts[: len(texts)]})
    numbers, nulls = reading.level_numbers(values)
    xp = array_module(numbers)
    present = ~(xp.isnan(numbers) if nulls is None else nulls)
    present = present if counted is None else present & xp.asarray(counted)
    levels, counts = map(to_host, xp.unique(numbers[present], return_counts=True))
    whole = (
        levels.dtype.kind != "f" or ((abs(levels) < 2.0**63) & (np.rint(levels) == levels)).all()
    )
    return pyarrow.table({"level": levels.astype(np.int64 if whole else float) + 0, "rows": counts})


def _merged(tallies: list[Any]) -> Any:
    total = pyarrow.concat_tables(tallies, promote_options="permissive").drop_null()
    total = total.group_by("level", use_threads=False).aggregate([("rows", "sum")])
    return total.select(["level", "rows_sum"]).rename_columns(["level", "rows"])


def _count_levels(table: Table, position: int, kind: str, counted: Any, device: Device) -> Column:
    tallies, first, name = [], 0, table.label(position)
    for [values] in table.batches([position], BLOCK_CELLS):
        values = within_reach(values, device)
        if reading.suits(values, Column(kind, levels=np.zeros(1)), name, first):
            rows = None if counted is None else counted[first : first + len(values)]
            rows = to_host(rows) if rows is not None and gpu_of(values) is None else rows
            tallies.append(_tally(values, kind, rows))
        first += len(values)
    tallies = [part for own in device.peers.gather(tallies and [_merged(tallies)]) for part in own]
    if not tallies:
        return Column(kind).forgotten()
    total = tallies[0] if len(tallies) == 1 else _merged(tallies)
    total = total.filter(total["rows"].to_numpy() > 0).sort_by("level")
    if len(total) > MAX_LEVELS:
        raise ValueError(f"Column {name!r} has {len(total):,} levels; the limit is {MAX_LEVELS:,}.")
    levels, counts = (total[part].to_numpy().copy() for part in ("level", "rows"))
    return Column(kind, levels=levels, counts=np.concatenate([[0] * FIRST_CODE, counts]))


def _find_column(
    table: Table,
    position: int,
    opening: reading.Values,
    declared: bool,
    counted: Any,
    device: Device,
) -> Column:
    kind = reading.kind_of(opening, table.label(position))
    if declared and kind not in (NUMBER, CODE, TEXT):
        raise ValueError(
            f"categorical_features names {table.label(position)!r}, which holds {kind}. Convert "
            "it to text to treat its values as levels."
        )
    if declared or kind in (TEXT, CODE):
        column = _count_levels(table, position, TEXT if kind == TEXT else CODE, counted, device)
        assert column.counts is not None
        most = max(column.counts.sum() // ROWS_PER_SET_LEVEL, ALWAYS_SET_LEVELS)
        are_few = len(column.levels) <= min(most, MOST_SET_LEVELS)
        return replace(column, counts=None) if are_few else column
    if kind == NUMBER:
        return PLAIN
    return Column(kind, zone=reading.zone_of(opening))


def _sortable(values: Array, device: Device) -> Array:
    """Joining it to a float64, CuPy would take a subnormal float32 for zero. Its sort does not."""
    floats = as_floats(values, device)
    return floats if gpu_of(floats) is None else as_float64(floats)


def _sample_features(
    table: Table, positions: Sequence[int], special: dict[int, Column], finder: CutFinder
) -> list[list[Array]]:
    """For each of some columns, the sampled rows of its features."""
    device, first = finder.device, 0
    rows = device.get(finder.rows)
    widths = (special.get(position, PLAIN).n_features for position in positions)
    pieces: list[list[list[Array]]] = [
        [[device.xp.empty(0, "float32")] * width] for width in widths
    ]
    for batch in table.batches(positions, BLOCK_CELLS // len(positions)):
        size = len(batch[0])
        begin, end = np.searchsorted(rows, [first, first + size])
        is_whole = end - begin == size and np.diff(rows[begin:end]).all()
        for position, values, found in zip(positions, batch, pieces, strict=True):
            column, name = special.get(position, PLAIN), table.label(position)
            values = within_reach(values, device)
            reading.suits(values, column, name, first)
            if begin < end:
                picked = values if is_whole else reading.take(values, rows[begin:end] - first)
                features, _ = reading.read_features(picked, column, name, first)
                found.append([_sortable(feature, device) for feature in features])
        first += size
    return [list(map(device.xp.concatenate, zip(*found, strict=True))) for found in pieces]


def _level_cuts(column: Column, finder: CutFinder) -> Cuts:
    """Each code is its own bin; or, for many levels, row counts are cut at their quantiles."""
    if column.counts is None:
        return Cuts(np.arange(1.0, len(column.levels) + 1), np.array([len(column.levels)]))
    counts, size = np.sort(column.counts), finder.size
    ranks = np.arange(size) * counts.sum() // size
    sample = counts[np.searchsorted(counts.cumsum(), ranks, "right")]
    return finder.cut(as_floats(sample[None], finder.device))


def _find_cuts(
    table: Table, special: dict[int, Column], finder: CutFinder
) -> tuple[Cuts, dict[int, float]]:
    """The cuts of every feature, and the origins that numeric columns turn out to need."""
    device, parts, calendar = finder.device, [], []
    origins: dict[int, float] = {}
    own = {at: _level_cuts(column, finder) for at, column in special.items() if column.has_levels}
    sampled = [at for at in range(table.n_columns) if at not in own]
    width = min(max(device.tuning.block_cells // finder.size, 1), 4096)
    for first in range(0, len(sampled), width):
        positions = sampled[first : first + width]
        if isinstance(table, ArrayTable) and not special:
            rows = finder.rows if f"cuda:{table.home}" == device.name else device.get(finder.rows)
            picked = reading.take(table.array[:, first : first + width], rows)
            sample = as_floats(picked, device).T.copy()
        else:
            samples = _sample_features(table, positions, special, finder)
            sample = finder.pooled(device.xp.stack([features[0] for features in samples]))
            calendar += [
                finder.cut(finder.pooled(device.xp.stack(f[1:]))) for f in samples if len(f) > 1
            ]
        parts.append(finder.cut(sample))
        origins |= {positions[at]: origin for at, origin in find_origins(sample, device).items()}
    cuts = Cuts.join(parts)
    if own:
        own |= {at: cuts.part(index, index + 1) for index, at in enumerate(sampled)}
        cuts = Cuts.join(own[at] for at in range(table.n_columns))
    return Cuts.join([cuts, *calendar]), origins


def _counted(table: Table, weights: Array | None, device: Device) -> Array | None:
    if weights is None:
        return None
    return device.get(weights > 0) if table.home is None else weights > 0


def recount_levels(table: Table, schema: Schema, weights: Array | None, device: Device) -> Schema:
    """The schema with this table's levels in the columns whose own were forgotten."""
    positions, counted = table.match(schema), _counted(table, weights, device)
    return schema.with_columns(
        {
            at: _count_levels(table, positions[at], schema.column(at).kind, counted, device)
            for at in schema.forgotten
        }
    )


def survey(
    table: Table, weights: Array | None, categorical: Any, max_bin: int, device: Device
) -> Schema:
    """Rows of weight 0 play no part."""
    finder = CutFinder(device, table.numbering(device), weights, max_bin)
    declared = declared_positions(categorical, table)
    if isinstance(table, SparseTable) and not declared:
        cuts = finder.cut_sparse(table.matrix)
        layout = SPARSE_WITH_NAN if np.isnan(table.matrix.data).any() else SPARSE
        return Schema(table.n_columns, None, {}, cuts, layout, frozenset(finder.blurred))
    special = {}
    positions = sorted(declared) if isinstance(table, ArrayTable) else range(table.n_columns)
    if positions:
        counted = _counted(table, weights, device)
        for position, opening in zip(positions, table.openings(positions), strict=True):
            column = _find_column(table, position, opening, position in declared, counted, device)
            if column is not PLAIN:
                special[position] = column
    cuts, origins = _find_cuts(table, special, finder)
    if origins:
        special |= {position: Column(origin=origin) for position, origin in origins.items()}
        special = dict(sorted(special.items()))
        cuts, _ = _find_cuts(table, special, finder)
    return Schema(table.n_columns, table.names, special, cuts, DENSE, frozenset(finder.blurred))
