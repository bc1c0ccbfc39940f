"""Scoring a fitted estimator on rows whose targets are known."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ..arrays import for_host_library, to_host
from ..backend import choose_device
from ..data.dataset import Dataset, bins_of, open_rows, role_names
from ..data.examples import Examples, Given
from ..data.roles import in_order
from ..data.sums import sum_pairs
from ..data.tables import Table
from ..data.targets import read_column, read_numbers
from ..data.weights import read_weights
from ..inference.prediction import Predictor
from ..inference.scoring import cells_for
from ..objectives.metrics import choose_metrics
from ..objectives.scores import Scores, predictions
from .base import GPUBoostEstimator
from .preparation import read_fields


def side_by_side(
    estimator: GPUBoostEstimator, X: Any, given: Given, predicted: Any
) -> tuple[Any, np.ndarray, Any]:
    """The targets in training's order, predictions and weights, on the host."""
    predicted = np.asarray(for_host_library(predicted))
    n_rows, names = len(predicted), role_names(X, given).targets
    y, weights, *_ = given.over(X.given) if isinstance(X, Dataset) else given
    y = for_host_library(in_order(y, n_rows, names, estimator._state.target_names))
    if predicted.ndim == 2:
        with choose_device("cpu", 1, 0, None) as device:
            y = read_numbers(y, n_rows, "y", device, several=True, gaps=True).T
    if weights is not None:
        weights = to_host(read_column(weights, n_rows, "sample_weight"))
    return y, predicted, weights


@contextmanager
def final_scores(estimator: GPUBoostEstimator, X: Any, given: Given) -> Iterator[Scores]:
    """The scores behind the estimator's predictions, beside the checked targets and weights."""
    state = estimator._state
    model, objective = state.model, state.objective
    table, given = open_rows(X, given, state.target_names)
    if given.y is None:
        raise ValueError("y is None, but a model is judged against targets. Pass y.")
    state.require_offsets(given, "The model", are_judged=True)
    if isinstance(table, Table):
        table.match(model.schema, type(estimator).__name__)
    with choose_device("auto", estimator.n_jobs, 0, table.home) as device:
        weights = read_weights(given.sample_weight, table.n_rows, device)
        fields = read_fields(given, table.n_rows, objective, weights, device)
        rows = Examples(*bins_of(table, model.schema, device), table.numbering(device), *fields)
        scores = Scores(device, rows, objective, model.start + model.correction)
        cells = cells_for(model, rows.cells, rows.codes, device)
        Predictor(device, model, cells, scores.rows.scores).add_rounds()
        if len(model.quantiles) > 1:  # crossing quantiles are put in order, as `predict` does
            scores.rows.scores[...] = predictions(device, objective, scores.rows.scores).T
        yield scores


def _coverage(scores: Scores) -> float:
    """The share of rows between the outer quantiles, by weight."""
    rows, order = scores.examples, np.argsort(scores.objective.quantiles).tolist()
    low, high = scores.rows.scores[order[0]], scores.rows.scores[order[-1]]
    weights = rows.weights_or_ones(scores.device)
    inside = weights * ((low <= rows.targets) & (rows.targets <= high))
    [(covered, total)] = sum_pairs(scores.device, inside, weights)
    return covered / total


def measure(scores: Scores) -> dict[str, float]:
    """The loss's own metric and its task's usual ones, less those that the rows cannot give."""
    objective = scores.objective
    names = list(dict.fromkeys([objective.metric, *objective.usual_metrics]))
    found = {}
    for name, metric in choose_metrics(names, objective).items():
        meter = metric.attach(scores, scores.examples.weights)
        with suppress(ValueError):  # an area under a curve, for rows of one class
            found[name] = meter()
    if len(objective.quantiles) > 1:
        found["coverage"] = _coverage(scores)
    return {name: value for name, value in found.items() if not math.isnan(value)}


def evaluate(
    model: GPUBoostEstimator,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    exposure: Any = None,
    base_margin: Any = None,
    qid: Any = None,
) -> dict[str, float]:
    """The scores that suit a fitted model's task, named as in `eval_metric`, its own loss first.

    A score that the rows cannot give, such as AUC with one class, is left out. A `Dataset` brings
    its own target, weights and the like.
    """
    with final_scores(model, X, Given(y, sample_weight, exposure, base_margin, qid)) as scores:
        return measure(scores)
