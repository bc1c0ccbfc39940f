"""Scores and leaves for binned rows, on any device."""

from weakref import WeakKeyDictionary

import numpy as np

from ..backend import Array, Device
from ..kernels.ensemble import Ensemble
from ..kernels.layout import Cells, Trees
from ..model.model import Model
from ..objectives.losses import objective_of
from ..objectives.scores import predictions

_ensembles: WeakKeyDictionary[Model, Ensemble] = WeakKeyDictionary()


def _ensemble_of(model: Model) -> Ensemble:
    if model not in _ensembles:
        forest = model.forest
        arrays = forest.starts, forest.links, forest.rules, forest.value
        _ensembles[model] = Ensemble(Trees(*arrays, model.n_outputs, forest.width))
    return _ensembles[model]


class Predictor:
    """A model and some rows on a device. It adds trees to `scores`, which has a row an output."""

    def __init__(self, device: Device, model: Model, cells: Cells, scores: Array) -> None:
        self.device, self.model, self.cells, self._scores = device, model, cells, scores
        self._walker = device.walker(_ensemble_of(model), cells)
        self._n_added = 0

    def add_rounds(self, n_rounds: int | None = None) -> None:
        """Add the next rounds, by default all of them."""
        first, end = self._n_added, len(self.model.forest.sizes)
        self._n_added = end if n_rounds is None else first + n_rounds * self.model.trees_per_round
        self._walker.add(range(first, self._n_added), self._scores)

    def raw_scores(self) -> Array:
        return self._scores + self.model.correction

    def predictions(self, exposure: Array | None = None) -> Array:
        """Means or probabilities, with a row for each row."""
        values = predictions(self.device, objective_of(self.model), self.raw_scores())
        return values if exposure is None else values * exposure[:, None]

    def leaves(self) -> Array:
        """For each row and tree, the leaf's number within the tree."""
        device, cells, trees = self.device, self.cells, self._walker.trees
        roots = self.model.forest.starts[:-1]
        found = device.xp.empty((len(roots), cells.n_rows), "int32")
        for root, out in zip(roots, found, strict=True):
            device.find_leaves(cells, (trees.links, trees.rules, root), out, None)
        found -= device.put(roots.astype(np.int32))[:, None]
        return found.T
