"""Scoring a fitted estimator on rows whose targets are known."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from ..backend import choose_device
from ..data.binning import add_statistics
from ..data.dataset import bins_of, open_rows
from ..data.examples import Examples, Given
from ..data.tables import Table
from ..data.targets import read_weights
from ..inference.prediction import Predictor
from ..objectives.losses import BINARY, MULTICLASS, MULTILABEL, OBJECTIVES, QUANTITY, RANKING
from ..objectives.metrics import choose_metrics
from ..objectives.scores import Scores, predictions
from .base import GPUBoostEstimator
from .preparation import read_fields
from .tasks import Task

_USUAL_METRICS = {
    QUANTITY: ("rmse", "mae"),
    BINARY: ("logloss", "error", "auc", "aucpr"),
    MULTICLASS: ("mlogloss", "merror", "auc", "aucpr"),
    MULTILABEL: ("logloss", "error", "auc", "aucpr"),
    RANKING: ("ndcg@5", "ndcg@10"),
}


def require_exposure(estimator: GPUBoostEstimator, exposure: Any) -> None:
    """Rates that are judged against counts give scores that look plausible, and are wrong."""
    if exposure is None and estimator._state.has_exposure:
        raise ValueError(
            "The model was trained with exposure. Pass exposure too, or exposure=1 if y is a rate."
        )


def _task_of(estimator: GPUBoostEstimator) -> Task:
    """A model needs no power or slope to predict, so those come from the parameters."""
    state = estimator._state
    objective = replace(OBJECTIVES[state.model.objective], quantiles=state.model.quantiles)
    if objective.option == "tweedie_variance_power":
        power = estimator.tweedie_variance_power or objective.power
        objective = replace(objective, power=float(power))
    elif objective.option == "huber_slope":
        objective = replace(objective, slope=float(estimator.huber_slope or objective.slope))
    return Task(objective, state.model.n_outputs, state.classes)


@contextmanager
def final_scores(estimator: GPUBoostEstimator, X: Any, given: Given) -> Iterator[Scores]:
    """The scores behind the estimator's predictions, beside the checked targets and weights."""
    model, task = estimator._state.model, _task_of(estimator)
    table, given = open_rows(X, given)
    if given.y is None:
        raise ValueError("y is None, but a model is judged against targets. Pass y.")
    require_exposure(estimator, given.exposure)
    if isinstance(table, Table):
        table.match(model.schema, type(estimator).__name__)
    with choose_device("auto", estimator.n_jobs, 0, table.home) as device:
        weights = read_weights(given.sample_weight, table.n_rows, device)
        fields = read_fields(given, table.n_rows, task, weights, device)
        rows = Examples(*bins_of(table, model.schema, device), table.numbering(device), *fields)
        scores = Scores(device, rows, task.objective, model.start + model.correction)
        cells = add_statistics(rows.cells, rows.codes, model.statistics, device)
        Predictor(device, model, cells, scores.rows.scores).add_rounds()
        if len(model.quantiles) > 1:  # crossing quantiles are put in order, as `predict` does
            scores.rows.scores[...] = predictions(device, task.objective, scores.rows.scores).T
        yield scores


def measure(scores: Scores) -> dict[str, float]:
    """The loss's own metric and its task's usual ones, less those that the rows cannot give."""
    objective = scores.objective
    usual = () if objective.quantiles else _USUAL_METRICS[objective.task]
    names = list(dict.fromkeys([objective.metric, *usual]))
    found = {}
    for name, metric in choose_metrics(names, objective).items():
        meter = metric.attach(scores, scores.examples.weights)
        with suppress(ValueError):  # an area under a curve, for rows of one class
            found[name] = meter()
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
