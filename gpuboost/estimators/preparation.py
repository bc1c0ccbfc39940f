"""From what was passed to `fit`, to a job on a device."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..backend import Array, Device, choose_device
from ..data import targets as reading
from ..data.binning import bin_table, room_for_columns
from ..data.dataset import Dataset, bins_of, open_rows
from ..data.examples import Examples, Given
from ..data.leakage import copied_targets, refuse_copies
from ..data.lookalikes import warn_of_lookalikes
from ..data.survey import declared_positions, survey
from ..data.tables import SparseTable, Table, column_names
from ..model.schema import Schema
from ..objectives.losses import RANKING
from ..objectives.scores import Scores, read_offsets
from ..objectives.start import class_weights, find_start, weights_of
from ..training.booster import leaf_width
from ..training.defaults import Facts, settle
from ..training.job import Job, Outcome
from .state import Fitted
from .tasks import Task


def read_fields(
    given: Given, n_rows: int, task: Task, weights: Array | None, device: Device
) -> Any:
    is_ranking = task.objective.task == RANKING
    if given.qid is not None and not is_ranking:
        raise ValueError("qid has no effect here. GPUBoostRanker takes it.")
    targets = task.read_targets(given.y, n_rows, weights, device)
    offsets = read_offsets(given, n_rows, task.objective, task.n_outputs, device, training=True)
    return (
        targets,
        weights,
        *offsets,
        reading.read_queries(given.qid, n_rows, device) if is_ranking else None,
    )


def _read_validation(
    index: int,
    values: tuple[Any, Given],
    training: Given,
    task: Task,
    schema: Schema,
    device: Device,
) -> Examples:
    try:
        table, given = open_rows(*values)
        for name in ("exposure", "base_margin"):
            if getattr(given, name) is None and getattr(training, name) is not None:
                raise ValueError(f"Training has {name}, so pass {name}_eval_set too.")
        weights = reading.read_weights(given.sample_weight, table.n_rows, device)
        fields = read_fields(given, table.n_rows, task, weights, device)
        return Examples(*bins_of(table, schema, device), table.numbering(device), *fields)
    except ValueError as error:
        raise ValueError(f"In eval_set[{index}]: {error}") from error


def _with_class_weights(rows: Examples, parameters: Any, task: Task, device: Device) -> Examples:
    request = parameters.class_weight
    if task.classes is None or (request is None and parameters.scale_pos_weight is None):
        return rows
    labels, factors = task.classes.tolist(), np.ones(len(task.classes))
    if request == "balanced":
        totals = class_weights(device, rows, len(labels))
        factors = 1 / np.where(totals > 0, totals, 1)
    for label, factor in () if request in (None, "balanced") else request.items():
        if label not in labels or not (isinstance(factor, Real) and 0 <= float(factor) < 1e100):
            raise ValueError(
                f"class_weight gives {label!r} the weight {factor!r}. The classes are "
                f"{labels[:20]}, and a weight is a finite number, 0 or more."
            )
        factors[labels.index(label)] = factor
    factors[-1] *= parameters.scale_pos_weight or 1
    weights = weights_of(device, rows) * device.put(factors)[rows.targets.astype("int64")]
    return rows._replace(weights=reading.normalise_weights(weights, device))


def _find_schema(
    parameters: Any, table: Table | Dataset, weights: Array | None, device: Device
) -> Schema:
    if isinstance(table, Dataset):
        return table.schema_for(parameters.max_bin, parameters.categorical_features)
    declared = parameters.categorical_features
    schema = survey(table, weights, declared, int(parameters.max_bin), device)
    warn_of_lookalikes(schema, declared_positions(declared, table))
    return schema


def _training_rows(table: Table | Dataset, schema: Schema, fields: Any, device: Device) -> Examples:
    """Where these are the bins that trees will read, binning may write both of their layouts."""
    numbering = table.numbering(device)
    is_final = not (isinstance(table, Dataset | SparseTable) or schema.many_levels)
    if not (is_final and device.tuning.bins_both_ways):
        return Examples(*bins_of(table, schema, device), numbering, *fields)
    assert isinstance(table, Table)
    copy = room_for_columns(device, table.n_rows, len(schema.cuts.counts))
    return Examples(*bin_table(table, schema, device, copy), numbering, *fields)._replace(
        by_column=copy
    )


def _facts(rows: Examples, task: Task, schema: Schema, device: Device) -> Facts:
    objective, mean_hessian = task.objective, 1.0
    if objective.has_log_link:
        start = find_start(device, rows, objective, task.n_outputs, None)
        mean_hessian = Scores(device, rows, objective, start).mean_hessian()
    n_features = len(schema.sources(task.n_outputs))
    return Facts(rows.count(device), n_features, task.n_outputs, objective, mean_hessian)


def _continuing_task(
    task_for: Callable[..., Task], initial: Fitted, y: Any, n_rows: int, device: Device
) -> Task:
    """New rows need not hold every class, so the model's own classes stand in for them."""
    if initial.classes is None or reading.count_columns(y, n_rows) > 1:
        return task_for(y, n_rows, None, device)
    return task_for(initial.classes, len(initial.classes), None, device)


