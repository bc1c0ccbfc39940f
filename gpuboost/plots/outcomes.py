"""Targets beside a model's final predictions, on the host."""

from typing import Any, NamedTuple

import numpy as np

from ..data.dataset import open_rows
from ..data.examples import Given
from ..data.targets import read_numbers
from ..estimators.base import GPUBoostEstimator
from ..estimators.evaluation import final_scores, measure
from ..objectives.scores import predictions


class Outcomes(NamedTuple):
    targets: np.ndarray  # (rows, 1) for class codes or a shared target, else (rows, outputs)
    predicted: np.ndarray  # (rows, outputs), with the exposure multiplied in
    weights: np.ndarray  # as the user gave them, or ones
    exposure: np.ndarray | None
    metrics: dict[str, float]  # empty unless asked for


def observe(model: GPUBoostEstimator, X: Any, given: Given, with_metrics: bool = False) -> Outcomes:
    table, given = open_rows(X, given, model._state.target_names)
    n_rows = table.n_rows
    with final_scores(model, table, given) as scores:
        device, rows = scores.device, scores.examples
        predicted = device.get(predictions(device, scores.objective, scores.rows.scores))
        weights = np.ones(n_rows)
        if given.sample_weight is not None:
            weights = device.get(read_numbers(given.sample_weight, n_rows, "sample_weight", device))
        return Outcomes(
            device.get(rows.targets).reshape(-1, n_rows).T,
            predicted[:, -scores.objective.n_outputs :],
            weights,
            None if rows.exposure is None else device.get(rows.exposure),
            measure(scores) if with_metrics else {},
        )
