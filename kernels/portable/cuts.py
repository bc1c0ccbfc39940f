"""Choosing a column's cut points from a sorted sample. Cuts are values of the column itself."""

import math
from typing import NamedTuple

from ..formulas.walk import first_at_least
from ..layout import MAX_BINS
from ..scalars import Floats, Ints, bits_float, float64, float_bits, int64, quotient
from ..team import Team, lane, my_warp_items, n_lanes, sync_warp, warp_leading, warp_rank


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
    """The first index past the run of equal values around `index`, going towards `limit`.

    The lanes probe at equal steps, which grow until a probe is outside and then shrink.
    """
    value, room = _value(sample, index), abs(limit - index)
    inside, step, grows = 0, 1, True
    while step > 0:
        probe = inside + (lane() + 1) * step
        _, n_equal = warp_rank(probe < room and _value(sample, index + direction * probe) == value)
        inside, grows = inside + n_equal * step, grows and n_equal == n_lanes()
        step = step * (n_lanes() + 1) if grows else quotient(step, n_lanes() + 1)
    return index + direction * (inside + 1)


def _place_cuts(sample: Sample, bin_size: int, cuts: Floats, start: int, max_cuts: int) -> int:
    """Cut the sample into bins of about `bin_size`, and count the cuts, up to one too many.

    A value that would fill a bin alone gets one to itself. Each lane tries one of the next bins,
    and they stand as far as the first whose end lies among equal values.
    """
    n_cuts = begin = 0
    while begin < sample.size and n_cuts <= max_cuts:
        end = begin + (lane() + 1) * bin_size
        fits = end < sample.size and n_cuts + lane() <= max_cuts
        is_clean = fits and _value(sample, end - 1) != _value(sample, end)
        n_clean = warp_leading(is_clean)
        if lane() < n_clean:
            cuts[start + n_cuts + lane()] = _value(sample, end - 1)
        n_cuts, begin = n_cuts + n_clean, begin + n_clean * bin_size
        if n_clean < n_lanes() and n_cuts <= max_cuts:
            last = min(begin + bin_size, sample.size) - 1
            end, value = _run_edge(sample, last, 1, sample.size), _value(sample, last)
            if _value(sample, begin) != value and _value(sample, max(end - bin_size, 0)) == value:
                end = _run_edge(sample, last, -1, begin - 1) + 1
            if end < sample.size and lane() == 0:
                cuts[start + n_cuts] = _value(sample, end - 1)
            n_cuts, begin = n_cuts + int64(end < sample.size), end
    sync_warp()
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
    """Write each column's cuts to its `MAX_BINS` places in `cuts`. A warp takes a column.

    `values` holds each column's sample in order, NaN last; what it lacks of `n_rows` is zeros.
    If the sample is `partial`, spare cuts fence it in, so that rare values that it missed can
    still be split off.
    """
    for column in my_warp_items(team, n_columns):
        begin, beyond, start = starts[column], starts[column + 1], column * MAX_BINS
        n_zeros, end = n_rows - (beyond - begin), begin
        while end < beyond:
            middle = (end + beyond) >> 1
            end, beyond = (end, middle) if math.isnan(values[middle]) else (middle + 1, beyond)
        n_negative = first_at_least(values, begin, end, 0.0) - begin
        sample = Sample(values, begin, n_negative, n_zeros, end - begin + n_zeros)
        count = _finest_cuts(sample, cuts, start, max_cuts)
        if partial and sample.size > 0 and lane() == 0:
            lowest, highest = _value(sample, 0), _value(sample, sample.size - 1)
            if count < max_cuts and highest < math.inf:
                cuts[start + count] = highest
                count += 1
            if count < max_cuts and lowest > -math.inf:
                for index in range(start + count, start, -1):
                    cuts[index] = cuts[index - 1]
                cuts[start] = _just_below(lowest)
                count += 1
        if lane() == 0:
            n_cuts[column] = count


def _single(value: float) -> int:
    """The bits of the nearest float32, if that is a normal number."""
    bits = float_bits(value)
    return (bits + 0xFFFFFFF + ((bits >> 29) & 1)) >> 29


def mark_blurred(
    team: Team, values: Floats, starts: Ints, n_columns: int, cuts: Floats, n_cuts: Ints, out: Ints
) -> None:
    """Flag each cut that shares its float32 with the next value above it. A warp takes a column."""
    for column in my_warp_items(team, n_columns):
        first, end = column * MAX_BINS, starts[column + 1]
        for at in range(first + lane(), first + n_cuts[column], n_lanes()):
            above, beyond = starts[column], end
            while above < beyond:
                middle = (above + beyond) >> 1
                is_left = values[middle] <= cuts[at]
                above, beyond = (middle + 1, beyond) if is_left else (above, middle)
            out[at] = int64(above < end and _single(values[above]) == _single(cuts[at]))
