"""Turning the stored values of a sparse table into places."""

from ..formulas.walk import bin_of
from ..layout import CutTable
from ..scalars import Floats, Ints, divide_up, either, int64
from ..team import Team, local_ints, my_items

SIDE_BY_SIDE = 8


def assign_places(
    team: Team, raw: Floats, columns: Ints, size: int, cuts: CutTable, places: Ints
) -> None:
    """Bin the stored values of a sparse table. A column has two bins more than it has cuts.

    A lane runs several searches in step, each in its own column's cuts.
    """
    found, ends = local_ints(SIDE_BY_SIDE), local_ints(SIDE_BY_SIDE)
    for group in my_items(team, divide_up(size, SIDE_BY_SIDE)):
        first, longest = group * SIDE_BY_SIDE, 0
        for member in range(SIDE_BY_SIDE):
            column = int64(columns[min(first + member, size - 1)])
            found[member], ends[member] = cuts.starts[column], cuts.starts[column + 1]
            longest = max(longest, ends[member] - found[member])
        while longest > 0:
            step = (longest + 1) >> 1
            for member in range(SIDE_BY_SIDE):
                probe = min(found[member] + step, ends[member])
                below = cuts.values[max(probe - 1, 0)] < raw[min(first + member, size - 1)]
                found[member] = either(below, probe, found[member])
            longest -= step
        for member in range(SIDE_BY_SIDE):
            index = min(first + member, size - 1)
            begin = cuts.starts[int64(columns[index])]
            places[index] = (
                begin + 2 * int64(columns[index]) + bin_of(raw[index], found[member] - begin)
            )
