"""Finding a table's cut points, and turning tables into bins."""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device
from ..kernels.formulas.random import BIN_SAMPLE
from ..kernels.layout import MAX_BINS, Cells
from ..kernels.portable import binning, sampling
from ..kernels.scalars import divide_up
from ..model.cuts import Cuts
from .intake import BLOCK_CELLS, Table

SAMPLE_SIZE = 1 << 17


class Examples(NamedTuple):
    """Binned rows with their targets and weights, on a device."""

    cells: Cells
    targets: Array
    weights: Array | None

    def take(self, rows: Array) -> "Examples":
        cells = self.cells._replace(values=self.cells.values[rows], n_rows=len(rows))
        return Examples(
            cells, self.targets[rows], None if self.weights is None else self.weights[rows]
        )


def shuffled_rows(device: Device, size: int, n_rows: int, seed: int, purpose: int) -> Array:
    """`size` distinct row numbers, the same on every device."""
    rows = device.xp.empty(size, "int64")
    device.over_items(sampling.shuffle_rows, size, rows, size, n_rows, seed, purpose, cost=5)
    return rows


def empty_cells(device: Device, n_rows: int, n_columns: int) -> Cells:
    alignment = device.tuning.row_alignment
    stride = divide_up(n_columns, alignment) * alignment
    return Cells(device.xp.empty((n_rows, stride), "uint8"), n_rows, n_columns, stride, 1)


def by_column(cells: Cells, device: Device) -> Cells:
    values = device.xp.empty((cells.n_columns, cells.n_rows), "uint8")
    copy = Cells(values, cells.n_rows, cells.n_columns, 1, cells.n_rows)
    n_blocks = divide_up(cells.n_rows, binning.TRANSPOSE_BLOCK)
    device.over_warps(binning.transpose, n_blocks, cells, copy, cost=values.size // n_blocks)
    return copy


def find_cuts(table: Table, weights: Array | None, max_bin: int, device: Device) -> Cuts:
    """Cut each column into bins of about equal counts, from a sample of the rows with weight.

    The sample does not depend on `random_state`, so bins belong to the table and not to a fit.
    """
    xp = device.xp
    counted = None if weights is None else xp.flatnonzero(weights)
    n_rows = table.n_rows if counted is None else len(counted)
    size = min(n_rows, SAMPLE_SIZE)
    rows = xp.arange(size)
    if size < n_rows:
        rows = xp.sort(shuffled_rows(device, size, n_rows, 0, BIN_SAMPLE))
    rows = rows if counted is None else counted[rows]

    values = xp.empty((table.n_columns, MAX_BINS), "float64")
    counts = xp.empty(table.n_columns, "int64")
    width = BLOCK_CELLS // size
    for first in range(0, table.n_columns, width):
        columns = slice(first, first + width)
        sample = table.sample(rows, columns, device).T.copy()
        sample.sort(axis=1)
        arguments = sample, len(sample), size, max_bin - 2, size < n_rows
        outputs = values[columns], counts[columns]
        device.over_items(binning.choose_cuts, len(sample), *arguments, *outputs, cost=50_000)
    return Cuts(device.get(values), device.get(counts).astype(np.int64))


def bin_table(table: Table, cuts: Cuts, device: Device) -> Cells:
    cells = empty_cells(device, table.n_rows, table.n_columns)
    cut_values = device.put(cuts.values)
    for first_row, raw in table.blocks(device):
        n_items = divide_up(raw.n_rows, binning.ROW_BLOCK) * raw.n_columns
        cost = 3 * min(raw.n_rows, binning.ROW_BLOCK)
        device.over_items(
            binning.assign_bins, n_items, raw, cut_values, cells, first_row, 0, cost=cost
        )
    return cells
