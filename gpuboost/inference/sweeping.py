"""Adding trees to many rows' scores on the CPU, by `kernels/cpu/sweep.py`."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ..data.binning import empty_columns
from ..kernels.cpu import sweep
from ..kernels.cpu.device import CpuDevice
from ..kernels.cpu.spread import spread_columns
from ..kernels.layout import Cells
from ..kernels.scalars import divide_up
from ..model.model import Model
from .trees import passes, trees_on

FEWEST_ROWS = 24
COLUMNS_PER_TREE = 8  # transposing so many costs about what sweeping saves on a tree
SPREAD_COLUMNS_PER_TREE = 256
MOST_SPREAD_COLUMNS = 1 << 16  # 32 MB a thread
SPREAD_BYTES = 1 << 23

_plans: WeakKeyDictionary[Model, np.ndarray] = WeakKeyDictionary()
_narrowed: WeakKeyDictionary[Model, tuple[np.ndarray, Model]] = WeakKeyDictionary()


def _plans_for(model: Model) -> np.ndarray:
    if model not in _plans:
        device, n_trees = CpuDevice(1), len(model.forest.sizes)
        plans = np.empty(sweep.plans_size(len(model.forest.value), n_trees), np.int32)
        device.on_one_warp(sweep.plan_sweeps, trees_on(device, model), n_trees, plans)
        _plans[model] = plans
    return _plans[model]


def _used_columns(model: Model) -> tuple[np.ndarray, Model]:
    """The columns that are split on, and the trees for a table of those alone."""
    if model not in _narrowed:
        forest = model.forest
        used, ranks = np.unique(forest.column.clip(0), return_inverse=True)
        ranks = np.where(forest.is_split, ranks, -1).astype(forest.column.dtype)
        _narrowed[model] = used, replace(model, forest=replace(forest, column=ranks))
    return _narrowed[model]


def is_worth_sweeping(model: Model, cells: Cells, trees: range) -> bool:
    """A dense table is transposed once for all trees, and a sparse one spread for each call."""
    if cells.n_rows < FEWEST_ROWS:
        return False
    if cells.sparsity is None:
        return cells.n_columns <= COLUMNS_PER_TREE * len(model.forest.sizes)
    filled_share = min(cells.n_rows / sweep.BLOCK, 1)
    affordable = min(SPREAD_COLUMNS_PER_TREE * len(trees) * filled_share, MOST_SPREAD_COLUMNS)
    return len(_used_columns(model)[0]) <= affordable


def sweep_dense(
    device: CpuDevice, model: Model, by_column: Cells, trees: range, scores: np.ndarray
) -> None:
    n_blocks = divide_up(by_column.n_rows, sweep.BLOCK)
    for first, last in passes(model, trees):
        work = _plans_for(model), trees_on(device, model), first, last, scores
        cost = sweep.BLOCK * (last - first)
        device.over_items(sweep.add_trees, n_blocks, by_column, *work, cost=cost)


def sweep_sparse(
    device: CpuDevice, model: Model, cells: Cells, trees: range, scores: np.ndarray
) -> None:
    """The used columns are made dense for a few blocks of rows at a time."""
    (used, narrowed), whole = _used_columns(model), cells.sparsity
    assert whole is not None
    n_blocks = max(SPREAD_BYTES // (len(used) * sweep.BLOCK), device.n_threads)
    size, ends = min(n_blocks * sweep.BLOCK, cells.n_rows), whole.first_bin[used + 1]
    room = empty_columns(device, size, len(used))
    for first in range(0, cells.n_rows, size):
        rows = slice(first, first + size)
        sparsity = whole._replace(row_begin=whole.row_begin[rows], row_end=whole.row_end[rows])
        part, own = room._replace(n_rows=len(sparsity.row_end)), scores[:, rows].copy()
        arguments = cells.values, sparsity, used, ends, part
        device.over_items(spread_columns, n_blocks, *arguments, cost=20 * sweep.BLOCK)
        sweep_dense(device, narrowed, part, trees, own)
        scores[:, rows] = own
