"""Choosing each round's rows and each tree's columns."""

from typing import NamedTuple

from ..formulas.random import (
    LEVEL_COLUMNS,
    NODE_COLUMNS,
    ROW_SAMPLE,
    TREE_COLUMNS,
    mix,
    permutation,
    permute,
    permute_grid,
    round_key,
    row_number,
    tree_key,
)
from ..formulas.work import depth_of
from ..layout import N_FRESH, N_SAMPLED, ROUND, Cells, ColumnSample, Growth
from ..scalars import Ints, divide_up, int64
from ..team import (
    Team,
    atomic_add,
    lane,
    my_items,
    my_warp_items,
    n_lanes,
    warp_first,
    warp_rank,
    warp_sum,
)

UNDECIDED = 2


class Draw(NamedTuple):
    """Exactly `size` of `total` rows: those that the round's shuffle puts first."""

    total: int
    numbers: Ints | None
    size: int
    seed: int


def start_round(team: Team, clock: Ints, n_listed: int) -> None:
    """Advance the clock. `n_listed` is the size of a sample that is not drawn again."""
    if lane() == 0:
        clock[ROUND] += 1
        clock[N_SAMPLED] = n_listed


def _mark(mask: Ints, rows: range, draw: Draw, clock: Ints) -> None:
    shuffle = permutation(round_key(draw.seed, ROW_SAMPLE, clock[ROUND]), draw.total)
    # Few rows need a second pass through the network, and without them this loop vectorises.
    for row in rows:
        place = permute_grid(shuffle, row_number(draw.numbers, row))
        mask[row] = int64(place < draw.size) + UNDECIDED * int64(place >= draw.total)
    for row in rows:
        if mask[row] == UNDECIDED:
            mask[row] = permute(shuffle, row_number(draw.numbers, row)) < draw.size


def mark_sample(team: Team, mask: Ints, n_rows: int, draw: Draw, clock: Ints) -> None:
    _mark(mask, my_items(team, n_rows), draw, clock)


def spread_marks(team: Team, query_mask: Ints, queries: Ints, n_rows: int, mask: Ints) -> None:
    """Mark the rows of the marked queries."""
    for row in my_items(team, n_rows):
        mask[row] = query_mask[queries[row]]


def log_sample(
    team: Team, mask: Ints, n_rows: int, log: Ints, first: int, last: int, clock: Ints
) -> None:
    """Keep the marks of rounds `first` to `last` as bits, the first row in a byte's top bit."""
    n_bytes = divide_up(n_rows, 8)
    for index in my_items(team, n_bytes if clock[ROUND] < last else 0):
        bits = 0
        for bit in range(min(n_rows - 8 * index, 8)):
            bits |= int64(mask[8 * index + bit]) << (7 - bit)
        log[(clock[ROUND] - first) * n_bytes + index] = bits


def list_sample(
    team: Team, mask: Ints, n_rows: int, draw: Draw | None, listed: Ints, clock: Ints, size: int
) -> None:
    """A warp counts a chunk's marked rows, claims room for them, and writes them in order.

    Given a draw, it marks them first. A lone lane writes every row, to save a branch; the next
    marked one overwrites the others.
    """
    for chunk in my_warp_items(team, divide_up(n_rows, size)):
        begin = chunk * size
        end = min(begin + size, n_rows)
        if draw is not None:
            _mark(mask, range(begin + lane(), end, n_lanes()), draw, clock)
        count = 0
        for row in range(begin + lane(), end, n_lanes()):
            count += int64(mask[row])
        count = warp_sum(count)
        place = warp_first(atomic_add(clock, N_SAMPLED, count) if lane() == 0 else 0)
        row, last = begin + lane(), place + count
        while place < last:
            marked = (n_lanes() == 1 or row < end) and mask[row] == 1
            rank, total = warp_rank(marked)
            if marked or n_lanes() == 1:
                listed[place + rank] = row
            row, place = row + n_lanes(), place + total


def shuffle_rows(
    team: Team, out: Ints, size: int, n_rows: int, numbers: Ints | None, seed: int, purpose: int
) -> None:
    """Where a shuffle of `n_rows` sends some row numbers, by default the first `size`."""
    shuffle = permutation(round_key(seed, purpose, 0), n_rows)
    for index in my_items(team, size):
        out[index] = permute(shuffle, row_number(numbers, index))


def sample_columns(team: Team, sample: ColumnSample, seed: int, clock: Ints) -> None:
    shuffle = permutation(tree_key(seed, TREE_COLUMNS, clock), sample.n_columns)
    for position in my_items(team, sample.per_tree):
        sample.columns[position] = permute(shuffle, position)


def offer_columns(
    team: Team, growth: Growth, sample: ColumnSample, seed: int, clock: Ints, offered: Ints
) -> None:
    """Mark which of its tree's columns each fresh node may use: a sample of its level's sample."""
    for item in my_items(team, growth.frontier.counts[N_FRESH] * sample.per_tree):
        node, position = growth.frontier.fresh[item // sample.per_tree], item % sample.per_tree
        if sample.per_level < sample.per_tree:
            key = mix(tree_key(seed, LEVEL_COLUMNS, clock), depth_of(growth.nodes, node))
            position = permute(permutation(key, sample.per_tree), position)
        if sample.per_node < sample.per_level and position < sample.per_level:
            key = mix(tree_key(seed, NODE_COLUMNS, clock), growth.nodes.path[node])
            position = permute(permutation(key, sample.per_level), position)
        offered[item] = position < sample.per_node


def listed_row(listed: Ints | None, index: int) -> int:
    """A row of the sample. With no list, the sample is every row."""
    return index if listed is None else int64(listed[index])


def gather_columns(
    team: Team, cells: Cells, columns: Ints, gathered: Cells, listed: Ints | None, clock: Ints
) -> None:
    """Copy the tree's columns of the sampled rows side by side. A warp takes a row."""
    for index in my_warp_items(team, clock[N_SAMPLED]):
        row = listed_row(listed, index)
        source, target = row * cells.row_stride, row * gathered.row_stride
        for position in range(lane(), gathered.n_columns, n_lanes()):
            gathered.values[target + position] = cells.values[source + columns[position]]
