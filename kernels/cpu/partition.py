"""Sending entries to their nodes' children on the CPU."""

from ..formulas.fixed_point import entry_row
from ..formulas.walk import cell_at, goes_right
from ..formulas.work import count_chunks, find_chunk, reserve_places
from ..layout import LOOKAHEAD, MAX_BINS, Cells, Growth
from ..team import Team, local_ints, my_items
from .intrinsics import prefetch

CHUNK_SIZE = 2048


def partition(team: Team, growth: Growth, cells: Cells) -> None:
    """A thread sorts a chunk into two lists with no branch, then copies them into place."""
    entries = growth.entries
    sides, left, right = local_ints(MAX_BINS), local_ints(CHUNK_SIZE), local_ints(CHUNK_SIZE)
    for item in my_items(team, count_chunks(growth)):
        chunk = find_chunk(growth, item, CHUNK_SIZE)
        for cell in range(MAX_BINS):
            sides[cell] = goes_right(growth.rules, chunk.rule, cell)
        size, n_right = chunk.end - chunk.begin, 0
        for index in range(size):
            ahead = entry_row(entries[chunk.begin + index + LOOKAHEAD])
            prefetch(cells.values, ahead * cells.row_stride + chunk.column * cells.column_stride)
            entry = entries[chunk.begin + index]
            left[index - n_right] = right[n_right] = entry
            n_right += sides[cell_at(cells, entry_row(entry), chunk.column)]
        n_left = size - n_right
        left_place, right_place = reserve_places(growth, chunk.pair, n_left, n_right)
        for index in range(n_left):
            entries[left_place + index] = left[index]
        for index in range(n_right):
            entries[right_place + index] = right[index]
