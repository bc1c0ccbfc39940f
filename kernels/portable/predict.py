"""Scoring rows of bins with a finished forest."""

from typing import NamedTuple

from ..formulas.walk import GROUP, walk_group
from ..layout import Cells
from ..scalars import Floats, Ints, divide_up
from ..team import Team, local_ints, my_items


class Trees(NamedTuple):
    """Trees in the order they were grown. Each adds to the next `width` outputs, in turn."""

    roots: Ints
    links: Ints
    rules: Ints
    value: Floats
    n_outputs: int
    width: int


def add_trees(team: Team, cells: Cells, trees: Trees, first: int, last: int, out: Floats) -> None:
    """Add a range of trees to output-major scores, in training's order, so with its rounding."""
    at = local_ints(GROUP)
    first_output = first * trees.width % trees.n_outputs
    for group in my_items(team, divide_up(cells.n_rows, GROUP)):
        output = first_output
        for tree in range(first, last):
            for member in range(GROUP):
                at[member] = trees.roots[tree]
            walk_group(cells, group, trees.links, trees.rules, at)
            for place in range(trees.width):
                for member in range(GROUP):
                    row = group * GROUP + member
                    if row < cells.n_rows:
                        value = trees.value[at[member] * trees.width + place]
                        out[output * cells.n_rows + row] += value
                output = output + 1 if output + 1 < trees.n_outputs else 0
