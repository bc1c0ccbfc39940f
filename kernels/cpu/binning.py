"""Binning on the CPU: two vector comparisons find a value among its column's cuts."""

import math
from typing import NamedTuple

from ..formulas.walk import bin_of
from ..layout import Cells, CutTable
from ..scalars import Floats, divide_up, either
from ..team import Team, local_floats, my_items, prefetch, typed_like
from .vectors import FAN, count_below

ROW_BLOCK = 128
AHEAD = 32  # values; rows of a wide table lie too far apart for a CPU to fetch them unasked
TRANSPOSE_BLOCK = 256


class Pivots(NamedTuple):
    """The last of every `FAN` cuts, or all of them if there are no more than that."""

    values: Floats
    cuts: Floats
    begin: int
    n_cuts: int


def _find_pivots(cuts: CutTable, column: int, scratch: Floats) -> Pivots:
    values, begin = typed_like(scratch, cuts.values), cuts.starts[column]
    n_cuts = cuts.starts[column + 1] - begin
    step = FAN if n_cuts > FAN else 1
    for index in range(FAN):
        at = step * index + step - 1
        values[index] = cuts.values[begin + at] if at < n_cuts else math.inf
    return Pivots(values, cuts.values, begin, n_cuts)


def _cuts_below(pivots: Pivots, value: float) -> int:
    below: int = count_below(pivots.values, 0, value)
    if pivots.n_cuts > FAN:
        last_fan = pivots.n_cuts - FAN
        below = either(FAN * below < last_fan, FAN * below, last_fan)
        below += count_below(pivots.cuts, pivots.begin + below, value)
    return below


def assign_bins(
    team: Team, raw: Cells, cuts: CutTable, cells: Cells, first_row: int, first_column: int
) -> None:
    """Bin a block of raw values into its place in `cells`.

    An item is `ROW_BLOCK` rows of one column.
    """
    scratch = local_floats(FAN)
    for item in my_items(team, divide_up(raw.n_rows, ROW_BLOCK) * raw.n_columns):
        block = item // raw.n_columns
        column = item - block * raw.n_columns
        own = _find_pivots(cuts, column, scratch)
        for row in range(block * ROW_BLOCK, min((block + 1) * ROW_BLOCK, raw.n_rows)):
            source = row * raw.row_stride + column * raw.column_stride
            prefetch(raw.values, source + AHEAD)
            value = raw.values[source]
            at = (first_row + row) * cells.row_stride + first_column + column
            cells.values[at] = bin_of(value, _cuts_below(own, value))


def transpose(team: Team, cells: Cells, by_column: Cells) -> None:
    """Copy bins column by column, so that a partition reads a byte a row and not a cache line."""
    for block in my_items(team, divide_up(cells.n_rows, TRANSPOSE_BLOCK)):
        first = block * TRANSPOSE_BLOCK
        for column in range(cells.n_columns):
            for row in range(first, min(first + TRANSPOSE_BLOCK, cells.n_rows)):
                cell = cells.values[row * cells.row_stride + column]
                by_column.values[column * by_column.column_stride + row] = cell
