"""From what was passed to `fit`, to a job on a device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..backend import Array, Device, choose_device
from ..data import targets as reading
from ..data.dataset import Dataset, bins_of, open_rows, role_names, training_bins
from ..data.examples import Examples, Given
from ..data.outliers import without_outliers
from ..data.stages import Lesson
from ..data.subjects import find_subjects, read_groups
from ..data.tables import Table
from ..data.unseen import warn_of_unseen
from ..data.weights import read_weights
from ..errors import DataError, Fault, UsageError
from ..model.schema import Schema
from ..objectives.direction import is_higher_better
from ..objectives.losses import Objective, choose_objective
from ..objectives.losses.base import Facts
from ..objectives.metrics import MetricChoices, choose_metrics, listed_metrics, takes_weights
from ..objectives.scores import Scores, read_offsets
from ..training.defaults import settle
from ..training.job import Job, Outcome
from ..training.parameters import Parameters, draw_seed, values_of
from .class_weights import class_factors, weighed_by_class
from .continuing import check_continuation, with_own_settings
from .state import Fitted

if TYPE_CHECKING:
    from .base import GPUBoostEstimator


class Fields(NamedTuple):
    """What `Examples` holds beside the bins."""

    targets: Array
    weights: Array | None
    exposure: Array | None
    margin: Array | None
    queries: Array | None

    def weighed(self, factors: np.ndarray | None, device: Device) -> "Fields":
        return self._replace(weights=weighed_by_class(factors, self.targets, self.weights, device))


def read_fields(
    given: Given, n_rows: int, objective: Objective, weights: Array | None, device: Device
) -> Fields:
    is_ranking = objective.takes_queries
    if given.qid is not None and not is_ranking:
        raise UsageError(
            "{qid} has no effect here. It needs {ranker}.", qid="qid", ranker="GPUBoostRanker"
        )
    targets = objective.read_targets(given.y, n_rows, weights, device)
    offsets = read_offsets(given, n_rows, objective, objective.n_outputs, device, training=True)
    queries = reading.read_queries(given.qid, n_rows, device) if is_ranking else None
    return Fields(targets, weights, *offsets, queries)


class _Training(NamedTuple):
    """What validation rows must be read like."""

    given: Given
    objective: Objective
    fields: Fields
    class_factors: np.ndarray | None


def _read_training(
    estimator: "GPUBoostEstimator",
    given: Given,
    n_rows: int,
    initial: Fitted | None,
    device: Device,
) -> _Training:
    weights = read_weights(given.sample_weight, n_rows, device)
    n_columns = reading.count_columns(given.y, n_rows)
    if initial and initial.classes is not None and n_columns == 1:
        classes: np.ndarray | None = initial.classes  # new rows need not hold them all
    else:
        classes = estimator._find_classes(given.y, n_rows, n_columns, weights, device)
    objective = choose_objective(estimator._kind, values_of(estimator), n_columns, classes)
    objective = with_own_settings(objective, estimator, initial) if initial else objective
    fields = read_fields(given, n_rows, objective, weights, device)
    objective = objective.for_training(fields.targets, weights, device)
    factors = class_factors(estimator, objective, fields.targets, weights, device)
    return _Training(given, objective, fields.weighed(factors, device), factors)


def binned_for(
    estimator: "GPUBoostEstimator", table: Table, given: Given, **options: Any
) -> Dataset:
    """A dataset with the bins that the estimator would give the table, class weights and all."""
    weights = given.sample_weight
    if estimator.class_weight is not None or estimator.scale_pos_weight is not None:
        with choose_device("cpu", estimator.n_jobs, 0, None) as device:
            weights = _read_training(estimator, given, table.n_rows, None, device).fields.weights
    dataset = Dataset(table, **given._replace(sample_weight=weights)._asdict(), **options)
    dataset.given = dataset.given._replace(sample_weight=given.sample_weight)
    return dataset


def _read_validation(
    values: tuple[Any, Given],
    training: _Training,
    schema: Schema,
    targets: Sequence[str],
    device: Device,
) -> Examples:
    table, given = open_rows(*values, targets)
    for name in ("exposure", "base_margin"):
        if getattr(given, name) is None and getattr(training.given, name) is not None:
            raise ValueError(f"Training has {name}, so pass {name}_eval_set too.")
    weights = read_weights(given.sample_weight, table.n_rows, device)
    fields = read_fields(given, table.n_rows, training.objective, weights, device)
    fields = fields.weighed(training.class_factors, device)
    rows = Examples(*bins_of(table, schema, device), table.numbering(device), *fields)
    warn_of_unseen(schema, schema.special, rows.cells, rows.codes, device)
    return rows


def _subjects(
    parameters: Parameters, given: Given, rows: Examples, has_classes: bool, device: Device
) -> Array | None:
    """Untold, they are looked for only by a fit that chooses its own rounds."""
    if given.groups is not None:
        return read_groups(given.groups, rows, device)
    looks = (
        parameters.n_estimators is None and parameters.holdout == "auto" and rows.queries is None
    )
    return find_subjects(rows, has_classes, device) if looks else None


def _facts(rows: Examples, objective: Objective, schema: Schema, device: Device) -> Facts:
    @cache
    def mean_hessian() -> float:
        return Scores(device, rows, objective, objective.start(device, rows)).mean_hessian()

    return Facts(rows.count(device), len(schema.sources(objective.n_outputs)), mean_hessian)


def _check_metrics_take_weights(
    request: MetricChoices | None, judged: Sequence[tuple[Any, Given]]
) -> None:
    givens = (given.over(X.given) if isinstance(X, Dataset) else given for X, given in judged)
    if request is not None and any(given.sample_weight is not None for given in givens):
        for metric in filter(callable, listed_metrics(request)):
            if not takes_weights(metric):
                raise TypeError(
                    f"The rows that the eval_metric {metric!r} scores have weights. Give it the "
                    "parameter sample_weight."
                )


def _direction(
    parameters: Parameters, objective: Objective, rows: Examples, device: Device
) -> bool:
    """It need not be known unless it stops the fit."""
    choose_metrics(parameters.eval_metric, objective)
    try:
        return is_higher_better(parameters.eval_metric, objective, rows, device)
    except ValueError:
        if parameters.n_estimators is None or parameters.early_stopping_rounds:
            raise
        return False


@contextmanager
def prepared_job(
    estimator: "GPUBoostEstimator",
    X: Any,
    given: Given,
    sets: Sequence[tuple[Any, Given]],
    initial: Fitted | None = None,
    seed: int | None = None,
    device: Device | None = None,
    holds_out: bool = False,
) -> Iterator[tuple[Job, Callable[[Outcome], Fitted]]]:
    """A job on an open device, and a function that turns its outcome into an estimator's state."""
    names = role_names(X, given)
    if initial:
        names = names._replace(targets=initial.target_names or names.targets)
    table, given = open_rows(X, given, names.targets)
    holds_out = holds_out or (estimator.n_estimators is None and not sets)
    _check_metrics_take_weights(estimator.eval_metric, [(X, given)] if holds_out else sets)
    if seed is None or estimator.random_state is not None:
        seed = draw_seed(estimator.random_state)
    with device or choose_device(
        estimator.device, estimator.n_jobs, table.n_cells, table.home
    ) as device:
        read = _read_training(estimator, given, table.n_rows, initial, device)
        objective, fields = read.objective, read.fields
        binning = estimator.categorical_features, int(estimator.max_bin)
        lesson = Lesson(given.y, fields.weights, fields.exposure, *binning)
        earlier = initial.model.schema if initial else None
        schema, cells, codes, by_column = training_bins(table, lesson, earlier, device)
        observed = Examples(cells, codes, table.numbering(device), *fields, by_column=by_column)
        subjects = _subjects(estimator, given, observed, objective.one_class_each, device)
        observed = observed._replace(subjects=subjects)
        is_plain = fields.margin is None and not (objective.custom or initial)
        if estimator.n_estimators is None and objective.minds_outliers and is_plain:
            observed = without_outliers(observed, device)
        training, validation = observed.for_training(device), {}
        for index, values in enumerate(sets):
            try:
                rows = _read_validation(values, read, schema, names.targets, device)
            except (Fault, ValueError) as error:
                fault = error if isinstance(error, Fault) else DataError("{why}", why=str(error))
                raise fault.restated(place=f"eval_set[{index}]") from error
            validation[f"validation_{index}"] = rows
        facts = _facts(training, objective, schema, device)
        settings, chosen = settle(estimator, objective, facts, initial.defaults if initial else {})
        judged = [observed, *validation.values()][-1]
        higher_is_better = _direction(estimator, objective, judged, device)
        exposure_name = initial.exposure_name if initial else None
        if given.exposure is not None and "exposure" not in (schema.names or ()):
            exposure_name = exposure_name or "exposure"

        def as_state(outcome: Outcome) -> Fitted:
            outcome = outcome._replace(model=outcome.model.without_unused_levels())
            return Fitted(
                *outcome[:4],
                objective.classes,
                device.name,
                chosen,
                {},
                has_exposure=given.exposure is not None,
                exposure_name=exposure_name,
                has_margin=given.base_margin is not None,
                has_custom_loss=bool(objective.custom),
                loss_settings=objective.settings,
                higher_is_better=higher_is_better,
                shifts=outcome.shifts,
            ).with_names(names)

        job = Job(
            device,
            settings,
            seed,
            objective,
            schema,
            training,
            observed,
            validation,
            higher_is_better,
            lambda outcome: estimator._with_state(as_state(outcome)),
            initial and initial.outcome,
        )
        if initial:
            check_continuation(job, estimator, given, initial)
        yield job, as_state
