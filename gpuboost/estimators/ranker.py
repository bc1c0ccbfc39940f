"""The ranker."""

from typing import Any

from .base import QuantityEstimator
from .evaluation import evaluate
from .tasks import ranking_task


class GPUBoostRanker(QuantityEstimator):
    """Gradient boosted trees that order the rows of each query. `fit` needs `qid`."""

    _find_task = staticmethod(ranking_task)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.positive_only = True
        return tags

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None, base_margin: Any = None
    ) -> float:
        """The mean NDCG of the queries. A search needs `set_score_request(qid=True)`."""
        options = {"sample_weight": sample_weight, "base_margin": base_margin, "qid": qid}
        return evaluate(self, X, y, **options)["ndcg"]
