"""Scoring a single row on the CPU."""

from ..formulas.walk import GROUP, walk_group
from ..layout import Cells
from ..portable.predict import Trees
from ..scalars import Floats
from ..team import Team, local_ints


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
