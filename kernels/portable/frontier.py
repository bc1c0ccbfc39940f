"""Planning the steps of a tree on the device, so that the host need not look.

One warp does it, and a lane takes a node. Every lane reads the counts, and lane 0 writes them back
after a `sync_warp`.
"""

from ..formulas.fixed_point import SPARE_ENTRIES
from ..formulas.random import mix
from ..formulas.work import depth_of, find_fresh, note_fresh
from ..layout import (
    BEST_FIRST,
    BREADTH_FIRST,
    COLUMN,
    DEPTH,
    FIRST_OUTPUT,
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
    ROUND,
    RULE,
    RUN_LENGTH,
    UNCUT_ROWS,
    Frontier,
    Growth,
    Limits,
    Nodes,
    Splits,
)
from ..scalars import Ints, divide_up, int64, quotient
from ..team import Team, lane, n_lanes, sync_warp, warp_prefix, warp_rank, warp_sum


def write_link(links: Ints, node: int, left: int, column: int, rule: int) -> None:
    links[LINK_SIZE * node + LEFT] = left
    links[LINK_SIZE * node + COLUMN] = column
    links[LINK_SIZE * node + RULE] = rule


def write_leaf(links: Ints, node: int, depth: int) -> None:
    write_link(links, node, node, 0, LEAF_RULE)
    links[LINK_SIZE * node + DEPTH] = depth


def _make_leaf(nodes: Nodes, node: int, depth: int, path: int, gradient: int, hessian: int) -> None:
    write_leaf(nodes.links, node, depth)
    nodes.path[node] = path
    nodes.gradient[node], nodes.hessian[node] = gradient, hessian


def _run_length(n_rows: int, limits: Limits) -> int:
    return min(max(divide_up(n_rows, limits.runs_wanted), limits.shortest_run), limits.longest_run)


def start_tree(
    team: Team, growth: Growth, limits: Limits, draw: Ints, clock: Ints, step: int, largest: Ints
) -> None:
    """Set the tree's clock by the sampler's, `step` outputs on, and plan the root's histogram."""
    nodes, frontier = growth.nodes, growth.frontier
    for index in range(lane(), limits.n_slots, n_lanes()):
        frontier.free_slots[index] = limits.n_slots - 1 - index
    if lane() == 0:
        clock[OUTPUT] = clock[OUTPUT] + step if clock[ROUND] == draw[ROUND] else clock[FIRST_OUTPUT]
        clock[ROUND], n_sampled = draw[ROUND], draw[N_SAMPLED]
        clock[N_SAMPLED] = clock[N_SAMPLED_BY_ALL] = n_sampled
        for index in range(SPARE_ENTRIES):
            largest[index] = 0
        _make_leaf(nodes, 0, 0, 0, 0, 0)
        nodes.begin[0], nodes.end[0], nodes.slot[0] = 0, n_sampled, 0
        counts = frontier.counts
        counts[N_NODES] = counts[N_FRESH] = frontier.summed[0] = 1
        counts[OPEN_HEAD] = counts[OPEN_TAIL] = counts[NEXT_ITEM] = 0
        counts[N_FREE] = limits.n_slots - 1
        most_entries = n_sampled + 2 * largest[SPARE_ENTRIES]
        counts[RUN_LENGTH] = _run_length(most_entries, limits)
        frontier.narrow[0] = most_entries <= limits.narrow_rows
        frontier.fresh[0] = frontier.first_run[0] = 0
        frontier.first_run[1] = max(divide_up(most_entries, counts[RUN_LENGTH]), 1)


def has_growing_children(nodes: Nodes, node: int, limits: Limits) -> bool:
    return depth_of(nodes, node) + 1 < limits.max_depth


def open_fresh_nodes(nodes: Nodes, best: Splits, frontier: Frontier, limits: Limits) -> None:
    """Queue the fresh nodes that have a split, and free the histograms that will not be used.

    When slots run short, open nodes give theirs up too; both their children are then summed.
    """
    counts = frontier.counts
    n_fresh, n_free, tail = counts[N_FRESH], counts[N_FREE], counts[OPEN_TAIL]
    shortfall = limits.reserved_slots - n_free
    for first in range(0, n_fresh, n_lanes()):
        index = first + lane()
        node = frontier.fresh[min(index, n_fresh - 1)]
        opens = index < n_fresh and best.gain[node] > 0.0
        rank, total = warp_rank(opens and limits.order != BEST_FIRST)
        if opens and total:
            frontier.open_nodes[tail + rank] = node
        tail += total
        keeps = opens and index >= shortfall and has_growing_children(nodes, node, limits)
        frees = index < n_fresh and not keeps
        rank, total = warp_rank(frees)
        if frees:
            frontier.free_slots[n_free + rank] = nodes.slot[node]
            nodes.slot[node] = -1
        n_free += total
    sync_warp()
    if lane() == 0:
        counts[N_FREE], counts[OPEN_TAIL] = n_free, tail
    sync_warp()


