"""Sampling rows by the size of their gradients.

A row's chance is its size over a threshold, kept between a floor and 1, and a chosen row's weight
is divided by its chance. So sums are unbiased whatever the threshold; it is tuned only to give the
sample its expected size.
"""

from typing import NamedTuple

from ..formulas.elementary import clip
from ..formulas.fixed_point import read_sum
from ..formulas.random import ROW_SAMPLE, mix, round_key, row_number, unit_fraction
from ..layout import ROUND
from ..scalars import Floats, Ints, float64, int64
from ..team import Team, add_total, lane, my_items
from .gradients import weight_of

CHANCE_SCALE = 2.0**24


class Chances(NamedTuple):
    sizes: Floats
    n_rows: int
    numbers: Ints | None
    wanted: float  # the expected number of rows
    floor: float
    threshold: Floats  # one element
    totals: Ints  # of the chances that follow the threshold, then of those that are clipped


def _chance(chances: Chances, row: int) -> float:
    return clip(chances.sizes[row] / chances.threshold[0], chances.floor, 1.0)


def guess_threshold(team: Team, chances: Chances, sums: Ints, largest: Ints) -> None:
    if lane() == 0:
        chances.threshold[0] = read_sum(sums, 0, 0, largest) / chances.wanted + 1e-290
        chances.totals[0] = chances.totals[1] = 0


def total_chances(team: Team, chances: Chances) -> None:
    free = clipped = 0
    for row in my_items(team, chances.n_rows):
        chance = _chance(chances, row)
        is_free = (chances.floor < chance) & (chance < 1.0)
        free += int64(chance * CHANCE_SCALE) if is_free else 0
        clipped += 0 if is_free else int64(chance * CHANCE_SCALE)
    add_total(chances.totals, 0, free)
    add_total(chances.totals, 1, clipped)


def tune_threshold(team: Team, chances: Chances) -> None:
    """Exact if no chance crosses a limit on the way."""
    if lane() == 0:
        lacking = chances.wanted * CHANCE_SCALE - float64(chances.totals[1])
        if lacking != 0.0:
            factor = float64(chances.totals[0]) / lacking if lacking > 0.0 else 2.0
            chances.threshold[0] *= clip(factor, 0.125, 2.0)
        chances.totals[0] = chances.totals[1] = 0


def mark_by_chance(
    team: Team,
    chances: Chances,
    weights: Floats | None,
    seed: int,
    clock: Ints,
    mask: Ints,
    out: Floats,
) -> None:
    key = round_key(seed, ROW_SAMPLE, clock[ROUND])
    for row in my_items(team, chances.n_rows):
        chance = _chance(chances, row)
        mask[row] = unit_fraction(mix(key, row_number(chances.numbers, row))) < chance
        out[row] = weight_of(weights, row) / chance if mask[row] else 0.0
