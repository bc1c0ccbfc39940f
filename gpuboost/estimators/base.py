"""What the estimators share: fitting, raw scores, inspection and saving."""

import copy
import inspect
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..arrays import to_host
from ..backend import Array, Device, choose_device
from ..data.dataset import Dataset
from ..data.examples import Given
from ..data.tables import has_column
from ..inference.description import importance, node_table
from ..inference.prediction import Predictor
from ..inference.scoring import Scoring, shown_values
from ..model.file import Path, check_model_name, write_model
from ..training.parameters import Parameters, check_names, check_values, values_of
from ..training.rounds import Interrupted, train
from ..training.session import OUT_OF_BAG
from .checkpoint import Checkpoint
from .habits import Absent, advising
from .preparation import prepared_job
from .state import Fitted, read_state, to_contents


class GPUBoostEstimator(BaseEstimator, Parameters):
    _fitted: Fitted
    _kind: ClassVar[str]  # as `Objective.estimator` has it
    load_model, get_booster, evals_result = Absent(), Absent(), Absent()

    @classmethod
    def _get_param_names(cls) -> list[str]:
        """A subclass that takes `**parameters` has its parents' too."""
        names: set[str] = set()
        for kind in (each for each in cls.__mro__ if "__init__" in vars(each)):
            _, *own = inspect.signature(vars(kind)["__init__"]).parameters.values()
            names.update(each.name for each in own if each.kind is not each.VAR_KEYWORD)
            if not own or own[-1].kind is not own[-1].VAR_KEYWORD:
                break
        return sorted(names)

    def set_params(self, **parameters: object) -> Self:
        """Change parameters for the next fit. A fitted model stays as it is."""
        outer = (name.partition("__")[0] for name in parameters)
        check_names(outer, type(self).__name__, self._get_param_names())
        super().set_params(**parameters)
        return self

    def _find_classes(
        self, y: Any, n_rows: int, n_columns: int, weights: Array | None, device: Device
    ) -> np.ndarray | None:
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @advising
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        base_margin: Any = None,
        qid: Any = None,
        groups: Any = None,
        init_model: "InitModel" = None,
        eval_set: Sequence[Any] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        exposure_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        eval_qid: Sequence[Any] | None = None,
    ) -> Self:
        """Train a model. A fit that fails leaves an earlier one as it was.

        After Ctrl-C the estimator holds the rounds that were finished.

        Parameters
        ----------
        X : array, frame, sparse matrix, records or Dataset
            The rows, on the host or on a GPU. A Dataset brings its own target and the like.
        y : array
            The target: a value for each row, or a column for each output or label.
        sample_weight : array, optional
            A weight for each row. Only their ratios matter.
        exposure : array or number, optional
            The period behind each count or amount, under a log link.
        base_margin : array or number, optional
            Added to each raw score, in place of the starting constant.
        qid : array, optional
            For a ranker, each row's query.
        groups : array, optional
            Each row's subject, such as its customer. One's rows are held out together.
        init_model : estimator or path, optional
            A fitted model to add rounds to.
        eval_set : list of (X, y) or of Dataset, optional
            Rows to score after every round. The last decides early stopping.
        sample_weight_eval_set, exposure_eval_set, base_margin_eval_set, eval_qid : list, optional
            An entry for each of `eval_set`.
        """
        extras = sample_weight_eval_set, exposure_eval_set, base_margin_eval_set, eval_qid
        given = Given(y, sample_weight, exposure, base_margin, qid, groups)
        return self._fit_given(X, given, _pair_up(eval_set, extras), init_model)

    def _fit_given(
        self,
        X: Any,
        given: Given,
        sets: Sequence[tuple[Any, Given]],
        init_model: "InitModel",
        device: Device | None = None,
    ) -> Self:
        check_values(self, has_eval_set=bool(sets))
        initial = None if init_model is None else state_of(init_model)
        checkpoints = [each for each in self.callbacks or () if isinstance(each, Checkpoint)]
        states = [checkpoint.read() for checkpoint in checkpoints]
        saved = next(filter(None, states), None)
        seed = saved.samples[-1].seed if saved else None
        with ExitStack() as stack:
            preparing = prepared_job(self, X, given, sets, initial, seed, device)
            job, as_state = stack.enter_context(preparing)
            for checkpoint, state in zip(checkpoints, states, strict=True):
                stack.enter_context(checkpoint.watching(job, state))
            try:
                self._fitted = as_state(train(job, saved.outcome if saved else None))
            except Interrupted as interruption:
                self._fitted = as_state(interruption.outcome)
                raise KeyboardInterrupt(*interruption.args) from None
        return self

    def _with_state(self, state: Fitted) -> Self:
        twin = copy.copy(self)
        twin._fitted = state
        return twin

    @property
    def _state(self) -> Fitted:
        if "_fitted" not in vars(self):
            check_is_fitted(self)
        return self._fitted

    def _scoring(self) -> Scoring:
        return Scoring(self._state.model, self.device, self.n_jobs, type(self).__name__)

    def _offsets(self, X: Any, base_margin: Any, exposure: Any = None) -> Given:
        given, state = Given(None, None, exposure, base_margin), self._state
        if state.has_margin:
            own = given.over(X.given) if isinstance(X, Dataset) else given
            state.require_offsets(own, "The model", are_judged=False)
        return given

    def apply(self, X: Any) -> Array:
        """For each row and tree, the leaf it reaches, as `node` in `trees_to_dataframe`."""
        return self._scoring().leaves(X)

    def shap_values(self, X: Any, *, base_margin: Any = None) -> Array:
        """Rows by columns, then the baseline; by outputs too if there are several.

        Each row adds up to its raw score.
        """
        values = self._scoring().contributions(X, self._offsets(X, base_margin))
        return values[:, :, 0] if values.shape[2] == 1 else values

    def explain(self, X: Any, *, base_margin: Any = None) -> Any:
        """The SHAP values as a `shap.Explanation`, for the `shap` package's plots."""
        import shap

        values = to_host(self.shap_values(X, base_margin=base_margin))
        names = [str(label) for label in self.columns_]
        classes, n_outputs = self._state.classes, self._state.model.n_outputs
        outputs = [str(each) for each in (range(n_outputs) if classes is None else classes)]
        return shap.Explanation(
            values[:, :-1],
            values[:, -1],
            shown_values(X, self._state.model.schema),
            feature_names=names,
            output_names=outputs if n_outputs > 1 else None,
        )

    def importance(self, kind: str = "gain") -> np.ndarray:
        """For each of `columns_`, the total "gain", "cover" or "count" of the splits on it."""
        return importance(self._state.model, kind)

    def export(self, path: Path, format: str, *, force: bool = False) -> None:
        """Write the model as "xgboost", "onnx" or "treelite", or refuse if that would change it.

        `force` writes a file that agrees only with care, in the ways that docs/export.md lists.
        """
        from ..export.writer import export_model

        state = self._state
        export_model(state.model, state.classes, path, format, state.has_margin, force)

    def fingerprint(self) -> str:
        """A hash of what the model computes. It is the same on every device."""
        return self._state.fingerprint()

    def sampled_rows(self, round: int, tree: int = 0) -> np.ndarray:
        """The rows that a round, or one `tree` of its forest, was fitted on. All count from 0."""
        model = self._state.model
        for name, value, limit in (
            ("round", round, model.n_rounds),
            ("tree", tree, model.n_parallel),
        ):
            if not (isinstance(value, Integral) and 0 <= value < limit):
                raise ValueError(
                    f"{name} is {value!r}, but the model has {name}s 0 to {limit - 1}."
                )
        draw = int(round * model.n_parallel + tree)
        *_, sample = (each for each in self._state.samples if each.first_draw <= draw)
        with choose_device("cpu", self.n_jobs, 0, None) as device:
            return sample.rows(draw, device)

    def trees_to_dataframe(self) -> Any:
        """A pandas frame with one row a node. A value at or below `threshold` goes left."""
        import pandas

        return pandas.DataFrame(node_table(self._state.model))

    def save_model(self, path: Path) -> None:
        """Write one file that `load_model` opens on any machine."""
        check_model_name(path)
        write_model(path, to_contents(self._state, dict(sorted(values_of(self).items()))))

    @property
    def device_(self) -> str:
        """Where it was trained, such as "cpu" or "cuda:0"."""
        return self._state.device

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model has."""
        return self._state.model.n_rounds

    @property
    def best_iteration_(self) -> int:
        """The model's last round, counting from 0. Later rounds were dropped."""
        return self._state.model.n_rounds - 1

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """Each round's metrics, by validation set and then by name."""
        return self._state.history

    @property
    def n_features_in_(self) -> int:
        """The training table's number of columns."""
        return self._state.model.schema.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Its column names, if all are text."""
        names = self._state.model.schema.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("The training table's columns were not all named by text.")
        return np.array(names, object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the total gain."""
        gains = self.importance("gain")
        return gains / (gains.sum() or 1.0)

    @property
    def columns_(self) -> list[str | int]:
        """The training table's column names, or their positions if it had none."""
        return list(self._state.model.schema.labels)

    @property
    def metadata_(self) -> dict[str, Any]:
        """Notes of your own, as JSON values, that the model file keeps. Each fit starts empty."""
        return self._state.metadata

    @property
    def defaults_(self) -> dict[str, Any]:
        """The values chosen for the parameters that were left as None."""
        return self._state.defaults

    @property
    def oob_improvement_(self) -> np.ndarray:
        """For each round, the fall in the loss's own metric on the rows left out of its sample."""
        name, label = OUT_OF_BAG
        if name not in self._state.history:
            raise AttributeError("oob_improvement_ needs oob_score=True.")
        return np.array(self._state.history[name][label][: self.n_estimators_])