def _check_continuation(job: Job, initial: Fitted) -> None:
    model, parameters = initial.model, job.parameters
    for name, old, new in (
        ("objective", model.objective, job.objective.name),
        ("number of outputs", model.n_outputs, job.n_outputs),
        ("quantile_alpha", model.quantiles, job.objective.quantiles),
        ("num_parallel_tree", model.n_parallel, parameters.num_parallel_tree),
        ("number of values in a leaf", model.forest.width, leaf_width(parameters, job.n_outputs)),
    ):
        if old != new:
            raise ValueError(f"init_model's {name} is {old!r}, but this fit's is {new!r}.")


@contextmanager
def prepared_job(
    estimator: Any,
    X: Any,
    given: Given,
    sets: Sequence[tuple[Any, Given]],
    initial: Fitted | None = None,
    seed: int | None = None,
    device: Device | None = None,
) -> Iterator[tuple[Job, Callable[[Outcome], Fitted]]]:
    """A job on an open device, and a function that turns its outcome into an estimator's state."""
    table, given = open_rows(X, given)
    n_rows, task_for = table.n_rows, partial(estimator._find_task, estimator)
    if seed is None:
        seed = (
            secrets.randbits(63) if estimator.random_state is None else int(estimator.random_state)
        )
    with device or choose_device(
        estimator.device, estimator.n_jobs, table.n_cells, table.home
    ) as device:
        weights = reading.read_weights(given.sample_weight, n_rows, device)
        if initial:
            task = _continuing_task(task_for, initial, given.y, n_rows, device)
        else:
            task = task_for(given.y, n_rows, weights, device)
        fields = read_fields(given, n_rows, task, weights, device)
        if initial:
            schema = initial.model.schema
        else:
            refuse_copies(copied_targets(table, given.y))
            schema = _find_schema(estimator, table, weights, device)
        training = _training_rows(table, schema, fields, device)
        training = _with_class_weights(training, estimator, task, device)
        validation = {
            f"validation_{index}": _read_validation(index, values, given, task, schema, device)
            for index, values in enumerate(sets)
        }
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

        def as_state(outcome: Outcome) -> Fitted:
            state = Fitted(*outcome, task.classes, device.name, settled, {})
            state = state._replace(has_exposure=given.exposure is not None)
            return state.with_target_names(column_names(given.y))

        job = Job(
            device,
            parameters,
            seed,
            task.objective,
            task.n_outputs,
            schema,
            training,
            validation,
            lambda outcome: estimator._with_state(as_state(outcome)),
            initial and initial.outcome,
        )
        if initial:
            _check_continuation(job, initial)
        yield job, as_state
