"""From histograms to each fresh node's best split."""

from typing import NamedTuple

from ..formulas.gain import in_rounded_units, split_gain, split_score
from ..formulas.work import column_bins
from ..layout import N_FRESH, ColumnSample, Growth, Penalties, Splits
from ..scalars import Floats, Ints, float_bits
from ..team import Team, lane, my_warp_items, n_lanes, sync_warp, warp_max, warp_prefix

CLEAR_PIECE = 2048


class Histogram(NamedTuple):
    """One column's bins in one node, with the node's totals."""

    sums: Ints
    start: int
    n_bins: int
    gradient: int
    hessian: int


class Monotone(NamedTuple):
    directions: Floats  # for each column
    bounds: Floats  # for each node, its lowest and highest step


def node_penalties(base: Penalties, monotone: Monotone | None, node: int, column: int) -> Penalties:
    if monotone is None:
        return base
    low, high = base.lowest_step, base.highest_step
    if node > 0:
        low, high = monotone.bounds[2 * node], monotone.bounds[2 * node + 1]
    direction = monotone.directions[column]
    return Penalties(base.l1, base.l2, low, high, base.min_hessian, base.min_gain, direction)


class Search(NamedTuple):
    """What a split search reads and writes. Candidates are by fresh node, then tree column."""

    sample: ColumnSample
    offered: Ints | None
    penalties: Penalties
    largest: Ints
    candidates: Splits
    monotone: Monotone | None
    set_starts: Ints | None  # `LevelOrder.first`, if any column has set splits
    zero_bins: Ints | None  # of a sparse table


class Cut(NamedTuple):
    score: float
    rule: int
    left_gradient: int
    left_hessian: int


def has_missing(histogram: Histogram) -> bool:
    return (histogram.sums[histogram.start] | histogram.sums[histogram.start + 1]) != 0


def scan_thresholds(histogram: Histogram, penalties: Penalties, floor: float) -> Cut:
    """The best rule among the bins that this lane owns; the lowest rule wins a tie.

    Lanes own consecutive stretches of bins. The CPU links in a vectorised twin, which may pass
    over a column that scores clearly below `floor`. Here that would only cost registers.
    """
    sums, start = histogram.sums, histogram.start
    stretch = (histogram.n_bins - 2 + n_lanes()) // n_lanes()
    first = 1 + lane() * stretch
    last = min(first + stretch, histogram.n_bins)
    gradient = hessian = 0
    for cell in range(first, last):
        gradient += sums[start + 2 * cell]
        hessian += sums[start + 2 * cell + 1]
    gradient, _ = warp_prefix(gradient)
    hessian, _ = warp_prefix(hessian)
    best = Cut(0.0, 0, 0, 0)
    for cell in range(first, last):
        gradient += sums[start + 2 * cell]
        hessian += sums[start + 2 * cell + 1]
        for missing_right in range(0 if has_missing(histogram) else 1, 2):
            left_gradient = gradient + (0 if missing_right else sums[start])
            left_hessian = hessian + (0 if missing_right else sums[start + 1])
            score = split_score(
                left_gradient, left_hessian, histogram.gradient, histogram.hessian, penalties
            )
            if score > best.score:
                best = Cut(score, 2 * cell + missing_right, left_gradient, left_hessian)
    return best


def _wins_warp(score: float, place: int) -> bool:
    """True in the one lane with the highest score and, among those, the lowest place."""
    top = float_bits(score) == warp_max(float_bits(score))
    ticket = (place << 5) + lane()
    return -warp_max(-ticket if top else -(1 << 62)) == ticket


def _propose(splits: Splits, index: int, gain: float, column: int, cut: Cut) -> None:
    splits.gain[index], splits.column[index], splits.rule[index] = gain, column, cut.rule
    splits.left_gradient[index], splits.left_hessian[index] = cut.left_gradient, cut.left_hessian


def search_column(
    histogram: Histogram,
    penalties: Penalties,
    floor: float,
    column: int,
    candidates: Splits,
    index: int,
) -> float:
    """Propose a column's best split, unless another in the node is known to beat it.

    `floor` is the best score that this lane has seen in the node, and the new one is returned.
    """
    cut = scan_thresholds(histogram, penalties, floor)
    if _wins_warp(cut.score, cut.rule):
        if not has_missing(histogram) and 2 * cut.left_hessian >= histogram.hessian:
            # Missing values that training never saw here follow the heavier child.
            cut = Cut(cut.score, cut.rule & ~1, cut.left_gradient, cut.left_hessian)
        gain = split_gain(cut.score, histogram.gradient, histogram.hessian, penalties)
        _propose(candidates, index, gain, column, cut)
    return max(floor, cut.score)


def may_split(hessian: int, penalties: Penalties, offered: Ints | None, place: int) -> bool:
    heavy = hessian >= 2.0 * penalties.min_hessian
    return heavy if offered is None else heavy and offered[place] != 0


