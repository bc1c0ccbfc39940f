"""Turning values into bins.

A value's bin is 1 plus the number of its column's cuts below it, so `value <= cut` goes left.
"""

import math
from typing import Any, NamedTuple

from ..formulas.walk import first_at_least
from ..layout import MISSING_BIN, Cells
from ..scalars import Floats, Ints, divide_up, either, int64
from ..team import Team, lane, local_floats, local_ints, my_items, my_warp_items, n_lanes, prefetch

FAN = 16  # a column has fewer than FAN * FAN cuts
ROW_BLOCK = 128
AHEAD = 32  # values; rows of a wide table lie too far apart for a CPU to fetch them unasked
SIDE_BY_SIDE = 8
TRANSPOSE_BLOCK = 256


class CutTable(NamedTuple):
    values: Floats
    starts: Ints  # for each column, its first cut; then the total


def _bin(value: float, n_below: int) -> int:
    return MISSING_BIN if math.isnan(value) else n_below + 1


def column_cuts(cuts: CutTable, column: int, scratch: Floats) -> Any:
    """What `cuts_below` searches. The CPU links in a vectorised pair."""
    return cuts.values, cuts.starts[column], cuts.starts[column + 1]


def cuts_below(own: Any, value: float) -> int:
    values, begin, end = own
    return first_at_least(values, begin, end, value) - int64(begin)


def assign_bins(
    team: Team, raw: Cells, cuts: CutTable, cells: Cells, first_row: int, first_column: int
) -> None:
    """Bin a block of raw values into its place in `cells`.

    A lane takes `ROW_BLOCK` rows of one column, and neighbouring lanes neighbouring columns.
    """
    scratch = local_floats(FAN)
    for item in my_items(team, divide_up(raw.n_rows, ROW_BLOCK) * raw.n_columns):
        block = item // raw.n_columns
        column = item - block * raw.n_columns
        own = column_cuts(cuts, column, scratch)
        for row in range(block * ROW_BLOCK, min((block + 1) * ROW_BLOCK, raw.n_rows)):
            source = row * raw.row_stride + column * raw.column_stride
            prefetch(raw.values, source + AHEAD)
            value = raw.values[source]
            at = (first_row + row) * cells.row_stride + first_column + column
            cells.values[at] = _bin(value, cuts_below(own, value))


def assign_places(
    team: Team, raw: Floats, columns: Ints, size: int, cuts: CutTable, places: Ints
) -> None:
    """Bin the stored values of a sparse table. A column has two bins more than it has cuts.

    A lane runs several searches in step, each in its own column's cuts.
    """
    found, ends = local_ints(SIDE_BY_SIDE), local_ints(SIDE_BY_SIDE)
    for group in my_items(team, divide_up(size, SIDE_BY_SIDE)):
        first, longest = group * SIDE_BY_SIDE, 0
        for member in range(SIDE_BY_SIDE):
            column = int64(columns[min(first + member, size - 1)])
            found[member], ends[member] = cuts.starts[column], cuts.starts[column + 1]
            longest = max(longest, ends[member] - found[member])
        while longest > 0:
            step = (longest + 1) >> 1
            for member in range(SIDE_BY_SIDE):
                probe = min(found[member] + step, ends[member])
                below = cuts.values[max(probe - 1, 0)] < raw[min(first + member, size - 1)]
                found[member] = either(below, probe, found[member])
            longest -= step
        for member in range(SIDE_BY_SIDE):
            index = min(first + member, size - 1)
            begin = cuts.starts[int64(columns[index])]
            places[index] = (
                begin + 2 * int64(columns[index]) + _bin(raw[index], found[member] - begin)
            )


def transpose(team: Team, cells: Cells, by_column: Cells) -> None:
    """Copy bins column by column, so that a partition reads a byte a row and not a cache line."""
    for block in my_warp_items(team, divide_up(cells.n_rows, TRANSPOSE_BLOCK)):
        first = block * TRANSPOSE_BLOCK
        for column in range(cells.n_columns):
            for row in range(first + lane(), min(first + TRANSPOSE_BLOCK, cells.n_rows), n_lanes()):
                cell = cells.values[row * cells.row_stride + column]
                by_column.values[column * by_column.column_stride + row] = cell
