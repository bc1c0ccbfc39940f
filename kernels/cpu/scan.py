"""The search over one column's thresholds, arranged so that it vectorises."""

from typing import NamedTuple

from ..formulas.gain import may_reach, split_score
from ..layout import MAX_BINS, Penalties
from ..portable.thresholds import Cut, Histogram, has_missing
from ..scalars import Ints, bits_float, float_bits
from ..team import local_ints
from .vectors import LANES, PACKS_LANES, accumulate, keep_filled

WHOLE = 2 * LANES  # the elements that an unrolled loop takes at once
ROOM = MAX_BINS + 2 * WHOLE


class _Bins(NamedTuple):
    gradients: Ints
    hessians: Ints
    numbers: Ints


def _keep(histogram: Histogram, first: int, last: int, bins: _Bins, size: int) -> int:
    for cell in range(first, last):
        gradient = histogram.sums[histogram.start + 2 * cell]
        hessian = histogram.sums[histogram.start + 2 * cell + 1]
        bins.gradients[size], bins.hessians[size], bins.numbers[size] = gradient, hessian, cell
        size += (gradient | hessian != 0) | (cell == 1)
    return size


def _running_sums(histogram: Histogram, bins: _Bins) -> int:
    """Over the first bin and those that are not empty, since an empty one never wins its tie.

    The last sums are repeated up to a whole number of vectors, which is returned.
    """
    n_bins = histogram.n_bins
    middle = min(LANES, n_bins)
    end = max(n_bins & -LANES, middle) if PACKS_LANES else middle
    size = _keep(histogram, 1, middle, bins, 0)
    for cell in range(middle, end, LANES):
        size += keep_filled(bins, size, histogram.sums, histogram.start + 2 * cell, cell)
    size = _keep(histogram, end, n_bins, bins, size)
    for index in range(WHOLE):
        bins.gradients[size + index] = bins.hessians[size + index] = 0
    size, gradient, hessian = (size + WHOLE - 1) & -WHOLE, 0, 0
    for index in range(0, size, LANES):
        gradient = accumulate(bins.gradients, index, gradient)
        hessian = accumulate(bins.hessians, index, hessian)
    return size


def scan_vectorised(histogram: Histogram, penalties: Penalties, floor: float) -> Cut:
    """Take running sums first, then score every threshold with no branch."""
    bins, scores = _Bins(local_ints(ROOM), local_ints(ROOM), local_ints(ROOM)), local_ints(ROOM)
    size, totals = _running_sums(histogram, bins), (histogram.gradient, histogram.hessian)
    best = Cut(0.0, 0, 0, 0)
    for missing_right in range(0 if has_missing(histogram) else 1, 2):
        extra_gradient = 0 if missing_right else histogram.sums[histogram.start]
        extra_hessian = 0 if missing_right else histogram.sums[histogram.start + 1]
        hopeful = False
        for index in range(size):
            left = bins.gradients[index] + extra_gradient, bins.hessians[index] + extra_hessian
            hopeful |= may_reach(floor, *left, *totals, penalties)
        if not hopeful:
            continue
        top = 0
        for index in range(size):
            left = bins.gradients[index] + extra_gradient, bins.hessians[index] + extra_hessian
            scores[index] = float_bits(split_score(*left, *totals, penalties))
            top = max(top, scores[index])
        if top == 0:
            continue
        winner = size
        for index in range(size):
            winner = min(winner, index if scores[index] == top else size)
        score, rule = bits_float(top), 2 * bins.numbers[winner] + missing_right
        if score > best.score or (score == best.score and rule < best.rule):
            left = bins.gradients[winner] + extra_gradient, bins.hessians[winner] + extra_hessian
            best = Cut(score, rule, *left)
    return best
