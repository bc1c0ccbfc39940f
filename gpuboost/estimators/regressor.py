"""The regressor."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import RegressorMixin

from ..backend import Array, Device
from ..data.targets import read_targets
from ..objectives.losses import SQUARED_ERROR, Objective, choose_objective
from .base import GPUBoostEstimator


class GPUBoostRegressor(RegressorMixin, GPUBoostEstimator):
    """Gradient boosted trees that predict a quantity. See docs/parameters.md."""

    def _find_task(
        self, y: Any, n_rows: int, weights: Array | None, device: Device
    ) -> tuple[Objective, int, None]:
        return choose_objective(self.objective, (SQUARED_ERROR,)), 1, None

    def _read_targets(
        self, y: Any, n_rows: int, classes: Any, weights: Array | None, device: Device
    ) -> Array:
        return read_targets(y, n_rows, device)

    def predict(self, X: Any) -> Array:
        with self._predicting(X) as (_, predictor):
            return predictor.add_rounds(0, self.n_estimators_)[0]

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        for _, scores in self._stages(X):
            yield scores[0]
