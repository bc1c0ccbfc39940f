"""Set splits for columns of few levels.

A node's levels are put in order of their mean gradient, shrunk towards the node's, and that
order is scanned like a numeric column's. Missing is a level like any other. Levels with no rows
in the node, the unseen one among them, go with the heavier child.
"""

import math
from typing import NamedTuple

from ..formulas.gain import in_rounded_units
from ..formulas.work import column_bins
from ..layout import N_FRESH, N_SAMPLED_BY_ALL, RULE_WORDS, SET_RULE, Growth, Splits
from ..scalars import Floats, Ints, float64
from ..team import Team, lane, my_warp_items, n_lanes, sync_warp
from .split import Histogram, Search, may_split, node_penalties, search_column

SMOOTHING_ROWS = 10.0


class LevelOrder(NamedTuple):
    """For each fresh node and set column, one spare element and then one for each bin."""

    first: Ints  # for each column, where its elements start; -1 if it is numeric
    size: int  # elements for one node
    keys: Floats
    ranks: Ints
    sums: Ints  # the histogram in that order: two for each element


def _order_levels(histogram: Histogram, smoothing: float, order: LevelOrder, at: int) -> None:
    sums, start = histogram.sums, histogram.start
    mean = float64(histogram.gradient) / float64(histogram.hessian)
    for cell in range(lane(), histogram.n_bins, n_lanes()):
        gradient, hessian = sums[start + 2 * cell], sums[start + 2 * cell + 1]
        key = (float64(gradient) - mean * float64(hessian)) / (float64(hessian) + smoothing)
        order.keys[at + cell] = key if gradient | hessian else math.inf
    sync_warp()
    for cell in range(lane(), histogram.n_bins, n_lanes()):
        key, rank = order.keys[at + cell], 1
        for other in range(cell):
            rank += order.keys[at + other] <= key
        for other in range(cell + 1, histogram.n_bins):
            rank += order.keys[at + other] < key
        order.ranks[at + cell] = rank
        order.sums[2 * (at + rank)] = sums[start + 2 * cell]
        order.sums[2 * (at + rank) + 1] = sums[start + 2 * cell + 1]
    if lane() == 0:
        order.sums[2 * at] = order.sums[2 * at + 1] = 0
    sync_warp()


def search_sets(team: Team, growth: Growth, search: Search, order: LevelOrder, clock: Ints) -> None:
    """Replace the candidates of set columns. A warp takes one column of one node."""
    nodes, sample = growth.nodes, search.sample
    penalties = in_rounded_units(search.penalties, search.largest)
    for place in my_warp_items(team, growth.frontier.counts[N_FRESH] * sample.per_tree):
        index = place // sample.per_tree
        node, column = growth.frontier.fresh[index], sample.columns[place - index * sample.per_tree]
        gradient, hessian = nodes.gradient[node], nodes.hessian[node]
        if order.first[column] >= 0 and may_split(hessian, penalties, search.offered, place):
            start, n_bins = column_bins(growth, None, column)
            start += nodes.slot[node] * growth.slot_size
            smoothing = (
                SMOOTHING_ROWS * float64(nodes.hessian[0]) / float64(clock[N_SAMPLED_BY_ALL])
            )
            at = index * order.size + order.first[column]
            levels = Histogram(growth.histograms, start, n_bins, gradient, hessian)
            _order_levels(levels, smoothing, order, at)
            ordered = Histogram(order.sums, 2 * at, n_bins + 1, gradient, hessian)
            own = node_penalties(penalties, search.monotone, node, column)
            search_column(ordered, own, 0.0, column, search.candidates, place)


def write_sets(team: Team, growth: Growth, order: LevelOrder, best: Splits) -> None:
    """Turn a winning threshold on the order into a rule of the node's own. A warp takes a node."""
    for index in my_warp_items(team, growth.frontier.counts[N_FRESH]):
        node = growth.frontier.fresh[index]
        column, rule = best.column[node], best.rule[node]
        if best.gain[node] > 0.0 and order.first[column] >= 0:
            at = index * order.size + order.first[column]
            _, n_bins = column_bins(growth, None, column)
            for word in range(lane(), RULE_WORDS, n_lanes()):
                bits = 0
                for bit in range(max(min(n_bins - 32 * word, 32), 0)):
                    cell = at + 32 * word + bit
                    present = order.keys[cell] < math.inf
                    right = order.ranks[cell] > rule >> 1 if present else rule & 1 == 1
                    bits |= (1 if right else 0) << bit
                growth.rules[(SET_RULE + node) * RULE_WORDS + word] = bits
            sync_warp()
            if lane() == 0:
                best.rule[node] = SET_RULE + node
