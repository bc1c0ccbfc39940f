"""Each loss: its names, its formulas, its metrics and its starting score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Device
from ..data.examples import Examples
from ..data.sums import sum_pairs
from ..kernels.formulas import losses
from ..kernels.formulas.elementary import log
from ..kernels.linking import Function
from . import metrics
from .metrics import Metric

SMALLEST_PRIOR = 1e-12


@dataclass(frozen=True)
class Objective:
    name: str  # as the model file has it
    aliases: tuple[str, ...]  # as the `objective` parameter has it
    derivatives: Function
    metrics: Mapping[str, Metric]  # the first is the default
    best_constant: Callable[[Device, Examples, int], list[float]]  # as a prediction
    link: Callable[[float], float]  # from a prediction to a score
    probability: Function | None = None

    def start(
        self, device: Device, examples: Examples, n_outputs: int, base_score: Any
    ) -> np.ndarray:
        """Each output's score before any tree."""
        if base_score is None:
            predictions = np.array(self.best_constant(device, examples, n_outputs))
        else:
            predictions = np.asarray(base_score, np.float64).ravel()
            if len(predictions) not in (1, n_outputs):
                raise ValueError(
                    f"base_score has {len(predictions)} values, but the model has {n_outputs} "
                    "output(s). Give one value, or one for each output."
                )
            if self.probability and not ((predictions > 0) & (predictions < 1)).all():
                raise ValueError(
                    f"base_score is {base_score!r}, but for a classifier it is a probability "
                    "between 0 and 1. For a starting score of 0, pass 0.5."
                )
        return np.array([self.link(p) for p in np.broadcast_to(predictions, n_outputs).tolist()])


def _weights(device: Device, examples: Examples) -> Any:
    return device.xp.ones(len(examples.targets)) if examples.weights is None else examples.weights


def _mean(device: Device, examples: Examples, n_outputs: int) -> list[float]:
    weights = _weights(device, examples)
    [(total, weight)] = sum_pairs(device, examples.targets * weights, weights)
    return [total / weight]


def _class_shares(device: Device, examples: Examples, n_outputs: int) -> list[float]:
    weights = _weights(device, examples)
    sums = sum_pairs(device, weights, weights, examples.targets.astype("int32"), n_outputs)
    total = float(np.cumsum([weight for weight, _ in sums])[-1])
    return [weight / total for weight, _ in sums]


def _log_of_share(share: float) -> float:
    return float(log(max(share, SMALLEST_PRIOR)))


def _log_odds(share: float) -> float:
    return _log_of_share(share) - _log_of_share(1.0 - share)


SQUARED_ERROR = Objective(
    "squared_error",
    ("squared_error", "reg:squarederror"),
    losses.squared_error_derivatives,
    metrics.REGRESSION,
    _mean,
    float,
)
BINARY = Objective(
    "binary_log_loss",
    ("log_loss", "binary:logistic"),
    losses.binary_derivatives,
    metrics.BINARY,
    _mean,
    _log_odds,
    losses.binary_probability,
)
SOFTMAX = Objective(
    "softmax_log_loss",
    ("log_loss", "multi:softprob", "multi:softmax", "binary:logistic"),
    losses.softmax_derivatives,
    metrics.MULTICLASS,
    _class_shares,
    _log_of_share,
    losses.softmax_probability,
)
OBJECTIVES = {objective.name: objective for objective in (SQUARED_ERROR, BINARY, SOFTMAX)}


def choose_objective(name: str | None, candidates: tuple[Objective, ...]) -> Objective:
    """The first candidate that goes by this name; with no name, the first."""
    for objective in candidates:
        if name is None or name in objective.aliases:
            return objective
    names = dict.fromkeys(alias for objective in candidates for alias in objective.aliases)
    raise ValueError(f"objective is {name!r}, but for this task it is one of {list(names)}.")
