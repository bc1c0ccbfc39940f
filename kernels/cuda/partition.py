"""Sending entries to their nodes' children on a GPU."""

from ..formulas.fixed_point import entry_row
from ..formulas.walk import cell_at, goes_right
from ..formulas.work import Chunk, count_chunks, find_chunk, is_uncut, reserve_places
from ..layout import N_FRESH, SET_RULE, Cells, Growth, Sparsity
from ..portable.clearing import clear_piece, count_pieces
from ..scalars import Ints, int64, quotient, uint32
from ..team import (
    Team,
    atomic_add,
    is_leader,
    lane,
    local_ints,
    my_warp_items,
    sync_block,
    typed_like,
    warp_first,
    warp_index,
)
from .hardware import BLOCK_SIZE, WARP_SIZE, ballot, count_bits, shared_array, skip_bytes

PER_LANE = 8
PER_WARP = PER_LANE * WARP_SIZE
CHUNK_SIZE = PER_LANE * BLOCK_SIZE

_board = shared_array(6)  # the block's counts, then as int64 its places on each side


def _clear_slots(team: Team, growth: Growth, sparsity: Sparsity | None) -> None:
    """Those that several blocks of the histogram kernel may add to."""
    if sparsity is None:
        frontier, n_pieces = growth.frontier, count_pieces(growth)
        for item in my_warp_items(team, (frontier.counts[N_FRESH] >> 1) * n_pieces):
            pair = quotient(item, n_pieces)
            n_summed = 2 if growth.nodes.slot[frontier.parents[pair]] < 0 else 1
            for side in range(0 if is_uncut(growth, pair) else n_summed):
                clear_piece(growth, frontier.slots[2 * pair + side], item - pair * n_pieces)


def _vote(
    growth: Growth, cells: Cells, chunk: Chunk, begin: int, size: int, held: Ints, votes: Ints
) -> int:
    """Load a warp's entries, and for each turn set a bit for each lane that goes right.

    Returns their number. A lane past the end loads the last, so that no load waits on a branch.
    """
    entries, bins, n_right = skip_bytes(growth.entries, 8 * begin), local_ints(PER_LANE), 0
    for turn in range(PER_LANE):
        held[turn] = entries[min(lane() + turn * WARP_SIZE, size - 1)]
    for turn in range(PER_LANE):
        bins[turn] = cell_at(cells, entry_row(held[turn]), chunk.column)
    for turn in range(PER_LANE):
        to_right = goes_right(growth.rules, chunk.rule, bins[turn]) == 1
        votes[turn] = ballot(to_right & (lane() < size - turn * WARP_SIZE))
        n_right += count_bits(votes[turn])
    return n_right


def _place(entries: Ints, left: int, right: int, size: int, held: Ints, votes: Ints) -> None:
    left_side, right_side = skip_bytes(entries, 8 * (left + lane())), skip_bytes(entries, 8 * right)
    n_before = 0
    for turn in range(PER_LANE):
        rank = n_before + count_bits(votes[turn] & ((1 << lane()) - 1))
        if lane() < size - turn * WARP_SIZE:
            if votes[turn] & (1 << lane()):
                right_side[rank] = held[turn]
            else:
                left_side[turn * WARP_SIZE - rank] = held[turn]
        n_before += count_bits(votes[turn])


def partition(team: Team, growth: Growth, cells: Cells) -> None:
    """A block holds a chunk in registers, claims room with one atomic, and places it by ballot."""
    _clear_slots(team, growth, cells.sparsity)
    entries, board = growth.entries, _board()
    held, votes, places = local_ints(PER_LANE), local_ints(PER_LANE), typed_like(board, entries)
    if is_leader():
        board[0] = 0
    sync_block()
    for item in range(team.block, count_chunks(growth), team.n_blocks):
        chunk = find_chunk(growth, item, CHUNK_SIZE)
        begin = chunk.begin + warp_index() * PER_WARP
        size, before = min(chunk.end - begin, PER_WARP), 0
        is_usual = size == PER_WARP and chunk.rule < SET_RULE  # and gets code of its own
        if size > 0:
            if is_usual:
                n_right = _vote(growth, cells, chunk, begin, PER_WARP, held, votes)
            else:
                n_right = _vote(growth, cells, chunk, begin, size, held, votes)
            if lane() == 0:
                before = int64(atomic_add(board, 0, uint32(size - n_right + (n_right << 16))))
        sync_block()
        if is_leader():
            counts, board[0] = int64(board[0]), 0
            places[1], places[2] = reserve_places(growth, chunk.pair, counts & 0xFFFF, counts >> 16)
        sync_block()
        before = warp_first(before)
        left, right = places[1] + (before & 0xFFFF), places[2] + (before >> 16)
        if is_usual:
            _place(entries, left, right, PER_WARP, held, votes)
        elif size > 0:
            _place(entries, left, right, size, held, votes)
