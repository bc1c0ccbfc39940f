"""Losses for classes and labels."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from ...backend import Array, Device
from ...data import targets as reading
from ...data.examples import Examples
from ...data.weights import class_totals
from ...kernels.formulas import losses
from ..direction import Trials, chance_trials
from ..links import HALF_LOG_ODDS, LOG_ODDS, SOFTMAX
from ..metrics import FOR_CLASSES, FOR_LABELS
from ..scores import Scores, find_normalisers
from .base import Defaults, Facts, Objective


class _Classes(Objective):
    estimator, one_class_each = "classifier", True
    aliases: ClassVar[tuple[str, ...]] = "log_loss", "binary:logistic"
    formula = losses.binary_derivatives
    link = LOG_ODDS
    metrics, metric = FOR_LABELS, "logloss"
    usual_metrics = "logloss", "error", "auc", "aucpr"
    prediction_noun, mean_noun = "probability", "Share"
    in_xgboost, in_treelite = ("binary:logistic", "reg_loss_param"), "kBinaryClf"

    @classmethod
    def for_target(
        cls, n_columns: int, classes: np.ndarray | None, parameters: Mapping[str, Any]
    ) -> Self:
        assert classes is not None
        return super().for_target(len(classes), classes, parameters)

    def has_outputs_for(self, n_classes: int | None) -> bool:
        return n_classes == self.n_predicted > 1

    def read_targets(self, y: Any, n_rows: int, weights: Array | None, device: Device) -> Array:
        assert self.classes is not None
        labels = reading.read_labels(y, n_rows, device)
        return reading.encode_labels(labels, self.classes, weights, device)

    def for_training(self, targets: Array, weights: Array | None, device: Device) -> Self:
        return self

    def better_and_worse(self, targets: np.ndarray) -> Trials:
        flags = np.nan_to_num(targets.T)
        return chance_trials(flags, 1 - flags, 2)

    def start(self, device: Device, rows: Examples, base_score: Any = None) -> np.ndarray:
        """Near a certainty that one heavy row imposed, the rest would have no hessian to split."""
        if rows.weights is not None:
            weights, most = rows.weights, float(rows.count(device))
            rows = rows._replace(weights=device.xp.where(weights < most, weights, most))
        return super().start(device, rows, base_score)

    def fault_in_means(self, means: np.ndarray) -> str | None:
        if ((means > 0) & (means < 1)).all():
            return None
        return (
            "for a classifier it is a probability between 0 and 1. For a starting score of 0, "
            "pass 0.5."
        )

    def tuned_defaults(self, facts: Facts, rate: float, multi_strategy: str | None) -> Defaults:
        takes_vectors = self.n_outputs > 2 and multi_strategy != "one_output_per_tree"
        return {"multi_strategy": "multi_output_tree"} if takes_vectors else {}

    @property
    def output_keys(self) -> list[object]:
        assert self.classes is not None
        return list(self.classes[-self.n_outputs :])


class BinaryLogLoss(_Classes):
    name = "binary_log_loss"
    prediction = losses.binary_probability
    most_outputs, n_predicted = 1, 2

    @classmethod
    def suits(cls, n_columns: int, n_classes: int) -> bool:
        return (n_columns, n_classes) == (1, 2)

    def tuned_defaults(self, facts: Facts, rate: float, multi_strategy: str | None) -> Defaults:
        """Where one class is rare, a hessian of 1 would take hundreds of rows."""
        if self.custom:
            return {}
        least = min(20 * facts.mean_hessian(), 1.0)
        return {"max_delta_step": 1.0, "min_child_weight": least, "level_penalty": 0.8}


class Exponential(BinaryLogLoss):
    name, aliases = "exponential", ("exponential",)
    formula = losses.exponential_derivatives
    link, metric = HALF_LOG_ODDS, "exponential"


class SoftmaxLogLoss(_Classes):
    name = "softmax_log_loss"
    aliases = "log_loss", "multi:softprob", "multi:softmax", "binary:logistic"
    formula, prediction = losses.softmax_derivatives, losses.softmax_probability
    link = SOFTMAX
    metrics, metric = FOR_CLASSES, "mlogloss"
    usual_metrics = "mlogloss", "merror", "auc", "aucpr"
    in_xgboost, in_treelite = ("multi:softprob", "softmax_multiclass_param"), "kMultiClf"

    @classmethod
    def suits(cls, n_columns: int, n_classes: int) -> bool:
        return n_columns == 1

    def launch_preparation(self, scores: Scores) -> None:
        if not self.custom:
            find_normalisers(scores.device, scores.rows)

    def better_and_worse(self, targets: np.ndarray) -> Trials:
        codes, flags = targets[0].astype(int), np.eye(self.n_outputs)
        return chance_trials(flags[codes], flags[codes - 1], self.n_outputs)

    def best_constant(self, device: Device, rows: Examples) -> np.ndarray:
        totals = class_totals(rows.targets, rows.weights, self.n_outputs, device)
        return self._scores_for((totals / totals.cumsum()[-1]).tolist())

    def tuned_defaults(self, facts: Facts, rate: float, multi_strategy: str | None) -> Defaults:
        chosen = super().tuned_defaults(facts, rate, multi_strategy)
        return chosen and chosen | {"learning_rate": min(rate * math.sqrt(self.n_outputs), 0.3)}

    def actual(self, targets: np.ndarray, output: int) -> np.ndarray:
        return (targets[:, 0] == output).astype(np.float64)


class MultilabelLogLoss(_Classes):
    name, one_class_each, output_noun = "multilabel_log_loss", False, "label"
    prediction = losses.label_probability

    @classmethod
    def suits(cls, n_columns: int, n_classes: int) -> bool:
        return n_columns > 1

    def read_targets(self, y: Any, n_rows: int, weights: Array | None, device: Device) -> Array:
        return self._counted(reading.read_flags(y, n_rows, device))
