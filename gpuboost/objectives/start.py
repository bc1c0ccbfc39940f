"""Each output's score before any tree."""

from typing import Any

import numpy as np

from ..backend import Array, Device
from ..data.examples import Examples
from ..data.sums import sum_pairs
from ..elementary import log
from ..kernels.layout import CLOCK_SIZE, N_SAMPLED, OUTPUT
from ..kernels.portable.quantiles import Leaves
from .leaves import LeafSolver
from .losses import MULTICLASS, NEWTON, QUANTITY, RANKING, Objective
from .scores import Scores

SMALLEST_SHARE = 1e-12
SMALLEST_MEAN = 1e-100


def weights_of(device: Device, examples: Examples) -> Array:
    return device.xp.ones(examples.cells.n_rows) if examples.weights is None else examples.weights


def _means(device: Device, examples: Examples) -> list[float]:
    """Over the cells that have a target."""
    xp, means = device.xp, []
    for targets in examples.targets if examples.targets.ndim == 2 else [examples.targets]:
        weights = xp.where(xp.isnan(targets), 0.0, weights_of(device, examples))
        [(total, size)] = sum_pairs(device, xp.nan_to_num(targets) * weights, weights)
        means.append(total / size if size else 0.5)
    return means


def class_weights(
    device: Device, targets: Array, weights: Array | None, n_classes: int
) -> np.ndarray:
    weights = device.xp.ones(len(targets)) if weights is None else weights
    sums = sum_pairs(device, weights, weights, targets.astype("int32"), n_classes)
    return np.array(sums)[:, 0]


def _single_leaf(
    device: Device, examples: Examples, objective: Objective, n_outputs: int
) -> np.ndarray:
    xp, n_rows = device.xp, examples.cells.n_rows
    scores, clock = (
        Scores(device, examples, objective, np.zeros(n_outputs)),
        xp.zeros(CLOCK_SIZE, "int64"),
    )
    clock[N_SAMPLED] = n_rows
    sample = Leaves(scores.rows, examples.weights, xp.zeros(n_rows, "uint16"), None, clock)
    solver = LeafSolver(scores, sample, xp.ones(1, "int64"), 1)
    pairs, values = scores.empty_pairs(), []
    for output in range(n_outputs):
        clock[OUTPUT] = output
        solver.from_residuals(pairs)
        values.append(float(solver.steps.value[0]))
    return np.array(values)


def _link(objective: Objective, mean: float) -> float:
    if objective.task in (QUANTITY, RANKING):
        return log(max(mean, SMALLEST_MEAN)) if objective.has_log_link else mean
    score = log(max(mean, SMALLEST_SHARE))
    if objective.task == MULTICLASS:
        return score
    return (score - log(max(1.0 - mean, SMALLEST_SHARE))) / objective.unlink(1.0)


def _given_means(objective: Objective, base_score: Any, n_outputs: int) -> list[float]:
    means = np.asarray(base_score, np.float64).ravel()
    if len(means) not in (1, n_outputs):
        raise ValueError(
            f"base_score has {len(means)} values, but the model has {n_outputs} output(s). Give "
            "one value, or one for each output."
        )
    if objective.task not in (QUANTITY, RANKING) and not ((means > 0) & (means < 1)).all():
        raise ValueError(
            f"base_score is {base_score!r}, but for a classifier it is a probability between 0 "
            "and 1. For a starting score of 0, pass 0.5."
        )
    if objective.has_log_link and not (means > 0).all():
        raise ValueError(f"base_score is {base_score!r}, but for this loss it must be above 0.")
    return np.broadcast_to(means, n_outputs).tolist()


def find_start(
    device: Device, examples: Examples, objective: Objective, n_outputs: int, base_score: Any
) -> np.ndarray:
    """The best constant. A base margin takes its place, as in XGBoost."""
    if examples.weights is not None and objective.task not in (QUANTITY, RANKING):
        # Near a certainty that one heavy row imposed, the others would have no hessian to split.
        weights, most = examples.weights, float(examples.count(device))
        examples = examples._replace(weights=device.xp.where(weights < most, weights, most))
    if base_score is not None:
        if examples.margin is not None:
            raise ValueError("base_score has no effect when a base_margin is passed.")
        means = _given_means(objective, base_score, n_outputs)
    elif examples.margin is not None or objective.is_custom or objective.task == RANKING:
        return np.zeros(n_outputs)
    elif objective.leaves != NEWTON:
        return _single_leaf(device, examples, objective, n_outputs)
    elif objective.task == MULTICLASS:
        totals = class_weights(device, examples.targets, examples.weights, n_outputs)
        means = (totals / totals.cumsum()[-1]).tolist()
    else:
        means = _means(device, examples)
    return np.array([_link(objective, mean) for mean in means])
