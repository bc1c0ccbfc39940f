"""Losses for counts and amounts, under a log link."""

from typing import ClassVar

import numpy as np

from ...backend import Array
from ...data.targets import refuse
from ...kernels.formulas import losses
from ..links import LOG
from .base import Defaults, Facts, Objective


class _LogLinked(Objective):
    formula = losses.tweedie_derivatives
    link, most_outputs = LOG, 1
    takes_exposure = keeps_totals = True

    def check_targets(self, targets: Array) -> None:
        if self.constants[0] == 2:
            reason = "Gamma loss needs positive targets. Tweedie allows 0."
            refuse(targets <= 0, targets, "y", reason)
        refuse(targets < 0, targets, "y", f"The {self.name} loss needs targets of 0 or more.")

    def fault_in_means(self, means: np.ndarray) -> str | None:
        return None if (means > 0).all() else "for this loss it must be above 0."

    def plain_defaults(self, facts: Facts) -> Defaults:
        """A hessian has the target's units, and 1 could outweigh the whole table."""
        penalty = min(20 * facts.mean_hessian(), 1.0)
        return {"min_child_weight": penalty, "reg_lambda": penalty, "max_delta_step": 1.0}

    def tuned_defaults(self, facts: Facts, rate: float, multi_strategy: str | None) -> Defaults:
        """Counts and amounts are noisy."""
        return {
            "level_penalty": 0.0,  # a few large amounts would set it
            "max_depth": 5 if facts.n_rows < 200_000 else 6,
            "min_child_weight": 20 * facts.mean_hessian(),
            "reg_lambda": 100 * facts.mean_hessian(),
        }


class Poisson(_LogLinked):
    name, aliases = "poisson", ("poisson", "count:poisson")
    constants, metric = (1.0, 1.0), "poisson-deviance"
    in_xgboost = "count:poisson", "poisson_regression_param"


class Gamma(_LogLinked):
    name, aliases = "gamma", ("gamma", "reg:gamma")
    constants, metric = (2.0, 1.0), "gamma-deviance"
    in_xgboost = "reg:gamma", "reg_loss_param"


class Tweedie(_LogLinked):
    name, aliases = "tweedie", ("tweedie", "reg:tweedie")
    default_settings: ClassVar = {"tweedie_variance_power": 1.5}
    metric = "tweedie-deviance"
    in_xgboost = "reg:tweedie", "tweedie_regression_param"

    @property
    def constants(self) -> tuple[float, float]:
        return self.settings["tweedie_variance_power"], super().constants[1]
