"""A short way through a model for one row of plain numbers and text, as a server gets them.

Whatever it does not recognise, errors included, is left to the general way.
"""

import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.binning import bin_block, cut_table, empty_cells
from ..kernels.cpu.device import CpuDevice
from ..kernels.cpu.one_row import score_row
from ..model.model import Model
from ..model.schema import MISSING_CODE, TEXT, UNSEEN_CODE, Schema
from ..objectives.scores import predictions
from .prediction import objective_of, trees_on

_NUMBERS = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_])


class _Scorer:
    """Launches recorded on buffers of its own, for one thread at a time."""

    def __init__(self, model: Model) -> None:
        device, n_features = CpuDevice(1), len(model.cuts.counts)
        self.features = np.empty(n_features)
        self.scores = np.empty((model.n_outputs, 1))

        def launch() -> None:
            cells = empty_cells(device, 1, n_features)
            bin_block(device, self.features[None], cut_table(model.cuts, device), cells, 0, 0)
            trees = trees_on(device, model), len(model.forest.sizes)
            device.on_one_warp(score_row, cells, *trees, model.start, model.correction, self.scores)
            self.predictions = predictions(device, objective_of(model), self.scores)

        self.run = device.record(launch)


_idle: "weakref.WeakKeyDictionary[Model, list[_Scorer]]" = weakref.WeakKeyDictionary()


def _cells(X: Any, schema: Schema) -> Sequence[Any] | None:
    """The row's values in training's order, if X is one row in a simple container."""
    if type(X) is list and len(X) == 1:
        X = X[0]
        if type(X) in (list, tuple):
            return X if len(X) == schema.n_columns else None
    elif type(X) is getattr(sys.modules.get("pandas"), "DataFrame", None) and len(X) == 1:
        names = X.columns.tolist()
        X = dict(zip(names, X.iloc[0].tolist(), strict=True))
        if len(X) < len(names):
            return None
    if type(X) is dict and schema.names is not None and all(name in X for name in schema.names):
        return [X[name] for name in schema.names]
    return None


def _features(X: Any, model: Model) -> Any:
    schema = model.schema
    if type(X) is np.ndarray:
        plain = X.shape == (1, schema.n_columns) and X.dtype.kind in "biuf" and not schema.special
        return X[0] if plain else None
    cells = _cells(X, schema)
    if cells is None:
        return None
    features, codes = list(cells), []
    for position, column in schema.special.items():
        cell = features[position]
        if column.kind == TEXT and type(cell) is str:
            code = column.code_of.get(cell, UNSEEN_CODE)
            features[position] = code if column.counts is None else column.counts[code]
        elif column.kind == TEXT and (cell is None or (type(cell) is float and cell != cell)):
            code = MISSING_CODE
        else:
            return None
        codes += [] if column.counts is None else [code]
    if not all(
        cell is None or (type(cell) in _NUMBERS and not abs(cell) > 2**53) for cell in features
    ):
        return None
    tables = zip(model.statistics.tables, codes * len(model.statistics.outputs), strict=True)
    return features + [table[code] for table, code in tables]


def score_one_row(model: Model, X: Any, raw: bool) -> np.ndarray | None:
    features = _features(X, model) if len(model.quantiles) < 2 else None
    if features is None:
        return None
    idle = _idle.setdefault(model, [])
    try:
        scorer = idle.pop()
    except IndexError:
        scorer = _Scorer(model)
    scorer.features[:] = features
    scorer.run()
    result = (scorer.scores.T if raw else scorer.predictions).copy()
    idle.append(scorer)
    return result
