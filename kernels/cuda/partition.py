"""Sending entries to their nodes' children on a GPU."""

from ..formulas.fixed_point import entry_row
from ..formulas.walk import cell_at, goes_right
from ..formulas.work import count_chunks, find_chunk, reserve_places
from ..layout import Cells, Growth
from ..scalars import int64
from ..team import Team, lane, local_ints, my_warp_items, warp_first, warp_prefix, warp_rank
from .hardware import WARP_SIZE, count_bits

PER_LANE = 8
CHUNK_SIZE = PER_LANE * WARP_SIZE


def partition(team: Team, growth: Growth, cells: Cells) -> None:
    """A warp holds a chunk in registers, claims room with one atomic, and places it by ballot.

    A lane past the end of the chunk loads its last entry, so that no load waits on a branch.
    """
    held = local_ints(PER_LANE)
    for item in my_warp_items(team, count_chunks(growth)):
        chunk = find_chunk(growth, item, CHUNK_SIZE)
        size = chunk.end - chunk.begin
        for turn in range(PER_LANE):
            held[turn] = growth.entries[chunk.begin + min(turn * WARP_SIZE + lane(), size - 1)]
        sides = 0
        for turn in range(PER_LANE):
            cell = cell_at(cells, entry_row(held[turn]), chunk.column)
            real = int64(turn * WARP_SIZE + lane() < size)
            sides |= (goes_right(growth.rules, chunk.rule, cell) & real) << turn
        _, n_right = warp_prefix(count_bits(sides))
        left = right = 0
        if lane() == 0:
            left, right = reserve_places(growth, chunk.pair, size - n_right, n_right)
        left, right = warp_first(left), warp_first(right)
        for turn in range(PER_LANE):
            to_right = (sides >> turn) & 1 == 1
            rank, total = warp_rank(to_right)
            if turn * WARP_SIZE + lane() < size:
                growth.entries[right + rank if to_right else left + lane() - rank] = held[turn]
            left += WARP_SIZE - total
            right += total
