"""What a fit that adds rounds to a model takes from that model, and must agree with it on."""

from typing import Any

from ..backend import Device
from ..data.examples import Given
from ..data.targets import count_columns
from ..training.booster import leaf_width
from ..training.job import Job
from .state import Fitted
from .tasks import Task


def continuing_task(estimator: Any, initial: Fitted, y: Any, n_rows: int, device: Device) -> Task:
    """New rows need not hold every class, so the model's own classes stand in for them."""
    if initial.classes is not None and count_columns(y, n_rows) == 1:
        y, n_rows = initial.classes, len(initial.classes)
    task: Task = estimator._find_task(estimator, y, n_rows, None, device)
    objective = task.objective
    if objective.name == initial.model.objective and not getattr(
        estimator, objective.option or "", None
    ):
        return task._replace(objective=objective.with_setting(initial.loss_setting))
    return task


def check_continuation(job: Job, given: Given, initial: Fitted) -> None:
    model, parameters, objective = initial.model, job.parameters, job.objective
    for name, old, new in (
        ("objective", model.objective, objective.name),
        ("number of outputs", model.n_outputs, job.n_outputs),
        ("quantile_alpha", model.quantiles, objective.quantiles),
        (objective.option, initial.objective.setting, objective.setting),
        ("num_parallel_tree", model.n_parallel, parameters.num_parallel_tree),
        ("number of values in a leaf", model.forest.width, leaf_width(parameters, job.n_outputs)),
    ):
        if old != new:
            raise ValueError(f"init_model's {name} is {old!r}, but this fit's is {new!r}.")
    if initial.has_custom_loss and parameters.objective is None:
        raise ValueError(
            "init_model's objective is a function, which a model does not keep. Pass it again, or "
            "name the loss to go on with."
        )
    initial.require_offsets(given, "init_model", are_judged=True)
