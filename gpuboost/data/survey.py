"""Learning a table's schema: each column's kind, levels and cut points."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..arrays import as_float64, gpu_of, to_host, within_reach
from ..backend import Array, Device
from ..columns.base import Column, Scan
from ..columns.kinds import learn_column, read_features, suits
from ..columns.numbers import PLAIN, Numbers
from ..columns.values import Name, Values, take
from ..model.cuts import Cuts
from ..model.schema import DENSE, SPARSE, SPARSE_WITH_NAN, Schema, positions_of
from .cutting import BLOCK_CELLS, CutFinder, as_floats, find_origins
from .tables import ArrayTable, SparseTable, Table

Declared = Iterable[str | int] | None  # as `categorical_features`


def declared_positions(declared: Declared, labels: Sequence[Name]) -> set[int]:
    """`categorical_features` as positions: it holds names, positions, or a flag a column."""
    items = [declared] if isinstance(declared, str) else [] if declared is None else list(declared)
    if items and all(isinstance(item, (bool, np.bool_)) for item in items):
        if len(items) != len(labels):
            raise ValueError(
                f"categorical_features has {len(items)} flags for {len(labels)} columns."
            )
        return set(np.flatnonzero(items).tolist())
    return set(positions_of(items, labels, "categorical_features"))


def _scan(
    table: Table, at: int, opening: Values, is_declared: bool, counted: Array | None, device: Device
) -> Scan:
    def batches(column: Column) -> Iterator[tuple[Values, Array | None]]:
        first = 0
        for [values] in table.batches([at], BLOCK_CELLS):
            values = within_reach(values, device)
            if suits(values, column, table.label(at), first):
                rows = None if counted is None else counted[first : first + len(values)]
                yield values, to_host(rows) if rows is not None and gpu_of(values) is None else rows
            first += len(values)

    return Scan(
        table.label(at),
        opening,
        is_declared,
        batches,
        device.peers,
        table.options if table.is_from_sheet else None,
    )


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
    widths = (1 + len(special.get(position, PLAIN).parts) for position in positions)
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
            suits(values, column, name, first)
            if begin < end:
                picked = values if is_whole else take(values, rows[begin:end] - first)
                features, _ = read_features(picked, column, name, first)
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
    device, blocks = finder.device, []
    origins: dict[int, float] = {}
    own = {at: _level_cuts(column, finder) for at, column in special.items() if column.has_levels}
    of_parts: dict[int, Cuts] = {}
    sampled = [at for at in range(table.n_columns) if at not in own or special[at].parts]
    width = min(max(device.tuning.block_cells // finder.size, 1), 4096)
    for first in range(0, len(sampled), width):
        positions = sampled[first : first + width]
        if isinstance(table, ArrayTable) and not special:
            rows = finder.rows if f"cuda:{table.home}" == device.name else device.get(finder.rows)
            picked = take(table.array[:, first : first + width], rows)
            sample = as_floats(picked, device).T.copy()
        else:
            samples = _sample_features(table, positions, special, finder)
            sample = finder.pooled(device.xp.stack([features[0] for features in samples]))
            for at, (_, *parts) in zip(positions, samples, strict=True):
                if parts:
                    of_parts[at] = finder.cut(finder.pooled(device.xp.stack(parts)))
        blocks.append(finder.cut(sample))
        origins |= {positions[at]: origin for at, origin in find_origins(sample, device).items()}
    cuts = Cuts.join(blocks)
    if own:
        own = {at: cuts.part(index, index + 1) for index, at in enumerate(sampled)} | own
        cuts = Cuts.join(own[at] for at in range(table.n_columns))
    return Cuts.join([cuts, *of_parts.values()]), origins


def _counted(table: Table, weights: Array | None, device: Device) -> Array | None:
    if weights is None:
        return None
    return device.get(weights > 0) if table.home is None else weights > 0


def recount_levels(table: Table, schema: Schema, weights: Array | None, device: Device) -> Schema:
    """The schema with this table's levels in the columns whose own were forgotten."""
    positions, counted = table.match(schema), _counted(table, weights, device)
    scans = {
        at: _scan(table, positions[at], None, True, counted, device) for at in schema.forgotten
    }
    return schema.with_columns({at: schema.many_levels[at].count(s) for at, s in scans.items()})


def survey(
    table: Table, weights: Array | None, declared: set[int], max_bin: int, device: Device
) -> Schema:
    """Rows of weight 0 play no part."""
    finder = CutFinder(device, table.numbering(device), weights, max_bin)
    if isinstance(table, SparseTable) and not declared:
        cuts = finder.cut_sparse(table.matrix)
        layout = SPARSE_WITH_NAN if np.isnan(table.matrix.data).any() else SPARSE
        return Schema(table.n_columns, None, {}, cuts, layout, frozenset(finder.blurred))
    special = {}
    positions = sorted(declared) if isinstance(table, ArrayTable) else range(table.n_columns)
    if positions:
        counted = _counted(table, weights, device)
        for position, opening in zip(positions, table.openings(positions), strict=True):
            column = learn_column(
                _scan(table, position, opening, position in declared, counted, device)
            )
            if column is not PLAIN:
                special[position] = column
    cuts, origins = _find_cuts(table, special, finder)
    if origins:
        special |= {position: Numbers(origin=origin) for position, origin in origins.items()}
        special = dict(sorted(special.items()))
        cuts, _ = _find_cuts(table, special, finder)
    return Schema(table.n_columns, table.names, special, cuts, DENSE, frozenset(finder.blurred))
