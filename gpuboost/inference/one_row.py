"""A short way through a model for one row of plain numbers and text, as a server gets them.

Whatever it does not recognise, errors included, is left to the general way.
"""

import weakref
from typing import Any

import numpy as np

from ..data.binning import bin_block, cut_table, empty_cells
from ..kernels.cpu.device import CpuDevice
from ..kernels.cpu.one_row import score_row
from ..model.model import Model
from ..objectives.scores import predictions
from .prediction import objective_of, trees_on
from .row_reading import row_features


class _Scorer:
    """Launches recorded on buffers of its own, for one thread at a time."""

    def __init__(self, model: Model) -> None:
        device, n_features = CpuDevice(1), len(model.cuts.counts)
        self.features = np.empty(n_features)
        self.scores = np.empty((model.n_outputs, 1))

        def launch() -> None:
            cells = empty_cells(device, 1, n_features)
            bin_block(device, self.features[None], cut_table(model.cuts, device), cells, 0, 0)
            trees = trees_on(device, model), len(model.forest.sizes)
            device.on_one_warp(score_row, cells, *trees, model.start, model.correction, self.scores)
            self.predictions = predictions(device, objective_of(model), self.scores)

        self.run = device.record(launch)


_idle: "weakref.WeakKeyDictionary[Model, list[_Scorer]]" = weakref.WeakKeyDictionary()


def score_one_row(model: Model, X: Any, raw: bool) -> np.ndarray | None:
    features = row_features(X, model) if len(model.quantiles) < 2 else None
    if features is None:
        return None
    idle = _idle.setdefault(model, [])
    try:
        scorer = idle.pop()
    except IndexError:
        scorer = _Scorer(model)
    scorer.features[:] = features
    scorer.run()
    result = (scorer.scores.T if raw else scorer.predictions).copy()
    idle.append(scorer)
    return result
