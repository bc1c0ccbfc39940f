"""Finishing a tree: its leaves' values, its place in the log, and the new scores."""

from ..formulas.fixed_point import SUM_SIZE, read_sum
from ..formulas.gain import GAIN_UNIT, leaf_step
from ..formulas.walk import is_split
from ..layout import (
    LINK_SIZE,
    N_NODES,
    OUTPUT,
    RULE,
    RULE_WORDS,
    Penalties,
    Rows,
    Shape,
    Steps,
    TreeLog,
)
from ..scalars import Floats, Ints, int64
from ..team import Team, is_leader, my_items, sync_block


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


def _log_set(shape: Shape, node: int, sets: Ints | None, index: int) -> None:
    if sets is not None:
        rule = int64(shape.links[LINK_SIZE * node + RULE])
        for word in range(RULE_WORDS):
            sets[RULE_WORDS * index + word] = shape.rules[RULE_WORDS * rule + word]


def log_tree(
    team: Team,
    shape: Shape,
    steps: Steps,
    largest: Ints,
    newton: tuple[Ints, Penalties] | None,
    rate: float,
    log: TreeLog,
    width: int,
    place: int,
) -> None:
    """Shrink the steps, and copy them to one of the `width` places of each node in the log.

    One block does it. Given sums and penalties, it first finds the steps. The tree's shape goes
    with the first place, and the last closes the tree.
    """
    if newton is not None:
        newton_steps(team, steps, newton[0], largest, newton[1])
    n_trees, n_nodes = log.starts[0] + 1, shape.counts[N_NODES]
    start = log.starts[n_trees]
    for node in my_items(team, n_nodes):
        splits, at = is_split(shape.links, node), start + node
        if place == 0:
            log.gain[at], log.cover[at] = (
                shape.gain[node] / shape.penalties[GAIN_UNIT] if splits else 0.0,
                0.0,
            )
            for field in range(LINK_SIZE):
                log.links[LINK_SIZE * at + field] = shape.links[LINK_SIZE * node + field]
            _log_set(shape, node, log.sets, at)
        steps.value[node] = 0.0 if splits else rate * steps.value[node] + 0.0  # never -0
        log.value[at * width + place] = steps.value[node]
        log.cover[at] += steps.cover[node]
    sync_block()
    if place == width - 1 and is_leader():
        log.starts[0], log.starts[n_trees + 1] = n_trees, start + n_nodes


def add_leaf_values(team: Team, leaves: Ints, values: Floats, clock: Ints, rows: Rows) -> None:
    """Add each row's leaf to its score for the clock's output."""
    first_score = clock[OUTPUT] * rows.n_rows
    for row in my_items(team, rows.n_rows):
        rows.scores[first_score + row] += values[int64(leaves[row])]
