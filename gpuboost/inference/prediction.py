"""Scores and leaves for binned rows, on any device."""

import weakref
from dataclasses import replace

import numpy as np

from ..backend import Array, Device
from ..data.binning import by_column
from ..kernels.cpu import sweep
from ..kernels.cpu.device import CpuDevice
from ..kernels.formulas.walk import GROUP
from ..kernels.layout import Cells
from ..kernels.portable import leaves, predict
from ..kernels.scalars import divide_up
from ..model.model import Model
from ..objectives.losses import OBJECTIVES, Objective
from ..objectives.scores import predictions

NODES_PER_PASS = 1 << 18  # about what stays in the cache while rows stream past
FEWEST_ROWS_TO_SWEEP = 24


def trees_on(device: Device, model: Model) -> predict.Trees:
    forest = model.forest
    roots, links, rules, value = map(
        device.put, (forest.starts, forest.links, forest.rules, forest.value)
    )
    return predict.Trees(roots, links, rules, value, model.n_outputs, forest.width)


_sweep_plans: "weakref.WeakKeyDictionary[Model, np.ndarray]" = weakref.WeakKeyDictionary()


def _plans_for(model: Model) -> np.ndarray:
    if model not in _sweep_plans:
        device, n_trees = CpuDevice(1), len(model.forest.sizes)
        plans = np.empty(sweep.plans_size(len(model.forest.value), n_trees), np.int32)
        arguments = trees_on(device, model), n_trees, plans
        device.on_one_warp(sweep.plan_sweeps, *arguments)
        _sweep_plans[model] = plans
    return _sweep_plans[model]


def objective_of(model: Model) -> Objective:
    objective = OBJECTIVES[model.objective]
    return replace(objective, quantiles=model.quantiles) if model.quantiles else objective


class Predictor:
    """A model and some rows on a device. It adds trees to `scores`, which has a row an output."""

    def __init__(self, device: Device, model: Model, cells: Cells, scores: Array) -> None:
        self.device, self.model, self.cells, self._scores = device, model, cells, scores
        self._trees = trees_on(device, model)
        self._n_added = 0
        self._by_column: Cells | None = None

    def _add_trees(self, first: int, last: int) -> None:
        device, cells, work = self.device, self.cells, (self._trees, first, last, self._scores)
        few = (
            cells.n_rows < FEWEST_ROWS_TO_SWEEP
            or 8 * len(self.model.forest.sizes) < cells.n_columns
        )
        if few or cells.sparsity or device.name != "cpu":
            n_groups = divide_up(cells.n_rows, GROUP)
            device.over_items(predict.add_trees, n_groups, cells, *work, cost=50 * (last - first))
            return
        self._by_column = self._by_column or by_column(cells, device)
        n_blocks, cost = divide_up(cells.n_rows, sweep.BLOCK), sweep.BLOCK * (last - first)
        device.over_items(
            sweep.add_trees,
            n_blocks,
            self._by_column,
            _plans_for(self.model),
            *work,
            cost=cost,
        )

    def add_rounds(self, n_rounds: int | None = None) -> None:
        """Add the next rounds, by default all of them."""
        model, forest = self.model, self.model.forest
        end = len(forest.sizes)
        end = end if n_rounds is None else self._n_added + n_rounds * model.trees_per_round
        step = max(NODES_PER_PASS * len(forest.sizes) // len(forest.value), 1)
        for first in range(self._n_added, end, step):
            self._add_trees(first, min(first + step, end))
        self._n_added = end

    def raw_scores(self) -> Array:
        return self._scores + self.model.correction

    def predictions(self, exposure: Array | None = None) -> Array:
        """Means or probabilities, with a row for each row."""
        values = predictions(self.device, objective_of(self.model), self.raw_scores())
        return values if exposure is None else values * exposure[:, None]

    def leaves(self) -> Array:
        """For each row and tree, the leaf's number within the tree."""
        device, cells, trees = self.device, self.cells, self._trees
        roots = self.model.forest.starts[:-1]
        found = device.xp.empty((len(roots), cells.n_rows), "int32")
        for root, out in zip(roots, found, strict=True):
            arguments = cells, trees.links, trees.rules, root, out
            device.over_items(leaves.find_leaves, cells.n_rows // GROUP, *arguments, cost=50)
        found -= device.put(roots.astype(np.int32))[:, None]
        return found.T
