"""Finding many rows' leaves on the CPU: the top of a tree is swept rather than walked.

A sweep tests one split against a whole block of rows with byte-wide vector instructions. Doing
that for each of a tree's first 255 splits costs less than following each row through them.
A row's place is a one-byte *mark*: a left child keeps its parent's, and a right child gets another.
Cells are column by column, and `Tuning.column_alignment` pads each column to whole blocks.
"""

from typing import Any, NamedTuple

from ..formulas.walk import child_of, is_split
from ..layout import COLUMN, LEFT, LINK_SIZE, MAX_BINS, RULE, SET_RULE, Cells, Trees
from ..scalars import Floats, Ints, divide_up, int64
from ..team import Team, local_floats, local_ints, my_items, prefetch
from .intrinsics import as_bytes
from .processor import CACHE_LINE
from .vectors import LOOKED_UP, N_MARKED, find_sides, no_marks, one_by_one, remark, store_marks

BLOCK = 2 * N_MARKED
BLOCK_WORDS = BLOCK // 8
WALKED_TOGETHER = 128
N_MARKS = 256

# A plan has a step for each mark: the node that it ends at, and the split that gives it out.
# The first mark comes from no split, so its step describes the plan.
STEP_SIZE = 4
NODE, OLD_MARK, STEP_COLUMN, STEP_RULE = range(STEP_SIZE)
N_STEPS, REACHES_LEAVES = OLD_MARK, STEP_COLUMN
PLAN_SIZE = STEP_SIZE * N_MARKS
QUEUE_SIZE = 2 * N_MARKS


class _Block(NamedTuple):
    first_row: int
    size: int
    n_fetched: int  # rows of the next block to fetch meanwhile
    marks: Ints
    leaves: Ints  # only if the plan does not reach the leaves


def _plan(links: Ints, root: int, plans: Ints, at: int) -> None:
    """Take the first splits, breadth first."""
    queue, n_steps, n_taken, n_queued = local_ints(QUEUE_SIZE), 1, 0, 1
    queue[0], plans[at + NODE], plans[at + REACHES_LEAVES] = 0, root, 1
    while n_taken < n_queued:
        mark = queue[n_taken]
        node = int64(plans[at + STEP_SIZE * mark + NODE])
        n_taken += 1
        if is_split(links, node) and n_steps == N_MARKS:
            plans[at + REACHES_LEAVES] = 0
        elif is_split(links, node):
            step, link = at + STEP_SIZE * n_steps, LINK_SIZE * node
            plans[at + STEP_SIZE * mark + NODE] = links[link + LEFT]
            plans[step + NODE], plans[step + OLD_MARK] = links[link + LEFT] + 1, mark
            plans[step + STEP_COLUMN] = links[link + COLUMN]
            plans[step + STEP_RULE] = links[link + RULE]
            queue[n_queued], queue[n_queued + 1] = mark, n_steps
            n_steps, n_queued = n_steps + 1, n_queued + 2
    plans[at + N_STEPS] = n_steps


def _plan_start(trees: Trees, tree: int) -> int:
    return plans_size(trees.roots[tree], tree)


def plans_size(n_nodes: int, n_trees: int) -> int:
    """There is room for a step for each leaf."""
    return STEP_SIZE * ((n_nodes + n_trees) >> 1)


def plan_sweeps(team: Team, trees: Trees, n_trees: int, plans: Ints) -> None:
    for tree in my_items(team, n_trees):
        _plan(trees.links, trees.roots[tree], plans, _plan_start(trees, tree))


def _split(
    marks: Any, change: tuple[int, int], cells: Ints, start: int, rules: Ints, rule: int
) -> Any:
    """Give a new mark to the rows of an old one that go right."""
    if rule >= SET_RULE:
        sides = as_bytes(local_ints(BLOCK_WORDS))
        for row in range(0, N_MARKED, LOOKED_UP):
            find_sides(sides, row, cells, start + row, rules, rule)
        return remark(marks, change, sides, 0, (1, MAX_BINS - 2))
    first_right = (rule >> 1) + 1
    n_right = MAX_BINS - first_right + (rule & 1)  # the missing bin follows the last
    return remark(marks, change, cells, start, (first_right, n_right - 1)) if n_right else marks


