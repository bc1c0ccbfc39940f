"""Finding whether a metric is better high or low, by scoring better and worse predictions."""

import math
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..backend import Device
from ..data.examples import Examples
from .metrics import MetricChoices, call_metric, choose_metrics, listed_metrics

if TYPE_CHECKING:
    from .losses import Objective

Trials = Iterator[tuple[np.ndarray, np.ndarray]]  # better and worse, each (rows, outputs)


def chance_trials(right: np.ndarray, wrong: np.ndarray, n_choices: int) -> Trials:
    """Nearly sure of the right answers, and of wrong ones."""
    yield 0.9 * right + 0.1 / n_choices, 0.9 * wrong + 0.1 / n_choices


def quantity_trials(targets: np.ndarray, n_outputs: int) -> Trials:
    """The same values in the targets' order and against it, which any rising link keeps apart.

    Values near the targets come first; then small ones, whose exponentials are finite; then a
    shift, for a metric that sees only totals.
    """
    targets = np.broadcast_to(targets, (n_outputs, targets.shape[1])).T
    mean = np.nan_to_num(np.nanmean(targets, axis=0))
    near = 0.99 * np.where(np.isnan(targets), mean, targets) + 0.01 * mean
    ranks, ascending = near.argsort(axis=0).argsort(axis=0), np.sort(near, axis=0)
    yield near, np.take_along_axis(ascending[::-1], ranks, 0)
    yield (ranks + 1) / (len(ranks) + 1), 1 - (ranks + 1) / (len(ranks) + 1)
    yield near, near + (abs(near).max() or 1.0)


def is_higher_better(
    request: MetricChoices | None, objective: "Objective", rows: Examples, device: Device
) -> bool:
    """Of the last metric, which decides. It raises a `ValueError` if that cannot be told."""
    *_, (name, metric) = choose_metrics(request, objective).items()
    if request is None or not callable(function := listed_metrics(request)[-1]):
        return metric.higher_is_better
    if hasattr(function, "higher_is_better"):
        return bool(function.higher_is_better)
    targets, failure = np.atleast_2d(device.get(rows.targets)), None
    with warnings.catch_warnings(action="ignore"):
        for pair in objective.better_and_worse(targets):
            try:
                better, worse = (
                    call_metric(function, objective, rows.targets, device.put(each), rows.weights)
                    for each in pair
                )
            except Exception as error:  # it may refuse values that the model would never give
                failure = error
                continue
            if not (math.isnan(better - worse) or math.isclose(better, worse)):
                return better > worse
    found = (
        f"raised {failure!r}" if failure else "is NaN or the same for better and worse predictions"
    )
    raise ValueError(
        f"The eval_metric {name} {found}, so its direction is not known. Set its attribute "
        "higher_is_better to True or False."
    ) from failure
