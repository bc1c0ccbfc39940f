"""Exact TreeSHAP by quadrature.

On the way to a leaf, each column has a share `z` of the cover and is `o` = 1 if the row agrees
with all of its splits, else 0. Column `i` gets the leaf's value times
`(o_i - z_i) * integral over t of the product, for the other columns, of z (1 - t) + o t`.
That is a polynomial, so a few Gauss points give it exactly. Products are carried down the tree and
sums back up, which makes the cost linear in the nodes.
"""

from typing import NamedTuple

from ..formulas.walk import cell_at, goes_right
from ..layout import COLUMN, LEFT, LINK_SIZE, RULE, Cells
from ..scalars import Floats, Ints, divide_up, int64
from ..team import Team, lane, my_warp_items, n_lanes

# What an edge finds of a row, as to the edge's column.
ALREADY_OFF, TURNS_OFF, STAYS_ON = 0.0, 1.0, 2.0

# For each edge and point: the product's factor in each of those cases, then the weight of the
# subtree's sum in the last two.
N_TERMS = 5


class Edges(NamedTuple):
    """Some trees. Each node but a root stands for the edge from its parent."""

    roots: Ints  # then the number of nodes
    n_trees: int
    links: Ints  # numbered from the first of these nodes
    rules: Ints
    parent: Ints
    player: Ints  # the user's column that the parent splits on
    earlier: Ints  # the depth of the path's last edge on that column, or 0
    terms: Floats
    n_points: int


class Scratch(NamedTuple):
    """For each warp and depth: sides, cases, then products and sums at each point, for a block."""

    values: Floats
    n_warps: int
    block_size: int
    level_size: int
    warp_size: int


class _Block(NamedTuple):
    values: Floats
    first_row: int
    size: int
    pitch: int


def _find_sides(block: _Block, level: int, cells: Cells, edges: Edges, node: int) -> None:
    column = int64(edges.links[LINK_SIZE * node + COLUMN])
    rule = int64(edges.links[LINK_SIZE * node + RULE])
    for row in range(lane(), block.size, n_lanes()):
        cell = cell_at(cells, block.first_row + row, column)
        block.values[level + row] = goes_right(edges.rules, rule, cell)


def _enter(
    block: _Block, level: int, above: int, earlier: int, edges: Edges, node: int, side: int
) -> None:
    values, pitch = block.values, block.pitch
    for row in range(lane(), block.size, n_lanes()):
        case = STAYS_ON if values[above + row] == side else TURNS_OFF
        values[level + pitch + row] = (
            case if values[earlier + pitch + row] == STAYS_ON else ALREADY_OFF
        )
    for point in range(edges.n_points):
        at, product = (node * edges.n_points + point) * N_TERMS, (2 + 2 * point) * pitch
        off, turning, on = edges.terms[at], edges.terms[at + 1], edges.terms[at + 2]
        for row in range(lane(), block.size, n_lanes()):
            case = values[level + pitch + row]
            factor = on if case == STAYS_ON else turning if case == TURNS_OFF else off
            values[level + product + row] = values[above + product + row] * factor


def _leave(
    block: _Block,
    level: int,
    above: int,
    edges: Edges,
    node: int,
    scale: float,
    side: int,
    out: Floats,
    first: int,
) -> None:
    """Credit the edge's column, and pass the sum up. A leaf's sum is its product times `scale`."""
    values, pitch = block.values, block.pitch
    is_split = edges.links[LINK_SIZE * node + LEFT] != node
    for point in range(edges.n_points):
        at, sums = (node * edges.n_points + point) * N_TERMS, (3 + 2 * point) * pitch
        turning, on = edges.terms[at + 3], edges.terms[at + 4]
        source = level + (sums if is_split else sums - pitch)
        for row in range(lane(), block.size, n_lanes()):
            case, total = values[level + pitch + row], values[source + row] * scale
            out[first + row] += total * (
                on if case == STAYS_ON else turning if case == TURNS_OFF else 0.0
            )
            values[above + sums + row] = total + (values[above + sums + row] if side else 0.0)


def _explain_tree(
    block: _Block,
    top: int,
    step: int,
    cells: Cells,
    edges: Edges,
    root: int,
    value: Floats,
    out: Floats,
) -> None:
    """Go round the tree depth first. `level` is where the current depth's scratch starts."""
    node, level = root, top
    while True:
        left = int64(edges.links[LINK_SIZE * node + LEFT])
        if left != node:
            _find_sides(block, level, cells, edges, node)
            node, level, side = left, level + step, 0
        else:
            scale = value[node]
            while node != root:
                parent = edges.parent[node]
                side = node - int64(edges.links[LINK_SIZE * parent + LEFT])
                first = edges.player[node] * cells.n_rows + block.first_row
                _leave(block, level, level - step, edges, node, scale, side, out, first)
                if side == 0:
                    break
                node, level, scale = parent, level - step, 1.0
            if node == root:
                return
            node, side = node + 1, 1
        _enter(block, level, level - step, top + edges.earlier[node] * step, edges, node, side)


def add_contributions(
    team: Team, cells: Cells, edges: Edges, value: Floats, scratch: Scratch, out: Floats
) -> None:
    """Add some trees of one output to `out`, which is columns by rows.

    A warp takes a block of rows through every tree, and a lane keeps to its own rows.
    """
    pitch = scratch.block_size
    for warp in my_warp_items(team, scratch.n_warps):
        top = warp * scratch.warp_size
        for row in range(lane(), pitch, n_lanes()):
            scratch.values[top + pitch + row] = STAYS_ON
            for point in range(edges.n_points):
                scratch.values[top + (2 + 2 * point) * pitch + row] = 1.0
        for turn in range(divide_up(divide_up(cells.n_rows, pitch) - warp, scratch.n_warps)):
            index = warp + turn * scratch.n_warps
            block = _Block(
                scratch.values, index * pitch, min(pitch, cells.n_rows - index * pitch), pitch
            )
            for tree in range(edges.n_trees):
                _explain_tree(
                    block, top, scratch.level_size, cells, edges, edges.roots[tree], value, out
                )
