"""`gpuboost train`: from a file and options to a model file."""

import textwrap
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas

from ...columns.base import NUMBER, TEXT, Column
from ...data.dataset import Dataset
from ...data.examples import Given
from ...data.tables import Table
from ...estimators.base import GPUBoostEstimator
from ...estimators.classifier import GPUBoostClassifier
from ...estimators.loading import Estimator, load_model
from ...estimators.preparation import binned_for
from ...model.file import check_model_name
from ...training.parameters import Parameters, check_values
from ..arguments import TrainArguments
from ..files.cells import Reading, Spelling
from ..files.evidence import Evidence
from ..files.layout import Layout, Roles, expected_names
from ..files.letter_case import warn_of_twins
from ..files.rows import Reader, in_users_words, open_rows, reader_like_training, role_readings
from ..files.sources import CsvSource, ParquetSource, Source, open_source
from ..results import check_output, say
from .stopping import SignalCheckpoint
from .tasks import (
    Guess,
    label_spellings,
    task_from_options,
    task_from_target,
    task_name,
    weights_by_class,
)

_LISTS = ("ignore", "categorical", "numeric")
_RUNNING = ("device", "n_jobs", "verbose")  # of this run, and not of a model that it continues
_MOST_NAMES_SHOWN = 200


class Columns(NamedTuple):
    roles: Roles
    features: list[str]
    ignored: list[str]
    categorical: list[str]
    numeric: list[str]


def _choose_columns(source: Source, roles: Roles, given: TrainArguments) -> Columns:
    roles = roles.found_in(source)
    ignored, categorical, numeric = (
        source.listed(getattr(given, name), f"--{name}") for name in _LISTS
    )
    for names in ([*roles.names, *ignored], [*categorical, *numeric]):
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two options that conflict name the column {twice[0]!r}.")
    if isinstance(source, ParquetSource):
        ignored += [name for name in source.index if name not in (*roles.names, *ignored)]
    left_out = {*roles.names, *ignored}
    features = [name for name in source.names if name not in left_out]
    if not features:
        raise ValueError(f"{source.title} has no column left to learn from.")
    return Columns(roles, features, ignored, categorical, numeric)


def _first_reader(
    source: Source, columns: Columns, task: Guess | None, spelling: Spelling
) -> Reader:
    target = columns.roles.target
    may_be_labels = len(target) == 1 and (task is None or task.estimator is GPUBoostClassifier)
    readings = role_readings(columns.roles, Reading(TEXT if may_be_labels else NUMBER))
    readings |= dict.fromkeys(columns.numeric, Reading(NUMBER))
    categorical, unjudged = {*columns.categorical, *(target if task else ())}, {}
    for name in (*columns.features, *(target if may_be_labels else ())):
        if isinstance(source, CsvSource) and name not in columns.numeric:
            unjudged[name] = Evidence(name, spelling, name in categorical, name in target)
            readings.pop(name, None)
    return Reader(source, readings, spelling, unjudged)


def _describe(name: str, column: Column, reader: Reader) -> str:
    form = reader.parses(name) and reader.readings[name].date_format
    return f"{column.title} ({form})" if form else column.title