def split_node(nodes: Nodes, best: Splits, node: int, left: int) -> None:
    depth, path = depth_of(nodes, node) + 1, nodes.path[node]
    gradient, hessian = best.left_gradient[node], best.left_hessian[node]
    write_link(nodes.links, node, left, best.column[node], best.rule[node])
    _make_leaf(nodes, left, depth, mix(path, 0), gradient, hessian)
    gradient, hessian = nodes.gradient[node] - gradient, nodes.hessian[node] - hessian
    _make_leaf(nodes, left + 1, depth, mix(path, 1), gradient, hessian)


def plan_partition(nodes: Nodes, frontier: Frontier, limits: Limits, start: int, size: int) -> None:
    """Of some open nodes that have been split, take those whose children may split in turn."""
    counts = frontier.counts
    n_free, n_pairs, n_chunks = counts[N_FREE], 0, 0
    for first in range(0, size, n_lanes()):
        index = first + lane()
        node = frontier.open_nodes[start + min(index, size - 1)]
        grows = index < size and has_growing_children(nodes, node, limits)
        n_rows = nodes.end[node] - nodes.begin[node]
        chunks = divide_up(n_rows, limits.chunk_size) if grows else 0
        rank, total = warp_rank(grows)
        lacks_slot = grows and nodes.slot[node] < 0
        extra_before, extra = warp_rank(lacks_slot)
        chunks_before, chunks = warp_prefix(chunks)
        if grows:
            pair, left = n_pairs + rank, int64(nodes.links[LINK_SIZE * node + LEFT])
            frontier.parents[pair], frontier.moved[pair] = node, 0
            frontier.first_chunk[pair] = n_chunks + chunks_before
            frontier.fresh[2 * pair], frontier.fresh[2 * pair + 1] = left, left + 1
            free = n_free - 1 - rank - extra_before
            frontier.slots[2 * pair] = frontier.free_slots[free]
            own = frontier.free_slots[free - 1] if lacks_slot else nodes.slot[node]
            frontier.slots[2 * pair + 1] = own
            frontier.narrow[frontier.free_slots[free]] = n_rows >> 1 <= limits.narrow_rows
            if lacks_slot:
                frontier.narrow[own] = n_rows <= limits.narrow_rows
        n_pairs, n_chunks, n_free = n_pairs + total, n_chunks + chunks, n_free - total - extra
    sync_warp()
    if lane() == 0:
        counts[N_FRESH], counts[N_FREE], frontier.first_chunk[n_pairs] = (
            2 * n_pairs,
            n_free,
            n_chunks,
        )
        share = quotient(n_chunks * limits.chunk_size, 2 * limits.runs_wanted)
        counts[UNCUT_ROWS] = min(max(share, 2 * limits.shortest_run), limits.longest_run)


def split_batch(nodes: Nodes, best: Splits, frontier: Frontier, limits: Limits) -> None:
    """Split the next open nodes, by depth."""
    counts = frontier.counts
    n_nodes, head, tail = counts[N_NODES], counts[OPEN_HEAD], counts[OPEN_TAIL]
    allowed = limits.max_leaves - ((n_nodes + 1) >> 1)
    size = min(tail - head, limits.batch_size, allowed)
    start = head if limits.order == BREADTH_FIRST else tail - size
    for index in range(lane(), size, n_lanes()):
        split_node(nodes, best, frontier.open_nodes[start + index], n_nodes + 2 * index)
    sync_warp()
    plan_partition(nodes, frontier, limits, start, size if size < allowed else 0)
    if lane() == 0:
        if size == allowed:
            head = tail = 0
        elif limits.order == BREADTH_FIRST:
            head += size
        else:
            tail -= size
        counts[OPEN_HEAD], counts[OPEN_TAIL], counts[N_NODES] = head, tail, n_nodes + 2 * size


def plan_runs(team: Team, growth: Growth, limits: Limits) -> None:
    """After a partition, cut the rows to be summed into runs."""
    frontier, n_rows = growth.frontier, 0
    n_fresh = frontier.counts[N_FRESH]
    for index in range(lane(), n_fresh, n_lanes()):
        fresh = note_fresh(growth, index)
        n_rows += fresh.end - fresh.begin if fresh.is_summed else 0
    run_length, n_runs = _run_length(warp_sum(n_rows), limits), 0
    for first in range(0, n_fresh, n_lanes()):
        index = first + lane()
        fresh = find_fresh(growth, min(index, n_fresh - 1))
        own = max(divide_up(fresh.end - fresh.begin, run_length), 1)
        runs_before, runs = warp_prefix(own if index < n_fresh and fresh.is_summed else 0)
        if index < n_fresh:
            frontier.first_run[index] = n_runs + runs_before
        n_runs += runs
    if lane() == 0:
        frontier.counts[RUN_LENGTH], frontier.counts[NEXT_ITEM] = run_length, 0
        frontier.first_run[n_fresh] = n_runs
