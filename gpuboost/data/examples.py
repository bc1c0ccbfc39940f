"""Binned rows with their targets, on a device."""

from typing import NamedTuple

from ..backend import Array
from ..kernels.layout import Cells


class Examples(NamedTuple):
    cells: Cells
    codes: list[tuple[Array, int]]  # for each column of many levels: its codes, and how many exist
    targets: Array
    weights: Array | None

    def take(self, rows: Array) -> "Examples":
        cells, sparsity = self.cells._replace(n_rows=len(rows)), self.cells.sparsity
        if sparsity is None:
            cells = cells._replace(values=cells.values[rows])
        else:
            begin, end = sparsity.row_begin[rows], sparsity.row_end[rows]
            cells = cells._replace(sparsity=sparsity._replace(row_begin=begin, row_end=end))
        codes = [(values[rows], size) for values, size in self.codes]
        weights = None if self.weights is None else self.weights[rows]
        return Examples(cells, codes, self.targets[rows], weights)
