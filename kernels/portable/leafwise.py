"""Growing a tree best leaf first, many leaves a step.

A split is *taken* when its turn comes: the highest gain first, and of equal gains the older node.
Taking stops at a split whose children have not been searched. So as not to spend a step on each,
a step also makes the splits that look likely to be taken. They only save steps: the tree, which
is written apart, holds what was taken and is the same with or without them.
"""

from typing import NamedTuple

from ..formulas.walk import is_split
from ..formulas.work import depth_of
from ..layout import LEFT, LINK_SIZE, N_FRESH, N_NODES, Frontier, Limits, Nodes, Shape, Splits
from ..scalars import Floats, Ints, float_bits, int64
from ..team import lane, n_lanes, sync_warp, warp_rank, warp_sum
from .frontier import has_growing_children, plan_partition, split_node, write_leaf, write_link

# Further elements of the tree's counts. `LAST` is the split whose children are yet to be queued.
HEAP_SIZE, LAST, N_TREE_COUNTS = 1, 2, 3
PROMISE_BITS = 18  # the exponent and the first bits of a gain
TAKEN = 1 << PROMISE_BITS


class Queue(NamedTuple):
    heap: Ints  # of nodes
    age: Ints  # for each node, its number in the tree
    promise: Ints  # the least gain on the way to it from what is taken; 0 if it has no split
    most_ahead: int  # splits that are made and not taken
    tree: Shape


def _comes_first(node: int, other: int, gain: Floats, age: Ints) -> bool:
    return gain[node] > gain[other] or (gain[node] == gain[other] and age[node] < age[other])


def _push(queue: Queue, gain: Floats, node: int) -> None:
    heap, index = queue.heap, queue.tree.counts[HEAP_SIZE]
    if gain[node] > 0.0:
        queue.tree.counts[HEAP_SIZE] += 1
        while index > 0 and _comes_first(node, heap[(index - 1) >> 1], gain, queue.age):
            heap[index] = heap[(index - 1) >> 1]
            index = (index - 1) >> 1
        heap[index] = node


def _pop(queue: Queue, gain: Floats) -> int:
    heap, size = queue.heap, queue.tree.counts[HEAP_SIZE] - 1
    top, node, index = heap[0], heap[size], 0
    while 2 * index + 1 < size:
        child = 2 * index + 1
        if child + 1 < size and _comes_first(heap[child + 1], heap[child], gain, queue.age):
            child += 1
        if _comes_first(node, heap[child], gain, queue.age):
            break
        heap[index] = heap[child]
        index = child
    heap[index], queue.tree.counts[HEAP_SIZE] = node, size
    return top


def _make(nodes: Nodes, best: Splits, queue: Queue, node: int, left: int) -> None:
    split_node(nodes, best, node, left)
    for child in range(left, left + 2):
        best.gain[child], queue.promise[child] = 0.0, 0


def _take_splits(
    nodes: Nodes, best: Splits, frontier: Frontier, limits: Limits, queue: Queue
) -> None:
    """Leave in `LAST` the split that taking stops at, or -1 if the tree is finished."""
    tree, counts = queue.tree, queue.tree.counts
    if frontier.counts[N_FRESH] == 1:
        counts[N_NODES], counts[HEAP_SIZE], counts[LAST], queue.age[0] = 1, 0, -1, 0
        write_leaf(tree.links, 0, 0)
        _push(queue, best.gain, 0)
    node = counts[LAST]
    while counts[N_NODES] < 2 * limits.max_leaves - 1:
        left = int64(nodes.links[LINK_SIZE * max(node, 0) + LEFT])
        for child in range(left, left + 2 if node >= 0 else left):
            _push(queue, best.gain, child)
        if counts[HEAP_SIZE] == 0:
            break
        node, number = _pop(queue, best.gain), counts[N_NODES]
        is_new = not is_split(nodes.links, node)
        if is_new:
            _make(nodes, best, queue, node, frontier.counts[N_NODES])
            frontier.counts[N_NODES] += 2
        write_link(tree.links, queue.age[node], number, best.column[node], best.rule[node])
        tree.gain[queue.age[node]], queue.promise[node] = best.gain[node], TAKEN
        for side in range(2):
            write_leaf(tree.links, number + side, depth_of(nodes, node) + 1)
            queue.age[int64(nodes.links[LINK_SIZE * node + LEFT]) + side] = number + side
        counts[N_NODES] = number + 2
        is_full = number + 2 == 2 * limits.max_leaves - 1
        if is_new and has_growing_children(nodes, node, limits) and not is_full:
            counts[LAST] = frontier.open_nodes[0] = node
            return
    counts[LAST] = -1


def _can_make(nodes: Nodes, node: int, limits: Limits) -> bool:
    return not is_split(nodes.links, node) and has_growing_children(nodes, node, limits)


def _least_promise(nodes: Nodes, n_nodes: int, limits: Limits, queue: Queue, room: int) -> int:
    """The highest promise at which the known splits fill the tree, or the unmade ones `room`."""
    least = 0
    for bit in range(PROMISE_BITS - 1, -1 if n_nodes > min(limits.max_leaves, room) else 99, -1):
        trial, count = least | (1 << bit), 0
        for node in range(lane(), n_nodes, n_lanes()):
            if queue.promise[node] >= trial:
                count += 1 + (int64(_can_make(nodes, node, limits)) << 32)
        count = warp_sum(count)
        if count & 0xFFFFFFFF >= limits.max_leaves - 1 or count >> 32 >= room:
            least = trial
    return max(least, 1)


def _make_ahead(
    nodes: Nodes, best: Splits, frontier: Frontier, limits: Limits, queue: Queue
) -> int:
    """Make the likeliest splits, and list them after the one that is awaited."""
    n_nodes, size = frontier.counts[N_NODES], 0
    n_ahead = (n_nodes - queue.tree.counts[N_NODES]) >> 1
    room = min(queue.most_ahead - n_ahead, limits.batch_size - 1)
    if room > 0:
        least = _least_promise(nodes, n_nodes, limits, queue, room)
        for first in range(0, n_nodes, n_lanes()):
            node = first + lane()
            wanted = node < n_nodes and queue.promise[node] >= least
            wanted = wanted and _can_make(nodes, node, limits)
            rank, total = warp_rank(wanted)
            if wanted and size + rank < room:
                frontier.open_nodes[1 + size + rank] = node
            size = min(size + total, room)
        sync_warp()
        for index in range(lane(), size, n_lanes()):
            _make(nodes, best, queue, frontier.open_nodes[1 + index], n_nodes + 2 * index)
        if lane() == 0:
            frontier.counts[N_NODES] = n_nodes + 2 * size
        sync_warp()
    return size


def split_best_first(
    nodes: Nodes, best: Splits, frontier: Frontier, limits: Limits, queue: Queue
) -> None:
    n_fresh = frontier.counts[N_FRESH]
    if n_fresh == 0:
        return
    for index in range(lane(), n_fresh, n_lanes()):
        node = frontier.fresh[index]
        above = queue.promise[frontier.parents[index >> 1]] if n_fresh > 1 else TAKEN
        queue.promise[node] = min(float_bits(best.gain[node]) >> (63 - PROMISE_BITS), above)
    sync_warp()
    if lane() == 0:
        _take_splits(nodes, best, frontier, limits, queue)
    sync_warp()
    size = 0
    if queue.tree.counts[LAST] >= 0:
        size = 1 + _make_ahead(nodes, best, frontier, limits, queue)
    plan_partition(nodes, frontier, limits, 0, size)
