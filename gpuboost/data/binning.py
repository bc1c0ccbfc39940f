"""Turning tables into bins on a device."""

from typing import Any

import numpy as np

from ..arrays import as_float64, place, to_host, within_reach
from ..backend import Array, Device
from ..columns.base import FIRST_CODE
from ..columns.kinds import read_features
from ..columns.values import is_float32
from ..kernels.device import Corner
from ..kernels.layout import Cells, CutTable, Sparsity
from ..kernels.portable import binning
from ..kernels.scalars import divide_up
from ..model.cuts import Cuts
from ..model.schema import Schema, Statistics, by_statistic
from .cutting import BLOCK_CELLS, as_floats
from .tables import ArrayTable, SparseTable, Table

Codes = list[tuple[Array, int]]

FEWEST_BATCH_ROWS = 2048  # reading a column costs some microseconds, however few its rows


def empty_cells(device: Device, n_rows: int, n_columns: int) -> Cells:
    alignment = device.tuning.row_alignment
    stride = divide_up(n_columns, alignment) * alignment
    values = device.aligned(n_rows * stride, "uint8").reshape(n_rows, stride)
    return Cells(values, n_rows, n_columns, stride, 1)


def widened(cells: Cells, n_extra: int, device: Device) -> Cells:
    """A copy on this device, with room for more features."""
    wider = empty_cells(device, cells.n_rows, cells.n_columns + n_extra)
    size = max(BLOCK_CELLS // cells.n_columns, 1)
    for first in range(0, cells.n_rows, size):
        block = slice(first, first + size), slice(cells.n_columns)
        wider.values[block] = place(cells.values[block], device)
    return wider


def room_for_columns(device: Device, n_rows: int, n_columns: int) -> Cells | None:
    """Room for a column-major copy, which quickens partitions and walks, if it is worth it."""
    if n_columns > device.tuning.widest_column_copy or not device.has_room(n_rows * n_columns):
        return None
    return device.empty_columns(n_rows, n_columns)


def _cut_table(cuts: Cuts, device: Device, dtype: Any) -> CutTable:
    values = cuts.singles if dtype == np.float32 else cuts.values
    return CutTable(device.put_constant(values), device.put_constant(cuts.starts))


def bin_block(
    device: Device,
    block: Array,
    cuts: Cuts,
    cells: Cells,
    corner: Corner,
    copy: Cells | None = None,
) -> None:
    """Bin rows by features of raw values, reading them in the order that they are stored."""
    n_rows, n_columns = block.shape
    if abs(block.strides[0]) < abs(block.strides[1]) and min(block.shape) > 1:
        raw = Cells(as_floats(block.T, device), n_rows, n_columns, 1, n_rows)
    else:
        raw = Cells(as_floats(block, device), n_rows, n_columns, n_columns, 1)
    device.assign_bins(raw, _cut_table(cuts, device, raw.values.dtype), cells, copy, corner)


def _bin_sparse(table: SparseTable, cuts: Cuts, device: Device) -> Cells:
    matrix, on_device = table.matrix, _cut_table(cuts, device, np.float64)
    places = device.xp.empty(matrix.nnz, "int32")
    for first in range(0, matrix.nnz, BLOCK_CELLS):
        part = slice(first, min(first + BLOCK_CELLS, matrix.nnz))
        raw = device.put(matrix.data[part].astype(np.float64, copy=False))
        columns = device.put(matrix.indices[part].astype(np.int32, copy=False))
        arguments = raw, columns, len(raw), on_device, places[part]
        device.over_items(binning.assign_places, len(raw) // 8, *arguments, cost=50)
    row_starts = device.put(matrix.indptr.astype(np.int64))
    first_bin = cuts.starts + 2 * np.arange(table.n_columns + 1)
    zero_bin = 1 + np.diff(np.concatenate([[0], np.cumsum(cuts.values < 0)])[cuts.starts])
    sparsity = Sparsity(
        row_starts[:-1], row_starts[1:], device.put(first_bin), device.put(zero_bin)
    )
    return Cells(places, table.n_rows, table.n_columns, 0, 0, sparsity)


def _bin_columns(
    table: Table, schema: Schema, cells: Cells, copy: Cells | None, device: Device
) -> Codes:
    """A batch whose features are all float32 travels as that."""
    xp, labels = device.xp, schema.labels
    codes = {at: xp.empty(table.n_rows, "int32") for at in schema.many_levels}
    size = max(device.tuning.block_cells // 2 // cells.n_columns, FEWEST_BATCH_ROWS)
    size = min(size, table.n_rows)
    staging = (np if table.home is None else xp).empty(cells.n_columns * size, "float64")
    first = 0
    for batch in table.batches(table.match(schema), size):
        rows = slice(first, first + len(batch[0]))
        is_single = not schema.special and all(map(is_float32, batch))
        block = staging.view("float32") if is_single else staging
        block = block[: cells.n_columns * len(batch[0])].reshape(cells.n_columns, -1)
        for at, values in enumerate(batch):
            features, level_codes = read_features(
                within_reach(values, device), schema.column(at), labels[at], table.first_row + first
            )
            for feature, row in zip(features, schema.places.get(at, (at,)), strict=True):
                block[row] = _staged(feature, block, device)
            if level_codes is not None:
                codes[at][rows] = place(level_codes, device)
        bin_block(device, block.T, schema.cuts, cells, (first, 0), copy)
        first = rows.stop
    if first != table.n_rows:
        raise ValueError(f"The table had {table.n_rows:,} rows, but {first:,} when it was read.")
    return [(values, len(schema.special[at].levels) + FIRST_CODE) for at, values in codes.items()]


def _staged(feature: Array, block: Array, device: Device) -> Array:
    if isinstance(block, np.ndarray):
        return to_host(feature)
    return place(feature if feature.dtype == block.dtype else as_float64(feature), device)


def bin_table(
    table: Table, schema: Schema, device: Device, copy: Cells | None = None
) -> tuple[Cells, Codes]:
    """The bins of the features that need no target, and the codes of columns of many levels.

    `copy` gets the same bins, column by column.
    """
    table.match(schema)
    if isinstance(table, SparseTable) and not schema.special:
        return _bin_sparse(table, schema.cuts, device), []
    cells = empty_cells(device, table.n_rows, len(schema.cuts.counts))
    if schema.special or not isinstance(table, ArrayTable):
        return cells, _bin_columns(table, schema, cells, copy, device)
    size = max(device.tuning.block_cells // table.n_columns, 1)
    size -= size % 32 if size > 32 else 0  # so that a column's bins start on a sector
    for first in range(0, table.n_rows, size):
        bin_block(device, table.array[first : first + size], schema.cuts, cells, (first, 0), copy)
    return cells, []


def add_statistics(cells: Cells, codes: Codes, statistics: Statistics, device: Device) -> Cells:
    """The cells with the statistics that training's rows gave each level."""
    if not statistics.tables:
        return cells
    wider = widened(cells, len(statistics.tables), device)
    owners, size = by_statistic(statistics.outputs, codes), BLOCK_CELLS // len(statistics.tables)
    tables = list(map(device.put_constant, statistics.tables))
    for first in range(0, cells.n_rows, size):
        rows = [values[first : first + size] for _, (values, _) in owners]
        block = device.xp.stack([table[at] for table, at in zip(tables, rows, strict=True)])
        bin_block(device, block.T, statistics.cuts, wider, (first, cells.n_columns))
    return wider
