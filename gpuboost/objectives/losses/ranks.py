"""The loss for ranking."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ...backend import Array, Device
from ...data.examples import Examples
from ...data.targets import refuse
from ...kernels.formulas import losses
from ..metrics import FOR_RANKS
from ..scores import Scores
from .base import Objective


class LambdaRank(Objective):
    name, aliases, estimator = "lambdarank", ("lambdarank", "rank:ndcg"), "ranker"
    formula = losses.given_derivatives
    metrics, usual_metrics = FOR_RANKS, ("ndcg@5", "ndcg@10")
    metric = own_metric = "ndcg"  # under a custom loss too
    most_outputs, takes_queries = 1, True
    gives_means, prediction_noun, mean_noun = False, "score", "Mean relevance"
    in_treelite = "kLearningToRank"

    def check_parameters(self, parameters: Mapping[str, Any]) -> None:
        if parameters["sampling_method"] == "gradient_based" or parameters["oob_score"]:
            raise ValueError(
                "A ranker samples whole queries, with no 'gradient_based' or oob_score."
            )

    def check_targets(self, targets: Array) -> None:
        refuse((targets < 0) | (targets > 31), targets, "y", "Relevance runs from 0 to 31.")

    def for_training(self, targets: Array, weights: Array | None, device: Device) -> Self:
        return self

    def launch_preparation(self, scores: Scores) -> None:
        if scores.ranking and not self.custom:
            scores.ranking.find_derivatives(scores.rows)

    def best_constant(self, device: Device, rows: Examples) -> np.ndarray:
        return np.zeros(1)