def _sweep(cells: Cells, rules: Ints, plans: Ints, at: int, block: _Block) -> None:
    """Each half of the block waits on its last step, so the two take turns."""
    first_half, second_half = no_marks(), no_marks()
    for mark in range(1, plans[at + N_STEPS]):
        step = at + STEP_SIZE * mark
        change, rule = (int64(plans[step + OLD_MARK]), mark), int64(plans[step + STEP_RULE])
        start = int64(plans[step + STEP_COLUMN]) * cells.column_stride + block.first_row
        first_half = _split(first_half, change, cells.values, start, rules, rule)
        if block.size > N_MARKED:
            second_half = _split(second_half, change, cells.values, start + N_MARKED, rules, rule)
        for row in range(BLOCK, BLOCK + block.n_fetched, CACHE_LINE):
            prefetch(cells.values, start + row)
    store_marks(block.marks, 0, first_half)
    store_marks(block.marks, N_MARKED, second_half)


def _node(plans: Ints, at: int, mark: int) -> int:
    return int64(plans[at + STEP_SIZE * one_by_one(mark) + NODE])


def _descend(cells: Cells, links: Ints, rules: Ints, plans: Ints, at: int, block: _Block) -> None:
    """Sweep, and then walk whatever is left of the tree."""
    _sweep(cells, rules, plans, at, block)
    nodes, step = block.leaves, cells.column_stride
    cells = Cells(cells.values, cells.n_rows, cells.n_columns, 1, step, None)
    for first in range(0, 0 if plans[at + REACHES_LEAVES] else block.size, WALKED_TOGETHER):
        settled, end = first, min(first + WALKED_TOGETHER, block.size)
        for row in range(first, end):
            nodes[row] = _node(plans, at, block.marks[row])
        while settled < end:
            for row in range(settled, end):
                node = one_by_one(nodes[row])
                nodes[row] = child_of(cells, step, block.first_row + row, links, rules, node)
            while settled < end and not is_split(links, nodes[settled]):
                settled += 1


def _block(cells: Cells, index: int, n_fetched: int, marks: Ints, leaves: Ints) -> _Block:
    size = min(BLOCK, cells.n_rows - index * BLOCK)
    return _Block(index * BLOCK, size, n_fetched, as_bytes(marks), leaves)


def find_leaves(team: Team, cells: Cells, links: Ints, rules: Ints, root: int, out: Ints) -> None:
    """As `walk.find_leaves`."""
    plan, marks, leaves = local_ints(PLAN_SIZE), local_ints(BLOCK_WORDS), local_ints(BLOCK)
    _plan(links, root, plan, 0)
    for index in my_items(team, divide_up(cells.n_rows, BLOCK)):
        block = _block(cells, index, BLOCK, marks, leaves)
        _descend(cells, links, rules, plan, 0, block)
        for row in range(block.size):
            out[block.first_row + row] = (
                _node(plan, 0, block.marks[row]) if plan[REACHES_LEAVES] else block.leaves[row]
            )


def add_trees(
    team: Team, cells: Cells, plans: Ints, trees: Trees, first: int, last: int, out: Floats
) -> None:
    """As `walk.add_trees`. A thread takes a block of rows through all the trees."""
    values, marks, leaves = local_floats(N_MARKS), local_ints(BLOCK_WORDS), local_ints(BLOCK)
    for index in my_items(team, divide_up(cells.n_rows, BLOCK)):
        block, output = (
            _block(cells, index, 0, marks, leaves),
            first * trees.width % trees.n_outputs,
        )
        for tree in range(first, last):
            at = _plan_start(trees, tree)
            _descend(cells, trees.links, trees.rules, plans, at, block)
            for place in range(trees.width):
                start = output * cells.n_rows + block.first_row
                output = output + 1 if output + 1 < trees.n_outputs else 0
                if plans[at + REACHES_LEAVES]:
                    for mark in range(plans[at + N_STEPS]):
                        values[mark] = trees.value[_node(plans, at, mark) * trees.width + place]
                    for row in range(block.size):
                        out[start + row] += values[int64(block.marks[row])]
                else:
                    for row in range(block.size):
                        out[start + row] += trees.value[block.leaves[row] * trees.width + place]
