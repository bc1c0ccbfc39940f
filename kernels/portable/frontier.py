"""Planning the steps of a tree on the device, so that the host need not look.

Each kernel here is one warp, and a lane takes a node. Every lane reads the counts, and lane 0
writes them back after a `sync_warp`.
"""

from ..formulas.fixed_point import MASS, SPARE_ENTRIES
from ..formulas.random import mix
from ..formulas.work import depth_of
from ..layout import (
    BEST_FIRST,
    BREADTH_FIRST,
    COLUMN,
    DEPTH,
    LEAF_RULE,
    LEFT,
    LINK_SIZE,
    N_FREE,
    N_FRESH,
    N_NODES,
    N_SAMPLED,
    N_SAMPLED_BY_ALL,
    NEXT_ITEM,
    OPEN_HEAD,
    OPEN_TAIL,
    OUTPUT,
    RULE,
    RUN_LENGTH,
    Frontier,
    Limits,
    Nodes,
    Splits,
)
from ..scalars import Ints, divide_up
from ..team import Team, lane, n_lanes, sync_warp, warp_prefix, warp_rank
from .heap import pop_best, push


def _link(nodes: Nodes, node: int, left: int, column: int, rule: int) -> None:
    nodes.links[LINK_SIZE * node + LEFT] = left
    nodes.links[LINK_SIZE * node + COLUMN] = column
    nodes.links[LINK_SIZE * node + RULE] = rule


def _make_leaf(nodes: Nodes, node: int, depth: int, path: int, gradient: int, hessian: int) -> None:
    _link(nodes, node, node, 0, LEAF_RULE)
    nodes.links[LINK_SIZE * node + DEPTH] = depth
    nodes.path[node] = path
    nodes.gradient[node], nodes.hessian[node] = gradient, hessian


def _run_length(n_rows: int, limits: Limits) -> int:
    return min(max(divide_up(n_rows, limits.runs_wanted), limits.shortest_run), limits.longest_run)


def start_tree(
    team: Team, nodes: Nodes, frontier: Frontier, limits: Limits, clock: Ints, largest: Ints
) -> None:
    """Advance the clock to the next output, and plan the root's histogram."""
    for index in range(lane(), limits.n_slots, n_lanes()):
        frontier.free_slots[index] = limits.n_slots - 1 - index
    if lane() == 0:
        clock[OUTPUT] += 1
        clock[N_SAMPLED_BY_ALL] = clock[N_SAMPLED]
        largest[0] = largest[1] = largest[MASS] = largest[MASS + 1] = 0
        _make_leaf(nodes, 0, 0, 0, 0, 0)
        nodes.begin[0], nodes.end[0], nodes.slot[0] = 0, clock[N_SAMPLED], 0
        counts = frontier.counts
        counts[N_NODES] = counts[N_FRESH] = 1
        counts[OPEN_HEAD] = counts[OPEN_TAIL] = counts[NEXT_ITEM] = 0
        counts[N_FREE] = limits.n_slots - 1
        most_entries = clock[N_SAMPLED] + 2 * largest[SPARE_ENTRIES]
        counts[RUN_LENGTH] = _run_length(most_entries, limits)
        frontier.fresh[0] = frontier.first_run[0] = 0
        frontier.first_run[1] = max(divide_up(most_entries, counts[RUN_LENGTH]), 1)


def _open_fresh_nodes(nodes: Nodes, best: Splits, frontier: Frontier, limits: Limits) -> None:
    """Queue the fresh nodes that have a split, and free the histograms that will not be used.

    When slots run short, open nodes give theirs up too; both their children are then summed.
    """
    counts = frontier.counts
    n_fresh, n_free, old_tail = counts[N_FRESH], counts[N_FREE], counts[OPEN_TAIL]
    shortfall = limits.reserved_slots - n_free
    tail = old_tail
    for first in range(0, n_fresh, n_lanes()):
        index = first + lane()
        node = frontier.fresh[min(index, n_fresh - 1)]
        opens = index < n_fresh and best.gain[node] > 0.0
        rank, total = warp_rank(opens)
        if opens:
            frontier.open_nodes[tail + rank] = node
        tail += total
        keeps = opens and index >= shortfall and depth_of(nodes, node) + 1 < limits.max_depth
        frees = index < n_fresh and not keeps
        rank, total = warp_rank(frees)
        if frees:
            frontier.free_slots[n_free + rank] = nodes.slot[node]
            nodes.slot[node] = -1
        n_free += total
    sync_warp()
    if lane() == 0:
        counts[N_FREE], counts[OPEN_TAIL] = n_free, tail
        if limits.order == BEST_FIRST and tail > 0:
            for index in range(old_tail, tail):
                push(frontier.open_nodes, index, best.gain)
            pop_best(frontier.open_nodes, tail, best.gain)


