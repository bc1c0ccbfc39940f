"""From histograms to each fresh node's best split on each column."""

from typing import NamedTuple

from ..formulas.gain import read_penalties, split_gain, split_score
from ..formulas.work import column_bins, depth_of
from ..layout import N_FRESH, ColumnSample, Growth, Limits, Penalties, Splits
from ..scalars import Floats, Ints, quotient
from ..team import (
    Team,
    block_share,
    lane,
    my_block_items,
    n_lanes,
    n_warps,
    sync_block,
    sync_warp,
    warp_index,
    warp_sum,
)
from .frontier import has_growing_children
from .sets import LevelOrder, in_level_order, set_penalty
from .thresholds import (
    Cut,
    Histogram,
    Stored,
    bin_at,
    has_missing,
    place_of,
    scan_thresholds,
    take_bins,
)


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


class Zeros(NamedTuple):
    """A column is *spent* in a node whose stored cells are too light for a child."""

    bins: Ints  # for each column, that of the cells which are not stored
    spent: Ints  # for each slot and tree column, two flags


class Search(NamedTuple):
    """What a split search reads and writes. Candidates are by fresh node, then tree column."""

    sample: ColumnSample
    offered: Ints | None
    penalties: Floats  # as `scale_penalties` leaves them
    candidates: Splits
    monotone: Monotone | None
    order: LevelOrder | None  # if any column has set splits
    zeros: Zeros | None  # of a sparse table


def propose(splits: Splits, index: int, column: int, cut: Cut) -> None:
    splits.gain[index], splits.column[index], splits.rule[index] = cut.score, column, cut.rule
    splits.left_gradient[index], splits.left_hessian[index] = cut.left_gradient, cut.left_hessian


def _is_offered(offered: Ints | None, place: int) -> bool:
    return True if offered is None else offered[place] != 0


def _in_order(
    bins: Histogram, growth: Growth, order: LevelOrder | None, index: int, column: int
) -> Histogram:
    if order is None:
        return bins
    return in_level_order(bins, growth, order, index, column) if order.first[column] >= 0 else bins


def _is_penalised(order: LevelOrder | None, column: int) -> bool:
    if order is None:
        return False
    return order.first[column] >= 0 and order.penalty > 0.0


def _less_penalty(
    gain: float, growth: Growth, order: LevelOrder | None, index: int, column: int
) -> float:
    if order is None:
        return gain
    if gain > 0.0 and _is_penalised(order, column):
        return max(gain - set_penalty(growth, order, index, column), 0.0)
    return gain


def _flag(growth: Growth, node: int, position: int, width: int) -> int:
    """A child may take over its parent's slot, so a slot has flags for odd and even depths."""
    return (2 * growth.nodes.slot[node] + (depth_of(growth.nodes, node) & 1)) * width + position


def _stays_spent(
    growth: Growth, zeros: Zeros | None, index: int, position: int, width: int
) -> bool:
    """Hand a parent's flag down. Its bins of that column are then never read or kept up."""
    if zeros is None:
        return False
    frontier = growth.frontier
    parent = frontier.parents[index >> 1] if frontier.counts[N_FRESH] > 1 else -1
    has_flags = parent >= 0 and growth.nodes.slot[parent] >= 0
    is_spent = has_flags and zeros.spent[_flag(growth, parent, position, width)] != 0
    if is_spent and lane() == 0:
        zeros.spent[_flag(growth, frontier.fresh[index], position, width)] = 1
    return is_spent


def _fill_zero_bin(
    bins: Histogram, least: float, zeros: Zeros | None, column: int, flag: int
) -> bool:
    """Give it what the others lack of the total. Returns whether they weigh enough for a child."""
    if zeros is None:
        return True
    gradient = hessian = 0
    for cell in range(lane(), bins.n_bins, n_lanes()):
        own = bin_at(bins, cell)
        gradient, hessian = gradient + own[0], hessian + own[1]
    at = place_of(bins, zeros.bins[column])
    gradient, hessian = warp_sum(gradient) - bins.sums[at], warp_sum(hessian) - bins.sums[at + 1]
    sync_warp()
    if lane() == 0:
        bins.sums[at], bins.sums[at + 1] = bins.gradient - gradient, bins.hessian - hessian
        zeros.spent[flag] = hessian < least
    sync_warp()
    return hessian >= least


def _stored(growth: Growth, node: int, offset: int) -> Stored:
    slot = growth.nodes.slot[node]
    narrow = growth.frontier.narrow[slot]
    return Stored(slot * growth.slot_size + (offset >> narrow), narrow != 0)


