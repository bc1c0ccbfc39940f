"""Set splits for columns of few levels.

A node's levels are put in order of their mean gradient, shrunk towards the node's, and that
order is scanned like a numeric column's. Missing is a level like any other. Levels with no rows
in the node, the unseen one among them, go with the heavier child.
"""

from typing import NamedTuple

from ..formulas.elementary import ordered_bits
from ..formulas.fixed_point import SQUARES, entry_gradient
from ..formulas.work import column_bins
from ..layout import N_SAMPLED_BY_ALL, RULE_WORDS, SET_RULE, Growth, Splits
from ..scalars import Ints, float64, float_bits, int64
from ..team import Team, add_total, lane, my_items, n_lanes, sync_warp
from .thresholds import Histogram, Stored, bin_at, take_bins

SMOOTHING_ROWS = 10.0
ABSENT = (1 << 63) - 2  # above any float


class LevelOrder(NamedTuple):
    """For each fresh node and set column, one spare element and then one for each bin."""

    first: Ints  # for each column, where its elements start; -1 if it is numeric
    size: int  # elements for one node
    clock: Ints
    keys: Ints
    ranks: Ints
    sums: Ints  # the histogram in that order: two for each element
    penalty: float  # for each level after the second, in units of the gain that noise has
    largest: Ints  # the tree's, for its `SQUARES`


def in_level_order(
    levels: Histogram, growth: Growth, order: LevelOrder, index: int, column: int
) -> Histogram:
    """A fresh node's histogram of a set column, ready to be scanned."""
    at, keys = index * order.size + order.first[column], order.keys
    n_sampled = float64(order.clock[N_SAMPLED_BY_ALL])
    smoothing = SMOOTHING_ROWS * float64(growth.nodes.hessian[0]) / n_sampled
    mean = float64(levels.gradient) / float64(levels.hessian)
    for cell in range(lane(), levels.n_bins, n_lanes()):
        gradient, hessian = bin_at(levels, cell)
        key = (float64(gradient) - mean * float64(hessian)) / (float64(hessian) + smoothing)
        keys[at + cell] = ordered_bits(float_bits(key + 0.0)) if gradient | hessian else ABSENT
    sync_warp()
    for cell in range(lane(), levels.n_bins, n_lanes()):
        key, rank = keys[at + cell], 1
        for other in range(levels.n_bins):  # of equal keys, the lower bin comes first
            rank += keys[at + other] < key + int64(other < cell)
        order.ranks[at + cell] = rank
        order.sums[2 * (at + rank)], order.sums[2 * (at + rank) + 1] = bin_at(levels, cell)
    if lane() == 0:
        order.sums[2 * at] = order.sums[2 * at + 1] = 0
    sync_warp()
    ordered = Histogram(order.sums, 2 * at, levels.n_bins + 1, levels.gradient, levels.hessian)
    return take_bins(ordered, False, Stored(2 * at, False), False)


def sum_squares(team: Team, growth: Growth, largest: Ints) -> None:
    """Of the root's gradients."""
    total = 0
    for index in my_items(team, growth.nodes.end[0]):
        gradient = entry_gradient(growth.entries[index])
        total += gradient * gradient
    add_total(largest, SQUARES, total)


def set_penalty(growth: Growth, order: LevelOrder, index: int, column: int) -> float:
    """Putting levels in order finds some gain in each, even if they differ only by noise."""
    at, n_levels = index * order.size + order.first[column], 0
    for cell in range(column_bins(growth, None, column)[1]):
        n_levels += int64(order.keys[at + cell] != ABSENT)
    noise = float64(order.largest[SQUARES]) / float64(growth.nodes.hessian[0])
    return order.penalty * noise * float64(n_levels - 2)


def write_set_word(growth: Growth, order: LevelOrder, best: Splits, index: int, word: int) -> None:
    """Turn a fresh node's winning threshold on the order into a word of a rule of its own."""
    node = growth.frontier.fresh[index]
    column, rule = best.column[node], best.rule[node]
    at, bits = index * order.size + order.first[column], 0
    _, n_bins = column_bins(growth, None, column)
    for bit in range(max(min(n_bins - 32 * word, 32), 0)):
        cell = at + 32 * word + bit
        right = order.ranks[cell] > rule >> 1 if order.keys[cell] != ABSENT else rule & 1 == 1
        bits |= (1 if right else 0) << bit
    growth.rules[(SET_RULE + node) * RULE_WORDS + word] = bits
