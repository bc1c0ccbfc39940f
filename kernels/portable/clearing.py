"""Zeroing the slots that histograms are about to be added to."""

from ..layout import N_FRESH, Growth
from ..scalars import quotient
from ..team import Team, lane, my_warp_items, n_lanes

PIECE = 2048  # elements of a slot, for one warp


def count_pieces(growth: Growth) -> int:
    return quotient(growth.slot_size + PIECE - 1, PIECE)


def clear_piece(growth: Growth, slot: int, piece: int) -> None:
    start = slot * growth.slot_size + piece * PIECE
    size = growth.slot_size >> growth.frontier.narrow[slot]
    for at in range(lane(), min(PIECE, size - piece * PIECE), n_lanes()):
        growth.histograms[start + at] = 0


def clear_histograms(team: Team, growth: Growth, fewest_runs: int) -> None:
    """Of the fresh nodes that have so many runs."""
    frontier, n_pieces = growth.frontier, count_pieces(growth)
    for item in my_warp_items(team, frontier.counts[N_FRESH] * n_pieces):
        index = quotient(item, n_pieces)
        if frontier.first_run[index + 1] - frontier.first_run[index] >= fewest_runs:
            clear_piece(growth, growth.nodes.slot[frontier.fresh[index]], item - index * n_pieces)
