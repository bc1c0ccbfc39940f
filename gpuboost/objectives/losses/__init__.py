"""The losses, and choosing one. A new loss is a subclass of `Objective`, listed here."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ...model.model import Model
from . import amounts, classes, quantities, ranks, shares
from .base import Objective
from .custom import with_custom_loss

__all__ = ["Objective"]

# An estimator's default is the first of its own that suits the target.
OBJECTIVES: dict[str, type[Objective]] = {
    each.name: each
    for each in (
        quantities.SquaredError,
        quantities.AbsoluteError,
        quantities.Quantile,
        quantities.Huber,
        quantities.PseudoHuber,
        amounts.Poisson,
        amounts.Gamma,
        amounts.Tweedie,
        shares.Logistic,
        classes.BinaryLogLoss,
        classes.Exponential,
        classes.SoftmaxLogLoss,
        classes.MultilabelLogLoss,
        ranks.LambdaRank,
    )
}


def find_objective(name: str | None, among: Iterable[type[Objective]]) -> type[Objective]:
    """The first that goes by this name; with no name, the first."""
    candidates = list(among)
    for kind in candidates:
        if name is None or name in kind.aliases:
            return kind
    names = dict.fromkeys(alias for kind in candidates for alias in kind.aliases)
    raise ValueError(f"objective is {name!r}, but for this task it is one of {list(names)}.")


def choose_objective(
    estimator: str, parameters: Mapping[str, Any], n_columns: int, labels: np.ndarray | None
) -> Objective:
    """The loss that the parameters ask for, for a target of so many columns and these labels."""
    request, n_classes = parameters["objective"], 0 if labels is None else len(labels)
    own = (kind for kind in OBJECTIVES.values() if kind.estimator == estimator)
    suited = (kind for kind in own if kind.suits(n_columns, n_classes))
    kind = find_objective(None if callable(request) else request, suited)
    for other in OBJECTIVES.values():
        for name in other.default_settings:
            if parameters[name] is not None and name not in kind.default_settings:
                raise ValueError(f"{name} has no effect without objective={other.name!r}.")
    objective = kind.for_target(n_columns, labels, parameters)
    objective.check_parameters(parameters)
    return with_custom_loss(objective, request) if callable(request) else objective


def objective_of(model: Model, labels: np.ndarray | None = None) -> Objective:
    """With its default settings, on which no prediction depends."""
    return OBJECTIVES[model.objective](model.n_outputs, labels, model.quantiles).with_settings({})