def _is_kept_up(zeros: Zeros | None, own: Stored, sibling: Stored) -> bool:
    """Whether a column that a node may not use still needs work, for the sake of its children."""
    return sibling.start != own.start if zeros is None else True


def _locate(item: int, n_fresh: int, width: int) -> tuple[int, int]:
    """An item's fresh node and column. Siblings are neighbours, so that they share the cache."""
    sides = 1 if n_fresh > 1 else 0
    pair = quotient(item >> sides, width)
    return 2 * pair + (item & sides), (item >> sides) - pair * width


def _search_column(
    growth: Growth, search: Search, limits: Limits, index: int, position: int, floor: float
) -> float:
    """Propose a column's best split with its score, unless another is known to beat it.

    `floor` is the best score that this lane has seen in the node, and the new one is returned.
    """
    nodes, frontier, width = growth.nodes, growth.frontier, search.sample.per_tree
    place = index * width + position
    if _stays_spent(growth, search.zeros, index, position, width):
        if lane() == 0:
            search.candidates.gain[place] = 0.0
        return floor
    node, column = frontier.fresh[index], search.sample.columns[position]
    offset, n_bins = column_bins(growth, None, column)
    own = sibling = _stored(growth, node, offset)
    if not frontier.summed[index]:
        sibling = _stored(growth, frontier.fresh[index ^ 1], offset)
    hessian, least = nodes.hessian[node], read_penalties(search.penalties).min_hessian
    is_heavy, has_heirs = hessian >= least + least, has_growing_children(nodes, node, limits)
    is_wanted = is_heavy and _is_offered(search.offered, place)
    bins = Histogram(growth.histograms, own.start, n_bins, nodes.gradient[node], hessian)
    if is_wanted or (is_heavy and has_heirs and _is_kept_up(search.zeros, own, sibling)):
        bins = take_bins(bins, own.is_narrow, sibling, has_heirs)
        flag = _flag(growth, node, position, width)
        is_wanted &= _fill_zero_bin(bins, least, search.zeros, column, flag)
    if not is_wanted:
        if lane() == 0:
            search.candidates.gain[place] = 0.0
        return floor
    bins = _in_order(bins, growth, search.order, index, column)
    penalties = node_penalties(read_penalties(search.penalties), search.monotone, node, column)
    cut = scan_thresholds(bins, penalties, floor)
    if cut.rule >= 0:
        if not has_missing(bins) and 2 * cut.left_hessian >= bins.hessian:
            # Missing values that training never saw here follow the heavier child.
            cut = Cut(cut.score, cut.rule & ~1, cut.left_gradient, cut.left_hessian)
        propose(search.candidates, place, search.sample.columns[position], cut)
    return floor if _is_penalised(search.order, column) else max(floor, cut.score)


def _find_gain(growth: Growth, search: Search, index: int, position: int) -> None:
    candidates, place = search.candidates, index * search.sample.per_tree + position
    score, node = candidates.gain[place], growth.frontier.fresh[index]
    if score != 0.0:
        base, totals = read_penalties(search.penalties), _totals(growth, node)
        penalties = node_penalties(base, search.monotone, node, candidates.column[place])
        if score < 0.0:
            left = candidates.left_gradient[place], candidates.left_hessian[place]
            score = split_score(*left, *totals, penalties)
        gain, column = split_gain(score, *totals, penalties), candidates.column[place]
        candidates.gain[place] = _less_penalty(gain, growth, search.order, index, column)


def _totals(growth: Growth, node: int) -> tuple[int, int]:
    return growth.nodes.gradient[node], growth.nodes.hessian[node]


def search_splits(team: Team, growth: Growth, search: Search, limits: Limits) -> None:
    """Find each fresh node's best split on each column.

    A warp takes one column of one node, after subtracting its sibling's histogram if the node holds
    its parent's. Then a lane takes each of the block's winners, and finds its gain in float64.
    """
    counts, width = growth.frontier.counts, search.sample.per_tree
    begin, end = block_share(team, counts[N_FRESH] * width)
    last_pair, floors = -1, (0.0, 0.0)
    for item in range(begin + warp_index(), end, n_warps()):
        index, position = _locate(item, counts[N_FRESH], width)
        if index >> 1 != last_pair:
            last_pair, floors = index >> 1, (0.0, 0.0)
        floor = floors[1] if index & 1 else floors[0]
        floor = _search_column(growth, search, limits, index, position, floor)
        floors = (floors[0], floor) if index & 1 else (floor, floors[1])
    sync_block()
    begin, end = block_share(team, counts[N_FRESH] * width)  # again, to spare registers meanwhile
    for item in my_block_items(end - begin):
        _find_gain(growth, search, *_locate(begin + item, counts[N_FRESH], width))
