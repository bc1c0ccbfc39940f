"""The best threshold in one column of one node.

Every threshold gets a float32 *bound* on its score, and float64 decides only among those whose
bound could win. The bound is the score with the L2 penalty alone, which the others can only lower.
Its 15 roundings, on terms that are never negative, leave it within 2^-20 of that. Sums are whole
numbers below 2^51, so with `SHRINK` and `LARGEST_PENALTY` no term overflows or underflows.
"""

import math
from typing import NamedTuple

from ..formulas.gain import split_score
from ..layout import Penalties
from ..scalars import Ints, bits_float, float32, float_bits, int64, quotient
from ..team import lane, n_lanes, warp_max, warp_prefix, warp_rank, warp_top

NEARLY = float32(1.0 - 2.0**-18)
SHRINK = float32(2.0**-24)
LARGEST_PENALTY = 2.0**60
UNSCORED = -1.0


class Histogram(NamedTuple):
    """One column's bins in one node, with the node's totals."""

    sums: Ints
    start: int
    n_bins: int
    gradient: int
    hessian: int


class Cut(NamedTuple):
    score: float  # `UNSCORED` if it is known to win without
    rule: int
    left_gradient: int
    left_hessian: int


class Stored(NamedTuple):
    """Where one column's bins are."""

    start: int
    is_narrow: bool


def take_bins(histogram: Histogram, is_narrow: bool, sibling: Stored, is_kept: bool) -> Histogram:
    """Ready a histogram for `bin_at`, less its sibling's if that starts elsewhere.

    The difference replaces it where it is kept. A GPU links in a copy to shared memory.
    """
    sums, start = histogram.sums, histogram.start
    for at in range(2 * histogram.n_bins if sibling.start != start else 0):
        sums[start + at] -= sums[sibling.start + at]
    return histogram


def place_of(histogram: Histogram, cell: int) -> int:
    """Where a bin's sums are. Those of a lane's stretch follow one another."""
    return histogram.start + 2 * cell


def read_pair(sums: Ints, place: int) -> tuple[int, int]:
    return sums[place], sums[place + 1]


def bin_at(histogram: Histogram, cell: int) -> tuple[int, int]:
    return read_pair(histogram.sums, place_of(histogram, cell))


def has_missing(histogram: Histogram) -> bool:
    gradient, hessian = bin_at(histogram, 0)
    return (gradient | hessian) != 0


class _Stretch(NamedTuple):
    """A lane's consecutive bins, and the sums of all that come before them."""

    first: int
    place: int
    size: int
    gradient: int
    hessian: int


class _Screen(NamedTuple):
    l2: float
    least_hessian: int


def _stretch(histogram: Histogram) -> _Stretch:
    size = quotient(histogram.n_bins - 2 + n_lanes(), n_lanes())
    first = 1 + lane() * size
    place, size = place_of(histogram, first), min(size, histogram.n_bins - first)
    gradient = hessian = 0
    for step in range(size):
        own = read_pair(histogram.sums, place + 2 * step)
        gradient, hessian = gradient + own[0], hessian + own[1]
    return _Stretch(first, place, size, warp_prefix(gradient)[0], warp_prefix(hessian)[0])


def _first_left(histogram: Histogram, stretch: _Stretch, missing_right: int) -> tuple[int, int]:
    gradient, hessian = (0, 0) if missing_right else bin_at(histogram, 0)
    return stretch.gradient + gradient, stretch.hessian + hessian


def _children(histogram: Histogram, left: tuple[int, int], screen: _Screen) -> tuple[float, ...]:
    """Each one's gradient, then each one's penalised hessian."""
    right = histogram.gradient - left[0], histogram.hessian - left[1]
    weights = float32(left[1]) + screen.l2, float32(right[1]) + screen.l2
    return float32(left[0]), float32(right[0]), weights[0], weights[1]


def _bound(histogram: Histogram, left: tuple[int, int], screen: _Screen, is_rival: bool) -> float:
    """In units of 1 / `SHRINK` squared."""
    first, second, first_weight, second_weight = _children(histogram, left, screen)
    first, second = first * SHRINK, second * SHRINK
    top = first * first * second_weight + second * second * first_weight
    is_heavy = min(left[1], histogram.hessian - left[1]) >= screen.least_hessian
    return top / (first_weight * second_weight) if is_heavy & is_rival else float32(0.0)


