"""The classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from ..backend import Array, Device
from ..data.targets import encode_labels, find_classes, read_labels
from ..inference.prediction import probabilities
from ..objectives.losses import BINARY, OBJECTIVES, SOFTMAX, Objective, choose_objective
from .base import GPUBoostEstimator


class GPUBoostClassifier(ClassifierMixin, GPUBoostEstimator):
    """Gradient boosted trees that predict a label of any type. See docs/parameters.md."""

    def _find_task(
        self, y: Any, n_rows: int, weights: Array | None, device: Device
    ) -> tuple[Objective, int, np.ndarray]:
        classes = find_classes(read_labels(y, n_rows), weights, device)
        candidates = (BINARY, SOFTMAX) if len(classes) == 2 else (SOFTMAX,)
        objective = choose_objective(self.objective, candidates)
        return objective, len(classes) if objective is SOFTMAX else 1, classes

    def _read_targets(
        self, y: Any, n_rows: int, classes: Any, weights: Array | None, device: Device
    ) -> Array:
        return encode_labels(read_labels(y, n_rows), classes, weights, device)

    @property
    def classes_(self) -> np.ndarray:
        assert self._state.classes is not None
        return self._state.classes

    def _labels(self, device: Device, scores: Array) -> Array:
        codes = (scores[0] > 0).astype("int64") if len(scores) == 1 else scores.argmax(axis=0)
        if self.classes_.dtype.kind in "biuf":
            return device.put(self.classes_)[codes]
        return self.classes_[device.get(codes)]  # a GPU array cannot hold text

    def _probabilities(self, device: Device, scores: Array) -> Array:
        link = OBJECTIVES[self._state.model.objective].probability
        assert link is not None
        return probabilities(device, scores, link, len(self.classes_))

    def decision_function(self, X: Any) -> Array:
        """Raw scores: the log odds of the second of two classes, else a column for each class."""
        with self._predicting(X) as (_, predictor):
            scores = predictor.add_rounds(0, self.n_estimators_)
            if len(scores) == 2:
                return scores[1] - scores[0]
            return scores[0] if len(scores) == 1 else scores.T

    def predict(self, X: Any) -> Array:
        with self._predicting(X) as (device, predictor):
            return self._labels(device, predictor.add_rounds(0, self.n_estimators_))

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        with self._predicting(X) as (device, predictor):
            return self._probabilities(device, predictor.add_rounds(0, self.n_estimators_))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The labels after each round."""
        for device, scores in self._stages(X):
            yield self._labels(device, scores)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """The probabilities after each round."""
        for device, scores in self._stages(X):
            yield self._probabilities(device, scores)
