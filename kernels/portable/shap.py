"""Exact TreeSHAP by quadrature.

On the way to a leaf, each column has a share `z` of the cover and is `o` = 1 if the row agrees
with all of its splits, else 0. Column `i` gets the leaf's value times
`(o_i - z_i) * integral over t of the product, for the other columns, of z (1 - t) + o t`.
That is a polynomial, so a few Gauss points give it exactly. Products are carried down the tree and
sums back up, which makes the cost linear in the nodes.

Each edge's credit is rounded to an integer, so trees can be added in any order. To spread one tree
over several warps, its *branches* go first, and hand their sums to a second launch for the top.
"""

from typing import NamedTuple

from ..formulas.elementary import ROUNDER, ROUNDER_BITS
from ..formulas.walk import cell_at, goes_right, is_above, is_split
from ..layout import COLUMN, LEFT, LINK_SIZE, RULE, SET_RULE, Cells
from ..scalars import Floats, Ints, divide_up, float_bits, int64, quotient
from ..team import (
    Team,
    add_in_turn,
    lane,
    local_floats,
    local_ints,
    my_warp_items,
    n_lanes,
)

# What an edge finds of a row, as to the edge's column.
ALREADY_OFF, TURNS_OFF, STAYS_ON = 0.0, 1.0, 2.0

# For each edge and point: the product's factor in each of those cases, then the weight of the
# subtree's sum in the last two.
N_TERMS = 5
MOST_ROWS = 128


class Edges(NamedTuple):
    """Some trees. Each node but a root stands for the edge from its parent."""

    links: Ints  # numbered from the first of these nodes
    rules: Ints
    parent: Ints
    depth: Ints
    player: Ints  # the user's column that the parent splits on
    earlier: Ints  # the depth of the path's last edge on that column, or 0
    terms: Floats
    n_points: int


class Tasks(NamedTuple):
    """The nodes to go round: roots, or the tops of branches. A warp takes `size` at a time."""

    nodes: Ints
    n_nodes: int
    size: int


class Branches(NamedTuple):
    number: Ints  # for each node, that of the branch which it tops, or -1
    sums: Floats  # by branch, point and row


class Scratch(NamedTuple):
    """For each warp and depth: sides, cases, then products and sums at each point, for a block."""

    values: Floats
    n_warps: int
    n_levels: int


class _Block(NamedTuple):
    """A lane's rows, and its scratch from `top` on, with `step` elements for each depth."""

    values: Floats
    top: int
    step: int
    first_row: int


def rows_per_lane() -> int:
    """A constant. A GPU links in 1."""
    return MOST_ROWS


def _pitch() -> int:
    return rows_per_lane() * n_lanes()


def _rows(block: _Block, cells: Cells) -> range:
    return range(
        1 if rows_per_lane() == 1 else min(rows_per_lane(), cells.n_rows - block.first_row)
    )


def _find_sides(block: _Block, level: int, cells: Cells, edges: Edges, node: int) -> None:
    """Apart from the look-ups, a threshold's test vectorises."""
    column = int64(edges.links[LINK_SIZE * node + COLUMN])
    rule, bins = int64(edges.links[LINK_SIZE * node + RULE]), local_ints(MOST_ROWS)
    for row in _rows(block, cells):
        bins[row] = cell_at(cells, block.first_row + row, column)
    if rule < SET_RULE:
        for row in _rows(block, cells):
            block.values[level + row] = 1.0 if is_above(rule, bins[row]) else 0.0
    else:
        for row in _rows(block, cells):
            block.values[level + row] = goes_right(edges.rules, rule, bins[row])


def _by_case(case: float, off: float, turning: float, on: float) -> float:
    return on if case == STAYS_ON else turning if case == TURNS_OFF else off


def _enter(block: _Block, level: int, cells: Cells, edges: Edges, node: int, side: int) -> None:
    values, above, cases = block.values, level - block.step, local_floats(MOST_ROWS)
    earlier, turn = block.top + edges.earlier[node] * block.step + _pitch(), 1.0 if side else 0.0
    for row in _rows(block, cells):
        case = STAYS_ON if values[above + row] == turn else TURNS_OFF
        cases[row] = case if values[earlier + row] == STAYS_ON else ALREADY_OFF
        values[level + _pitch() + row] = cases[row]
    for point in range(edges.n_points):
        at, product = (node * edges.n_points + point) * N_TERMS, (2 + 2 * point) * _pitch()
        off, turning, on = edges.terms[at], edges.terms[at + 1], edges.terms[at + 2]
        for row in _rows(block, cells):
            factor = _by_case(cases[row], off, turning, on)
            values[level + product + row] = values[above + product + row] * factor


