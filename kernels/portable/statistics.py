"""Target statistics for columns of many levels.

A *group* is the rows of one level in one fold. Each level has `N_FOLDS` groups and one spare,
which has no rows: so leaving a group out gives a fold's statistic, and the spare gives the
statistic of all rows.
"""

from ..formulas.fixed_point import SUM_SIZE, from_limbs
from ..formulas.random import FOLDS, mix, round_key, row_number
from ..scalars import Floats, Ints, int64
from ..team import Team, my_items

N_FOLDS = 5
GROUPS_PER_LEVEL = N_FOLDS + 1


def assign_groups(
    team: Team, codes: Ints, n_rows: int, numbers: Ints | None, seed: int, groups: Ints
) -> None:
    key = round_key(seed, FOLDS, 0)
    for row in my_items(team, n_rows):
        fold = ((mix(key, row_number(numbers, row)) & 0xFFFFFFFF) * N_FOLDS) >> 32
        groups[row] = int64(codes[row]) * GROUPS_PER_LEVEL + fold


def _sum_of_others(sums: Ints, group: int, which: int, largest: Ints) -> float:
    first = group - group % GROUPS_PER_LEVEL
    high = low = 0
    for other in range(first, first + N_FOLDS):
        if other != group:
            high += sums[SUM_SIZE * other + 2 * which]
            low += sums[SUM_SIZE * other + 2 * which + 1]
    return from_limbs(high, low, largest[which])


def leave_groups_out(
    team: Team, sums: Ints, largest: Ints, n_groups: int, smoothing: float, out: Floats
) -> None:
    """For each group, the shrunk mean residual of its level's other groups; 0 if there are none."""
    for group in my_items(team, n_groups):
        gradient = _sum_of_others(sums, group, 0, largest)
        out[group] = 0.0 - gradient / (_sum_of_others(sums, group, 1, largest) + smoothing)
