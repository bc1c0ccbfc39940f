"""Scores and leaves for binned rows, on any device."""

from dataclasses import replace

import numpy as np

from ..backend import Array, Device
from ..data.binning import by_column
from ..kernels.cpu.device import CpuDevice
from ..kernels.layout import Cells
from ..model.model import Model
from ..objectives.losses import OBJECTIVES, Objective
from ..objectives.scores import predictions
from .sweeping import is_worth_sweeping, sweep_dense, sweep_sparse
from .trees import passes, trees_on


def objective_of(model: Model) -> Objective:
    objective = OBJECTIVES[model.objective]
    return replace(objective, quantiles=model.quantiles) if model.quantiles else objective


class Predictor:
    """A model and some rows on a device. It adds trees to `scores`, which has a row an output."""

    def __init__(self, device: Device, model: Model, cells: Cells, scores: Array) -> None:
        self.device, self.model, self.cells, self._scores = device, model, cells, scores
        self._trees = trees_on(device, model, cells.sparsity is None)
        self._n_added = 0
        self._by_column: Cells | None = None

    def add_rounds(self, n_rounds: int | None = None) -> None:
        """Add the next rounds, by default all of them."""
        device, model, cells, scores = self.device, self.model, self.cells, self._scores
        end = len(model.forest.sizes)
        end = end if n_rounds is None else self._n_added + n_rounds * model.trees_per_round
        trees, self._n_added = range(self._n_added, end), end
        if not isinstance(device, CpuDevice) or not is_worth_sweeping(model, cells, trees):
            for first, last in passes(model, trees):
                device.add_trees(cells, self._trees, first, last, scores)
        elif cells.sparsity:
            sweep_sparse(device, model, cells, trees, scores)
        else:
            self._by_column = self._by_column or by_column(cells, device)
            sweep_dense(device, model, self._by_column, trees, scores)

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
            device.find_leaves(cells, (trees.links, trees.rules, root), out, None)
        found -= device.put(roots.astype(np.int32))[:, None]
        return found.T
