"""Scores, probabilities and leaves for binned rows, on any device."""

import numpy as np

from ..backend import Array, Device
from ..kernels.formulas.walk import GROUP
from ..kernels.layout import Cells, Rows
from ..kernels.linking import Function, Variant
from ..kernels.portable import gradients, leaves, predict
from ..kernels.scalars import divide_up
from ..model.model import Model

NODES_PER_PASS = 1 << 14  # about what stays in a core's cache while rows stream past


class Predictor:
    """A model and some rows on a device. `scores` has a row for each output."""

    def __init__(self, device: Device, model: Model, cells: Cells) -> None:
        self._device, self._model, self._cells = device, model, cells
        forest = model.forest
        arrays = forest.starts, forest.links, forest.rules, forest.value
        roots, links, rules, value = map(device.put, arrays)
        self._trees = predict.Trees(roots, links, rules, value, model.n_outputs)
        self.scores = device.xp.repeat(device.put(model.start), cells.n_rows).reshape(
            model.n_outputs, -1
        )

    def add_rounds(self, first_round: int, last_round: int) -> Array:
        n_outputs, forest = self._model.n_outputs, self._model.forest
        step = max(NODES_PER_PASS * len(forest.sizes) // len(forest.value), 1)
        n_groups = divide_up(self._cells.n_rows, GROUP)
        for first in range(first_round * n_outputs, last_round * n_outputs, step):
            last = min(first + step, last_round * n_outputs)
            arguments = self._cells, self._trees, first, last, self.scores
            self._device.over_items(
                predict.add_trees, n_groups, *arguments, cost=50 * (last - first)
            )
        return self.scores

    def leaves(self) -> Array:
        """For each row and tree, the leaf's number within the tree."""
        device, cells, trees = self._device, self._cells, self._trees
        roots = self._model.forest.starts[:-1]
        found = device.xp.empty((len(roots), cells.n_rows), "int32")
        for root, out in zip(roots, found, strict=True):
            arguments = cells, trees.links, trees.rules, root, out
            device.over_items(leaves.find_leaves, cells.n_rows // GROUP, *arguments, cost=50)
        found -= device.put(roots.astype(np.int32))[:, None]
        return found.T


def probabilities(device: Device, scores: Array, probability: Function, n_classes: int) -> Array:
    """A row of class probabilities for each row."""
    n_outputs, n_rows = scores.shape
    normalisers = device.xp.empty(n_rows, "float64")
    rows = Rows(scores, normalisers, normalisers, n_rows, n_outputs)
    if n_outputs > 1:
        device.over_items(gradients.find_normalisers, n_rows, rows, cost=3 * n_outputs)
    out = device.xp.empty((n_rows, n_classes), "float64")
    kernel = Variant(gradients.compute_probabilities, ((gradients.probability, probability),))
    device.over_items(kernel, n_rows, rows, n_classes, out, cost=3 * n_classes)
    return out