def _split(nodes: Nodes, best: Splits, node: int, left: int) -> None:
    depth, path = depth_of(nodes, node) + 1, nodes.path[node]
    gradient, hessian = best.left_gradient[node], best.left_hessian[node]
    _link(nodes, node, left, best.column[node], best.rule[node])
    _make_leaf(nodes, left, depth, mix(path, 0), gradient, hessian)
    gradient, hessian = nodes.gradient[node] - gradient, nodes.hessian[node] - hessian
    _make_leaf(nodes, left + 1, depth, mix(path, 1), gradient, hessian)


def split_batch(team: Team, nodes: Nodes, best: Splits, frontier: Frontier, limits: Limits) -> None:
    """Split the next open nodes, and plan the partition of those whose children may split."""
    _open_fresh_nodes(nodes, best, frontier, limits)
    sync_warp()
    counts = frontier.counts
    n_nodes, head, tail = counts[N_NODES], counts[OPEN_HEAD], counts[OPEN_TAIL]
    allowed = limits.max_leaves - ((n_nodes + 1) >> 1)
    size = min(tail - head, limits.batch_size, allowed)
    start = head if limits.order == BREADTH_FIRST else tail - size
    n_pairs = n_chunks = 0
    for first in range(0, size, n_lanes()):
        index = first + lane()
        node = frontier.open_nodes[start + min(index, size - 1)]
        left = n_nodes + 2 * index
        if index < size:
            _split(nodes, best, node, left)
        grows = index < size < allowed and depth_of(nodes, node) + 1 < limits.max_depth
        chunks = divide_up(nodes.end[node] - nodes.begin[node], limits.chunk_size) if grows else 0
        rank, total = warp_rank(grows)
        chunks_before, chunks = warp_prefix(chunks)
        if grows:
            pair = n_pairs + rank
            frontier.parents[pair], frontier.moved[pair] = node, 0
            frontier.first_chunk[pair] = n_chunks + chunks_before
            frontier.fresh[2 * pair], frontier.fresh[2 * pair + 1] = left, left + 1
        n_pairs += total
        n_chunks += chunks
    sync_warp()
    if lane() == 0:
        if size == allowed:
            head = tail = 0
        elif limits.order == BREADTH_FIRST:
            head += size
        else:
            tail -= size
        counts[OPEN_HEAD], counts[OPEN_TAIL] = head, tail
        counts[N_NODES], counts[N_FRESH], counts[NEXT_ITEM] = n_nodes + 2 * size, 2 * n_pairs, 0
        frontier.first_chunk[n_pairs] = n_chunks


def _lead(leads: Ints | None, pair: int, own: int) -> int:
    return own if leads is None else leads[pair]


def _rows_to_sum(nodes: Nodes, frontier: Frontier, index: int) -> int:
    """A fresh node's row count, or -1 if it is its parent's histogram minus its sibling's."""
    moved = frontier.moved[index >> 1]
    n_left, n_right = moved & 0xFFFFFFFF, moved >> 32
    larger_side = 0 if _lead(frontier.lead, index >> 1, n_left - n_right) > 0 else 1
    if (index & 1) == larger_side and nodes.slot[frontier.parents[index >> 1]] >= 0:
        return -1
    return n_right if index & 1 else n_left


def plan_histograms(team: Team, nodes: Nodes, frontier: Frontier, limits: Limits) -> None:
    """Give each fresh node its entries and a slot, and cut the rows to be summed into runs."""
    counts = frontier.counts
    n_fresh, n_free = counts[N_FRESH], counts[N_FREE]
    n_rows = 0
    for index in range(lane(), n_fresh, n_lanes()):
        n_rows += max(_rows_to_sum(nodes, frontier, index), 0)
    _, n_rows = warp_prefix(n_rows)
    run_length = _run_length(n_rows, limits)
    n_runs = 0
    for first in range(0, n_fresh, n_lanes()):
        index = first + lane()
        n_rows = _rows_to_sum(nodes, frontier, index) if index < n_fresh else -1
        summed = n_rows >= 0
        rank, total = warp_rank(summed)
        runs_before, runs = warp_prefix(max(divide_up(n_rows, run_length), 1) if summed else 0)
        if index < n_fresh:
            node, parent = frontier.fresh[index], frontier.parents[index >> 1]
            middle = nodes.begin[parent] + (frontier.moved[index >> 1] & 0xFFFFFFFF)
            nodes.begin[node] = middle if index & 1 else nodes.begin[parent]
            nodes.end[node] = nodes.end[parent] if index & 1 else middle
            slot = frontier.free_slots[n_free - 1 - rank] if summed else nodes.slot[parent]
            nodes.slot[node] = slot
            frontier.first_run[index] = n_runs + runs_before
        n_free -= total
        n_runs += runs
    sync_warp()
    if lane() == 0:
        counts[N_FREE], counts[RUN_LENGTH], counts[NEXT_ITEM] = n_free, run_length, 0
        frontier.first_run[n_fresh] = n_runs
