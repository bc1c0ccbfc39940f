"""Settling the parameters that were left as None, from the size of the table and the task."""

import math
from dataclasses import fields
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..objectives.losses import BINARY, MULTICLASS, MULTILABEL, Objective
from .parameters import Parameters

MOST_ROUNDS = 5000
ROUNDS_WITHOUT_HOLDOUT = 100
FEWEST_ROWS_TO_SAMPLE = 50
HELD_OUT_ROWS = 8000  # wanted in all, so a small table holds out several parts in turn


class Facts(NamedTuple):
    n_rows: int  # that have weight
    n_features: int
    n_outputs: int
    objective: Objective
    mean_hessian: float  # at the starting score


def patience_for(parameters: Any) -> int:
    return int(
        parameters.early_stopping_rounds or min(max(round(3 / parameters.learning_rate), 20), 200)
    )


def plan_folds(parameters: Any, n_rows: int) -> tuple[int, float]:
    """How many parts to hold out in turn, and the share of the rows in each."""
    if parameters.validation_fraction is not None:
        return 1, parameters.validation_fraction
    share = min(max(HELD_OUT_ROWS / n_rows, 0.1), 0.2)
    return min(max(round(HELD_OUT_ROWS / (share * n_rows)), 1), 5), share


def _plain(facts: Facts) -> dict[str, Any]:
    """XGBoost's, but for the rate. They suit any number of rounds, and do not depend on it."""
    # Under a log link a hessian has the target's units, and 1 could outweigh the whole table.
    penalty = min(20 * facts.mean_hessian, 1.0)
    return {
        "learning_rate": 0.1,
        "max_depth": 6,
        "min_child_weight": penalty,
        "reg_lambda": penalty,
        "max_delta_step": 1.0 if facts.objective.has_log_link else 0.0,
        "subsample": 1.0,
        "colsample_bynode": 1.0,
        "multi_strategy": "one_output_per_tree",
    }


def _tuned(parameters: Parameters, facts: Facts) -> dict[str, Any]:
    """Slower and more random, which pays only when the number of rounds is free to grow."""
    objective, n_rows = facts.objective, facts.n_rows
    rate = min(max(0.03 * math.sqrt(math.sqrt(n_rows / 10_000)), 0.02), 0.2)
    chosen: dict[str, Any] = {}
    if n_rows >= FEWEST_ROWS_TO_SAMPLE:
        rows, columns = (
            (0.65, 0.3) if n_rows < 2000 else (0.8, 0.34) if n_rows < 12_000 else (0.9, 0.5)
        )
        chosen["colsample_bynode"] = min(max(columns, 2 / facts.n_features), 1.0)
        chosen["subsample"] = rows if parameters.sampling_method == "uniform" else 1.0
    if objective.task == BINARY and not objective.is_custom:
        chosen["max_delta_step"] = 1.0
    if objective.has_log_link:  # counts and amounts are noisy, and their hessians have units
        chosen["max_depth"] = 5 if n_rows < 200_000 else 6
        chosen["min_child_weight"] = 20 * facts.mean_hessian
        chosen["reg_lambda"] = 100 * facts.mean_hessian
    vector_leaves = objective.task in (MULTICLASS, MULTILABEL) and facts.n_outputs > 2
    if vector_leaves and parameters.multi_strategy != "one_output_per_tree":
        chosen["multi_strategy"] = "multi_output_tree"
        if objective.task == MULTICLASS:
            rate = min(rate * math.sqrt(facts.n_outputs), 0.3)
    return chosen | {"learning_rate": round(rate, 3)}


def settle(parameters: Parameters, facts: Facts, inherited: dict[str, Any]) -> Any:
    """The parameters with each None filled in; `inherited` is what a continued model had chosen."""
    values = {field.name: getattr(parameters, field.name) for field in fields(Parameters)}
    tuned = _tuned(parameters, facts) if parameters.n_estimators is None and not inherited else {}
    chosen = _plain(facts) | tuned
    if parameters.grow_policy == "lossguide" and parameters.max_leaves >= 2 ** chosen["max_depth"]:
        chosen["max_depth"] = 0  # or the depth alone would shape the tree
    chosen |= inherited
    return SimpleNamespace(**values | {k: v for k, v in chosen.items() if values[k] is None})
