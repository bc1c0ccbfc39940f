"""Reading a few rows, as a server gets them, into a model's features without building a table.

Rows in a container or of a type that is not recognised give None, and take the general way.
"""

import sys
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from ..data.values import from_python, read_features
from ..model.model import Model
from ..model.schema import CODE, MISSING_CODE, PLAIN, TEXT, UNSEEN_CODE, Column, Name, Schema

MOST_LISTED_ROWS = 16  # more are read faster as columns

_NUMBERS = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_])
# These read the same alone as in their column. A large integer needs its column's type.
_SCALARS = (str, float, Decimal, date, time, timedelta, np.datetime64, np.timedelta64)


def _cells(X: Any, schema: Schema) -> Sequence[Any] | None:
    """A row's values in training's order."""
    if type(X) in (list, tuple):
        return X if len(X) == schema.n_columns else None
    if type(X) is getattr(sys.modules.get("pandas"), "DataFrame", None) and len(X) == 1:
        names = X.columns.tolist()
        row = X.iloc[0]  # the quicker way, but it would turn large integers into floats
        values = row.to_numpy() if row.dtype == object else X.to_numpy(object)[0]
        X = dict(zip(names, values.tolist(), strict=True))
        if len(X) < len(names):
            return None
    if type(X) is dict and schema.names is not None and all(name in X for name in schema.names):
        return [X[name] for name in schema.names]
    return None


def _read_alone(cell: Any, column: Column, name: Name, row: int) -> tuple[list[Any], Any] | None:
    """A cell's features and code, as a column of one row."""
    # Arrow drops the nanoseconds of pandas' scalars, but not those of its columns.
    is_fine = getattr(cell, "nanosecond", 0) > 0 or getattr(cell, "nanoseconds", 0) > 0
    if is_fine or not (cell is None or isinstance(cell, _SCALARS)):
        return None
    features, codes = read_features(from_python([cell], name), column, name, row)
    return [feature[0] for feature in features], None if codes is None else codes[0]


def _row_features(X: Any, model: Model, row: int) -> list[Any] | None:
    """A number for each of the model's features, with None or NaN where it is missing."""
    schema = model.schema
    cells = _cells(X, schema)
    if cells is None:
        return None
    features, codes, special = list(cells), [], schema.special
    for position, cell in enumerate(cells):
        is_number = type(cell) in _NUMBERS and not abs(cell) >= 2**53
        if position not in special and (is_number or cell is None):
            continue
        column = special.get(position, PLAIN)
        is_level = type(cell) is str if column.kind == TEXT else is_number and column.kind == CODE
        if column.has_levels and (cell is None or (is_number and cell != cell)):
            features[position], code = None, MISSING_CODE
        elif is_level:
            code = column.code_of.get(cell, UNSEEN_CODE)
            features[position] = code if column.counts is None else column.counts[code]
        elif read := _read_alone(cell, column, schema.labels[position], row):
            (features[position], *calendar_parts), code = read
            features += calendar_parts
        else:
            return None
        if column.counts is not None:
            codes.append(code)
    tables = zip(model.statistics.tables, codes * len(model.statistics.outputs), strict=True)
    return features + [table[code] for table, code in tables]


def read_few_rows(X: Any, model: Model, most_rows: int) -> np.ndarray | None:
    """Rows by features."""
    if type(X) is np.ndarray:
        if X.shape[1:] != (model.schema.n_columns,) or X.dtype.kind not in "biuf":
            return None
        if not model.schema.special:
            return X if 0 < len(X) <= most_rows else None
    rows = X if type(X) in (list, np.ndarray) else [] if type(X) is tuple else [X]
    if not 0 < len(rows) <= min(most_rows, MOST_LISTED_ROWS) or len(set(map(type, rows))) > 1:
        return None
    listed = rows.tolist() if isinstance(rows, np.ndarray) else rows
    features = [_row_features(cells, model, row) for row, cells in enumerate(listed)]
    return None if None in features else np.array(features, np.float64)
