"""Metrics by name, computed on the device from a set's running scores."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..backend import Array
from ..data.sums import PairSums, sum_pairs
from ..data.targets import refuse
from ..kernels.formulas import metrics
from ..kernels.layout import POWER
from ..kernels.linking import Function
from ..kernels.portable import gradients
from .queries import LARGEST_QUERY
from .scores import Scores, as_users_see, find_normalisers, predictions

if TYPE_CHECKING:
    from .losses import Objective

Meter = Callable[[], float]

CUSTOM_LOSS = "objective"  # the name of a custom loss as a metric

MetricChoice = str | Callable[..., float]
MetricChoices = MetricChoice | Sequence[MetricChoice]  # as `eval_metric`


class Metric(NamedTuple):
    attach: Callable[[Scores, Array | None], Meter]  # to some scores and their weights
    higher_is_better: bool = False
    is_change: bool = False  # its meter gives the change since it was last read


def _reader(
    sums: PairSums,
    launch: Callable[[], None],
    scores: Scores,
    finish: Callable[[float], float] = float,
) -> Meter:
    def launch_all() -> None:
        launch()
        sums.launch()

    compute = scores.device.record(launch_all)

    def read() -> float:
        compute()
        [(total, weight)] = sums.read()
        return float(finish(total / weight)) if weight else math.nan

    return read


def mean_of(
    formula: Function, finish: Callable[[float], float] = float, power: float | None = None
) -> Metric:
    def attach(scores: Scores, weights: Array | None) -> Meter:
        device, rows = scores.device, scores.rows
        if power is not None:
            rows = rows._replace(settings=rows.settings.copy())
            rows.settings[POWER] = power
        sums = PairSums(device, device.xp.empty(rows.n_rows), device.xp.empty(rows.n_rows))
        kernel = scores.kernel(gradients.compute_metric, (gradients.metric, formula))
        n_cells = 1 if scores.objective.one_class_each else rows.n_outputs
        if formula is metrics.softmax_log_loss:
            rows = rows._replace(scratch=device.xp.empty(2 * rows.n_rows))

        def launch() -> None:
            if formula is metrics.softmax_log_loss:
                find_normalisers(device, rows)
            device.over_items(
                kernel, rows.n_rows, rows, weights, n_cells, sums.pairs, cost=5 * n_cells
            )

        return _reader(sums, launch, scores, finish)

    return Metric(attach)


def _rmsle(scores: Scores, weights: Array | None) -> Meter:
    targets = scores.rows.targets
    refuse(targets <= -1, targets, "y", "The metric rmsle needs targets above -1.")
    return mean_of(metrics.squared_log_error, math.sqrt).attach(scores, weights)


def _relative_rmse(scores: Scores, weights: Array | None) -> Meter:
    """Each output's errors are in units of its targets' standard deviation."""
    device, xp, rows = scores.device, scores.device.xp, scores.rows
    deviations = []
    for values in rows.targets if rows.targets.ndim == 2 else [rows.targets]:
        sizes = xp.where(xp.isnan(values), 0.0, 1.0 if weights is None else weights)
        [(total, size)] = sum_pairs(device, xp.nan_to_num(values) * sizes, sizes)
        gaps = xp.nan_to_num(values - total / (size or 1.0))
        [(squares, _)] = sum_pairs(device, gaps * gaps * sizes, sizes)
        deviations.append(math.sqrt(squares / (size or 1.0)) or 1.0)
    twin, units = scores.frozen(), device.put(np.array(deviations)[:, None])
    twin.rows = twin.rows._replace(targets=(rows.targets / units).reshape(rows.targets.shape))
    meter = mean_of(metrics.squared_error, math.sqrt).attach(twin, weights)

    def read() -> float:
        twin.rows.scores[...] = rows.scores / units
        return meter()

    return read


def _ndcg(cutoff: int) -> Metric:
    def attach(scores: Scores, weights: Array | None) -> Meter:
        ranking = scores.ranking
        assert ranking is not None
        ideal = ranking.ideal_dcg(cutoff)
        sums = PairSums(scores.device, scores.device.xp.empty(ranking.n_queries), ranking.weights)
        return _reader(
            sums, partial(ranking.find_ndcg, scores.rows, cutoff, ideal, sums.pairs), scores
        )

    return Metric(attach, higher_is_better=True)


def _area(scores: Scores, values: Array, targets: Array, weights: Array, roc: bool) -> float | None:
    """Over the positive rows, the mean share of negatives below, or the mean precision."""
    xp = scores.device.xp
    order = xp.argsort(values)
    values, targets = values[order], targets[order]
    scale = math.ldexp(1.0, min(60 - math.frexp(float(weights.max()) * len(weights))[1], 1000))
    whole = (weights[order] * scale).astype("int64")  # so that running sums are exact
    positive, negative = whole * (targets == 1), whole * (targets == 0)
    positives, negatives = (
        xp.concatenate([xp.zeros(1, "int64"), w.cumsum()]) for w in (positive, negative)
    )
    if not (int(positives[-1]) and int(negatives[-1])):
        return None
    below = xp.searchsorted(values, values, "left")
    if roc:
        not_above = xp.searchsorted(values, values, "right")
        share = (negatives[below] + negatives[not_above]) / (2 * negatives[-1])
    else:
        hits = positives[-1] - positives[below]
        flagged = hits + negatives[-1] - negatives[below]
        share = hits / (flagged + (flagged == 0))
    [(total, weight)] = sum_pairs(scores.device, share * positive, positive.astype("float64"))
    return total / weight


def _mean_area(roc: bool) -> Metric:
    """With several classes or labels, the plain mean of each against the rest."""

    def read(scores: Scores, weights: Array | None) -> float:
        rows, xp = scores.rows, scores.device.xp
        weights = xp.ones(rows.n_rows) if weights is None else weights
        if scores.objective.link.is_joint:
            values = predictions(scores.device, scores.objective, rows.scores).T
            targets = (rows.targets == label for label in range(rows.n_outputs))
        else:
            values, targets = rows.scores, rows.targets.reshape(rows.n_outputs, -1)
        areas = [_area(scores, *pair, weights, roc) for pair in zip(values, targets, strict=True)]
        known = [area for area in areas if area is not None]
        if not known:
            raise ValueError("AUC and average precision need validation rows of both classes.")
        return math.fsum(known) / len(known)

    return Metric(lambda scores, weights: partial(read, scores, weights), higher_is_better=True)


def _loss_change(scores: Scores, weights: Array | None) -> Meter:
    """A loss that is known by its gradients, which Simpson's rule integrates along each step."""
    device, twin = scores.device, scores.frozen()

    def gradients_at(values: Array) -> Array:
        twin.rows.scores[...] = values
        gradients = device.xp.stack([each.copy() for each, _ in twin.derivatives(None)])
        twin.check_custom_loss()
        return gradients

    try:
        last = gradients_at(scores.rows.scores)
    except Exception as error:
        error.add_note(
            "The custom objective was called on the rows that judge the rounds. If it suits only "
            "the training rows, set eval_metric."
        )
        raise

    def read() -> float:
        nonlocal last
        step = scores.rows.scores - twin.rows.scores
        middle, end = gradients_at(twin.rows.scores + step / 2), gradients_at(scores.rows.scores)
        change, last = reduce(add, (last + 4 * middle + end) * step), end
        sizes = device.xp.ones(len(change)) if weights is None else weights
        [(total, size)] = sum_pairs(device, change * sizes, sizes)
        return total / (6 * size) if size else math.nan

    return read


