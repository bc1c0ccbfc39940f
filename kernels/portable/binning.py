"""Choosing cut points, and turning values into bins.

A column's cuts are ascending values of the column itself. A value's bin is 1 plus the number of
cuts below it, so `value <= cut` goes left. Each column has `MAX_BINS` places, padded with infinity.
"""

import math

from ..layout import MAX_BINS, MISSING_BIN, Cells
from ..scalars import Floats, Ints, bits_float, divide_up, float64, float_bits
from ..team import Team, lane, my_items, my_warp_items, n_lanes

ROW_BLOCK = 64
TRANSPOSE_BLOCK = 256


def _run_edge(values: Floats, index: int, direction: int, limit: int) -> int:
    """The first index past the run of values equal to `values[index]`, going towards `limit`."""
    value, room = values[index], abs(limit - index)
    inside, outside = 0, 1
    while outside < room and values[index + direction * outside] == value:
        inside, outside = outside, 2 * outside
    outside = min(outside, room)
    while outside - inside > 1:
        middle = (inside + outside) >> 1
        if values[index + direction * middle] == value:
            inside = middle
        else:
            outside = middle
    return index + direction * outside


def _place_cuts(
    values: Floats, begin: int, end: int, size: int, cuts: Floats, start: int, max_cuts: int
) -> int:
    """Cut sorted values into bins of about `size`, and count the cuts, up to one too many.

    A value that would fill a bin alone gets one to itself.
    """
    n_cuts = 0
    while begin < end and n_cuts <= max_cuts:
        last = min(begin + size, end) - 1
        run_begin = _run_edge(values, last, -1, begin - 1) + 1
        run_end = _run_edge(values, last, 1, end)
        begin = run_begin if run_begin > begin and run_end - run_begin >= size else run_end
        if begin < end:
            cuts[start + n_cuts] = float64(values[begin - 1]) + 0.0  # never a negative zero
            n_cuts += 1
    return n_cuts


def _just_below(value: float) -> float:
    if value == 0.0:
        return -5e-324
    return bits_float(float_bits(value) + (-1 if value > 0.0 else 1))


def choose_cuts(
    team: Team,
    values: Floats,
    n_columns: int,
    n_values: int,
    max_cuts: int,
    partial: int,
    cuts: Floats,
    n_cuts: Ints,
) -> None:
    """Find the smallest bin size that needs at most `max_cuts` cuts. A lane takes a column.

    `values` holds each column's sample in order, NaN last. If the sample is `partial`, spare
    cuts fence it in, so that rare values that it missed can still be split off.
    """
    for column in my_items(team, n_columns):
        begin, start = column * n_values, column * MAX_BINS
        end, beyond = begin, begin + n_values
        while end < beyond:
            middle = (end + beyond) >> 1
            end, beyond = (end, middle) if math.isnan(values[middle]) else (middle + 1, beyond)
        too_small, size = 0, max(end - begin, 1)
        while size - too_small > 1:
            middle = (too_small + size) >> 1
            if _place_cuts(values, begin, end, middle, cuts, start, max_cuts) <= max_cuts:
                size = middle
            else:
                too_small = middle
        count = _place_cuts(values, begin, end, size, cuts, start, max_cuts)
        if count > max_cuts:
            count = max_cuts
        if partial and end > begin and count < max_cuts and values[end - 1] < math.inf:
            cuts[start + count] = float64(values[end - 1]) + 0.0
            count += 1
        if partial and end > begin and count < max_cuts and values[begin] > -math.inf:
            for index in range(start + count, start, -1):
                cuts[index] = cuts[index - 1]
            cuts[start] = _just_below(float64(values[begin])) + 0.0
            count += 1
        for index in range(count, MAX_BINS):
            cuts[start + index] = math.inf
        n_cuts[column] = count


def bin_of(value: float, cuts: Floats, start: int) -> int:
    at = start
    for level in range(7, -1, -1):
        at += (cuts[at + (1 << level) - 1] < value) << level
    return MISSING_BIN if math.isnan(value) else at - start + 1


def assign_bins(
    team: Team, raw: Cells, cuts: Floats, cells: Cells, first_row: int, first_column: int
) -> None:
    """Bin a block of raw values into its place in `cells`.

    A lane takes `ROW_BLOCK` rows of one column, and neighbouring lanes neighbouring columns.
    """
    for item in my_items(team, divide_up(raw.n_rows, ROW_BLOCK) * raw.n_columns):
        block = item // raw.n_columns
        position = item - block * raw.n_columns
        column = first_column + position
        for row in range(block * ROW_BLOCK, min((block + 1) * ROW_BLOCK, raw.n_rows)):
            value = float64(raw.values[row * raw.row_stride + position * raw.column_stride])
            cell = bin_of(value, cuts, column * MAX_BINS)
            cells.values[(first_row + row) * cells.row_stride + column] = cell


def transpose(team: Team, cells: Cells, by_column: Cells) -> None:
    """Copy bins column by column, so that a partition reads a byte a row and not a cache line."""
    for block in my_warp_items(team, divide_up(cells.n_rows, TRANSPOSE_BLOCK)):
        first = block * TRANSPOSE_BLOCK
        for column in range(cells.n_columns):
            for row in range(first + lane(), min(first + TRANSPOSE_BLOCK, cells.n_rows), n_lanes()):
                cell = cells.values[row * cells.row_stride + column]
                by_column.values[column * by_column.column_stride + row] = cell
