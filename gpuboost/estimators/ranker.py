"""The ranker."""

from typing import Any

from .base import QuantityEstimator
from .tasks import ranking_task


class GPUBoostRanker(QuantityEstimator):
    """Gradient boosted trees that order the rows of each query. `fit` needs `qid`."""

    _find_task = staticmethod(ranking_task)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.positive_only = True
        return tags
