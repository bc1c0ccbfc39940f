"""Following rows down trees on the CPU, several at a time so that their loads overlap."""

from ..formulas.walk import child_of
from ..layout import LEFT, LINK_SIZE, Cells, Trees
from ..scalars import Floats, Ints, divide_up, int64
from ..team import Team, local_ints, my_items

GROUP = 8


def group_row(group: int, member: int, n_rows: int) -> int:
    """A member of a group of rows. The last group repeats the last row."""
    return min(group * GROUP + member, n_rows - 1)


def walk_group(cells: Cells, group: int, links: Ints, rules: Ints, at: Ints) -> None:
    """Move each row of a group from its node in `at` to its leaf. `cells` is row-major."""
    unfinished = 1
    while unfinished:
        unfinished = 0
        for member in range(GROUP):
            row = group_row(group, member, cells.n_rows)
            child = child_of(cells, 1, row, links, rules, at[member])
            unfinished |= child ^ int64(links[LINK_SIZE * child + LEFT])
            at[member] = child


def find_leaves(team: Team, cells: Cells, links: Ints, rules: Ints, root: int, out: Ints) -> None:
    """The leaf of every row, sampled or not. A lane takes a group of rows."""
    at = local_ints(GROUP)
    for group in my_items(team, divide_up(cells.n_rows, GROUP)):
        for member in range(GROUP):
            at[member] = root
        walk_group(cells, group, links, rules, at)
        for member in range(GROUP):
            if group * GROUP + member < cells.n_rows:
                out[group * GROUP + member] = at[member]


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


def score_row(team: Team, cells: Cells, trees: Trees, n_trees: int, out: Floats) -> None:
    """Add every tree to the scores of a table of one row. It walks several side by side."""
    at = local_ints(GROUP)
    output = 0
    for first in range(0, n_trees, GROUP):
        for member in range(GROUP):
            at[member] = trees.roots[min(first + member, n_trees - 1)]
        walk_group(cells, 0, trees.links, trees.rules, at)
        for member in range(min(GROUP, n_trees - first)):
            for place in range(trees.width):
                out[output] += trees.value[at[member] * trees.width + place]
                output = output + 1 if output + 1 < trees.n_outputs else 0
