"""Finding the rows and memory that a work item of a step stands for."""

from typing import NamedTuple

from ..layout import COLUMN, DEPTH, LINK_SIZE, N_FRESH, RULE, RUN_LENGTH, UNCUT_ROWS, Growth, Nodes
from ..scalars import Ints, int64
from ..team import atomic_add


class Run(NamedTuple):
    """Entries of one node that are summed together."""

    begin: int
    end: int
    slot_start: int
    alone: bool  # the node has no other run, so its sums can be stored rather than added
    is_narrow: bool


class Chunk(NamedTuple):
    """Entries of one parent that are partitioned together."""

    begin: int
    end: int
    pair: int
    column: int
    rule: int


class Fresh(NamedTuple):
    """Where a fresh node's entries and histogram are."""

    begin: int
    end: int
    slot: int
    is_summed: bool  # else it is its parent's histogram minus its sibling's


def depth_of(nodes: Nodes, node: int) -> int:
    return int64(nodes.links[LINK_SIZE * node + DEPTH])


def _owner(first_items: Ints, n_owners: int, item: int) -> int:
    """The last owner whose first item is not after `item`."""
    low, high = 0, n_owners
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if first_items[middle] <= item else (low, middle)
    return low


def _lead(leads: Ints | None, pair: int, own: int) -> int:
    return own if leads is None else leads[pair]


def find_fresh(growth: Growth, index: int) -> Fresh:
    """From what the partition has moved. Of two children, the one with fewer rows is summed."""
    nodes, frontier = growth.nodes, growth.frontier
    if frontier.counts[N_FRESH] == 1:
        return Fresh(0, nodes.end[0], 0, True)
    pair = index >> 1
    parent, moved = frontier.parents[pair], frontier.moved[pair]
    n_left, n_right = moved & 0xFFFFFFFF, moved >> 32
    is_larger = (index & 1) ^ int64(_lead(frontier.lead, pair, n_left - n_right) > 0)
    begin = nodes.begin[parent] + (n_left if index & 1 else 0)
    end = begin + (n_right if index & 1 else n_left)
    is_summed = (is_larger == 0) | (nodes.slot[parent] < 0)
    return Fresh(begin, end, frontier.slots[2 * pair + is_larger], is_summed)


def is_uncut(growth: Growth, pair: int) -> bool:
    """Whether a GPU sums each of a parent's children in one go. The root is always cut."""
    nodes, frontier = growth.nodes, growth.frontier
    if frontier.counts[N_FRESH] == 1:
        return False
    parent = frontier.parents[pair]
    return nodes.end[parent] - nodes.begin[parent] <= frontier.counts[UNCUT_ROWS]


def note_fresh(growth: Growth, index: int) -> Fresh:
    """Write a child's place to its node."""
    nodes, node, fresh = growth.nodes, growth.frontier.fresh[index], find_fresh(growth, index)
    nodes.begin[node], nodes.end[node], nodes.slot[node] = fresh.begin, fresh.end, fresh.slot
    growth.frontier.summed[index] = fresh.is_summed
    return fresh


def buffer_of(growth: Growth, node: int) -> int:
    return (depth_of(growth.nodes, node) & 1) * growth.buffer_size


def _piece(growth: Growth, node: int, index: int, size: int) -> tuple[int, int]:
    buffer, begin = buffer_of(growth, node), growth.nodes.begin[node] + index * size
    return buffer + begin, buffer + min(begin + size, growth.nodes.end[node])


def count_runs(growth: Growth) -> int:
    return growth.frontier.first_run[growth.frontier.counts[N_FRESH]]


def find_run(growth: Growth, index: int) -> Run:
    frontier = growth.frontier
    owner = _owner(frontier.first_run, frontier.counts[N_FRESH], index)
    node, first = frontier.fresh[owner], frontier.first_run[owner]
    begin, end = _piece(growth, node, index - first, frontier.counts[RUN_LENGTH])
    alone = frontier.first_run[owner + 1] == first + 1
    slot = growth.nodes.slot[node]
    return Run(begin, end, slot * growth.slot_size, alone, frontier.narrow[slot] != 0)


def column_bins(growth: Growth, columns: Ints | None, position: int) -> tuple[int, int]:
    """Where a column's sums start within a slot, and how many bins it has."""
    column = position if columns is None else columns[position]
    return 2 * growth.first_bin[column], growth.first_bin[column + 1] - growth.first_bin[column]


def count_chunks(growth: Growth) -> int:
    return growth.frontier.first_chunk[growth.frontier.counts[N_FRESH] >> 1]


def find_chunk(growth: Growth, index: int, size: int) -> Chunk:
    frontier, links = growth.frontier, growth.nodes.links
    pair = _owner(frontier.first_chunk, frontier.counts[N_FRESH] >> 1, index)
    node = frontier.parents[pair]
    begin, end = _piece(growth, node, index - frontier.first_chunk[pair], size)
    link = LINK_SIZE * node
    return Chunk(begin, end, pair, int64(links[link + COLUMN]), int64(links[link + RULE]))


def reserve_places(growth: Growth, pair: int, n_left: int, n_right: int) -> tuple[int, int]:
    """Claim room in the other buffer: left from the front of the range, right from its back.

    Chunks land in whichever order they arrive, which integer sums do not notice.
    """
    node = growth.frontier.parents[pair]
    buffer = growth.buffer_size - buffer_of(growth, node)
    moved = atomic_add(growth.frontier.moved, pair, n_left + (n_right << 32))
    left = growth.nodes.begin[node] + (moved & 0xFFFFFFFF)
    right = growth.nodes.end[node] - (moved >> 32) - n_right
    return buffer + left, buffer + right
