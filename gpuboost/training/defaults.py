"""Settling the parameters that were left as None, from the size of the table and the loss."""

import math
from collections.abc import Mapping

from ..objectives.losses.base import Defaults, Facts, Objective
from .parameters import Parameters, values_of
from .settings import Settings

MOST_ROUNDS = 5000
ROUNDS_WITHOUT_HOLDOUT = 100
FEWEST_ROWS_TO_SAMPLE = 50
HELD_OUT_ROWS = 8000  # wanted in all, so a small table holds out several parts in turn

# XGBoost's, but for the rate. They suit any number of rounds, and do not depend on it.
_PLAIN: Defaults = {
    "learning_rate": 0.1,
    "multi_strategy": "one_output_per_tree",
    "max_depth": 6,
    "min_child_weight": 1.0,
    "reg_lambda": 1.0,
    "max_delta_step": 0.0,
    "level_penalty": 0.0,
    "subsample": 1.0,
    "colsample_bynode": 1.0,
}


def plan_folds(settings: Settings, n_rows: int, n_units: int) -> tuple[int, float]:
    """How many parts to hold out in turn, and the share of the rows in each. Units stay whole."""
    if settings.validation_fraction is not None:
        return 1, settings.validation_fraction
    share = min(max(HELD_OUT_ROWS / n_rows, 0.1), 0.2)
    return min(max(round(HELD_OUT_ROWS / (share * n_units)), 1), 5, n_units), share


def _tuned(parameters: Parameters, objective: Objective, facts: Facts) -> Defaults:
    """Slower and more random, which pays only when the number of rounds is free to grow."""
    n_rows = facts.n_rows
    rate = min(max(0.03 * math.sqrt(math.sqrt(n_rows / 10_000)), 0.02), 0.2)
    chosen = {"level_penalty": 0.5} | objective.tuned_defaults(
        facts, rate, parameters.multi_strategy
    )
    if n_rows >= FEWEST_ROWS_TO_SAMPLE:
        rows, columns = (
            (0.65, 0.3) if n_rows < 2000 else (0.8, 0.34) if n_rows < 12_000 else (0.9, 0.5)
        )
        chosen["colsample_bynode"] = min(max(columns, 3 / facts.n_features), 1.0)
        chosen["subsample"] = rows if parameters.sampling_method == "uniform" else 1.0
    return chosen | {"learning_rate": round(float(chosen.get("learning_rate", rate)), 3)}


def settle(
    parameters: Parameters, objective: Objective, facts: Facts, inherited: Mapping[str, float | str]
) -> tuple[Settings, Defaults]:
    """The settings, and those that were chosen. `inherited` has a continued model's choices."""
    chosen = _PLAIN | objective.plain_defaults(facts)
    if parameters.n_estimators is None and not inherited:
        chosen |= _tuned(parameters, objective, facts)
    leaves_allow_more = parameters.max_leaves >= 2 ** int(chosen["max_depth"])
    if parameters.grow_policy == "lossguide" and leaves_allow_more:
        chosen["max_depth"] = 0  # or the depth alone would shape the tree
    given = values_of(parameters)
    chosen = {k: v for k, v in (chosen | dict(inherited)).items() if given[k] is None}
    settings = Settings.of(given | chosen)
    if settings.oob_score and settings.subsample == 1 and not callable(settings.sampling_method):
        raise ValueError("oob_score needs a subsample below 1.")
    return settings, chosen
