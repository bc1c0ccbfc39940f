"""Reading a few rows, as a server gets them, into a model's features without building a table.

Rows in a container or of a type that is not recognised give None, and take the general way.
"""

import sys
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from ..columns.base import Column, Features
from ..columns.kinds import read_features
from ..columns.values import NUMBER_TYPES, Name, Values, from_python, is_plain_number
from ..data.texts import want_of
from ..model.model import Model
from ..model.schema import Schema, by_statistic
from ..reading.cells import TEXT
from ..reading.evidence import Evidence
from ..reading.options import Options
from ..reading.streams import typed
from ..reading.verdict import settle

MOST_LISTED_ROWS = 16  # more are read faster as columns
NO_OPTIONS = Options()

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


def _read_column(cells: list[Any], column: Column, name: Name) -> Features | None:
    if features := column.read_cells(cells):
        return features
    # Arrow drops the nanoseconds of pandas' scalars, but not those of its columns.
    if any(
        not (cell is None or isinstance(cell, _SCALARS) or is_plain_number(cell))
        or getattr(cell, "nanosecond", 0) > 0
        or getattr(cell, "nanoseconds", 0) > 0
        for cell in cells
    ):
        return None
    return read_features(from_python(cells, name), column, name, 0)


def _read_texts(columns: dict[int, list[Any]], schema: Schema) -> dict[int, Values]:
    """Text where the model has numbers or times."""
    wants = {
        at: want_of(schema, at)
        for at, cells in columns.items()
        if schema.column(at).holds != TEXT and any(type(cell) is str for cell in cells)
    }
    if not wants:
        return {}
    evidence = {at: Evidence(schema.labels[at], want, NO_OPTIONS) for at, want in wants.items()}
    stretches = {at: evidence[at].add(from_python(columns[at], schema.labels[at])) for at in wants}
    return {at: typed(stretches[at], r, wants[at]) for at, r in settle(evidence).items()}


def _features(rows: list[list[Any]], model: Model) -> np.ndarray | None:
    """Each row's cells turn into its features, with None or NaN where one is missing."""
    schema, statistics, codes = model.schema, model.statistics, []
    odd = {
        position
        for row in rows
        for position, cell in enumerate(row)
        if (type(cell) not in NUMBER_TYPES or abs(cell) >= 2**53) and cell is not None
    }
    n_fixed = len(schema.cuts.counts)
    for row in rows:
        row += [None] * (n_fixed - schema.n_columns)
    columns = {at: [row[at] for row in rows] for at in sorted(odd.union(schema.special))}
    parsed = _read_texts(columns, schema)
    for position, cells in columns.items():
        column, name = schema.column(position), schema.labels[position]
        if position in parsed:
            read: Features | None = read_features(parsed[position], column, name, 0)
        else:
            read = _read_column(cells, column, name)
        if not read:
            return None
        features, level_codes = read
        for place, values in zip(schema.places.get(position, (position,)), features, strict=True):
            for row, feature in zip(rows, values, strict=True):
                row[place] = feature
        if level_codes is not None:
            codes.append(level_codes)
    if codes:
        owners = by_statistic(statistics.outputs, codes)
        for table, (_, own) in zip(statistics.tables, owners, strict=True):
            for row, code in zip(rows, own, strict=True):
                row.append(table[code])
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
