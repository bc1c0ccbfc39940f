"""From what was passed to `fit`, to a job on a device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, choose_device
from ..data import targets as reading
from ..data.dataset import Dataset, bins_of, open_rows, role_names, training_bins
from ..data.examples import Examples, Given
from ..data.stages import Lesson
from ..data.tables import Table
from ..data.unseen import warn_of_unseen
from ..data.weights import read_weights
from ..model.schema import Schema
from ..objectives.direction import is_higher_better
from ..objectives.losses import QUANTITY, RANKING
from ..objectives.metrics import choose_metrics, listed_metrics, takes_weights
from ..objectives.scores import Scores, read_offsets
from ..objectives.start import find_start
from ..training.defaults import Facts, settle
from ..training.job import Job, Outcome
from ..training.parameters import draw_seed
from .class_weights import class_factors, weighed_by_class
from .continuing import check_continuation, continuing_task
from .state import Fitted
from .tasks import Task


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
    given: Given, n_rows: int, task: Task, weights: Array | None, device: Device
) -> Fields:
    is_ranking = task.objective.task == RANKING
    if given.qid is not None and not is_ranking:
        raise ValueError("qid has no effect here. GPUBoostRanker takes it.")
    targets = task.read_targets(given.y, n_rows, weights, device)
    offsets = read_offsets(given, n_rows, task.objective, task.n_outputs, device, training=True)
    queries = reading.read_queries(given.qid, n_rows, device) if is_ranking else None
    return Fields(targets, weights, *offsets, queries)


class _Training(NamedTuple):
    """What validation rows must be read like."""

    given: Given
    task: Task
    fields: Fields
    class_factors: np.ndarray | None


def _read_training(
    estimator: Any, given: Given, n_rows: int, initial: Fitted | None, device: Device
) -> _Training:
    weights = read_weights(given.sample_weight, n_rows, device)
    if initial:
        task = continuing_task(estimator, initial, given.y, n_rows, device)
    else:
        task = estimator._find_task(estimator, given.y, n_rows, weights, device)
    fields = read_fields(given, n_rows, task, weights, device)
    if task.objective.task == QUANTITY and reading.check_learnable(fields.targets, weights, device):
        task = task._replace(objective=task.objective.with_gaps())
    factors = class_factors(estimator, task, fields.targets, weights, device)
    return _Training(given, task, fields.weighed(factors, device), factors)


def binned_for(estimator: Any, table: Table, given: Given, **options: Any) -> Dataset:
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
    fields = read_fields(given, table.n_rows, training.task, weights, device)
    fields = fields.weighed(training.class_factors, device)
    rows = Examples(*bins_of(table, schema, device), table.numbering(device), *fields)
    warn_of_unseen(schema, schema.special, rows.cells, rows.codes, device)
    return rows


def _facts(rows: Examples, task: Task, schema: Schema, device: Device) -> Facts:
    objective, mean_hessian = task.objective, 1.0
    if objective.has_log_link:
        start = find_start(device, rows, objective, task.n_outputs, None)
        mean_hessian = Scores(device, rows, objective, start).mean_hessian()
    n_features = len(schema.sources(task.n_outputs))
    return Facts(rows.count(device), n_features, task.n_outputs, objective, mean_hessian)


def _check_metrics_take_weights(request: Any, judged: Sequence[tuple[Any, Given]]) -> None:
    givens = (given.over(X.given) if isinstance(X, Dataset) else given for X, given in judged)
    if request is not None and any(given.sample_weight is not None for given in givens):
        for metric in filter(callable, listed_metrics(request)):
            if not takes_weights(metric):
                raise TypeError(
                    f"The rows that the eval_metric {metric!r} scores have weights. Give it the "
                    "parameter sample_weight."
                )


def _direction(parameters: Any, task: Task, rows: Examples, device: Device) -> bool:
    """It need not be known unless it stops the fit."""
    choose_metrics(parameters.eval_metric, task.objective)
    try:
        return is_higher_better(
            parameters.eval_metric, task.objective, task.n_outputs, rows, device
        )
    except ValueError:
        if parameters.n_estimators is None or parameters.early_stopping_rounds:
            raise
        return False


@contextmanager
def prepared_job(
    estimator: Any,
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
        task, fields = read.task, read.fields
        binning = estimator.categorical_features, int(estimator.max_bin)
        lesson = Lesson(given.y, fields.weights, fields.exposure, *binning)
        earlier = initial.model.schema if initial else None
        schema, cells, codes, by_column = training_bins(table, lesson, earlier, device)
        observed = Examples(cells, codes, table.numbering(device), *fields, by_column=by_column)
        training, validation = observed.for_training(device), {}
        for index, values in enumerate(sets):
            try:
                rows = _read_validation(values, read, schema, names.targets, device)
            except ValueError as error:
                raise ValueError(f"In eval_set[{index}]: {error}") from error
            validation[f"validation_{index}"] = rows
        parameters = settle(
            estimator, _facts(training, task, schema, device), initial.defaults if initial else {}
        )
        if (
            parameters.oob_score
            and parameters.subsample == 1
            and not callable(parameters.sampling_method)
        ):
            raise ValueError("oob_score needs a subsample below 1.")
        settled = {
            name: value
            for name, value in vars(parameters).items()
            if value is not None and getattr(estimator, name) is None
        }
        higher_is_better = _direction(
            parameters, task, [observed, *validation.values()][-1], device
        )
        exposure_name = initial.exposure_name if initial else None
        if given.exposure is not None and "exposure" not in (schema.names or ()):
            exposure_name = exposure_name or "exposure"

        def as_state(outcome: Outcome) -> Fitted:
            outcome = outcome._replace(model=outcome.model.without_unused_levels())
            return Fitted(
                *outcome,
                task.classes,
                device.name,
                settled,
                {},
                has_exposure=given.exposure is not None,
                exposure_name=exposure_name,
                has_margin=given.base_margin is not None,
                has_custom_loss=task.objective.is_custom,
                loss_setting=task.objective.setting,
                higher_is_better=higher_is_better,
            ).with_names(names)

        job = Job(
            device,
            parameters,
            seed,
            task.objective,
            task.n_outputs,
            schema,
            training,
            observed,
            validation,
            higher_is_better,
            lambda outcome: estimator._with_state(as_state(outcome)),
            initial and initial.outcome,
        )
        if initial:
            check_continuation(job, given, initial)
        yield job, as_state
