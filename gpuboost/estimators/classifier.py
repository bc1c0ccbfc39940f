"""The classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from ..backend import Array, gpu_of, open_gpu, to_host
from ..data.examples import Given
from ..objectives.losses import MULTICLASS, MULTILABEL, OBJECTIVES
from .base import GPUBoostEstimator
from .habits import advising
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

    @property
    def _task(self) -> str:
        return OBJECTIVES[self._state.model.objective].task

    def _labels(self, scores: Array) -> Array:
        """From raw scores with a row for each row, wherever they are."""
        if self._task == MULTILABEL:
            return (scores > 0).astype("int64")
        codes = (
            (scores[:, 0] > 0).astype("int64") if scores.shape[1] == 1 else scores.argmax(axis=1)
        )
        ordinal = gpu_of(codes)
        if ordinal is None or self.classes_.dtype.kind not in "biuf":  # a GPU cannot hold text
            return self.classes_[to_host(codes)]
        with open_gpu(ordinal) as device:
            return device.put(self.classes_)[codes]

    def decision_function(self, X: Any, *, base_margin: Any = None) -> Array:
        """Raw scores: one for the second of two classes, else a column for each class or label."""
        scores = self._scoring().raw_scores(X, Given(base_margin=base_margin))
        if scores.shape[1] == 2 and self._task == MULTICLASS:
            return scores[:, 1] - scores[:, 0]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @advising
    def predict(self, X: Any, *, base_margin: Any = None) -> Array:
        return self._labels(self._scoring().raw_scores(X, Given(base_margin=base_margin)))

    @advising
    def predict_proba(self, X: Any, *, base_margin: Any = None) -> Array:
        """A column for each of `classes_`."""
        return self._scoring().predictions(X, Given(base_margin=base_margin))

    def staged_predict(self, X: Any, *, base_margin: Any = None) -> Iterator[Array]:
        """The labels after each round."""
        for predictor, _ in self._scoring().stages(X, Given(base_margin=base_margin)):
            yield self._labels(predictor.raw_scores().T)

    def staged_predict_proba(self, X: Any, *, base_margin: Any = None) -> Iterator[Array]:
        """The probabilities after each round."""
        for predictor, _ in self._scoring().stages(X, Given(base_margin=base_margin)):
            yield predictor.predictions()