def _has_thresholds(set_starts: Ints | None, column: int) -> bool:
    return True if set_starts is None else set_starts[column] < 0


def clear_histograms(team: Team, growth: Growth, fewest_runs: int) -> None:
    """Zero the slots that so many runs will add to. A warp takes a piece of one."""
    frontier = growth.frontier
    n_pieces = (growth.slot_size + CLEAR_PIECE - 1) // CLEAR_PIECE
    for item in my_warp_items(team, frontier.counts[N_FRESH] * n_pieces):
        index = item // n_pieces
        if frontier.first_run[index + 1] - frontier.first_run[index] >= fewest_runs:
            start = growth.nodes.slot[frontier.fresh[index]] * growth.slot_size
            first = (item - index * n_pieces) * CLEAR_PIECE
            for at in range(first + lane(), min(first + CLEAR_PIECE, growth.slot_size), n_lanes()):
                growth.histograms[start + at] = 0


def _is_spent(
    sums: Ints,
    starts: tuple[int, int],
    hessian: int,
    least: float,
    zero_bins: Ints | None,
    column: int,
) -> bool:
    """Whether a sparse column's stored cells are too light for a child, here and so further down.

    Only the zero bin of such a column is read again, so only that has its sibling's subtracted.
    """
    if zero_bins is None:
        return False
    own, sibling = starts[0] + 2 * zero_bins[column] + 1, starts[1] + 2 * zero_bins[column] + 1
    unstored = sums[own] - (sums[sibling] if sibling != own else 0)
    is_spent = hessian - unstored < least
    sync_warp()
    if is_spent and sibling != own and lane() == 0:
        sums[own] = unstored
    return is_spent


def search_splits(team: Team, growth: Growth, search: Search) -> None:
    """Find each fresh node's best split on each column.

    A warp takes one column of one node. A node with no runs holds its parent's histogram, and
    first subtracts its sibling's. Siblings are neighbouring items, so they share the cache.
    """
    nodes, frontier, sums = growth.nodes, growth.frontier, growth.histograms
    sample, candidates = search.sample, search.candidates
    penalties = in_rounded_units(search.penalties, search.largest)
    n_fresh = frontier.counts[N_FRESH]
    sides, last_pair, floors = 1 if n_fresh > 1 else 0, -1, (0.0, 0.0)
    for item in my_warp_items(team, n_fresh * sample.per_tree):
        pair = (item >> sides) // sample.per_tree
        position, index = (item >> sides) - pair * sample.per_tree, 2 * pair + (item & sides)
        if pair != last_pair:
            last_pair, floors = pair, (0.0, 0.0)
        offset, n_bins = column_bins(growth, sample.columns, position)
        node, place = frontier.fresh[index], index * sample.per_tree + position
        start = sibling = nodes.slot[node] * growth.slot_size + offset
        if frontier.first_run[index] == frontier.first_run[index + 1]:
            sibling = nodes.slot[frontier.fresh[index ^ 1]] * growth.slot_size + offset
        column, floor = sample.columns[position], floors[1] if index & 1 else floors[0]
        weights = nodes.hessian[node], penalties.min_hessian
        is_spent = _is_spent(sums, (start, sibling), *weights, search.zero_bins, column)
        if sibling != start and not is_spent:
            for at in range(lane(), 2 * n_bins, n_lanes()):
                sums[start + at] -= sums[sibling + at]
            sync_warp()
        wanted = not is_spent and may_split(nodes.hessian[node], penalties, search.offered, place)
        if wanted and _has_thresholds(search.set_starts, column):
            bins = Histogram(sums, start, n_bins, nodes.gradient[node], nodes.hessian[node])
            own = node_penalties(penalties, search.monotone, node, column)
            floor = search_column(bins, own, floor, column, candidates, place)
            floors = (floors[0], floor) if index & 1 else (floor, floors[1])
        elif lane() == 0:
            _propose(candidates, place, 0.0, 0, Cut(0.0, 0, 0, 0))


def pick_splits(team: Team, growth: Growth, candidates: Splits, width: int, best: Splits) -> None:
    """Keep each fresh node's best candidate; the lowest column wins a tie. A warp takes a node."""
    for index in my_warp_items(team, growth.frontier.counts[N_FRESH]):
        top = index * width
        gain, column = candidates.gain[top], candidates.column[top]
        for place in range(index * width + lane(), (index + 1) * width, n_lanes()):
            rival = candidates.gain[place]
            if rival > gain or (rival == gain and candidates.column[place] < column):
                top, gain, column = place, rival, candidates.column[place]
        if _wins_warp(gain, column):
            cut = Cut(
                gain,
                candidates.rule[top],
                candidates.left_gradient[top],
                candidates.left_hessian[top],
            )
            _propose(best, growth.frontier.fresh[index], gain, column, cut)
