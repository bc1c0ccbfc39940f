"""The regressor."""

from typing import Any

from sklearn.base import RegressorMixin

from .base import QuantityEstimator
from .tasks import regression_task


class GPUBoostRegressor(RegressorMixin, QuantityEstimator):
    """Gradient boosted trees that predict one or more quantities. See docs/parameters.md."""

    _find_task = staticmethod(regression_task)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
