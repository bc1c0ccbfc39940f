"""A training table's way to bins."""

from dataclasses import replace
from typing import Any, NamedTuple

from ..backend import Array, Device
from ..kernels.layout import Cells
from ..model.schema import Schema
from .binning import Codes, bin_table, room_for_columns
from .leakage import copied_targets, refuse_copies
from .survey import Declared, declared_positions, survey
from .tables import SparseTable, Table
from .texts import read_for_training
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
    declared = declared_positions(categorical, table.names or range(table.n_columns))
    table, readings = read_for_training(table, declared, device.peers)
    schema = survey(table, times(weights, exposure, device), declared, max_bin, device)
    return apply_bins(table, replace(schema, readings=readings), device, both_ways)


def apply_bins(table: Table, schema: Schema, device: Device, both_ways: bool) -> Binned:
    """Where these are the bins that trees will read, `both_ways` may write both their layouts."""
    is_final = not (isinstance(table, SparseTable) or schema.many_levels)
    copy = None
    if both_ways and is_final and device.tuning.bins_both_ways:
        copy = room_for_columns(device, table.n_rows, len(schema.cuts.counts))
    return Binned(schema, *bin_table(table, schema, device, copy), copy)
