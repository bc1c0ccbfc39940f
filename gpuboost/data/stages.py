"""A training table's way to bins."""

import warnings
from typing import Any, NamedTuple

from ..backend import Array, Device
from ..kernels.layout import Cells
from ..model.schema import Schema
from .binning import Codes, bin_table, room_for_columns
from .leakage import copied_targets, refuse_copies
from .survey import Declared, declared_positions, survey
from .tables import SparseTable, Table
from .weights import times


class Lesson(NamedTuple):
    """What bins are learned from, besides the table."""

    y: Any  # as the user gave it
    weights: Array | None
    exposure: Array | None
    categorical_features: Declared
    max_bin: int


class Binned(NamedTuple):
    schema: Schema
    cells: Cells
    codes: Codes
    by_column: Cells | None = None


def learn_bins(table: Table, lesson: Lesson, device: Device, both_ways: bool = False) -> Binned:
    y, weights, exposure, categorical, max_bin = lesson
    refuse_copies(copied_targets(table, y))
    schema = survey(table, times(weights, exposure, device), categorical, max_bin, device)
    if table.is_from_python:
        _warn_of_doubts(schema, declared_positions(categorical, table))
    return apply_bins(table, schema, device, both_ways)


def apply_bins(table: Table, schema: Schema, device: Device, both_ways: bool) -> Binned:
    """Where these are the bins that trees will read, `both_ways` may write both their layouts."""
    is_final = not (isinstance(table, SparseTable) or schema.many_levels)
    copy = None
    if both_ways and is_final and device.tuning.bins_both_ways:
        copy = room_for_columns(device, table.n_rows, len(schema.cuts.counts))
    return Binned(schema, *bin_table(table, schema, device, copy), copy)


def _warn_of_doubts(schema: Schema, declared: set[int]) -> None:
    for at, column in schema.special.items():
        if at not in declared and (doubt := column.doubt(schema.labels[at])):
            warnings.warn(doubt, stacklevel=2)
