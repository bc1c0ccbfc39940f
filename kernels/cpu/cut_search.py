"""Finding a value among a column's cuts with two vector comparisons, and no binary search."""

import math
from typing import NamedTuple

from ..portable.binning import FAN, CutTable
from ..scalars import Floats, either
from .intrinsics import typed_like
from .vectors import count_below


class Pivots(NamedTuple):
    """The last of every `FAN` cuts, or all of them if there are no more than that."""

    values: Floats
    cuts: Floats
    begin: int
    n_cuts: int


def find_pivots(cuts: CutTable, column: int, scratch: Floats) -> Pivots:
    values, begin = typed_like(scratch, cuts.values), cuts.starts[column]
    n_cuts = cuts.starts[column + 1] - begin
    step = FAN if n_cuts > FAN else 1
    for index in range(FAN):
        at = step * index + step - 1
        values[index] = cuts.values[begin + at] if at < n_cuts else math.inf
    return Pivots(values, cuts.values, begin, n_cuts)


def cuts_below_by_pivots(pivots: Pivots, value: float) -> int:
    below: int = count_below(pivots.values, 0, value)
    if pivots.n_cuts > FAN:
        last_fan = pivots.n_cuts - FAN
        below = either(FAN * below < last_fan, FAN * below, last_fan)
        below += count_below(pivots.cuts, pivots.begin + below, value)
    return below
