"""Finishing a tree: which leaf each row is in, the leaves' values, and the new scores."""

from ..formulas.fixed_point import SUM_SIZE, read_sum
from ..formulas.gain import gain_unit, leaf_step
from ..formulas.walk import GROUP, walk_group
from ..layout import (
    LEFT,
    LINK_SIZE,
    N_NODES,
    OUTPUT,
    RULE,
    RULE_WORDS,
    Cells,
    Growth,
    Penalties,
    Rows,
    Steps,
    TreeLog,
)
from ..scalars import Floats, Ints, divide_up, int64
from ..team import Team, lane, local_ints, my_items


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


def _log_set(growth: Growth, node: int, sets: Ints | None, index: int) -> None:
    if sets is not None:
        rule = int64(growth.nodes.links[LINK_SIZE * node + RULE])
        for word in range(RULE_WORDS):
            sets[RULE_WORDS * index + word] = growth.rules[RULE_WORDS * rule + word]


def log_tree(team: Team, growth: Growth, gains: Floats, largest: Ints, log: TreeLog) -> None:
    """Copy the tree's shape to the log."""
    links = growth.nodes.links
    start = log.starts[1 + log.starts[0]]
    for node in my_items(team, growth.frontier.counts[N_NODES]):
        is_leaf = links[LINK_SIZE * node + LEFT] == node
        log.gain[start + node] = 0.0 if is_leaf else gains[node] / gain_unit(largest)
        log.cover[start + node] = 0.0
        for field in range(LINK_SIZE):
            log.links[LINK_SIZE * (start + node) + field] = links[LINK_SIZE * node + field]
        _log_set(growth, node, log.sets, start + node)


def take_sums(sums: Ints, node: int, largest: Ints) -> tuple[float, float]:
    """Read a node's two sums, and zero them for their next use."""
    pair = read_sum(sums, node, 0, largest), read_sum(sums, node, 1, largest)
    for limb in range(SUM_SIZE):
        sums[SUM_SIZE * node + limb] = 0
    return pair


def newton_steps(team: Team, steps: Steps, sums: Ints, largest: Ints, penalties: Penalties) -> None:
    for node in my_items(team, steps.counts[N_NODES]):
        gradient, hessian = take_sums(sums, node, largest)
        steps.value[node] = leaf_step(gradient, hessian, penalties) if hessian > 0.0 else 0.0
        steps.cover[node] = hessian


def log_values(
    team: Team, steps: Steps, links: Ints, rate: float, log: TreeLog, width: int, place: int
) -> None:
    """Shrink the steps, and copy them to one of the `width` places of each node in the log."""
    start = log.starts[1 + log.starts[0]]
    for node in my_items(team, steps.counts[N_NODES]):
        is_leaf = links[LINK_SIZE * node + LEFT] == node
        steps.value[node] = rate * steps.value[node] + 0.0 if is_leaf else 0.0  # never -0
        log.value[(start + node) * width + place] = steps.value[node]
        log.cover[start + node] += steps.cover[node]


def close_tree(team: Team, counts: Ints, log: TreeLog) -> None:
    if lane() == 0:
        n_trees = log.starts[0] + 1
        log.starts[0], log.starts[n_trees + 1] = n_trees, log.starts[n_trees] + counts[N_NODES]


def add_leaf_values(team: Team, leaves: Ints, values: Floats, clock: Ints, rows: Rows) -> None:
    """Add each row's leaf to its score for the clock's output."""
    first_score = clock[OUTPUT] * rows.n_rows
    for row in my_items(team, rows.n_rows):
        rows.scores[first_score + row] += values[int64(leaves[row])]


def copy_scores(team: Team, source: Floats, target: Floats, size: int) -> None:
    for index in my_items(team, size):
        target[index] = source[index]
