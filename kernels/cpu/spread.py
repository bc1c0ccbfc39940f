"""Some columns of a sparse table as dense ones, which a sweep can read."""

from ..formulas.walk import first_at_least
from ..layout import Cells, Sparsity
from ..scalars import Ints, divide_up, int64
from ..team import Team, my_items
from .sweep import BLOCK


def spread_columns(
    team: Team, places: Ints, sparsity: Sparsity, columns: Ints, ends: Ints, by_column: Cells
) -> None:
    """`columns` ascend, and `ends` has the place after the last of each."""
    out, step, n_columns = by_column.values, by_column.column_stride, by_column.n_columns
    for block in my_items(team, divide_up(by_column.n_rows, BLOCK)):
        first = block * BLOCK
        for position in range(n_columns):
            zero_bin = sparsity.zero_bin[columns[position]]
            for row in range(first, first + BLOCK):
                out[position * step + row] = zero_bin
        for row in range(first, min(first + BLOCK, by_column.n_rows)):
            for stored in range(sparsity.row_begin[row], sparsity.row_end[row]):
                place = int64(places[stored])
                position = first_at_least(ends, 0, n_columns - 1, place + 1)
                cell = place - sparsity.first_bin[columns[position]]
                if cell >= 0 and place < ends[position]:
                    out[position * step + row] = cell
