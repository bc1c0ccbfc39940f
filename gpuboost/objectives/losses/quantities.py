"""Losses for a quantity that may have any value."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from ...data.targets import MAX_CLASSES
from ...kernels.formulas import losses
from ...kernels.linking import Function, Swaps
from ..leaves import LeafRule
from .base import Objective


class SquaredError(Objective):
    name, aliases = "squared_error", ("squared_error", "reg:squarederror")
    formula = losses.squared_error_derivatives
    metric, minds_outliers = "rmse", True

    @property
    def trial_metric(self) -> str:
        return "relative_rmse" if self.n_outputs > 1 and not self.custom else self.own_metric

    @property
    def derivatives(self) -> Function:
        is_gapped = self.has_gaps and not self.custom
        return losses.gapped_error_derivatives if is_gapped else super().derivatives


class AbsoluteError(Objective):
    name, aliases = "absolute_error", ("absolute_error", "reg:absoluteerror")
    formula = losses.quantile_derivatives
    leaves = LeafRule(from_residuals=True)
    metric = "mae"


class Quantile(AbsoluteError):
    name, aliases = "quantile", ("quantile", "reg:quantileerror")
    default_settings: ClassVar = {"quantile_alpha": 0.5}
    metric, usual_metrics = "quantile", ()
    gives_means, output_noun = False, "quantile"

    @classmethod
    def for_target(
        cls, n_columns: int, classes: np.ndarray | None, parameters: Mapping[str, Any]
    ) -> Self:
        alphas = parameters["quantile_alpha"]
        quantiles = np.atleast_1d(0.5 if alphas is None else alphas).astype(float).tolist()
        if not len(set(quantiles)) == len(quantiles) <= MAX_CLASSES:
            raise ValueError("quantile_alpha must hold distinct quantiles, 1,000 at most.")
        return cls(len(quantiles), quantiles=tuple(quantiles))

    def with_settings(self, given: Mapping[str, Any]) -> Self:
        """Its one setting is its `quantiles`, which a model needs to predict."""
        return self


class Huber(Objective):
    name = "huber"
    aliases: ClassVar[tuple[str, ...]] = ("huber",)
    default_settings: ClassVar = {"huber_slope": 1.0}
    formula = losses.huber_derivatives
    leaves = LeafRule(from_residuals=True, n_reweightings=4)
    metric = "huber"

    @property
    def constants(self) -> tuple[float, float]:
        return super().constants[0], self.settings["huber_slope"]


class PseudoHuber(Huber):
    name, aliases = "pseudo_huber", ("pseudo_huber", "reg:pseudohubererror")
    callees: ClassVar[Swaps] = ((losses.huber_weight, losses.pseudo_huber_weight),)
    metric = "mphe"
