"""Finding many rows' leaves on the CPU: the top of a tree is swept rather than walked.

A sweep tests one split against a whole block of rows with byte-wide vector instructions. Doing
that for each of a tree's first 255 splits costs less than following each row through them.
A row's place is a one-byte *mark*: a left child keeps its parent's, and a right child gets another.
"""

from typing import NamedTuple

from ..formulas.walk import GROUP, walk_group
from ..layout import COLUMN, LEFT, LINK_SIZE, RULE, SET_RULE, Cells
from ..portable.predict import Trees
from ..scalars import Floats, Ints, divide_up, int64, uint8
from ..team import Team, local_floats, local_ints, my_items
from .intrinsics import as_bytes

VECTOR = 256  # blocks are a multiple of the bytes that an unrolled sweep takes at once
BLOCK = 4 * VECTOR
BLOCK_WORDS = BLOCK // 8
N_MARKS = 256
QUEUE_SIZE = 2 * N_MARKS


class Layouts(NamedTuple):
    by_row: Cells
    by_column: Cells


def _sweep(
    by_column: Cells, first_row: int, size: int, links: Ints, root: int, marks: Ints, nodes: Ints
) -> bool:
    """Mark the rows, and note each mark's node. True if those are all leaves."""
    for row in range(size):
        marks[row] = 0
    queue, n_marks, n_queued, taken, finished = local_ints(QUEUE_SIZE), 1, 1, 0, True
    queue[0], nodes[0] = 0, root
    while taken < n_queued:
        mark = queue[taken]
        taken += 1
        link = LINK_SIZE * nodes[mark]
        left, rule = int64(links[link + LEFT]), int64(links[link + RULE])
        if left == nodes[mark]:
            continue
        if rule >= SET_RULE or n_marks == N_MARKS:
            finished = False
            continue
        start = int64(links[link + COLUMN]) * by_column.column_stride + first_row
        # Subtracting 1 wraps the missing bin round to the top, which sends it right.
        wrap, last_left = uint8(rule & 1), uint8((rule >> 1) - (rule & 1))
        old, new = uint8(mark), uint8(n_marks)
        for row in range(size):
            goes_right = uint8(by_column.values[start + row] - wrap) > last_left
            marks[row] = new if goes_right & (marks[row] == old) else marks[row]
        nodes[mark], nodes[n_marks] = left, left + 1
        queue[n_queued], queue[n_queued + 1] = mark, n_marks
        n_queued, n_marks = n_queued + 2, n_marks + 1
    return finished


class _Block(NamedTuple):
    """A row's leaf is `nodes[marks[row]]` if the sweep finished, and else `leaves[row]`."""

    marks: Ints
    nodes: Ints
    leaves: Ints


def _descend(
    cells: Layouts, first_row: int, size: int, links: Ints, rules: Ints, root: int, block: _Block
) -> bool:
    marks, nodes, at = block.marks, block.nodes, local_ints(GROUP)
    finished = _sweep(cells.by_column, first_row, size, links, root, marks, nodes)
    for group in range(0 if finished else divide_up(size, GROUP)):
        for member in range(GROUP):
            at[member] = nodes[int64(marks[min(group * GROUP + member, size - 1)])]
        walk_group(cells.by_row, first_row // GROUP + group, links, rules, at)
        for member in range(GROUP):
            block.leaves[group * GROUP + member] = at[member]
    return finished


def _block_size(team: Team, n_rows: int) -> int:
    return min(max(divide_up(n_rows, team.n_blocks * VECTOR), 1) * VECTOR, BLOCK)


def find_leaves(team: Team, cells: Layouts, links: Ints, rules: Ints, root: int, out: Ints) -> None:
    """As `portable.leaves.find_leaves`."""
    marks, nodes, leaves = as_bytes(local_ints(BLOCK_WORDS)), local_ints(N_MARKS), local_ints(BLOCK)
    block, n_rows = _Block(marks, nodes, leaves), cells.by_row.n_rows
    step = _block_size(team, n_rows)
    for index in my_items(team, divide_up(n_rows, step)):
        first_row, size = index * step, min(step, n_rows - index * step)
        finished = _descend(cells, first_row, size, links, rules, root, block)
        for row in range(size):
            out[first_row + row] = nodes[int64(marks[row])] if finished else leaves[row]


def add_trees(team: Team, cells: Layouts, trees: Trees, first: int, last: int, out: Floats) -> None:
    """As `portable.predict.add_trees`. A thread takes a block of rows through all the trees."""
    marks, nodes, leaves = as_bytes(local_ints(BLOCK_WORDS)), local_ints(N_MARKS), local_ints(BLOCK)
    block, values, n_rows = _Block(marks, nodes, leaves), local_floats(N_MARKS), cells.by_row.n_rows
    step = _block_size(team, n_rows)
    for index in my_items(team, divide_up(n_rows, step)):
        first_row, size = index * step, min(step, n_rows - index * step)
        for tree in range(first, last):
            root = trees.roots[tree]
            finished = _descend(cells, first_row, size, trees.links, trees.rules, root, block)
            for place in range(trees.width):
                start = (tree * trees.width + place) % trees.n_outputs * n_rows + first_row
                if finished:
                    for mark in range((trees.roots[tree + 1] - root + 1) >> 1):
                        values[mark] = trees.value[nodes[mark] * trees.width + place]
                    for row in range(size):
                        out[start + row] += values[int64(marks[row])]
                else:
                    for row in range(size):
                        out[start + row] += trees.value[leaves[row] * trees.width + place]