def takes_weights(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind_partial(sample_weight=None)
    except TypeError:
        return False
    except ValueError:  # it has no signature to tell by
        pass
    return True


def call_metric(
    function: Callable[..., Any],
    objective: "Objective",
    targets: Array,
    predicted: Array,
    weights: Array | None,
) -> float:
    """`function(y, predictions)`, as XGBoost calls it, with `sample_weight=` if there are any."""
    predicted = predicted[:, -1] if objective.n_outputs == 1 else predicted
    targets = as_users_see(targets)
    targets = targets.astype("int64") if objective.one_class_each else targets
    if weights is not None and takes_weights(function):
        return float(function(targets, predicted, sample_weight=weights.copy()))
    return float(function(targets, predicted))


def _custom(function: Callable[..., Any]) -> Metric:
    """Its direction is for `direction.py` to find."""

    def read(scores: Scores, weights: Array | None) -> float:
        predicted = predictions(scores.device, scores.objective, scores.rows.scores)
        return call_metric(function, scores.objective, scores.rows.targets, predicted, weights)

    return Metric(lambda scores, weights: partial(read, scores, weights))


def _name_of(metric: object) -> str:
    return metric if isinstance(metric, str) else getattr(metric, "__name__", type(metric).__name__)


def _named(*rows: tuple[str, Metric]) -> dict[str, Metric]:
    return {name: metric for names, metric in rows for name in names.split()}


_AREAS = ("auc roc_auc", _mean_area(True)), ("aucpr average_precision", _mean_area(False))
FOR_LABELS = _named(
    ("logloss log_loss mlogloss", mean_of(metrics.binary_log_loss)),
    ("error merror", mean_of(metrics.binary_error)),
    ("exponential", mean_of(metrics.exponential_loss)),
    *_AREAS,
)
FOR_QUANTITIES = _named(
    ("rmse", mean_of(metrics.squared_error, math.sqrt)),
    ("relative_rmse", Metric(_relative_rmse)),
    ("squared_error", mean_of(metrics.squared_error)),
    ("mae absolute_error", mean_of(metrics.absolute_error)),
    ("mape", mean_of(metrics.relative_error)),
    ("rmsle", Metric(_rmsle)),
    ("quantile", mean_of(metrics.pinball_loss)),
    ("huber", mean_of(metrics.huber_loss)),
    ("mphe", mean_of(metrics.pseudo_huber_loss)),
    ("poisson-deviance", mean_of(metrics.tweedie_deviance, power=1.0)),
    ("gamma-deviance", mean_of(metrics.tweedie_deviance, power=2.0)),
    ("tweedie-deviance", mean_of(metrics.tweedie_deviance)),
    ("poisson-nloglik", mean_of(metrics.poisson_nll, power=1.0)),
    ("gamma-nloglik", mean_of(metrics.tweedie_nll, power=2.0)),
    ("tweedie-nloglik", mean_of(metrics.tweedie_nll)),
)
FOR_CLASSES = _named(
    ("mlogloss log_loss logloss", mean_of(metrics.softmax_log_loss)),
    ("merror error", mean_of(metrics.softmax_error)),
    *_AREAS,
)
FOR_RANKS = {"ndcg": _ndcg(LARGEST_QUERY)}
_WITH_POWER = {"tweedie-deviance": metrics.tweedie_deviance, "tweedie-nloglik": metrics.tweedie_nll}


def _find(request: MetricChoice, objective: "Objective") -> Metric:
    if callable(request):
        return _custom(request)
    known = objective.metrics
    if objective.custom:
        known = {**known, CUSTOM_LOSS: Metric(_loss_change, is_change=True)}
    name, _, number = request.partition("@")
    if request in known:
        return known[request]
    if name in known and name == "ndcg" and number.isdecimal() and int(number) > 0:
        return _ndcg(min(int(number), LARGEST_QUERY))
    is_power = number.replace(".", "", 1).isdecimal() and 1 <= float(number) <= 2
    if name in known and name in _WITH_POWER and is_power:
        return mean_of(_WITH_POWER[name], power=float(number))
    raise ValueError(f"eval_metric is {request!r}, but this task has {list(known)}.")


def listed_metrics(request: MetricChoices) -> list[MetricChoice]:
    return [request] if isinstance(request, str) or callable(request) else list(request)


def needs_all_rows(request: MetricChoices) -> bool:
    """Whether some metric is more than a sum over rows, and so cannot be split among processes."""
    return any(callable(each) or each in _named(*_AREAS) for each in listed_metrics(request))


def choose_metrics(request: MetricChoices | None, objective: "Objective") -> dict[str, Metric]:
    requests = listed_metrics(objective.metric if request is None else request)
    chosen = {_name_of(each): _find(each, objective) for each in requests}
    if len(chosen) < len(requests):
        raise ValueError("Two of the eval_metric entries have the same name.")
    return chosen