InitModel = GPUBoostEstimator | Path | None


def state_of(model: GPUBoostEstimator | Path) -> Fitted:
    return model._state if isinstance(model, GPUBoostEstimator) else read_state(os.fspath(model))


def _flat(values: Array) -> Array:
    return values[:, 0] if values.shape[1] == 1 else values


class QuantityEstimator(GPUBoostEstimator):
    def _with_exposure(self, X: Any, base_margin: Any, exposure: Any) -> Given:
        name = self._state.exposure_name
        if exposure is None and name and has_column(X, name):
            raise ValueError(
                f"X has the column {name!r}, the model's exposure. Pass its values as exposure= "
                "for expected totals, or exposure=1 for rates."
            )
        return self._offsets(X, base_margin, exposure)

    @advising
    def predict(self, X: Any, *, exposure: Any = None, base_margin: Any = None) -> Array:
        """A column for each output or quantile, if there are several.

        Exposure defaults to 1, unless X has the column that it came from in training.
        """
        return _flat(self._scoring().predictions(X, self._with_exposure(X, base_margin, exposure)))

    def staged_predict(
        self, X: Any, *, exposure: Any = None, base_margin: Any = None
    ) -> Iterator[Array]:
        """The predictions after each round."""
        given = self._with_exposure(X, base_margin, exposure)
        yield from map(_flat, self._scoring().stages(X, given, Predictor.predictions))

    def raw_scores(self, X: Any, *, base_margin: Any = None) -> Array:
        """Scores before the link and the exposure, such as for another model's `base_margin`."""
        return _flat(self._scoring().raw_scores(X, self._offsets(X, base_margin)))


def _pair_up(eval_set: Any, extras: Sequence[Any]) -> list[tuple[Any, Given]]:
    sets = [] if eval_set is None else eval_set
    if isinstance(sets, list):
        sets = [(each, None) if isinstance(each, Dataset) else each for each in sets]
    pairs = isinstance(sets, (list, tuple)) and all(isinstance(s, (list, tuple)) for s in sets)
    if not pairs or any(len(pair) != 2 for pair in sets):
        raise ValueError("eval_set must be a list of pairs, such as [(X_valid, y_valid)].")
    columns = [[None] * len(sets) if each is None else each for each in extras]
    for name, column in zip(Given._fields[1:-1], columns, strict=True):
        if len(column) != len(sets):
            raise ValueError(
                f"The list of {name} for validation has {len(column)} entries, but eval_set has "
                f"{len(sets)}."
            )
    return [(X, Given(y, *rest)) for (X, y), *rest in zip(sets, *columns, strict=True)]
