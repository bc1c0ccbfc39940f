"""The regressor."""

from typing import Any

from sklearn.base import RegressorMixin

from .base import QuantityEstimator
from .evaluation import require_exposure
from .tasks import regression_task


class GPUBoostRegressor(RegressorMixin, QuantityEstimator):
    """Gradient boosted trees that predict one or more quantities. See docs/parameters.md."""

    _find_task = staticmethod(regression_task)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """R², as in scikit-learn, of the predictions for each row's exposure."""
        from sklearn.metrics import r2_score  # a third of a second to import

        require_exposure(self, exposure)
        return float(r2_score(y, self.predict(X, exposure=exposure), sample_weight=sample_weight))
