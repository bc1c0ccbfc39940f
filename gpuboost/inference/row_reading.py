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
from ..model.schema import (
    MISSING_CODE,
    TEXT,
    UNSEEN_CODE,
    Column,
    Name,
    Schema,
)

MOST_LISTED_ROWS = 16  # more are read faster as columns

_NUMBERS = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_])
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


def _is_number(cell: Any) -> bool:
    """A large integer needs its column's type."""
    return type(cell) in _NUMBERS and not abs(cell) >= 2**53


def _read_column(cells: list[Any], column: Column, name: Name) -> tuple[list[Any], Any] | None:
    """As `read_features`, which gets all the cells unless every one of them is plain."""
    if column.has_levels and all(
        cell is None or (type(cell) is str if column.kind == TEXT else _is_number(cell))
        for cell in cells
    ):
        codes = [column.code_of.get(c, UNSEEN_CODE) if c == c else MISSING_CODE for c in cells]
        counts = column.counts
        own = [None if c == MISSING_CODE else c if counts is None else counts[c] for c in codes]
        return [own], codes
    # Arrow drops the nanoseconds of pandas' scalars, but not those of its columns.
    if any(
        getattr(cell, "nanosecond", 0) > 0
        or getattr(cell, "nanoseconds", 0) > 0
        or not (cell is None or isinstance(cell, _SCALARS) or _is_number(cell))
        for cell in cells
    ):
        return None
    return read_features(from_python(cells, name), column, name, 0)


def _features(rows: list[list[Any]], model: Model) -> np.ndarray | None:
    """Each row's cells turn into its features, with None or NaN where one is missing."""
    schema, extras, codes = model.schema, [], []
    odd = {
        position
        for row in rows
        for position, cell in enumerate(row)
        if (type(cell) not in _NUMBERS or abs(cell) >= 2**53) and cell is not None
    }
    for position in sorted(odd.union(schema.special)):
        column, cells = schema.column(position), [row[position] for row in rows]
        if not (read := _read_column(cells, column, schema.labels[position])):
            return None
        (own, *calendar_parts), level_codes = read
        for row, feature in zip(rows, own, strict=True):
            row[position] = feature
        extras += calendar_parts
        if column.counts is not None:
            codes.append(level_codes)
    tables = zip(model.statistics.tables, codes * len(model.statistics.outputs), strict=True)
    for values in extras + [[table[code] for code in own] for table, own in tables]:
        for row, feature in zip(rows, values, strict=True):
            row.append(feature)
    return np.array(rows, np.float64)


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
    cells = [list(found) for row in listed if (found := _cells(row, model.schema)) is not None]
    return _features(cells, model) if len(cells) == len(rows) else None
