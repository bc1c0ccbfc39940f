"""Choosing a column's cut points from a sorted sample. Cuts are values of the column itself."""

import math
from typing import NamedTuple

from ..formulas.walk import first_at_least
from ..layout import MAX_BINS
from ..scalars import Floats, Ints, bits_float, float64, float_bits
from ..team import Team, my_items


class Sample(NamedTuple):
    """One column's values in order: the stored negatives, unstored zeros, then the rest."""

    values: Floats
    begin: int
    n_negative: int
    n_zeros: int
    size: int  # not counting NaN


def _value(sample: Sample, index: int) -> float:
    if index >= sample.n_negative:
        index -= sample.n_zeros
        if index < sample.n_negative:
            return 0.0
    return float64(sample.values[sample.begin + index]) + 0.0  # never a negative zero


def _run_edge(sample: Sample, index: int, direction: int, limit: int) -> int:
    """The first index past the run of equal values around `index`, going towards `limit`."""
    value, room = _value(sample, index), abs(limit - index)
    inside, outside = 0, 1
    while outside < room and _value(sample, index + direction * outside) == value:
        inside, outside = outside, 2 * outside
    outside = min(outside, room)
    while outside - inside > 1:
        middle = (inside + outside) >> 1
        if _value(sample, index + direction * middle) == value:
            inside = middle
        else:
            outside = middle
    return index + direction * outside


def _place_cuts(sample: Sample, bin_size: int, cuts: Floats, start: int, max_cuts: int) -> int:
    """Cut the sample into bins of about `bin_size`, and count the cuts, up to one too many.

    A value that would fill a bin alone gets one to itself.
    """
    n_cuts = begin = 0
    while begin < sample.size and n_cuts <= max_cuts:
        last = min(begin + bin_size, sample.size) - 1
        run_begin = _run_edge(sample, last, -1, begin - 1) + 1
        run_end = _run_edge(sample, last, 1, sample.size)
        begin = run_begin if run_begin > begin and run_end - run_begin >= bin_size else run_end
        if begin < sample.size:
            cuts[start + n_cuts] = _value(sample, begin - 1)
            n_cuts += 1
    return n_cuts


def _finest_cuts(sample: Sample, cuts: Floats, start: int, max_cuts: int) -> int:
    """Bisect for the smallest bin size that needs at most `max_cuts`, trying 1 first."""
    too_small, enough, trial = 0, max(sample.size, 1), 1
    while True:
        count = _place_cuts(sample, trial, cuts, start, max_cuts)
        too_small, enough = (too_small, trial) if count <= max_cuts else (trial, enough)
        if trial == enough and enough - too_small <= 1:
            return min(count, max_cuts)
        trial = (too_small + enough + 1) >> 1


def _just_below(value: float) -> float:
    """A float32 a little below the value, so that a single-precision export keeps them apart."""
    below = value - (abs(value) + 2.0**-100) * 2.0**-21
    return bits_float(float_bits(below) >> 29 << 29)


def choose_cuts(
    team: Team,
    values: Floats,
    starts: Ints,
    n_columns: int,
    n_rows: int,
    max_cuts: int,
    partial: int,
    cuts: Floats,
    n_cuts: Ints,
) -> None:
    """Write each column's cuts to its `MAX_BINS` places in `cuts`. A lane takes a column.

    `values` holds each column's sample in order, NaN last; what it lacks of `n_rows` is zeros.
    If the sample is `partial`, spare cuts fence it in, so that rare values that it missed can
    still be split off.
    """
    for column in my_items(team, n_columns):
        begin, beyond, start = starts[column], starts[column + 1], column * MAX_BINS
        n_zeros, end = n_rows - (beyond - begin), begin
        while end < beyond:
            middle = (end + beyond) >> 1
            end, beyond = (end, middle) if math.isnan(values[middle]) else (middle + 1, beyond)
        n_negative = first_at_least(values, begin, end, 0.0) - begin
        sample = Sample(values, begin, n_negative, n_zeros, end - begin + n_zeros)
        count = _finest_cuts(sample, cuts, start, max_cuts)
        if partial and sample.size > 0:
            lowest, highest = _value(sample, 0), _value(sample, sample.size - 1)
            if count < max_cuts and highest < math.inf:
                cuts[start + count] = highest
                count += 1
            if count < max_cuts and lowest > -math.inf:
                for index in range(start + count, start, -1):
                    cuts[index] = cuts[index - 1]
                cuts[start] = _just_below(lowest)
                count += 1
        n_cuts[column] = count