def _leave(
    block: _Block, level: int, cells: Cells, edges: Edges, node: int, value: Floats, out: Ints
) -> int:
    """Credit the edge's column, and pass the sum up. Returns the side that the node is on."""
    values, above, credit = block.values, level - block.step, local_floats(MOST_ROWS)
    side = node - int64(edges.links[LINK_SIZE * edges.parent[node] + LEFT])
    # A leaf's sum is its product times its value.
    source, scale = (level, 1.0) if is_split(edges.links, node) else (level - _pitch(), value[node])
    for point in range(edges.n_points):
        at, sums = (node * edges.n_points + point) * N_TERMS, (3 + 2 * point) * _pitch()
        turning, on = edges.terms[at + 3], edges.terms[at + 4]
        for row in _rows(block, cells):
            case, total = values[level + _pitch() + row], values[source + sums + row] * scale
            share = total * _by_case(case, 0.0, turning, on)
            credit[row] = share + (credit[row] if point else ROUNDER)
            values[above + sums + row] = total + (values[above + sums + row] if side else 0.0)
    first = edges.player[node] * cells.n_rows + block.first_row
    for row in _rows(block, cells):
        add_in_turn(out, first + row, float_bits(credit[row]) - ROUNDER_BITS)
    return side


def _hand_over(
    block: _Block,
    level: int,
    cells: Cells,
    edges: Edges,
    branches: Branches | None,
    node: int,
    gives: bool,
) -> bool:
    """Give or take the sums of a branch. Returns whether the node tops one."""
    if branches is None:
        return False
    number = branches.number[node]
    for point in range(edges.n_points if number >= 0 else 0):
        own = level + (3 + 2 * point) * _pitch()
        kept = (number * edges.n_points + point) * cells.n_rows + block.first_row
        for row in _rows(block, cells):
            if gives:
                branches.sums[kept + row] = block.values[own + row]
            else:
                block.values[own + row] = branches.sums[kept + row]
    return number >= 0


def _towards(edges: Edges, target: int, depth: int) -> int:
    """The node at some depth on the path to another."""
    for _ in range(edges.depth[target] - depth):
        target = edges.parent[target]
    return target


def _explain(
    block: _Block,
    cells: Cells,
    edges: Edges,
    branches: Branches | None,
    start: int,
    value: Floats,
    out: Ints,
) -> None:
    """Go down to `start`, then round all below it. `level` is the current depth's scratch."""
    node, level, depth = _towards(edges, start, 0), block.top, 0
    while True:
        left, side = int64(edges.links[LINK_SIZE * node + LEFT]), 0
        is_done = node != start and _hand_over(block, level, cells, edges, branches, node, False)
        if left != node and not is_done:
            _find_sides(block, level, cells, edges, node)
            if depth < edges.depth[start]:
                depth += 1
                side = _towards(edges, start, depth) - left
            node, level = left + side, level + block.step
        else:
            while node != start and _leave(block, level, cells, edges, node, value, out):
                node, level = edges.parent[node], level - block.step
            if node == start:
                _hand_over(block, level, cells, edges, branches, node, True)
                return
            node, side = node + 1, 1
        _enter(block, level, cells, edges, node, side)


def add_contributions(
    team: Team,
    cells: Cells,
    edges: Edges,
    tasks: Tasks,
    branches: Branches | None,
    value: Floats,
    scratch: Scratch,
    out: Ints,
) -> None:
    """Add some trees of one output to `out`, which is columns by rows.

    A warp takes a block of rows through some tasks, and a lane keeps to its own rows.
    """
    step = (2 + 2 * edges.n_points) * _pitch()
    n_blocks, n_groups = divide_up(cells.n_rows, _pitch()), divide_up(tasks.n_nodes, tasks.size)
    for warp in my_warp_items(team, scratch.n_warps):
        top = warp * scratch.n_levels * step + lane()
        for row in range(rows_per_lane()):
            scratch.values[top + _pitch() + row] = STAYS_ON
            for point in range(edges.n_points):
                scratch.values[top + (2 + 2 * point) * _pitch() + row] = 1.0
        for item in range(warp, n_blocks * n_groups, scratch.n_warps):
            group = quotient(item, n_blocks)
            block = _Block(scratch.values, top, step, (item - group * n_blocks) * _pitch() + lane())
            last = min((group + 1) * tasks.size, tasks.n_nodes)
            for task in range(group * tasks.size, last if block.first_row < cells.n_rows else 0):
                _explain(block, cells, edges, branches, tasks.nodes[task], value, out)
