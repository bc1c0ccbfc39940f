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
    TreeLog,
)
from ..scalars import Floats, Ints, divide_up, int64
from ..team import Team, lane, local_ints, my_items


def find_leaves(team: Team, cells: Cells, links: Ints, rules: Ints, root: int, out: Ints) -> None:
    """The leaf of every row, sampled or not. A lane takes a group of rows."""
    at = local_ints(GROUP)
    for group in my_items(team, divide_up(cells.n_rows, GROUP)):
        walk_group(cells, group, links, rules, root, at)
        for member in range(GROUP):
            if group * GROUP + member < cells.n_rows:
                out[group * GROUP + member] = at[member]


def _log_set(growth: Growth, node: int, sets: Ints | None, index: int) -> None:
    if sets is not None:
        rule = int64(growth.nodes.links[LINK_SIZE * node + RULE])
        for word in range(RULE_WORDS):
            sets[RULE_WORDS * index + word] = growth.rules[RULE_WORDS * rule + word]


def log_tree(
    team: Team,
    growth: Growth,
    gains: Floats,
    sums: Ints,
    largest: Ints,
    penalties: Penalties,
    learning_rate: float,
    log: TreeLog,
) -> None:
    """Copy the tree to the log with its leaf values, and zero the sums for the next tree."""
    links = growth.nodes.links
    start = log.starts[1 + log.starts[0]]
    for node in my_items(team, growth.frontier.counts[N_NODES]):
        gradient, hessian = read_sum(sums, node, 0, largest), read_sum(sums, node, 1, largest)
        step = leaf_step(gradient, hessian, penalties) if hessian > 0.0 else 0.0
        log.value[start + node] = learning_rate * step + 0.0  # never a negative zero
        log.cover[start + node] = hessian
        is_leaf = links[LINK_SIZE * node + LEFT] == node
        log.gain[start + node] = 0.0 if is_leaf else gains[node] / gain_unit(largest)
        for field in range(LINK_SIZE):
            log.links[LINK_SIZE * (start + node) + field] = links[LINK_SIZE * node + field]
        _log_set(growth, node, log.sets, start + node)
        for limb in range(SUM_SIZE):
            sums[SUM_SIZE * node + limb] = 0


def close_tree(team: Team, counts: Ints, log: TreeLog) -> None:
    if lane() == 0:
        n_trees = log.starts[0] + 1
        log.starts[0], log.starts[n_trees + 1] = n_trees, log.starts[n_trees] + counts[N_NODES]


def add_leaf_values(team: Team, leaves: Ints, log: TreeLog, clock: Ints, rows: Rows) -> None:
    """Add the last tree in the log to the scores of the clock's output."""
    start, first_score = log.starts[log.starts[0]], clock[OUTPUT] * rows.n_rows
    for row in my_items(team, rows.n_rows):
        rows.scores[first_score + row] += log.value[start + leaves[row]]
