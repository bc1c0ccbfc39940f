"""Turning `class_weight` and `scale_pos_weight` into the weights of rows."""

from numbers import Real
from typing import Any

import numpy as np

from ..backend import Array, Device
from ..data.weights import times
from ..objectives.start import class_weights
from .tasks import Task


def class_factors(
    parameters: Any, task: Task, targets: Array, weights: Array | None, device: Device
) -> np.ndarray | None:
    """For each class, from the training rows; None if nothing asks for them."""
    request = parameters.class_weight
    if task.classes is None or (request is None and parameters.scale_pos_weight is None):
        return None
    labels, factors = task.classes.tolist(), np.ones(len(task.classes))
    if request == "balanced":
        totals = class_weights(device, targets, weights, len(labels))
        factors = 1 / np.where(totals > 0, totals, 1)
    for label, factor in () if request in (None, "balanced") else request.items():
        if label not in labels or not (isinstance(factor, Real) and 0 <= float(factor) < 1e100):
            raise ValueError(
                f"class_weight gives {label!r} the weight {factor!r}. The classes are "
                f"{labels[:20]}, and a weight is a finite number, 0 or more."
            )
        factors[labels.index(label)] = factor
    factors[-1] *= parameters.scale_pos_weight or 1
    return factors


def weighed_by_class(
    factors: np.ndarray | None, targets: Array, weights: Array | None, device: Device
) -> Array | None:
    if factors is None:
        return weights
    return times(weights, device.put(factors)[targets.astype("int64")], device)
