"""Scores and leaves for binned rows, on any device."""

from dataclasses import replace

import numpy as np

from ..backend import Array, Device
from ..kernels.formulas.walk import GROUP
from ..kernels.layout import Cells
from ..kernels.portable import leaves, predict
from ..kernels.scalars import divide_up
from ..model.model import Model
from ..objectives.losses import OBJECTIVES
from ..objectives.scores import predictions

NODES_PER_PASS = 1 << 14  # about what stays in a core's cache while rows stream past


class Predictor:
    """A model and some rows on a device. It adds trees to `scores`, which has a row an output."""

    def __init__(self, device: Device, model: Model, cells: Cells, scores: Array) -> None:
        self.device, self.model, self._cells, self._scores = device, model, cells, scores
        forest = model.forest
        arrays = forest.starts, forest.links, forest.rules, forest.value
        roots, links, rules, value = map(device.put, arrays)
        self._trees = predict.Trees(roots, links, rules, value, model.n_outputs, forest.width)
        self._n_added = 0

    def add_rounds(self, n_rounds: int | None = None) -> None:
        """Add the next rounds, by default all of them."""
        model, forest = self.model, self.model.forest
        end = len(forest.sizes)
        end = end if n_rounds is None else self._n_added + n_rounds * model.trees_per_round
        step = max(NODES_PER_PASS * len(forest.sizes) // len(forest.value), 1)
        n_groups = divide_up(self._cells.n_rows, GROUP)
        for first in range(self._n_added, end, step):
            last = min(first + step, end)
            arguments = self._cells, self._trees, first, last, self._scores
            self.device.over_items(
                predict.add_trees, n_groups, *arguments, cost=50 * (last - first)
            )
        self._n_added = end

    def raw_scores(self) -> Array:
        return self._scores + self.model.correction

    def predictions(self, exposure: Array | None = None) -> Array:
        """Means or probabilities, with a row for each row."""
        objective = replace(OBJECTIVES[self.model.objective], quantiles=self.model.quantiles)
        values = predictions(self.device, objective, self.raw_scores())
        return values if exposure is None else values * exposure[:, None]

    def leaves(self) -> Array:
        """For each row and tree, the leaf's number within the tree."""
        device, cells, trees = self.device, self._cells, self._trees
        roots = self.model.forest.starts[:-1]
        found = device.xp.empty((len(roots), cells.n_rows), "int32")
        for root, out in zip(roots, found, strict=True):
            arguments = cells, trees.links, trees.rules, root, out
            device.over_items(leaves.find_leaves, cells.n_rows // GROUP, *arguments, cost=50)
        found -= device.put(roots.astype(np.int32))[:, None]
        return found.T
