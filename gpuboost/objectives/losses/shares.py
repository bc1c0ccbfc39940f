"""The loss for a share: a target from 0 to 1."""

import numpy as np

from ...backend import Array
from ...data.targets import refuse
from ...kernels.formulas import losses
from ...kernels.formulas.metrics import cross_entropy
from ..links import LOG_ODDS
from ..metrics import FOR_QUANTITIES, mean_of
from .base import Defaults, Facts, Objective


class Logistic(Objective):
    name, aliases = "logistic", ("logistic", "reg:logistic")
    formula = losses.binary_derivatives
    link = LOG_ODDS._replace(formula=losses.sigmoid, wording="log odds of the prediction")
    metrics, metric = FOR_QUANTITIES | {"logloss": mean_of(cross_entropy)}, "logloss"
    in_xgboost = "reg:logistic", "reg_loss_param"

    def check_targets(self, targets: Array) -> None:
        reason = "The logistic loss needs targets from 0 to 1."
        refuse((targets < 0) | (targets > 1), targets, "y", reason)

    def fault_in_means(self, means: np.ndarray) -> str | None:
        return None if ((means > 0) & (means < 1)).all() else "it must be between 0 and 1."

    def tuned_defaults(self, facts: Facts, rate: float, multi_strategy: str | None) -> Defaults:
        return {"max_delta_step": 1.0}
