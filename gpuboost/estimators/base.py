"""What the estimators share: fitting, raw scores, inspection and saving."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..backend import Array, Device, choose_device
from ..data.binning import add_statistics
from ..data.dataset import Dataset, bins_of
from ..data.examples import Examples
from ..data.survey import survey
from ..data.tables import Table, open_table
from ..data.targets import read_weights
from ..inference.description import gain_shares, node_table
from ..inference.prediction import Predictor
from ..model.file import Path, write_model
from ..model.schema import Schema
from ..objectives.losses import Objective
from ..training.parameters import Parameters, check_names, check_values
from ..training.rounds import Job, train
from .state import Fitted, to_contents


class GPUBoostEstimator(BaseEstimator, Parameters, ABC):
    _fitted: Fitted

    @wraps(Parameters.__init__)  # type: ignore[misc]
    def __init__(self, **parameters: Any) -> None:
        check_names(parameters, type(self))
        super().__init__(**parameters)

    def set_params(self, **parameters: Any) -> Self:
        check_names(parameters, type(self))
        super().set_params(**parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @abstractmethod
    def _find_task(
        self, y: Any, n_rows: int, weights: Array | None, device: Device
    ) -> tuple[Objective, int, np.ndarray | None]:
        """The loss, the number of outputs, and the classes if there are any."""

    @abstractmethod
    def _read_targets(
        self, y: Any, n_rows: int, classes: Any, weights: Array | None, device: Device
    ) -> Array: ...

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        eval_set: Sequence[Any] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
    ) -> Self:
        """Train on a table or a `Dataset`. A fit that fails leaves an earlier fit as it was.

        `eval_set` is a list of (X, y) pairs or datasets, which are scored after every round.
        """
        sets = _pair_up(eval_set, sample_weight_eval_set)
        check_values(self, has_eval_set=bool(sets))
        table, y, sample_weight = _open(X, y, sample_weight)
        seed = secrets.randbits(63) if self.random_state is None else int(self.random_state)
        with choose_device(self.device, self.n_jobs, table.n_cells, table.home) as device:
            weights = read_weights(sample_weight, table.n_rows, device)
            objective, n_outputs, classes = self._find_task(y, table.n_rows, weights, device)
            targets = self._read_targets(y, table.n_rows, classes, weights, device)
            if isinstance(table, Dataset):
                schema = table.schema_for(self.max_bin, self.categorical_features)
            else:
                schema = survey(
                    table, weights, self.categorical_features, int(self.max_bin), device
                )
            training = Examples(*bins_of(table, schema, device), targets, weights)
            validation = {
                f"validation_{index}": self._read_set(index, each, schema, classes, device)
                for index, each in enumerate(sets)
            }
            job = Job(device, self, seed, objective, n_outputs, schema, training, validation)
            outcome = train(job)
        self._fitted = Fitted(*outcome, classes, device.name)
        return self

    def _read_set(
        self, index: int, values: Any, schema: Schema, classes: Any, device: Device
    ) -> Examples:
        try:
            table, y, sample_weight = _open(*values)
            weights = read_weights(sample_weight, table.n_rows, device)
            targets = self._read_targets(y, table.n_rows, classes, weights, device)
            return Examples(*bins_of(table, schema, device), targets, weights)
        except ValueError as error:
            raise ValueError(f"In eval_set[{index}]: {error}") from error

    @property
    def _state(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    @contextmanager
    def _predicting(self, X: Any) -> Iterator[tuple[Device, Predictor]]:
        """Rows are scored where they are, so device input gives device output."""
        model = self._state.model
        table, _, _ = _open(X, None, None)
        if isinstance(table, Table):
            table.match(model.schema, type(self).__name__)
        with choose_device("auto", self.n_jobs, 0, table.home) as device:
            cells = add_statistics(*bins_of(table, model.schema, device), model.statistics, device)
            yield device, Predictor(device, model, cells)

    def _stages(self, X: Any) -> Iterator[tuple[Device, Array]]:
        with self._predicting(X) as (device, predictor):
            for round_index in range(self._state.model.n_rounds):
                yield device, predictor.add_rounds(round_index, round_index + 1).copy()

    def apply(self, X: Any) -> Array:
        """For each row and tree, the leaf it reaches, as `node` in `trees_to_dataframe`."""
        with self._predicting(X) as (_, predictor):
            return predictor.leaves()

    def fingerprint(self) -> str:
        """A hash of what the model computes. It is the same on every device."""
        return self._state.fingerprint()

    def sampled_rows(self, round: int) -> np.ndarray:
        """The row numbers that a round was fitted on, in order. Rounds count from 0."""
        n_rounds = self._state.model.n_rounds
        if not (isinstance(round, Integral) and 0 <= round < n_rounds):
            raise ValueError(f"round is {round!r}, but the model has rounds 0 to {n_rounds - 1}.")
        with choose_device("cpu", self.n_jobs, 0, None) as device:
            return self._state.sample.rows(int(round), device)

    def trees_to_dataframe(self) -> Any:
        """A pandas frame with one row a node. A value at or below `threshold` goes left."""
        import pandas

        return pandas.DataFrame(node_table(self._state.model))

    def save_model(self, path: Path) -> None:
        """Write one file that `load_model` opens on any machine."""
        write_model(path, to_contents(self._state, type(self).__name__, self.get_params()))

    @property
    def device_(self) -> str:
        return self._state.device

    @property
    def n_estimators_(self) -> int:
        return self._state.model.n_rounds

    @property
    def best_iteration_(self) -> int:
        """The model's last round, counting from 0. Later rounds were dropped."""
        return self._state.model.n_rounds - 1

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        return self._state.history

    @property
    def n_features_in_(self) -> int:
        return self._state.model.schema.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        names = self._state.model.schema.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("The training table's columns were not all named by text.")
        return np.array(names, object)

    @property
    def feature_importances_(self) -> np.ndarray:
        return gain_shares(self._state.model)


def _open(X: Any, y: Any, sample_weight: Any) -> tuple[Table | Dataset, Any, Any]:
    """A dataset's own target and weights stand in for those not given."""
    if not isinstance(X, Dataset):
        return open_table(X), y, sample_weight
    return X, X.y if y is None else y, X.sample_weight if sample_weight is None else sample_weight


def _pair_up(eval_set: Any, weights: Any) -> list[tuple[Any, Any, Any]]:
    sets = [] if eval_set is None else eval_set
    if isinstance(sets, list):
        sets = [(each, None) if isinstance(each, Dataset) else each for each in sets]
    pairs = isinstance(sets, (list, tuple)) and all(isinstance(s, (list, tuple)) for s in sets)
    if not pairs or any(len(pair) != 2 for pair in sets):
        raise ValueError("eval_set must be a list of pairs, such as [(X_valid, y_valid)].")
    weights = [None] * len(sets) if weights is None else weights
    if len(weights) != len(sets):
        raise ValueError(
            f"sample_weight_eval_set has {len(weights)} entries, but eval_set has {len(sets)}."
        )
    return [(X, y, weight) for (X, y), weight in zip(sets, weights, strict=True)]
