"""The regressor."""

from typing import Any

from sklearn.base import RegressorMixin

from ..arrays import for_host_library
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
        predicted = self.predict(X, exposure=exposure)
        y, predicted, weights = map(for_host_library, (y, predicted, sample_weight))
        return float(r2_score(y, predicted, sample_weight=weights))
