"""The CPU's choice of a way down the trees: many rows are swept, and a lone row takes several trees
side by side. Each way gives the bits of a plain walk.
"""

import numpy as np

from ..device import Array
from ..ensemble import Ensemble, Walker
from ..layout import COLUMN, Cells, Sparsity, Trees
from ..scalars import divide_up
from . import sweep, walk
from .programs import Call
from .spread import spread_columns

FEWEST_ROWS = 24
COLUMNS_PER_TREE = 8  # transposing so many costs about what sweeping saves on a tree
SPREAD_COLUMNS_PER_TREE = 256
MOST_SPREAD_COLUMNS = 1 << 16  # 32 MB a thread
SPREAD_BYTES = 1 << 23


def _plans(trees: Trees) -> np.ndarray:
    n_trees = len(trees.roots) - 1
    plans = np.empty(sweep.plans_size(len(trees.value), n_trees), np.int32)
    Call(sweep.plan_sweeps, trees, n_trees, plans)()  # now, even if launches are being recorded
    return plans


def _narrowed(trees: Trees) -> tuple[np.ndarray, Ensemble]:
    """The columns that are split on, and the trees for a table of those alone."""
    links = trees.links.copy()
    used, links[:, COLUMN] = np.unique(links[:, COLUMN], return_inverse=True)
    return used, Ensemble(trees._replace(links=links))


class Sweeper(Walker):
    _by_column: Cells | None = None

    def add(self, trees: range, scores: Array) -> None:
        device, cells = self.device, self.cells
        if cells.n_rows == 1 and trees.start == 0:
            device.on_one_warp(walk.score_row, cells, self.trees, trees.stop, scores)
        elif not self._is_worth_sweeping(trees):
            super().add(trees, scores)
        elif cells.sparsity:
            self._sweep_sparse(cells.sparsity, trees, scores)
        else:
            if self._by_column is None:
                self._by_column = device.empty_columns(cells.n_rows, cells.n_columns)
                device.transpose(cells, self._by_column)
            self._sweep(self.ensemble, self._by_column, trees, scores)

    def _is_worth_sweeping(self, trees: range) -> bool:
        """A dense table is transposed once for all trees, and a sparse one spread for each call."""
        cells = self.cells
        if cells.n_rows < FEWEST_ROWS:
            return False
        if cells.sparsity is None:
            return cells.n_columns <= COLUMNS_PER_TREE * self.ensemble.n_trees
        filled_share = min(cells.n_rows / sweep.BLOCK, 1)
        affordable = min(SPREAD_COLUMNS_PER_TREE * len(trees) * filled_share, MOST_SPREAD_COLUMNS)
        return len(self.ensemble.form(_narrowed)[0]) <= affordable

    def _sweep(self, ensemble: Ensemble, by_column: Cells, trees: range, scores: Array) -> None:
        n_blocks = divide_up(by_column.n_rows, sweep.BLOCK)
        for first, last in ensemble.passes(trees):
            work = by_column, ensemble.form(_plans), ensemble.trees, first, last, scores
            cost = sweep.BLOCK * (last - first)
            self.device.over_items(sweep.add_trees, n_blocks, *work, cost=cost)

    def _sweep_sparse(self, whole: Sparsity, trees: range, scores: Array) -> None:
        """The used columns are made dense for a few blocks of rows at a time."""
        device, cells, (used, narrowed) = self.device, self.cells, self.ensemble.form(_narrowed)
        n_blocks = max(SPREAD_BYTES // (len(used) * sweep.BLOCK), device.n_threads)
        size, ends = min(n_blocks * sweep.BLOCK, cells.n_rows), whole.first_bin[used + 1]
        room = device.empty_columns(size, len(used))
        for first in range(0, cells.n_rows, size):
            rows = slice(first, first + size)
            sparsity = whole._replace(row_begin=whole.row_begin[rows], row_end=whole.row_end[rows])
            part, own = room._replace(n_rows=len(sparsity.row_end)), scores[:, rows].copy()
            arguments = cells.values, sparsity, used, ends, part
            device.over_items(spread_columns, n_blocks, *arguments, cost=20 * sweep.BLOCK)
            self._sweep(narrowed, part, trees, own)
            scores[:, rows] = own
