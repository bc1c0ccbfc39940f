"""Ending a step: each fresh node's best split of all, and the next nodes to be split."""

from ..layout import N_FRESH, RULE_WORDS, SET_RULE, Growth, Limits, Splits
from ..scalars import float_bits, quotient
from ..team import Team, group_max, lane, my_block_items, n_lanes, n_warps, sync_block, warp_index
from .frontier import open_fresh_nodes, split_batch
from .leafwise import Queue, split_best_first
from .sets import LevelOrder, write_set_word
from .split import Search, propose
from .thresholds import Cut

NO_COLUMN = 1 << 62


def _pick_splits(growth: Growth, candidates: Splits, width: int, best: Splits) -> None:
    """The lowest column wins a tie. A node gets as many lanes as the block can spare."""
    n_fresh, n_threads = growth.frontier.counts[N_FRESH], n_warps() * n_lanes()
    size = n_lanes()
    while size > 1 and size * n_fresh > n_threads:
        size >>= 1
    thread = warp_index() * n_lanes() + lane()
    for first in range(0, n_fresh, quotient(n_threads, size)):
        if first + quotient(thread - lane(), size) >= n_fresh:
            break
        index, member = first + quotient(thread, size), thread & (size - 1)
        top, gain = 0, 0  # gains sort as their bits do
        for place in range(index * width + member, min(index + 1, n_fresh) * width, size):
            rival = float_bits(candidates.gain[place])
            if rival > gain or (
                rival == gain > 0 and candidates.column[place] < candidates.column[top]
            ):
                top, gain = place, rival
        highest = group_max(gain, size)
        column = candidates.column[top] if gain == highest > 0 else NO_COLUMN
        lowest = -group_max(-column, size)
        if column == lowest < NO_COLUMN:
            left = candidates.left_gradient[top], candidates.left_hessian[top]
            cut = Cut(candidates.gain[top], candidates.rule[top], left[0], left[1])
            propose(best, growth.frontier.fresh[index], column, cut)
        elif highest == 0 and member == 0 and index < n_fresh:
            best.gain[growth.frontier.fresh[index]] = 0.0


def _splits_a_set(order: LevelOrder, best: Splits, node: int) -> bool:
    return best.gain[node] > 0.0 and order.first[best.column[node]] >= 0


def _write_sets(growth: Growth, order: LevelOrder | None, best: Splits) -> None:
    if order is not None:
        fresh, n_fresh = growth.frontier.fresh, growth.frontier.counts[N_FRESH]
        for item in my_block_items(n_fresh * RULE_WORDS):
            index = quotient(item, RULE_WORDS)
            if _splits_a_set(order, best, fresh[index]):
                write_set_word(growth, order, best, index, item - index * RULE_WORDS)
        sync_block()
        for index in my_block_items(n_fresh):
            if _splits_a_set(order, best, fresh[index]):
                best.rule[fresh[index]] = SET_RULE + fresh[index]
        sync_block()


def choose_splits(
    team: Team, growth: Growth, search: Search, best: Splits, limits: Limits, queue: Queue | None
) -> None:
    """One block picks the splits, and then its first warp plans the next step."""
    _pick_splits(growth, search.candidates, search.sample.per_tree, best)
    sync_block()
    _write_sets(growth, search.order, best)
    if warp_index() == 0:
        open_fresh_nodes(growth.nodes, best, growth.frontier, limits)
        if queue is None:
            split_batch(growth.nodes, best, growth.frontier, limits)
        else:
            split_best_first(growth.nodes, best, growth.frontier, limits, queue)
