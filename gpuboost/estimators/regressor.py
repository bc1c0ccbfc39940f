"""The regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..data.dataset import Dataset
from ..data.examples import Given
from .base import QuantityEstimator
from .documenting import documented
from .evaluation import side_by_side


@documented
class GPUBoostRegressor(RegressorMixin, QuantityEstimator):
    """Gradient boosted trees that predict a quantity, several at once, or quantiles.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from gpuboost import GPUBoostRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = GPUBoostRegressor(n_estimators=30, max_depth=2).fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.35
    True
    """

    _kind = "regressor"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        base_margin: Any = None,
    ) -> float:
        """R², as in scikit-learn, of the predictions for each row's exposure and known targets."""
        from sklearn.metrics import r2_score  # a third of a second to import

        given = Given(y, sample_weight, exposure, base_margin)
        own = given.over(X.given) if isinstance(X, Dataset) else given
        self._state.require_offsets(own, "The model", are_judged=True)
        predicted = self.predict(X, exposure=exposure, base_margin=base_margin)
        y, predicted, weights = side_by_side(self, X, given, predicted)
        if predicted.ndim == 1 or predicted.shape != y.shape or not np.isnan(y).any():
            return float(r2_score(y, predicted, sample_weight=weights))
        weights = np.ones(len(y)) if weights is None else weights
        scores = [
            r2_score(y[known, at], predicted[known, at], sample_weight=weights[known])
            for at, known in enumerate(~np.isnan(y.T))
            if known.any()
        ]
        return float(np.mean(scores))
