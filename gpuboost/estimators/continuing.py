"""What a fit that adds rounds to a model takes from that model, and must agree with it on."""

from ..data.examples import Given
from ..errors import UsageError
from ..objectives.losses import Objective
from ..training.job import Job
from ..training.parameters import Parameters, values_of
from .state import Fitted


def with_own_settings(objective: Objective, parameters: Parameters, initial: Fitted) -> Objective:
    """The model's loss keeps the settings that the parameters leave as None."""
    return objective.with_settings(initial.loss_settings).with_settings(values_of(parameters))


def check_continuation(job: Job, parameters: Parameters, given: Given, initial: Fitted) -> None:
    model, settings, objective = initial.model, job.settings, job.objective
    for name, old, new in (
        ("objective", model.objective, objective.name),
        ("number of outputs", model.n_outputs, objective.n_outputs),
        ("quantile_alpha", model.quantiles, objective.quantiles),
        *(
            (name, own, objective.settings.get(name))
            for name, own in initial.objective.settings.items()
        ),
        ("num_parallel_tree", model.n_parallel, settings.num_parallel_tree),
        (
            "number of values in a leaf",
            model.forest.width,
            settings.leaf_width(objective.n_outputs),
        ),
    ):
        if old != new:
            fault = "{init_model}'s {name} is {old!r}, but this fit's is {new!r}."
            raise UsageError(fault, init_model="init_model", name=name, old=old, new=new)
    if initial.has_custom_loss and parameters.objective is None:
        raise UsageError(
            "{init_model}'s objective is a function, which a model does not keep. Pass it again, "
            "or name the loss to go on with.",
            init_model="init_model",
        )
    initial.require_offsets(given, "init_model", are_judged=True)
