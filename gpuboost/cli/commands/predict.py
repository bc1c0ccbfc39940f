"""`gpuboost predict`: rows are read, scored and written a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow

from ...data.examples import Given
from ...data.files import Plan, Roles, file_batches, model_plan
from ...estimators.classifier import GPUBoostClassifier
from ...estimators.loading import Estimator, load_model
from ...reading.sources import Batch, Source, in_order
from ..arguments import PredictArguments
from ..layout import Layout, in_users_words
from ..results import check_output, say
from ..writing import write_batches


class _Answers:
    """Names and fills the columns of the output."""

    def __init__(
        self, model: Estimator, layout: Layout, probabilities: bool, top_k: int | None
    ) -> None:
        self._model, self._probabilities, self._top_k = model, probabilities, top_k
        trees = model._state.model
        self._is_multilabel = not model._state.objective.one_class_each
        targets = model._state.target_names or layout.roles.target
        self._outputs = [f"{quantile:g}" for quantile in trees.quantiles] or list(
            targets if len(targets) == trees.n_outputs else map(str, range(trees.n_outputs))
        )
        if not isinstance(model, GPUBoostClassifier):
            if probabilities or top_k:
                raise ValueError("--probabilities and --top-k need a classifier, and this is none.")
            return
        labels = self._outputs if self._is_multilabel else layout.labels or model.classes_
        self._labels = pyarrow.array(labels)
        self._outputs = self._labels.cast(pyarrow.string()).to_pylist()

    def columns(self, X: Any, given: Given) -> Batch:
        offsets = given.present
        if not isinstance(self._model, GPUBoostClassifier):
            rates = {"exposure": 1} if self._model._state.has_exposure else {}
            return self._by_output("prediction", self._model.predict(X, **rates | offsets))
        shares = self._model.predict_proba(X, **offsets)
        columns = {}
        if self._top_k:
            order = np.argsort(-shares, axis=1, kind="stable")[:, : self._top_k]
            for rank, classes in enumerate(order.T, 1):
                columns[f"prediction_{rank}"] = self._labels.take(classes)
                columns[f"prediction_{rank}_probability"] = shares[np.arange(len(shares)), classes]
        elif self._is_multilabel:
            columns = self._by_output("prediction", (shares > 0.5).astype(np.int64))
        else:
            columns["prediction"] = self._labels.take(shares.argmax(axis=1))
        return columns | (self._by_output("probability", shares) if self._probabilities else {})

    def _by_output(self, prefix: str, values: np.ndarray) -> Batch:
        if values.ndim == 1:
            return {prefix: values}
        return {f"{prefix}_{name}": v for name, v in zip(self._outputs, values.T, strict=True)}


def _scored(
    source: Source, plan: Plan, ids: Sequence[str], answers: _Answers
) -> Iterator[pyarrow.RecordBatch]:
    def numbered() -> Iterator[tuple[int, Any, Given, Batch]]:
        n_rows = 0
        with in_users_words(plan.roles, source.title):
            for X, offsets, carried in file_batches(source, plan, ids):
                yield n_rows, X, offsets, carried
                n_rows += X.shape[0]
        if n_rows == 0:
            raise ValueError(f"{source.title} has no rows.")

    def score(batch: tuple[int, Any, Given, Batch]) -> pyarrow.RecordBatch:
        first_row, X, offsets, carried = batch
        with in_users_words(plan.roles, source.title, first_row):
            columns = answers.columns(X, offsets)
        if taken := carried.keys() & columns.keys():
            raise ValueError(f"--id names {taken.pop()!r}, and so does a column of the output.")
        return pyarrow.record_batch(carried | columns)

    return in_order(score, numbered())


def run_predict(given: PredictArguments) -> None:
    model = load_model(given.model).set_params(n_jobs=1)  # batches are scored side by side
    layout, schema = Layout.of(model, given.model, given), model._state.model.schema
    answers = _Answers(model, layout, given.probabilities, given.top_k)
    source = layout.open(given.data, given, schema, ())
    if given.output:
        check_output(given.output, [given.model, *source.paths])
    if given.exposure and (given.per_unit or isinstance(model, GPUBoostClassifier)):
        raise ValueError("--exposure has no effect with --per-unit, or on a classifier.")
    exposure = () if given.per_unit else layout.roles.exposure
    if exposure and not given.exposure and not source.has(exposure[0]):
        raise ValueError(
            f"{source.title} has no column {exposure[0]!r}, the exposure in training. Name "
            "another with --exposure, or pass --per-unit to predict for an exposure of 1."
        )
    roles = Roles(exposure=exposure, base_margin=layout.roles.base_margin).found_in(source, False)
    ids = source.listed(given.ids, "--id")
    batches = _scored(source, model_plan(source, roles, ids, schema, None), ids, answers)
    write_batches(batches, given.output, given.as_json)
    if given.output:
        say(f"Wrote {given.output}.")
