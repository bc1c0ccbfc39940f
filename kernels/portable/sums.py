"""Sums of floats that come out the same in any order."""

from typing import NamedTuple

from ..formulas.fixed_point import EXACT_BITS, SUM_SIZE, limbs, magnitude, scale_for
from ..layout import N_SAMPLED, OUTPUT, Pairs, Summing
from ..scalars import Floats, Ints, int64
from ..team import (
    TALLY_SIZE,
    Team,
    add_to_tally,
    add_total,
    atomic_add,
    block_tally,
    clear_tally,
    my_block_items,
    my_items,
    raise_largest,
    read_tally,
    sync_block,
)
from .gradients import pair_at
from .sampling import listed_row


class Fixed(NamedTuple):
    """What is read once for all rows."""

    output: int
    scales: tuple[float, float]


def clear(team: Team, values: Ints, size: int) -> None:
    for index in my_items(team, size):
        values[index] = 0


def copy_values(team: Team, source: Floats, target: Floats, size: int) -> None:
    for index in my_items(team, size):
        target[index] = source[index]


def find_largest(team: Team, pairs: Pairs, n_rows: int) -> None:
    first = second = 0
    for row in my_items(team, n_rows):
        first = max(first, magnitude(pairs.first[row]))
        second = max(second, magnitude(pairs.second[row]))
    raise_largest(pairs.largest, 0, first)
    raise_largest(pairs.largest, 1, second)


def _add(tally: Ints, sums: Ints, index: int, scaled: float) -> None:
    high, low = limbs(scaled)
    if index < TALLY_SIZE:
        add_to_tally(tally, index, high)
        add_to_tally(tally, index + 1, low)
    else:
        atomic_add(sums, index, high)
        atomic_add(sums, index + 1, low)


def _scales(pairs: Pairs) -> tuple[float, float]:
    return scale_for(pairs.largest[0], EXACT_BITS), scale_for(pairs.largest[1], EXACT_BITS)


def sum_rows(team: Team, pairs: Pairs, n_rows: int, sums: Ints) -> None:
    """As `sum_groups`, for one group of all the rows."""
    scales, totals = _scales(pairs), (0, 0, 0, 0)
    for row in my_items(team, n_rows):
        own = limbs(pairs.first[row] * scales[0]) + limbs(pairs.second[row] * scales[1])
        totals = totals[0] + own[0], totals[1] + own[1], totals[2] + own[2], totals[3] + own[3]
    for limb in range(SUM_SIZE):
        add_total(sums, limb, totals[limb])


def open_tally(tally: Ints, summing: Summing) -> None:
    """A block keeps the first groups in its own tally, and adds that to the sums at the end."""
    for index in my_block_items(min(SUM_SIZE * summing.n_groups, TALLY_SIZE)):
        clear_tally(tally, index)
    sync_block()


def tally_row(tally: Ints, summing: Summing, row: int, group: int, fixed: Fixed) -> None:
    first, second = pair_at(summing.pairs, summing.loss, row, fixed.output)
    _add(tally, summing.sums, SUM_SIZE * group, first * fixed.scales[0])
    _add(tally, summing.sums, SUM_SIZE * group + 2, second * fixed.scales[1])


def close_tally(tally: Ints, summing: Summing) -> None:
    sync_block()
    for index in my_block_items(min(SUM_SIZE * summing.n_groups, TALLY_SIZE)):
        amount = read_tally(tally, index)
        if amount != 0:
            atomic_add(summing.sums, index, amount)


def read_fixed(summing: Summing) -> Fixed:
    return Fixed(summing.clock[OUTPUT], _scales(summing.pairs))


def sum_groups(team: Team, summing: Summing, groups: Ints) -> None:
    """Add each sampled row's pair to its group's sums."""
    tally, fixed = block_tally(), read_fixed(summing)
    open_tally(tally, summing)
    for index in my_items(team, summing.clock[N_SAMPLED]):
        row = listed_row(summing.listed, index)
        tally_row(tally, summing, row, int64(groups[row]), fixed)
    close_tally(tally, summing)
