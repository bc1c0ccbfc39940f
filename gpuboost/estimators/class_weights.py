"""Turning `class_weight` and `scale_pos_weight` into the weights of rows."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from ..backend import Array, Device
from ..data.weights import class_totals, times
from ..objectives.losses import Objective
from ..training.parameters import Parameters


def class_factors(
    parameters: Parameters,
    objective: Objective,
    targets: Array,
    weights: Array | None,
    device: Device,
) -> np.ndarray | None:
    """For each class, from the training rows; None if nothing asks for them."""
    request, has_two = parameters.class_weight, objective.n_predicted > objective.n_outputs
    if parameters.scale_pos_weight is not None and not (objective.one_class_each and has_two):
        raise ValueError("scale_pos_weight is for two classes. With more, use class_weight.")
    if request is not None and not objective.one_class_each:
        raise ValueError("class_weight has no effect unless each row has one class.")
    if objective.classes is None or (request is None and parameters.scale_pos_weight is None):
        return None
    labels, factors = objective.classes.tolist(), np.ones(len(objective.classes))
    if request == "balanced":
        totals = class_totals(targets, weights, len(labels), device)
        factors = 1 / np.where(totals > 0, totals, 1)
    for label, factor in request.items() if isinstance(request, Mapping) else ():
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
