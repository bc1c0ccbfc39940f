"""Inferring from the options and the target what kind of model is wanted."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow

from ...estimators.classifier import GPUBoostClassifier
from ...estimators.loading import ESTIMATORS, Estimator
from ...estimators.ranker import GPUBoostRanker
from ...estimators.regressor import GPUBoostRegressor
from ...objectives.losses import OBJECTIVES, find_objective
from ...reading.cells import Reading, Stretch
from ...reading.sources import Source
from ...reading.texts import tidy
from ..arguments import TrainArguments

MOST_INFERRED_CLASSES = 20
FEWEST_ROWS_A_CLASS = 5


class Guess(NamedTuple):
    estimator: type[Estimator]
    reason: str
    objective: str | None = None


def task_name(estimator: type[Estimator]) -> str:
    names: dict[type, str] = {GPUBoostRegressor: "regression", GPUBoostRanker: "ranking"}
    return names.get(estimator, "classification")


def task_from_options(
    given: TrainArguments, has_groups: bool, is_categorical: bool
) -> Guess | None:
    if isinstance(name := given.parameters["objective"], str):
        estimator = ESTIMATORS[find_objective(name, OBJECTIVES.values()).estimator]
        return Guess(estimator, f"the objective is {name}", name)
    if has_groups:
        return Guess(GPUBoostRanker, "the rows have groups")
    if given.exposure:
        return Guess(GPUBoostRegressor, "the rows have exposure, so the loss is poisson", "poisson")
    return Guess(GPUBoostClassifier, "the target is categorical") if is_categorical else None


def task_from_target(y: np.ndarray) -> Guess:
    if y.ndim == 2:
        if y.dtype.kind == "O" or np.isin(y[y == y], (0, 1)).all():
            return Guess(GPUBoostClassifier, "each of the targets is a label, 0 or 1")
        return Guess(GPUBoostRegressor, "the targets are numbers")
    if y.dtype.kind == "O" and not isinstance(y[0], (str, bytes)):  # Parquet's decimals
        return Guess(GPUBoostRegressor, "the target holds numbers")
    if y.dtype.kind not in "iuf":
        return Guess(GPUBoostClassifier, "the target holds labels")
    values = np.unique(y)
    are_few = len(values) <= min(MOST_INFERRED_CLASSES, max(len(y) // FEWEST_ROWS_A_CLASS, 2))
    if are_few and len(values) > 1 and (values == np.rint(values)).all():
        return Guess(GPUBoostClassifier, f"the target holds only {len(values)} whole numbers")
    return Guess(GPUBoostRegressor, f"the target holds {len(values):,} different numbers")


def label_spellings(
    source: Source, target: str, reading: Reading, n_labels: int
) -> dict[object, str]:
    """For labels that are read as numbers or flags, how the file first spells each."""
    spellings: dict[object, str] = {}
    for batch in source.batches([target]):
        texts = tidy(batch[target].unique())[::-1]
        values = Stretch(texts, source.options).values(reading)
        spellings = dict(zip(values.to_pylist(), texts.to_pylist(), strict=True)) | spellings
        if len(spellings) == n_labels:
            break
    return spellings


def weights_by_class(
    request: object, labels: np.ndarray, spellings: Mapping[object, str]
) -> object:
    """`class_weight` with its keys, which the user spells as the file does, turned to classes."""
    if not isinstance(request, Mapping):
        return request
    texts = pyarrow.array(labels).cast(pyarrow.string()).to_pylist()
    known = dict(zip(texts, labels.tolist(), strict=True))
    known |= {text: label for label, text in spellings.items()}
    return {known.get(str(key), key): weight for key, weight in request.items()}
