"""The classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from ..backend import Array
from ..data.examples import Given
from ..inference.prediction import Predictor
from ..objectives.losses import MULTICLASS, MULTILABEL, OBJECTIVES
from .base import GPUBoostEstimator
from .tasks import classification_task


class GPUBoostClassifier(ClassifierMixin, GPUBoostEstimator):
    """Gradient boosted trees that predict a label of any type. See docs/parameters.md.

    A target of several columns of 0, 1 and missing is multi-label.
    """

    _find_task = staticmethod(classification_task)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    @property
    def classes_(self) -> np.ndarray:
        assert self._state.classes is not None
        return self._state.classes

    def _labels(self, predictor: Predictor) -> Array:
        scores, device = predictor.raw_scores(), predictor.device
        if OBJECTIVES[predictor.model.objective].task == MULTILABEL:
            return (scores.T > 0).astype("int64")
        codes = (scores[0] > 0).astype("int64") if len(scores) == 1 else scores.argmax(axis=0)
        if self.classes_.dtype.kind in "biuf":
            return device.put(self.classes_)[codes]
        return self.classes_[device.get(codes)]  # a GPU array cannot hold text

    def decision_function(self, X: Any, *, base_margin: Any = None) -> Array:
        """Raw scores: one for the second of two classes, else a column for each class or label."""
        with self._predicting(X, Given(base_margin=base_margin)) as (predictor, _):
            scores = predictor.raw_scores()
            if len(scores) == 2 and OBJECTIVES[predictor.model.objective].task == MULTICLASS:
                return scores[1] - scores[0]
            return scores[0] if len(scores) == 1 else scores.T

    def predict(self, X: Any, *, base_margin: Any = None) -> Array:
        with self._predicting(X, Given(base_margin=base_margin)) as (predictor, _):
            return self._labels(predictor)

    def predict_proba(self, X: Any, *, base_margin: Any = None) -> Array:
        """A column for each of `classes_`."""
        with self._predicting(X, Given(base_margin=base_margin)) as (predictor, _):
            return predictor.predictions()

    def staged_predict(self, X: Any, *, base_margin: Any = None) -> Iterator[Array]:
        """The labels after each round."""
        for predictor, _ in self._stages(X, Given(base_margin=base_margin)):
            yield self._labels(predictor)

    def staged_predict_proba(self, X: Any, *, base_margin: Any = None) -> Iterator[Array]:
        """The probabilities after each round."""
        for predictor, _ in self._stages(X, Given(base_margin=base_margin)):
            yield predictor.predictions()
