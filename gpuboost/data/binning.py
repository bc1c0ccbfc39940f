"""Turning tables into bins on a device."""

from collections.abc import Sequence

import numpy as np

from ..backend import Array, Device, place, to_host
from ..kernels.layout import Cells, Sparsity
from ..kernels.portable import binning
from ..kernels.portable.binning import CutTable
from ..kernels.scalars import divide_up
from ..model.cuts import Cuts
from ..model.schema import Schema, Statistics
from .cutting import BLOCK_CELLS, as_floats
from .tables import ArrayTable, SparseTable, Table
from .values import read_features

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


def empty_columns(device: Device, n_rows: int, n_columns: int) -> Cells:
    # An odd multiple, so that the same rows of different columns do not crowd one cache set.
    alignment = device.tuning.column_alignment
    stride = (divide_up(n_rows, alignment) | 1) * alignment
    return Cells(device.aligned(n_columns * stride, "uint8"), n_rows, n_columns, 1, stride)


def by_column(cells: Cells, device: Device) -> Cells:
    copy = empty_columns(device, cells.n_rows, cells.n_columns)
    n_blocks = divide_up(cells.n_rows, binning.TRANSPOSE_BLOCK)
    device.over_warps(
        binning.transpose, n_blocks, cells, copy, cost=binning.TRANSPOSE_BLOCK * cells.n_columns
    )
    return copy


def cut_table(cuts: Cuts, device: Device, single: bool = False) -> CutTable:
    """`single` cuts are quicker to search, but only for float32 values."""
    return CutTable(device.put(cuts.singles if single else cuts.values), device.put(cuts.starts))


def bin_block(
    device: Device, block: Array, cuts: CutTable, cells: Cells, first_row: int, first_column: int
) -> None:
    """Bin rows by features of raw values, reading them in the order that they are stored."""
    n_rows, n_columns = block.shape
    if abs(block.strides[0]) < abs(block.strides[1]):
        raw = Cells(as_floats(block.T, device), n_rows, n_columns, 1, n_rows)
    else:
        raw = Cells(as_floats(block, device), n_rows, n_columns, n_columns, 1)
    n_items = divide_up(n_rows, binning.ROW_BLOCK) * n_columns
    arguments = raw, cuts, cells, first_row, first_column
    device.over_items(binning.assign_bins, n_items, *arguments, cost=min(n_rows, binning.ROW_BLOCK))


def _bin_sparse(table: SparseTable, cuts: Cuts, device: Device) -> Cells:
    matrix, on_device = table.matrix, cut_table(cuts, device)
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
    table: Table, positions: Sequence[int], schema: Schema, cells: Cells, device: Device
) -> Codes:
    xp, cuts, labels = device.xp, cut_table(schema.cuts, device), schema.labels
    codes = {at: xp.empty(table.n_rows, "int32") for at in schema.many_levels}
    size = min(max(BLOCK_CELLS // 2 // cells.n_columns, FEWEST_BATCH_ROWS), table.n_rows)
    staging = (np if table.home is None else xp).empty(cells.n_columns * size, "float64")
    first = 0
    for batch in table.batches(positions, size):
        rows = slice(first, first + len(batch[0]))
        block = staging[: cells.n_columns * len(batch[0])].reshape(cells.n_columns, -1)
        extra = schema.n_columns
        for at, values in enumerate(batch):
            (own, *parts), level_codes = read_features(
                values, schema.column(at), labels[at], table.first_row + first
            )
            block[at] = to_host(own) if table.home is None else place(own, device)
            for part in parts:
                block[extra] = part
                extra += 1
            if level_codes is not None:
                codes[at][rows] = place(level_codes, device)
        bin_block(device, block.T, cuts, cells, first, 0)
        first = rows.stop
    if first != table.n_rows:
        raise ValueError(f"The table had {table.n_rows:,} rows, but {first:,} when it was read.")
    return [(values, len(schema.special[at].levels) + 2) for at, values in codes.items()]


def bin_table(table: Table, schema: Schema, device: Device) -> tuple[Cells, Codes]:
    """The bins of the features that need no target, and the codes of columns of many levels."""
    positions = table.match(schema)
    if isinstance(table, SparseTable) and not schema.special:
        return _bin_sparse(table, schema.cuts, device), []
    cells = empty_cells(device, table.n_rows, len(schema.cuts.counts))
    if schema.special or not isinstance(table, ArrayTable):
        return cells, _bin_columns(table, positions, schema, cells, device)
    cuts = cut_table(schema.cuts, device, single=table.array.dtype == np.float32)
    size = max(BLOCK_CELLS // table.n_columns, 1)
    for first in range(0, table.n_rows, size):
        bin_block(device, table.array[first : first + size], cuts, cells, first, 0)
    return cells, []


def add_statistics(cells: Cells, codes: Codes, statistics: Statistics, device: Device) -> Cells:
    """The cells with the statistics that training's rows gave each level."""
    if not statistics.tables:
        return cells
    wider = widened(cells, len(statistics.tables), device)
    n_outputs, size = len(statistics.outputs), BLOCK_CELLS // len(statistics.tables)
    tables, cuts = list(map(device.put, statistics.tables)), cut_table(statistics.cuts, device)
    for first in range(0, cells.n_rows, size):
        rows = [values[first : first + size] for values, _ in codes] * n_outputs
        block = device.xp.stack([table[at] for table, at in zip(tables, rows, strict=True)])
        bin_block(device, block.T, cuts, wider, first, cells.n_columns)
    return wider
