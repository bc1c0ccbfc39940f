"""The ranker."""

from typing import Any

from sklearn.utils import Tags

from .base import QuantityEstimator
from .documenting import documented
from .evaluation import evaluate


@documented
class GPUBoostRanker(QuantityEstimator):
    """Gradient boosted trees whose scores order the rows of a query, by LambdaRank.

    `fit` takes each row's relevance, from 0 to 31, and its query as `qid`.

    Examples
    --------
    >>> import numpy as np
    >>> from gpuboost import GPUBoostRanker
    >>> X = np.random.default_rng(0).random((300, 2))
    >>> model = GPUBoostRanker(n_estimators=20).fit(X, X[:, 0] // 0.25, qid=np.arange(300) % 10)
    >>> model.predict([[0.1, 0.5], [0.9, 0.5]]).argmax().item()
    1
    """

    _kind = "ranker"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.positive_only = True
        return tags

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None, base_margin: Any = None
    ) -> float:
        """The mean NDCG of the queries. A search needs `set_score_request(qid=True)`."""
        options = {"sample_weight": sample_weight, "base_margin": base_margin, "qid": qid}
        return evaluate(self, X, y, **options)["ndcg"]
