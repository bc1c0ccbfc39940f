"""Prediction on the CPU for many rows: the top of each tree is swept rather than walked.

A sweep tests one split against a whole block of rows with byte-wide vector instructions. Doing
that for each of a tree's first splits costs less than following each row through them.
"""

from ..formulas.walk import GROUP, walk_group
from ..layout import COLUMN, LEFT, LINK_SIZE, RULE, SET_RULE, Cells
from ..portable.predict import Trees
from ..scalars import Floats, Ints, divide_up, int64, uint8
from ..team import Team, local_ints, my_items
from .intrinsics import as_bytes

VECTOR = 256  # blocks are a multiple of the bytes that an unrolled sweep takes at once
BLOCK = 4 * VECTOR
BLOCK_WORDS = BLOCK // 8
LAST_CHILD = 255  # a swept row's node is kept in a byte


def _sweep(by_column: Cells, first_row: int, size: int, trees: Trees, tree: int, at: Ints) -> bool:
    """Move rows as far as the first threshold splits take them. True if that is all the way."""
    root, finished = trees.roots[tree], True
    for row in range(size):
        at[row] = 0
    for node in range(root, trees.roots[tree + 1]):
        left = int64(trees.links[LINK_SIZE * node + LEFT]) - root
        rule = int64(trees.links[LINK_SIZE * node + RULE])
        if left >= LAST_CHILD:
            if left != node - root:
                return False
        elif rule >= SET_RULE:
            finished = False
        elif left != node - root:
            start = (
                int64(trees.links[LINK_SIZE * node + COLUMN]) * by_column.column_stride + first_row
            )
            # Subtracting 1 wraps the missing bin round to the top, which sends it right.
            wrap, last_left, here = (
                uint8(rule & 1),
                uint8((rule >> 1) - (rule & 1)),
                uint8(node - root),
            )
            low, high = uint8(left), uint8(left + 1)
            for row in range(size):
                child = high if uint8(by_column.values[start + row] - wrap) > last_left else low
                at[row] = child if at[row] == here else at[row]
    return finished


def add_trees(
    team: Team, cells: Cells, by_column: Cells, trees: Trees, first: int, last: int, out: Floats
) -> None:
    """As `portable.predict.add_trees`. A thread takes a block of rows through all the trees."""
    swept, leaves, at = as_bytes(local_ints(BLOCK_WORDS)), local_ints(BLOCK), local_ints(GROUP)
    step = min(divide_up(cells.n_rows, team.n_blocks * VECTOR) * VECTOR, BLOCK)
    for block in my_items(team, divide_up(cells.n_rows, step)):
        first_row = block * step
        size = min(step, cells.n_rows - first_row)
        for tree in range(first, last):
            root = trees.roots[tree]
            finished = _sweep(by_column, first_row, size, trees, tree, swept)
            for group in range(0 if finished else divide_up(size, GROUP)):
                for member in range(GROUP):
                    at[member] = root + int64(swept[min(group * GROUP + member, size - 1)])
                walk_group(cells, first_row // GROUP + group, trees.links, trees.rules, at)
                for member in range(GROUP):
                    leaves[group * GROUP + member] = at[member]
            for place in range(trees.width):
                start = (tree * trees.width + place) % trees.n_outputs * cells.n_rows + first_row
                for row in range(size):
                    leaf = root + int64(swept[row]) if finished else leaves[row]
                    out[start + row] += trees.value[leaf * trees.width + place]
