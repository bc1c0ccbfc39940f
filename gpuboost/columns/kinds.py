"""The list of kinds, and matching values to them."""

import numpy as np

from ..errors import DataError, DataTypeError
from .base import MISSING_CODE, Column, Features, Scan
from .levels import NumericLevels, TextLevels
from .numbers import Numbers
from .spans import Durations, TimesOfDay
from .timestamps import Timestamps
from .values import Name, Values, as_list, is_all_missing

# In training, the first that takes a column has it.
KINDS: list[type[Column]] = [
    NumericLevels,
    Numbers,
    TextLevels,
    Timestamps,
    Durations,
    TimesOfDay,
]


def _unreadable(values: Values, name: Name) -> DataTypeError:
    return DataTypeError(
        "Column {column!r} has the type {type}, which cannot be a feature. Drop it, or convert it "
        "to numbers, text or times.",
        column=name,
        type=str(values.type),
    )


def learn_column(scan: Scan) -> Column:
    for kind in KINDS:
        if kind.claims(scan.opening, scan.is_declared) and (column := kind.survey(scan)):
            return column
    raise _unreadable(scan.opening, scan.name)


def suits(values: Values, column: Column, name: Name, first_row: int) -> bool:
    """True if the values can be read as the column, False if they tell nothing, else an error."""
    if column.accepts(values):
        return True
    found = next((kind for kind in KINDS if kind.claims(values, False)), None)
    if found is None:
        raise _unreadable(values, name)
    if is_all_missing(values) or (column.has_levels and len(column.levels) == 0):
        return False
    cells = as_list(values)
    row = next(row for row, cell in enumerate(cells) if cell is not None and cell == cell)
    fault = (
        "Column {column!r} held {trained} in training, but now holds {found}: row {row:,} is "
        "{value!r}. Convert the column to {wanted}."
    )
    raise DataError(
        fault,
        column=name,
        row=first_row + row,
        value=cells[row],
        trained=column.kind,
        found=found.kind,
        wanted=column.holds,
    )


def read_features(values: Values, column: Column, name: Name, first_row: int) -> Features:
    if suits(values, column, name, first_row):
        return column.read(values, name)
    codes = None if column.counts is None else np.full(len(values), MISSING_CODE, np.int32)
    return [np.full(len(values), np.nan)] * (1 + len(column.parts)), codes
