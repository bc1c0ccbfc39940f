"""What the estimators share: fitting, raw scores, inspection and saving."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..backend import Array, Device, choose_device
from ..data.binning import Examples, bin_table, find_cuts
from ..data.intake import Table
from ..data.targets import read_weights
from ..inference.description import gain_shares, node_table
from ..inference.prediction import Predictor
from ..model.cuts import Cuts
from ..model.file import Path, write_model
from ..objectives.losses import Objective
from ..training.parameters import Parameters, check_names, check_values
from ..training.rounds import Job, train
from .state import Fitted, to_contents


class GPUBoostEstimator(BaseEstimator, Parameters, ABC):
    _fitted: Fitted

    def __new__(cls, **parameters: Any) -> Self:
        check_names(parameters, cls)
        return super().__new__(cls)

    def set_params(self, **parameters: Any) -> Self:
        check_names(parameters, type(self))
        super().set_params(**parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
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
        y: Any,
        sample_weight: Any = None,
        *,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
    ) -> Self:
        """Train on a table. A fit that fails leaves an earlier fit as it was.

        `eval_set` is a list of (X, y) pairs that are scored after every round.
        """
        sets = _pair_up(eval_set, sample_weight_eval_set)
        check_values(self, has_eval_set=bool(sets))
        table = Table(X)
        seed = secrets.randbits(63) if self.random_state is None else int(self.random_state)
        n_cells = table.n_rows * table.n_columns
        with choose_device(self.device, self.n_jobs, n_cells, table.home) as device:
            weights = read_weights(sample_weight, table.n_rows, device)
            objective, n_outputs, classes = self._find_task(y, table.n_rows, weights, device)
            targets = self._read_targets(y, table.n_rows, classes, weights, device)
            cuts = find_cuts(table, weights, int(self.max_bin), device)
            training = Examples(bin_table(table, cuts, device), targets, weights)
            validation = {
                f"validation_{index}": self._read_set(index, each, table, cuts, classes, device)
                for index, each in enumerate(sets)
            }
            job = Job(device, self, seed, objective, n_outputs, cuts, training, validation)
            outcome = train(job)
        self._fitted = Fitted(*outcome, classes, table.names, device.name)
        return self

    def _read_set(
        self, index: int, values: Any, training: Table, cuts: Cuts, classes: Any, device: Device
    ) -> Examples:
        X, y, sample_weight = values
        try:
            table = self._matching_table(X, training.n_columns, training.names)
            weights = read_weights(sample_weight, table.n_rows, device)
            targets = self._read_targets(y, table.n_rows, classes, weights, device)
        except ValueError as error:
            raise ValueError(f"In eval_set[{index}]: {error}") from error
        return Examples(bin_table(table, cuts, device), targets, weights)

    def _matching_table(self, X: Any, n_columns: int, names: list[str] | None) -> Table:
        if names is not None and hasattr(X, "columns") and list(X.columns) != names:
            missing = [name for name in names if name not in X.columns]
            if missing:
                raise ValueError(f"X lacks the column(s) {missing}, which training had.")
            X = X[names]
        table = Table(X)
        if table.n_columns != n_columns:
            raise ValueError(
                f"X has {table.n_columns} features, but {type(self).__name__} is expecting "
                f"{n_columns} features as input."
            )
        return table

    @property
    def _state(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    @contextmanager
    def _predicting(self, X: Any) -> Iterator[tuple[Device, Predictor]]:
        """Rows are scored where they are, so device input gives device output."""
        model = self._state.model
        table = self._matching_table(X, model.n_columns, self._state.names)
        with choose_device("auto", self.n_jobs, 0, table.home) as device:
            yield device, Predictor(device, model, bin_table(table, model.cuts, device))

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

        model = self._state.model
        return pandas.DataFrame(node_table(model, self._state.names or range(model.n_columns)))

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
        return self._state.model.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self._state.names is None:
            raise AttributeError("The training table had no column names.")
        return np.array(self._state.names, object)

    @property
    def feature_importances_(self) -> np.ndarray:
        return gain_shares(self._state.model)


def _pair_up(eval_set: Any, weights: Any) -> list[tuple[Any, Any, Any]]:
    sets = [] if eval_set is None else eval_set
    pairs = isinstance(sets, (list, tuple)) and all(isinstance(s, (list, tuple)) for s in sets)
    if not pairs or any(len(pair) != 2 for pair in sets):
        raise ValueError("eval_set must be a list of pairs, such as [(X_valid, y_valid)].")
    weights = [None] * len(sets) if weights is None else weights
    if len(weights) != len(sets):
        raise ValueError(
            f"sample_weight_eval_set has {len(weights)} entries, but eval_set has {len(sets)}."
        )
    return [(X, y, weight) for (X, y), weight in zip(sets, weights, strict=True)]