def _is_rival(own: tuple[int, int], cell: int) -> bool:
    """An empty bin ties with the one before it, which wins."""
    return (own[0] | own[1] != 0) | (cell == 1)


def _is_plain(
    histogram: Histogram, left: tuple[int, int], screen: _Screen, penalties: Penalties
) -> bool:
    """Whether a bound is also a score, because only the L2 penalty bears on its split."""
    first, second, first_weight, second_weight = _children(histogram, left, screen)
    limit = NEARLY * min(-float32(penalties.lowest_step), float32(penalties.highest_step))
    is_free = (abs(first) < limit * first_weight) & (abs(second) < limit * second_weight)
    others = float_bits(penalties.l1) | float_bits(penalties.direction)
    return is_free & (others == 0) & (screen.l2 < float32(LARGEST_PENALTY))


def _score(histogram: Histogram, left: tuple[int, int], rule: int, penalties: Penalties) -> Cut:
    score = split_score(left[0], left[1], histogram.gradient, histogram.hessian, penalties)
    return Cut(score, rule, left[0], left[1])


def _settle(
    histogram: Histogram, stretch: _Stretch, screen: _Screen, penalties: Penalties, best: Cut
) -> Cut:
    """Score every threshold whose bound reaches the best of the lanes' first choices."""
    floor = NEARLY * SHRINK * SHRINK * float32(bits_float(warp_max(float_bits(best.score))))
    for missing_right in range(0 if has_missing(histogram) else 1, 2):
        left = _first_left(histogram, stretch, missing_right)
        for step in range(stretch.size):
            own, cell = read_pair(histogram.sums, stretch.place + 2 * step), stretch.first + step
            left, rule = (left[0] + own[0], left[1] + own[1]), 2 * cell + missing_right
            if _bound(histogram, left, screen, _is_rival(own, cell)) > floor and rule != best.rule:
                cut = _score(histogram, left, rule, penalties)
                if cut.score > best.score or (cut.score == best.score and rule < best.rule):
                    best = cut
    is_top = float_bits(best.score) == warp_max(float_bits(best.score))
    rank, _ = warp_rank(is_top)  # lanes hold ascending rules
    return best if is_top and rank == 0 else Cut(0.0, -1, 0, 0)


def scan_thresholds(histogram: Histogram, penalties: Penalties, floor: float) -> Cut:
    """The best rule, in one lane; the others get rule -1. The lowest rule wins a tie.

    The CPU links in a vectorised twin, which may pass over a column that scores clearly below
    `floor`.
    """
    l2, least = min(penalties.l2, LARGEST_PENALTY), min(penalties.min_hessian, 2.0**62)
    stretch, screen = _stretch(histogram), _Screen(float32(l2), int64(math.ceil(least)))
    bound, runner_up, rule, chosen = float32(0.0), float32(0.0), 0, (0, 0)
    for missing_right in range(0 if has_missing(histogram) else 1, 2):
        left = _first_left(histogram, stretch, missing_right)
        for step in range(stretch.size):
            own, cell = read_pair(histogram.sums, stretch.place + 2 * step), stretch.first + step
            left = left[0] + own[0], left[1] + own[1]
            trial = _bound(histogram, left, screen, _is_rival(own, cell))
            if trial > bound:
                rule, chosen = 2 * cell + missing_right, left
            bound, runner_up = max(bound, trial), max(runner_up, min(bound, trial))
    near = NEARLY * warp_top(bound)
    if near == float32(0.0):
        return Cut(0.0, 0 if lane() == 0 else -1, 0, 0)
    is_clear = (runner_up < near) & _is_plain(histogram, chosen, screen, penalties)
    _, n_near = warp_rank(bound >= near)
    _, n_clear = warp_rank((bound >= near) & is_clear)
    if n_near == n_clear == 1:
        return Cut(UNSCORED, rule if bound >= near else -1, chosen[0], chosen[1])
    first = _score(histogram, chosen, rule, penalties)
    return _settle(histogram, stretch, screen, penalties, first)
