"""The classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from ..arrays import array_module, beside, to_host
from ..backend import Array, Device
from ..data.examples import Given
from ..data.targets import find_classes, read_labels
from ..inference.prediction import Predictor
from ..objectives.losses import OBJECTIVES, Objective
from .base import GPUBoostEstimator
from .documenting import documented
from .evaluation import side_by_side
from .habits import advising


@documented
class GPUBoostClassifier(ClassifierMixin, GPUBoostEstimator):
    """Gradient boosted trees that predict a label of any type.

    A target of several columns of 0, 1 and missing is multi-label.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gpuboost import GPUBoostClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = GPUBoostClassifier(n_estimators=20, max_depth=3).fit(X, y)
    >>> model.predict(X[::50]).tolist()
    [0, 1, 2]
    """

    _kind = "classifier"

    def _find_classes(
        self, y: Any, n_rows: int, n_columns: int, weights: Array | None, device: Device
    ) -> np.ndarray:
        if n_columns > 1:
            return np.arange(n_columns)
        return find_classes(read_labels(y, n_rows, device), weights, device)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    @property
    def classes_(self) -> np.ndarray:
        """The classes in order, or for several labels their positions."""
        assert self._state.classes is not None
        return self._state.classes

    @property
    def _loss(self) -> type[Objective]:
        return OBJECTIVES[self._state.model.objective]

    def _labels(self, scores: Array) -> Array:
        """From raw scores with a row for each row, wherever they are."""
        with beside(scores):
            if not self._loss.one_class_each:
                return (scores > 0).astype("int64")
            is_binary = scores.shape[1] == 1
            codes = (scores[:, 0] > 0).astype("int64") if is_binary else scores.argmax(axis=1)
            if self.classes_.dtype.kind not in "biuf":  # a GPU cannot hold text
                return self.classes_[to_host(codes)]
            return array_module(codes).asarray(self.classes_)[codes]

    def decision_function(self, X: Any, *, base_margin: Any = None) -> Array:
        """Raw scores: one for the second of two classes, else a column for each class or label."""
        scores = self._scoring().raw_scores(X, self._offsets(X, base_margin))
        if scores.shape[1] == 2 and self._loss.link.is_joint:
            with beside(scores):
                return scores[:, 1] - scores[:, 0]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @advising
    def predict(self, X: Any, *, base_margin: Any = None) -> Array:
        """Each row's likeliest class, or a 0 or 1 for each label."""
        return self._labels(self._scoring().raw_scores(X, self._offsets(X, base_margin)))

    @advising
    def predict_proba(self, X: Any, *, base_margin: Any = None) -> Array:
        """A column for each of `classes_`."""
        return self._scoring().predictions(X, self._offsets(X, base_margin))

    def staged_predict(self, X: Any, *, base_margin: Any = None) -> Iterator[Array]:
        """The labels after each round."""

        def read(predictor: Predictor, exposure: None) -> Array:
            return self._labels(predictor.raw_scores().T)

        yield from self._scoring().stages(X, self._offsets(X, base_margin), read)

    def staged_predict_proba(self, X: Any, *, base_margin: Any = None) -> Iterator[Array]:
        """The probabilities after each round."""
        yield from self._scoring().stages(X, self._offsets(X, base_margin), Predictor.predictions)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, base_margin: Any = None) -> float:
        """The share of rows whose known labels are all predicted rightly, as in scikit-learn."""
        from sklearn.metrics import accuracy_score  # a third of a second to import

        predicted = self.predict(X, base_margin=base_margin)
        y, predicted, weights = side_by_side(self, X, Given(y, sample_weight), predicted)
        if not self._loss.one_class_each:
            known = ~np.isnan(y)
            y = np.where(known, y, predicted)
            weights = known.any(axis=1) * (1 if weights is None else weights)
        return float(accuracy_score(y, predicted, sample_weight=weights))
