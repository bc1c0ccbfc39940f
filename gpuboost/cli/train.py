"""`gpuboost train`: from a file and options to a model file."""

import textwrap
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas

from ..data.dataset import Dataset
from ..data.examples import Given
from ..estimators.classifier import GPUBoostClassifier
from ..estimators.loading import load_model
from ..estimators.preparation import binned_for
from ..model.file import check_model_name
from ..model.schema import NUMBER, TEXT, TIMESTAMP, Column
from ..training.parameters import Parameters, check_values
from .cells import Reading, Spelling
from .kinds import Evidence
from .layout import Layout, Roles, expected_names
from .letter_case import warn_of_twins
from .results import check_output, say
from .rows import Reader, in_users_words, open_rows, reader_like_training, role_readings
from .sources import CsvSource, ParquetSource, Source, open_source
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


def _choose_columns(source: Source, roles: Roles, given: dict[str, Any]) -> Columns:
    roles = roles.found_in(source)
    ignored, categorical, numeric = (source.listed(given[name], f"--{name}") for name in _LISTS)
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
    if column.kind == TEXT:
        return "text categories" if len(column.levels) else "empty"
    if column.kind == TIMESTAMP and reader.parses(name) and reader.readings[name].date_format:
        return f"{TIMESTAMP} ({reader.readings[name].date_format})"
    return column.kind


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


def _summary(model: Any, n_rows: int, output: Path, n_earlier: int = 0) -> dict[str, Any]:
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


def _checkpoint_path(given: dict[str, Any]) -> Path:
    return given["checkpoint"] or Path(f"{given['output']}.checkpoint")


def _check_outputs(given: dict[str, Any], sources: Sequence[Source]) -> None:
    inputs = [given["config"], given["init_model"], *(path for s in sources for path in s.paths)]
    check_output(given["output"], inputs)
    check_model_name(given["output"])
    check_output(_checkpoint_path(given), [*inputs, given["output"]])


def _fit(
    model: Any,
    sets: list[tuple[Any, Given]],
    layout: Layout,
    spellings: dict[Any, str],
    given: dict[str, Any],
) -> None:
    def annotate(fitted: Any) -> None:
        labels = [spellings[each] for each in fitted.classes_.tolist()] if spellings else None
        replace(layout, labels=labels).store(fitted)

    path = _checkpoint_path(given)
    checkpoint = SignalCheckpoint(path, given["checkpoint_seconds"], annotate)
    with checkpoint.listening():
        say(f"Resuming from {path}." if path.exists() else f"Progress is saved to {path}.")
        with in_users_words(layout.roles):
            model.set_params(callbacks=[checkpoint])
            model._fit_given(*sets[0], sets[1:], given["init_model"])
        annotate(model)
        model.set_params(verbose=False).save_model(given["output"])
    if not given["checkpoint"]:
        path.unlink(missing_ok=True)


def _train_on_cluster(
    given: dict[str, Any],
    parameters: dict[str, Any],
    sources: list[Source],
    columns: Columns,
    task: Guess | None,
) -> dict[str, Any]:
    from .cluster import Cluster

    if given["checkpoint"] or columns.numeric:
        raise ValueError("--checkpoint and --numeric cannot be used with --scheduler.")
    cluster = Cluster(given["scheduler"], sources, columns.features, columns.roles)
    with cluster.client, in_users_words(columns.roles):
        task = task or cluster.infer_task()
        say(f"Task: {task_name(task.estimator)}, since {task.reason}.")
        declared = [name for name in columns.features if name in columns.categorical] or None
        model = task.estimator(
            **parameters | {"objective": task.objective, "categorical_features": declared}
        )
        if isinstance(model.class_weight, dict):
            model.class_weight = weights_by_class(model.class_weight, cluster.targets(), {})
        cluster.fit(model)
    Layout(columns.roles, Spelling().overridden(given), {}, False).store(model)
    model.set_params(verbose=False).save_model(given["output"])
    return _summary(model, cluster.n_rows, given["output"])


def _continue(
    given: dict[str, Any], parameters: dict[str, Any], stated: Collection[str]
) -> dict[str, Any]:
    """The model's columns, spelling and parameters hold, except for the options `stated`."""
    if given["scheduler"]:
        raise ValueError("--init-model cannot be used with --scheduler.")
    model = load_model(given["init_model"])
    layout = Layout.of(model, given["init_model"], given)
    schema, classes = model._state.model.schema, model._state.classes
    expected = [*expected_names(schema), *layout.roles.target]
    titles = filter(None, (given["data"], given["validation"]))
    sources = [open_source(title, expected, given) for title in titles]
    _check_outputs(given, sources)
    layout = layout.found_in(sources[0], model._state.target_names)
    unwanted = {*layout.roles.names, *sources[0].listed(given["ignore"], "--ignore")}
    if used := sorted(unwanted.intersection(expected_names(schema))):
        raise ValueError(f"--init-model learns from {used[0]!r}, so no other option may name it.")
    spellings = {}
    if classes is not None:
        spellings = dict(zip(classes.tolist(), layout.labels or (), strict=False))
        parameters["class_weight"] = weights_by_class(given["class_weight"], classes, spellings)
    model.set_params(**{k: v for k, v in parameters.items() if k in stated or k in _RUNNING})
    n_earlier = model.n_estimators_
    with ExitStack() as stack:
        sets = []
        for source in sources:
            source.require(layout.roles.names, "which training has")
            reading = reader_like_training(source, layout, schema, classes)
            sets.append(stack.enter_context(open_rows(*reading, layout.roles)))
        say(f"Adding to the {n_earlier:,} rounds of {given['init_model']}.")
        _fit(model, sets, layout, spellings, given)
    return _summary(model, sets[0][0].n_rows, given["output"], n_earlier)


def run_train(given: dict[str, Any], stated: Collection[str]) -> dict[str, Any]:
    parameters = {each.name: given[each.name] for each in fields(Parameters) if each.name in given}
    if given["init_model"]:
        return _continue(given, parameters, stated)
    roles, spelling = Roles().overridden(given), Spelling().overridden(given)
    with in_users_words(roles):
        check_values(Parameters(**parameters), has_eval_set=bool(given["validation"]))
    source = open_source(given["data"], roles.names, given)
    columns = _choose_columns(source, roles, given)
    roles, features = columns.roles, columns.features
    others = [open_source(given["validation"], source.names, given)] if given["validation"] else []
    for other in others:
        other.require([*features, *roles.names], "which training has")
    _check_outputs(given, [source, *others])

    task = task_from_options(given, roles.target[0] in columns.categorical)
    if given["scheduler"]:
        return _train_on_cluster(given, parameters, [source, *others], columns, task)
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
            parameters["class_weight"] = weights_by_class(given["class_weight"], labels, spellings)
        model = task.estimator(**parameters | {"objective": task.objective})
        training = binned_for(model, table, values, **binning, **running)
    _tell_columns(reader, training, columns)
    override = "" if given["objective"] else " --objective overrides this."
    say(f"Task: {task_name(task.estimator)}, since {task.reason}.{override}")

    formats = {name: r.date_format for name, r in reader.readings.items() if r.date_format}
    layout = Layout(roles, spelling, formats, isinstance(source, CsvSource))
    warn_of_twins(roles.target[0], () if labels is None else labels)
    sets = [training, *(_validation_set(s, layout, training, labels, **running) for s in others)]
    _fit(model, [(each, Given()) for each in sets], layout, spellings, given)
    return _summary(model, training.n_rows, given["output"])
