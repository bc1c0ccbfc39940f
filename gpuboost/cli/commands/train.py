"""`gpuboost train`: from a file and options to a model file."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas

from ...data.dataset import Dataset
from ...data.examples import Given
from ...data.files import Plan, Roles, file_rows, model_plan, training_plan
from ...data.tables import Table
from ...estimators.base import GPUBoostEstimator
from ...estimators.classifier import GPUBoostClassifier
from ...estimators.loading import Estimator, load_model
from ...estimators.preparation import binned_for
from ...model.file import check_model_name
from ...objectives.losses import OBJECTIVES, find_objective
from ...reading.cells import NUMBER, TEXT
from ...reading.evidence import CATEGORIES, LABELS
from ...reading.opening import open_source
from ...reading.sources import Source
from ...training.parameters import Parameters, check_values
from ..arguments import TrainArguments
from ..layout import Layout, in_users_words, stated_options, stated_roles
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
from .telling import tell_columns, warn_of_twins

_LISTS = ("ignore", "categorical", "numeric")
_RUNNING = ("device", "n_jobs", "verbose")  # of this run, and not of a model that it continues


def _plan(source: Source, roles: Roles, given: TrainArguments) -> tuple[Plan, Guess | None]:
    name = given.parameters["objective"]
    may_rank = not isinstance(name, str) or find_objective(name, OBJECTIVES.values()).takes_queries
    roles = roles.found_in(source, may_rank)
    if not roles.target:
        raise click.UsageError("Missing option '--target'.")
    ignored, categorical, numeric = (source.listed(getattr(given, n), f"--{n}") for n in _LISTS)
    for names in ([*roles.names, *ignored], [*categorical, *numeric]):
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two options that conflict name the column {twice[0]!r}.")
    task = task_from_options(given, bool(roles.group), roles.target[0] in categorical)
    target = (
        LABELS if task is None else CATEGORIES if task.estimator is GPUBoostClassifier else NUMBER
    )
    declared = dict.fromkeys(categorical, CATEGORIES) | dict.fromkeys(numeric, NUMBER)
    return training_plan(
        source, roles, ignored, declared, declared.get(roles.target[0], target)
    ), task


def _declared(plan: Plan) -> list[str] | None:
    return [name for name, want in plan.features.items() if want.kind == CATEGORIES] or None


def _validation_set(
    title: str,
    given: TrainArguments,
    layout: Layout,
    training: Dataset,
    labels: np.ndarray | None,
    **options: Any,
) -> Dataset:
    source = layout.open(title, given, training.schema, layout.roles.target)
    roles = layout.roles._replace(holdout_groups=()).found_in(source, bool(layout.roles.group))
    plan = model_plan(source, roles, (), training.schema, labels)
    with in_users_words(roles, source.title), file_rows(source, plan) as (table, values, _):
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
    plan: Plan,
    task: Guess | None,
) -> dict[str, object]:
    from .cluster import Cluster

    if given.checkpoint or given.numeric:
        raise ValueError("--checkpoint and --numeric cannot be used with --scheduler.")
    cluster = Cluster(address, sources, list(plan.features), plan.roles)
    with cluster.client, in_users_words(plan.roles):
        task = task or cluster.infer_task()
        say(f"Task: {task_name(task.estimator)}, since {task.reason}.")
        parameters |= {"objective": task.objective, "categorical_features": _declared(plan)}
        if isinstance(weights := parameters["class_weight"], dict):
            parameters["class_weight"] = weights_by_class(weights, cluster.targets(), {})
        model = task.estimator(**parameters)
        cluster.fit(model)
    Layout(plan.roles, sources[0].options, sources[0].names).store(model)
    model.set_params(verbose=False).save_model(given.output)
    return _summary(model, cluster.n_rows, given.output)


def _continue(path: Path, given: TrainArguments, parameters: dict[str, Any]) -> dict[str, object]:
    """The model's columns, spelling and parameters hold, except for the options `stated`."""
    if given.scheduler:
        raise ValueError("--init-model cannot be used with --scheduler.")
    model = load_model(path)
    layout = Layout.of(model, path, given)
    schema, classes = model._state.model.schema, model._state.classes
    titles = filter(None, (given.data, given.validation))
    sources = [layout.open(title, given, schema, layout.roles.target) for title in titles]
    _check_outputs(given, sources)
    layout = replace(layout, roles=layout.roles_in(sources[0], model))
    if not layout.roles.target:
        raise click.UsageError("Missing option '--target'.")
    ignored = sources[0].listed(given.ignore, "--ignore")
    plans = [model_plan(s, layout.roles_in(s, model), ignored, schema, classes) for s in sources]
    if used := sorted({*layout.roles.names, *ignored}.intersection(plans[0].features)):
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
        for source, plan in zip(sources, plans, strict=True):
            with in_users_words(plan.roles, source.title):
                sets.append(stack.enter_context(file_rows(source, plan))[:2])
        say(f"Adding to the {n_earlier:,} rounds of {path}.")
        _fit(
            model,
            sets,
            replace(layout, options=sources[0].options, columns=sources[0].names),
            spellings,
            given,
        )
    return _summary(model, sets[0][0].n_rows, given.output, n_earlier)


def run_train(given: TrainArguments) -> dict[str, object]:
    parameters: dict[str, Any] = dict(given.parameters)
    if given.init_model:
        return _continue(given.init_model, given, parameters)
    roles, options = stated_roles(given, Roles()), stated_options(given)
    _check_parameters(Parameters(**parameters), given)
    source = open_source(given.data, roles.names, options)
    plan, task = _plan(source, roles, given)
    roles = plan.roles
    others = [open_source(given.validation, source.names, options)] if given.validation else []
    for other in others:
        other.find([*plan.features, *roles._replace(holdout_groups=()).names], "which training has")
    _check_outputs(given, [source, *others])
    if given.scheduler:
        return _train_on_cluster(given.scheduler, given, parameters, [source, *others], plan, task)

    running = {name: parameters[name] for name in ("device", "n_jobs")}
    binning = {"categorical_features": _declared(plan), "max_bin": parameters["max_bin"]}
    with in_users_words(roles, source.title), file_rows(source, plan) as (table, values, readings):
        task = task or task_from_target(values.y)
        labels, spellings, target = None, {}, roles.target[0]
        if task.estimator is GPUBoostClassifier and len(roles.target) == 1:
            labels = pandas.unique(values.y)
            if target in readings and readings[target].kind != TEXT:
                spellings = label_spellings(source, target, readings[target], len(labels))
            parameters["class_weight"] = weights_by_class(
                parameters["class_weight"], labels, spellings
            )
        model = task.estimator(**parameters).set_params(objective=task.objective)
        training = binned_for(model, table, values, **binning, **running)
    tell_columns(source, plan, training)
    override = "" if parameters["objective"] else " --objective overrides this."
    say(f"Task: {task_name(task.estimator)}, since {task.reason}.{override}")
    warn_of_twins(target, () if labels is None else labels)

    layout = Layout(roles, source.options, source.names)
    sets = [
        training,
        *(_validation_set(s.title, given, layout, training, labels, **running) for s in others),
    ]
    _fit(model, [(each, Given()) for each in sets], layout, spellings, given)
    return _summary(model, training.n_rows, given.output)
