"""Sums of floats that come out the same in any order."""

from ..formulas.fixed_point import EXACT_BITS, SUM_SIZE, limbs, scale_for
from ..formulas.random import mix
from ..layout import N_SAMPLED, Cells, Pairs
from ..scalars import Ints, float_bits, int64
from ..team import (
    TALLY_SIZE,
    Team,
    add_to_tally,
    atomic_add,
    atomic_max,
    block_tally,
    clear_tally,
    lane,
    my_block_items,
    my_items,
    read_tally,
    sync_block,
    warp_max,
)
from .sampling import listed_row


def clear(team: Team, values: Ints, size: int) -> None:
    for index in my_items(team, size):
        values[index] = 0


def magnitude(value: float) -> int:
    return float_bits(value) & 0x7FFFFFFFFFFFFFFF


def report_largest(pairs: Pairs, first: int, second: int) -> None:
    first, second = warp_max(first), warp_max(second)
    if lane() == 0:
        atomic_max(pairs.largest, 0, first)
        atomic_max(pairs.largest, 1, second)


def find_largest(team: Team, pairs: Pairs, n_rows: int) -> None:
    first = second = 0
    for row in my_items(team, n_rows):
        first = max(first, magnitude(pairs.first[row]))
        second = max(second, magnitude(pairs.second[row]))
    report_largest(pairs, first, second)


def checksum_cells(team: Team, cells: Cells, total: Ints) -> None:
    """Add a hash of each row of a dense table, with its number, to `total`."""
    own = 0
    for row in my_items(team, cells.n_rows):
        digest = row
        for column in range(cells.n_columns):
            digest = mix(digest, int64(cells.values[row * cells.row_stride + column]))
        own += digest >> 32
    atomic_add(total, 0, own)


def _add(tally: Ints, sums: Ints, index: int, scaled: float) -> None:
    high, low = limbs(scaled)
    if index < TALLY_SIZE:
        add_to_tally(tally, index, high)
        add_to_tally(tally, index + 1, low)
    else:
        atomic_add(sums, index, high)
        atomic_add(sums, index + 1, low)


def _group_of(groups: Ints | None, row: int) -> int:
    return 0 if groups is None else int64(groups[row])


def sum_groups(
    team: Team,
    pairs: Pairs,
    groups: Ints | None,
    n_groups: int,
    listed: Ints | None,
    clock: Ints,
    sums: Ints,
) -> None:
    """Add each sampled row's pair to its group's sums.

    A block keeps the first groups in its own tally and adds that to `sums` at the end.
    """
    first_scale = scale_for(pairs.largest[0], EXACT_BITS)
    second_scale = scale_for(pairs.largest[1], EXACT_BITS)
    tally = block_tally()
    n_tallied = min(SUM_SIZE * n_groups, TALLY_SIZE)
    for index in my_block_items(n_tallied):
        clear_tally(tally, index)
    sync_block()
    for index in my_items(team, clock[N_SAMPLED]):
        row = listed_row(listed, index)
        start = SUM_SIZE * _group_of(groups, row)
        _add(tally, sums, start, pairs.first[row] * first_scale)
        _add(tally, sums, start + 2, pairs.second[row] * second_scale)
    sync_block()
    for index in my_block_items(n_tallied):
        amount = read_tally(tally, index)
        if amount != 0:
            atomic_add(sums, index, amount)
