"""The estimators for Dask arrays and dataframes."""

import secrets
from collections.abc import Sequence
from functools import partial
from numbers import Number
from typing import Any, Self

import dask
import dask.array
import numpy as np

from ..backend import Device
from ..columns.values import Name
from ..data.examples import Given
from ..data.leakage import copied_targets, named_frame, refuse_copies
from ..data.roles import RoleNames, target_order
from ..data.tables import column_names, open_table
from ..estimators import classifier, regressor
from ..estimators.base import GPUBoostEstimator, InitModel, QuantityEstimator, state_of
from ..estimators.habits import advising
from ..objectives.metrics import needs_all_rows
from ..training.parameters import check_values
from .coordination import fit_on_cluster
from .partitions import make_partition


def _pieces(values: Any, X: Any, name: str) -> list[Any]:
    """A delayed piece for each partition of X."""
    if not dask.is_dask_collection(values):
        raise TypeError(f"{name} must be a Dask array or dataframe, not {type(values).__name__}.")
    if isinstance(values, dask.array.Array):
        both_known = (
            isinstance(X, dask.array.Array) and not np.isnan([X.shape[0], values.shape[0]]).any()
        )
        if both_known and len(values) != len(X):
            raise ValueError(f"X has {len(X):,} rows, but {name} has {len(values):,}.")
        chunks = {0: X.chunks[0]} if both_known else {}
        values = values.rechunk(chunks | dict.fromkeys(range(1, values.ndim), -1))
    pieces = (
        list(np.ravel(values.to_delayed()))
        if isinstance(values, dask.array.Array)
        else values.to_delayed()
    )
    expected = X.numblocks[0] if isinstance(X, dask.array.Array) else X.npartitions
    if len(pieces) != expected:
        raise ValueError(f"X has {expected} partitions, but {name} has {len(pieces)}.")
    return pieces


def _columns(X: Any, given: Given) -> list[list[Any]]:
    """For X and then each field, a delayed piece, a number or None for each partition."""
    rows = _pieces(X, X, "X")
    fields = given._asdict().items()
    return [
        rows,
        *(
            [v] * len(rows) if v is None or isinstance(v, Number) else _pieces(v, X, name)
            for name, v in fields
        ),
    ]


def _partitions(X: Any, given: Given, targets: Sequence[str]) -> list[Any]:
    if given.y is None:
        raise ValueError("Training requires y to be passed, but the target y is None.")
    if target_order(column_names(given.y), targets):
        given = given._replace(y=given.y[list(targets)])
    return [
        dask.delayed(make_partition)(*pieces) for pieces in zip(*_columns(X, given), strict=True)
    ]


def _copied_in(X: Any, y: Any) -> list[Name]:
    return copied_targets(open_table(X), y) if len(X) and len(y) else list(X.columns)


def _copied_targets(X: Any, y: Any) -> list[Name]:
    """Those of every partition. Nothing is computed unless X has a target's name."""
    targets = named_frame(y)
    names = (
        [] if targets is None else [n for n in targets.columns if n in getattr(X, "columns", ())]
    )
    if not names:
        return []
    pieces = _pieces(X[names], X, "X"), _pieces(y, X, "y")
    found = dask.compute(*map(dask.delayed(_copied_in), *pieces))
    return [name for name in names if all(name in own for own in found)]


def check_distributable(estimator: GPUBoostEstimator, given: Given) -> None:
    request = estimator.eval_metric
    local_only = {
        "callbacks": estimator.callbacks,
        "a sampling_method function": callable(estimator.sampling_method),
        "AUC, average precision or a custom metric": request is not None
        and needs_all_rows(request),
        "qid": given.qid is not None,
    }
    for feature, asked in local_only.items():
        if asked:
            raise ValueError(f"A fit with {feature} cannot be distributed. Train in one process.")


def _predict_partition(
    model: GPUBoostEstimator, method: str, empty: np.ndarray, X: Any, *fields: Any
) -> Any:
    return getattr(model, method)(X, **Given(*fields).present) if len(X) else empty


class _Distributed(GPUBoostEstimator):
    _local_type: type[GPUBoostEstimator]

    def _fit_given(
        self,
        X: Any,
        given: Given,
        sets: Sequence[tuple[Any, Given]],
        init_model: InitModel,
        device: Device | None = None,
    ) -> Self:
        check_values(self, has_eval_set=bool(sets))
        check_distributable(self, given)
        local, names = self._local_type(**self.get_params()), RoleNames.in_given(given)
        if init_model is None:
            refuse_copies(_copied_targets(X, given.y))
        else:
            init_model = local._with_state(state_of(init_model))
            names = names._replace(targets=init_model._state.target_names or names.targets)
        tables = [_partitions(rows, own, names.targets) for rows, own in ((X, given), *sets)]
        results = fit_on_cluster(local, tables, init_model)
        assert results[0].state is not None
        # Workers join their targets as arrays, which have no names.
        self._fitted = results[0].state.with_names(names)
        self.traffic_ = [result.traffic for result in results]
        self.transport_ = results[0].transport
        return self

    def to_local(self) -> GPUBoostEstimator:
        """The same model as an ordinary estimator, which pickles with no Dask."""
        return self._local_type(**self.get_params())._with_state(self._state)

    def _lazily(self, method: str, X: Any, **options: Any) -> Any:
        """A Dask array with a block for each partition. Anything but Dask input is scored now."""
        local = self.to_local()
        if not dask.is_dask_collection(X):
            return getattr(local, method)(X, **options)
        # A row of missing values shows the result's shape and type.
        zeros = {name: 0 for name, value in options.items() if value is not None}
        empty = getattr(local, method)([[None] * self.n_features_in_], **zeros)[:0]
        model = dask.delayed(local, name=f"gpuboost-{secrets.token_hex(8)}", traverse=False)
        score = partial(dask.delayed(_predict_partition), model, method, empty)
        columns = _columns(X, Given(**options))
        sizes = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(columns[0])
        blocks = [
            dask.array.from_delayed(score(*pieces), (size, *empty.shape[1:]), meta=empty)
            for size, *pieces in zip(sizes, *columns, strict=True)
        ]
        return dask.array.concatenate(blocks)

    @advising
    def predict(self, X: Any, **options: Any) -> Any:
        if isinstance(self, QuantityEstimator):  # now, and not when the result is computed
            self._with_exposure(X, options.get("base_margin"), options.get("exposure"))
        return self._lazily("predict", X, **options)

    def apply(self, X: Any) -> Any:
        return self._lazily("apply", X)

    def shap_values(self, X: Any, *, base_margin: Any = None) -> Any:
        return self._lazily("shap_values", X, base_margin=base_margin)


class GPUBoostClassifier(_Distributed, classifier.GPUBoostClassifier):
    """The classifier, trained on the current Dask client's workers. See docs/dask.md."""

    _local_type = classifier.GPUBoostClassifier

    @advising
    def predict_proba(self, X: Any, *, base_margin: Any = None) -> Any:
        return self._lazily("predict_proba", X, base_margin=base_margin)

    def decision_function(self, X: Any, *, base_margin: Any = None) -> Any:
        return self._lazily("decision_function", X, base_margin=base_margin)


class GPUBoostRegressor(_Distributed, regressor.GPUBoostRegressor):
    """The regressor, trained on the current Dask client's workers. See docs/dask.md."""

    _local_type = regressor.GPUBoostRegressor

    def raw_scores(self, X: Any, *, base_margin: Any = None) -> Any:
        return self._lazily("raw_scores", X, base_margin=base_margin)
