"""Working out from the target and the parameters what a model is to predict."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device
from ..data import targets as reading
from ..objectives.custom import with_custom_loss
from ..objectives.losses import (
    BINARY,
    MULTICLASS,
    MULTILABEL,
    NEWTON,
    QUANTITY,
    RANKING,
    Objective,
    find_objective,
)

_READERS = {
    "quantile_alpha": "objective='quantile'",
    "tweedie_variance_power": "objective='tweedie'",
    "huber_slope": "objective='huber'",
}


class Task(NamedTuple):
    objective: Objective
    n_outputs: int
    classes: np.ndarray | None = None

    def read_targets(self, y: Any, n_rows: int, weights: Array | None, device: Device) -> Array:
        kind = self.objective.task
        if kind in (BINARY, MULTICLASS):
            assert self.classes is not None
            return reading.encode_labels(
                reading.read_labels(y, n_rows, device), self.classes, weights, device
            )
        targets = (reading.read_flags if kind == MULTILABEL else reading.read_targets)(
            y, n_rows, device
        )
        expected = 1 if self.objective.quantiles else self.n_outputs
        found = len(targets) if targets.ndim == 2 else 1
        if found != expected:
            raise ValueError(f"y has {found} column(s), but this model takes {expected}.")
        self.objective.check_targets(targets)
        return targets


def _objective(parameters: Any, *tasks: str) -> Objective:
    """The loss that the parameters ask for, with its options."""
    request = parameters.objective
    objective = find_objective(None if callable(request) else request, tasks)
    if callable(request):
        objective = with_custom_loss(objective, request)
    for option, reader in _READERS.items():
        if getattr(parameters, option) is not None and objective.option != option:
            raise ValueError(f"{option} has no effect without {reader}.")
    if objective.task != BINARY and parameters.scale_pos_weight is not None:
        raise ValueError("scale_pos_weight is for two classes. With more, use class_weight.")
    if objective.task not in (BINARY, MULTICLASS) and parameters.class_weight is not None:
        raise ValueError("class_weight has no effect unless each row has one class.")
    if objective.leaves != NEWTON and (
        parameters.max_delta_step or parameters.leaf_method != "newton"
    ):
        raise ValueError(
            f"max_delta_step and leaf_method have no effect on the leaves of the {objective.name} "
            "loss, which are found from their residuals."
        )
    quantiles: tuple[float, ...] = ()
    if objective.option == "quantile_alpha":
        alphas = 0.5 if parameters.quantile_alpha is None else parameters.quantile_alpha
        quantiles = tuple(np.atleast_1d(alphas).astype(float).tolist())
        if not len(set(quantiles)) == len(quantiles) <= reading.MAX_CLASSES:
            raise ValueError("quantile_alpha must hold distinct quantiles, 1,000 at most.")
    setting = parameters.tweedie_variance_power or parameters.huber_slope
    return replace(objective, quantiles=quantiles).with_setting(setting)


def regression_task(
    parameters: Any, y: Any, n_rows: int, weights: Array | None, device: Device
) -> Task:
    objective = _objective(parameters, QUANTITY)
    single = objective.has_log_link
    return Task(
        objective, len(objective.quantiles) or (1 if single else reading.count_columns(y, n_rows))
    )


def ranking_task(
    parameters: Any, y: Any, n_rows: int, weights: Array | None, device: Device
) -> Task:
    if parameters.sampling_method == "gradient_based" or parameters.oob_score:
        raise ValueError("A ranker samples whole queries, with no 'gradient_based' or oob_score.")
    return Task(_objective(parameters, RANKING), 1)


def classification_task(
    parameters: Any, y: Any, n_rows: int, weights: Array | None, device: Device
) -> Task:
    n_labels = reading.count_columns(y, n_rows)
    if n_labels > 1:
        return Task(_objective(parameters, MULTILABEL), n_labels, np.arange(n_labels))
    classes = reading.find_classes(reading.read_labels(y, n_rows, device), weights, device)
    objective = _objective(parameters, *([BINARY] * (len(classes) == 2)), MULTICLASS)
    return Task(objective, len(classes) if objective.task == MULTICLASS else 1, classes)