def _tell_columns(reader: Reader, dataset: Dataset, columns: Columns) -> None:
    groups = {role.replace("_", " "): list(v) for role, v in columns.roles._asdict().items()}
    for at, name in enumerate(columns.features):
        column = dataset.schema.column(at)
        label = f"{name} ({len(column.levels):,})" if len(column.levels) else name
        groups.setdefault(_describe(name, column, reader), []).append(label)
    groups["ignored"] = list(columns.ignored)
    if isinstance(reader.source, CsvSource) and reader.source.n_unnamed:
        groups["ignored"].append(f"{reader.source.n_unnamed} with no name")
    say(f"Read {dataset.n_rows:,} rows of {reader.source.title}:")
    for title, names in groups.items():
        more = len(names) - _MOST_NAMES_SHOWN
        line = ", ".join(names[:_MOST_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
        if names:
            say(textwrap.fill(f"  {title}: {line}", 100, subsequent_indent="    "))
    for at, name in enumerate(columns.features):
        warn_of_twins(name, dataset.schema.column(at).levels.tolist())


def _validation_set(
    source: Source, layout: Layout, training: Dataset, labels: np.ndarray | None, **options: Any
) -> Dataset:
    reader, features = reader_like_training(source, layout, training.schema, labels)
    with open_rows(reader, features, layout.roles) as (table, values), in_users_words(layout.roles):
        return Dataset(table, **values._asdict(), reference=training, **options)


def _summary(model: Estimator, n_rows: int, output: Path, n_earlier: int = 0) -> dict[str, object]:
    """The history lacks the `n_earlier` rounds of a model that was continued."""
    names = {"holdout": "held-out", "validation_0": "validation"}
    scores = {
        f"{names[name]} {metric}": values[model.n_estimators_ - n_earlier - 1]
        for name, history in model.evals_result_.items()
        for metric, values in history.items()
        if name in names
    }
    return {
        "model": str(output),
        "task": task_name(type(model)),
        "objective": model._state.model.objective,
        "rows": n_rows,
        "rounds": model.n_estimators_,
        "device": model.device_,
        "scores": scores,
        "fingerprint": model.fingerprint(),
    }


def _checkpoint_path(given: TrainArguments) -> Path:
    return given.checkpoint or Path(f"{given.output}.checkpoint")


def _check_outputs(given: TrainArguments, sources: Sequence[Source]) -> None:
    inputs = [given.config, given.init_model, *(path for s in sources for path in s.paths)]
    check_output(given.output, inputs)
    check_model_name(given.output)
    check_output(_checkpoint_path(given), [*inputs, given.output])


def _check_parameters(parameters: Parameters, given: TrainArguments) -> None:
    """Before any file is read."""
    holds_out = parameters.n_estimators is None and not given.validation
    if holds_out and given.init_model:
        raise ValueError(
            "--init-model may have seen these rows, so none can be held out to choose the number "
            "of rounds. Set --n-estimators to the number to add, or pass --validation."
        )
    if parameters.early_stopping_rounds and not (holds_out or given.validation):
        raise ValueError(
            "--early-stopping-rounds has nothing to watch. Pass --validation, or leave out "
            "--n-estimators to have rows held out."
        )
    if parameters.validation_fraction is not None and not holds_out:
        raise ValueError("--validation-fraction has no effect with --n-estimators or --validation.")
    check_values(parameters, has_eval_set=bool(given.validation))


def _fit(
    model: Estimator,
    sets: Sequence[tuple[Table | Dataset, Given]],
    layout: Layout,
    spellings: dict[object, str],
    given: TrainArguments,
) -> None:
    def annotate(fitted: GPUBoostEstimator) -> None:
        classes = fitted._state.classes
        labels = (
            [spellings[each] for each in classes.tolist()]
            if spellings and classes is not None
            else None
        )
        replace(layout, labels=labels).store(fitted)

    path = _checkpoint_path(given)
    checkpoint = SignalCheckpoint(path, given.checkpoint_seconds, annotate)
    with checkpoint.listening():
        say(f"Resuming from {path}." if path.exists() else f"Progress is saved to {path}.")
        with in_users_words(layout.roles):
            model.set_params(callbacks=[checkpoint])
            model._fit_given(*sets[0], sets[1:], given.init_model)
        annotate(model)
        model.set_params(verbose=False).save_model(given.output)
    if not given.checkpoint:
        path.unlink(missing_ok=True)


def _train_on_cluster(
    address: str,
    given: TrainArguments,
    parameters: dict[str, Any],
    sources: list[Source],
    columns: Columns,
    task: Guess | None,
) -> dict[str, object]:
    from .cluster import Cluster

    if given.checkpoint or columns.numeric:
        raise ValueError("--checkpoint and --numeric cannot be used with --scheduler.")
    cluster = Cluster(address, sources, columns.features, columns.roles)
    with cluster.client, in_users_words(columns.roles):
        task = task or cluster.infer_task()
        say(f"Task: {task_name(task.estimator)}, since {task.reason}.")
        declared = [name for name in columns.features if name in columns.categorical] or None
        parameters |= {"objective": task.objective, "categorical_features": declared}
        if isinstance(weights := parameters["class_weight"], dict):
            parameters["class_weight"] = weights_by_class(weights, cluster.targets(), {})
        model = task.estimator(**parameters)
        cluster.fit(model)
    Layout(columns.roles, Spelling().overridden(given), {}, False).store(model)
    model.set_params(verbose=False).save_model(given.output)
    return _summary(model, cluster.n_rows, given.output)


def _continue(path: Path, given: TrainArguments, parameters: dict[str, Any]) -> dict[str, object]:
    """The model's columns, spelling and parameters hold, except for the options `stated`."""
    if given.scheduler:
        raise ValueError("--init-model cannot be used with --scheduler.")
    model = load_model(path)
    layout = Layout.of(model, path, given)
    schema, classes = model._state.model.schema, model._state.classes
    expected = [*expected_names(schema), *layout.roles.target]
    titles = filter(None, (given.data, given.validation))
    sources = [open_source(title, expected, given) for title in titles]
    _check_outputs(given, sources)
    layout = layout.found_in(sources[0], model._state.target_names)
    unwanted = {*layout.roles.names, *sources[0].listed(given.ignore, "--ignore")}
    if used := sorted(unwanted.intersection(expected_names(schema))):
        raise ValueError(f"--init-model learns from {used[0]!r}, so no other option may name it.")
    spellings = {}
    if classes is not None:
        spellings = dict(zip(classes.tolist(), layout.labels or (), strict=False))
        parameters["class_weight"] = weights_by_class(
            parameters["class_weight"], classes, spellings
        )
    model.set_params(**{k: v for k, v in parameters.items() if k in given.stated or k in _RUNNING})
    _check_parameters(model, given)
    n_earlier = model.n_estimators_
    with ExitStack() as stack:
        sets = []
        for source in sources:
            source.require(layout.roles.names, "which training has")
            reading = reader_like_training(source, layout, schema, classes)
            sets.append(stack.enter_context(open_rows(*reading, layout.roles)))
        say(f"Adding to the {n_earlier:,} rounds of {path}.")
        _fit(model, sets, layout, spellings, given)
    return _summary(model, sets[0][0].n_rows, given.output, n_earlier)


def run_train(given: TrainArguments) -> dict[str, object]:
    parameters: dict[str, Any] = dict(given.parameters)
    if given.init_model:
        return _continue(given.init_model, given, parameters)
    roles, spelling = Roles().overridden(given), Spelling().overridden(given)
    _check_parameters(Parameters(**parameters), given)
    source = open_source(given.data, roles.names, given)
    columns = _choose_columns(source, roles, given)
    roles, features = columns.roles, columns.features
    others = [open_source(given.validation, source.names, given)] if given.validation else []
    for other in others:
        other.require([*features, *roles.names], "which training has")
    _check_outputs(given, [source, *others])

    task = task_from_options(given, roles.target[0] in columns.categorical)
    if given.scheduler:
        return _train_on_cluster(
            given.scheduler, given, parameters, [source, *others], columns, task
        )
    reader = _first_reader(source, columns, task, spelling)
    running = {name: parameters[name] for name in ("device", "n_jobs")}
    declared = [name for name in features if name in columns.categorical] or None
    binning = {"categorical_features": declared, "max_bin": parameters["max_bin"]}
    with open_rows(reader, features, roles) as (table, values), in_users_words(roles):
        task = task or task_from_target(values.y)
        labels, spellings = None, {}
        if task.estimator is GPUBoostClassifier and len(roles.target) == 1:
            labels = pandas.unique(values.y)
            spellings = label_spellings(reader, roles.target[0], len(labels))
            parameters["class_weight"] = weights_by_class(
                parameters["class_weight"], labels, spellings
            )
        model = task.estimator(**parameters).set_params(objective=task.objective)
        training = binned_for(model, table, values, **binning, **running)
    _tell_columns(reader, training, columns)
    override = "" if parameters["objective"] else " --objective overrides this."
    say(f"Task: {task_name(task.estimator)}, since {task.reason}.{override}")

    formats = {name: r.date_format for name, r in reader.readings.items() if r.date_format}
    layout = Layout(roles, spelling, formats, isinstance(source, CsvSource))
    warn_of_twins(roles.target[0], () if labels is None else labels)
    sets = [training, *(_validation_set(s, layout, training, labels, **running) for s in others)]
    _fit(model, [(each, Given()) for each in sets], layout, spellings, given)
    return _summary(model, training.n_rows, given.output)
