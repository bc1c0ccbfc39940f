"""Sending entries to their nodes' children on the CPU."""

from ..formulas.fixed_point import entry_row
from ..formulas.walk import cell_at, fetch_ahead
from ..formulas.work import count_chunks, find_chunk, reserve_places
from ..layout import Cells, Growth
from ..team import Team, local_ints, my_items
from .intrinsics import as_bytes
from .vectors import LANES, LOOKED_UP, PACKS_LANES, deal, find_sides

CHUNK_SIZE = 2048
CHUNK_WORDS = CHUNK_SIZE // 8


def partition(team: Team, growth: Growth, cells: Cells) -> None:
    """A thread finds the sides of a chunk, packs each into a list, and copies those into place."""
    entries = growth.entries
    left, right = local_ints(CHUNK_SIZE), local_ints(CHUNK_SIZE)
    sides = as_bytes(local_ints(CHUNK_WORDS))
    for item in my_items(team, count_chunks(growth)):
        chunk = find_chunk(growth, item, CHUNK_SIZE)
        size, n_right = chunk.end - chunk.begin, 0
        for index in range(size):
            fetch_ahead(cells, entries, chunk.begin + index, chunk.end, chunk.column)
            row = entry_row(entries[chunk.begin + index])
            sides[index] = cell_at(cells, row, chunk.column)
        for index in range(0, size, LOOKED_UP):
            find_sides(sides, index, sides, index, growth.rules, chunk.rule)
        packed = size & -LANES if PACKS_LANES else 0
        for index in range(0, packed, LANES):
            places = index - n_right, n_right
            n_right += deal((left, right), places, entries, chunk.begin + index, sides, index)
        for index in range(packed, size):
            left[index - n_right] = right[n_right] = entries[chunk.begin + index]
            n_right += sides[index] != 0
        n_left = size - n_right
        left_place, right_place = reserve_places(growth, chunk.pair, n_left, n_right)
        for index in range(n_left):
            entries[left_place + index] = left[index]
        for index in range(n_right):
            entries[right_place + index] = right[index]
