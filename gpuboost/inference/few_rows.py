"""A `Predictor`'s launches recorded once, and replayed for a few rows as a server gets them."""

from copy import copy
from weakref import WeakKeyDictionary

import numpy as np

from ..backend import Device
from ..data.binning import bin_block, empty_cells
from ..kernels.device import Tuning
from ..model.model import Model
from ..objectives.losses import objective_of
from ..objectives.scores import predictions
from .prediction import Predictor

# Above these, launching anew costs little beside the work.
MOST_ROWS, MOST_NUMBERS = 2048, 1 << 16
SIZE_BITS = 3  # sizes are rounded up to so many leading bits, so that there are few of them


class _Scorer:
    """Launches recorded on buffers of its own, for one thread at a time."""

    def __init__(self, model: Model, n_rows: int, device: Device) -> None:
        self._start, self._correction = model.start[:, None], model.correction
        self._features = np.zeros((n_rows, len(model.cuts.counts)))
        self._scores = np.empty((model.n_outputs, n_rows))
        device = copy(device)  # other threads may be using it
        self._run = device.record(lambda: self._launch(model, device))

    def _launch(self, model: Model, device: Device) -> None:
        cells, scores = empty_cells(device, *self._features.shape), self._scores
        bin_block(device, self._features, model.cuts, cells, (0, 0))
        Predictor(device, model, cells, scores).add_rounds()
        if model.correction:
            device.on_host(self._correct)
        self._predictions = predictions(device, objective_of(model), scores)

    def _correct(self) -> None:
        self._scores += self._correction

    def score(self, features: np.ndarray, raw: bool) -> np.ndarray:
        self._features[: len(features)], self._scores[...] = features, self._start
        self._run()
        return (self._scores.T if raw else self._predictions)[: len(features)].copy()


_idle: WeakKeyDictionary[Model, dict[tuple[int, Tuning], list[_Scorer]]] = WeakKeyDictionary()


def most_rows(model: Model) -> int:
    """That the short way takes. It cannot put quantiles in order."""
    fitting = MOST_NUMBERS // (len(model.cuts.counts) + model.n_outputs)
    return 0 if len(model.quantiles) > 1 else min(max(fitting, 1), MOST_ROWS)


def score_few_rows(model: Model, features: np.ndarray, device: Device, raw: bool) -> np.ndarray:
    step = 1 << max(len(features).bit_length() - SIZE_BITS, 0)
    size = len(features) + -len(features) % step
    idle = _idle.setdefault(model, {}).setdefault((size, device.tuning), [])
    try:
        scorer = idle.pop()
    except IndexError:
        scorer = _Scorer(model, size, device)
    result = scorer.score(features, raw)
    idle.append(scorer)
    return result
