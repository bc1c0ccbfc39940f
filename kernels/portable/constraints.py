"""Monotone and interaction constraints.

Split search keeps to bounds that it derives from rounded gradients. Leaves get their values
later and in other ways, so the bounds are derived again from those values and enforced. That
makes a monotone constraint exact under any loss.
"""

import math
from typing import NamedTuple

from ..formulas.elementary import clip
from ..formulas.gain import leaf_step, read_penalties
from ..layout import (
    COLUMN,
    DEPTH,
    LEFT,
    LINK_SIZE,
    N_FRESH,
    N_NODES,
    ColumnSample,
    Growth,
    Steps,
)
from ..scalars import Floats, Ints, float64, int64
from ..team import Team, lane, my_items, n_lanes, sync_warp, warp_max
from .split import Monotone, node_penalties

MIXED = -1


class Interactions(NamedTuple):
    """A path may use one column alone, or the columns of one group. Groups are bits in words."""

    sources: Ints  # for each feature, its column
    feature_groups: Ints
    n_words: int
    node_groups: Ints  # the groups that hold every column of a node's path
    node_source: Ints  # the only column of its path, or `MIXED`


def _hand_down(
    bounds: Floats, left: int, low: float, high: float, middle: float, direction: float
) -> None:
    """Give two children their parent's bounds, divided at `middle` if the split is constrained."""
    bounds[2 * left] = middle if direction < 0.0 else low
    bounds[2 * left + 1] = middle if direction > 0.0 else high
    bounds[2 * left + 2] = middle if direction > 0.0 else low
    bounds[2 * left + 3] = middle if direction < 0.0 else high


def bound_children(team: Team, growth: Growth, monotone: Monotone, penalties: Floats) -> None:
    """Bound the steps of the fresh nodes. A lane takes a pair."""
    nodes, base = growth.nodes, read_penalties(penalties)
    for pair in my_items(team, growth.frontier.counts[N_FRESH] >> 1):
        parent, left = growth.frontier.parents[pair], growth.frontier.fresh[2 * pair]
        own = node_penalties(
            base, monotone, parent, int64(nodes.links[LINK_SIZE * parent + COLUMN])
        )
        middle = 0.0
        for child in range(left, left + 2):
            middle += 0.5 * leaf_step(
                float64(nodes.gradient[child]), float64(nodes.hessian[child]), own
            )
        _hand_down(monotone.bounds, left, own.lowest_step, own.highest_step, middle, own.direction)


def enforce_monotone(team: Team, links: Ints, steps: Steps, monotone: Monotone) -> None:
    """Average leaves up the tree, then clip back down it. One warp goes level by level."""
    n_nodes, value, cover, bounds = steps.counts[N_NODES], steps.value, steps.cover, monotone.bounds
    deepest = 0
    for node in range(lane(), n_nodes, n_lanes()):
        deepest = max(deepest, int64(links[LINK_SIZE * node + DEPTH]))
    deepest = warp_max(deepest)
    for depth in range(deepest - 1, -1, -1):
        for node in range(lane(), n_nodes, n_lanes()):
            left = int64(links[LINK_SIZE * node + LEFT])
            if left != node and int64(links[LINK_SIZE * node + DEPTH]) == depth:
                cover[node] = cover[left] + cover[left + 1]
                share = cover[left] / cover[node] if cover[node] > 0.0 else 0.5
                value[node] = share * value[left] + (1.0 - share) * value[left + 1]
        sync_warp()
    for depth in range(deepest + 1):
        for node in range(lane(), n_nodes, n_lanes()):
            if int64(links[LINK_SIZE * node + DEPTH]) == depth:
                low = bounds[2 * node] if node > 0 else -math.inf
                high = bounds[2 * node + 1] if node > 0 else math.inf
                value[node] = clip(value[node], low, high)
                left = int64(links[LINK_SIZE * node + LEFT])
                if left != node:
                    middle = 0.5 * (clip(value[left], low, high) + clip(value[left + 1], low, high))
                    direction = monotone.directions[int64(links[LINK_SIZE * node + COLUMN])]
                    _hand_down(bounds, left, low, high, middle, direction)
        sync_warp()


def narrow_groups(team: Team, growth: Growth, rules: Interactions) -> None:
    """Note what each fresh node's path has used."""
    n_fresh, n_words = growth.frontier.counts[N_FRESH], rules.n_words
    for index in my_items(team, n_fresh if n_fresh > 1 else 0):
        node, parent = growth.frontier.fresh[index], growth.frontier.parents[index >> 1]
        feature = int64(growth.nodes.links[LINK_SIZE * parent + COLUMN])
        alone = parent == 0 or rules.node_source[parent] == rules.sources[feature]
        rules.node_source[node] = rules.sources[feature] if alone else MIXED
        for word in range(n_words):
            before = -1 if parent == 0 else rules.node_groups[parent * n_words + word]
            rules.node_groups[node * n_words + word] = (
                before & rules.feature_groups[feature * n_words + word]
            )


def withdraw_columns(
    team: Team, growth: Growth, sample: ColumnSample, rules: Interactions, offered: Ints
) -> None:
    """Take back the offers that would mix columns of different groups."""
    for item in my_items(team, growth.frontier.counts[N_FRESH] * sample.per_tree):
        node = growth.frontier.fresh[item // sample.per_tree]
        feature, shared = sample.columns[item % sample.per_tree], 0
        for word in range(rules.n_words):
            groups = rules.feature_groups[feature * rules.n_words + word]
            shared |= groups & rules.node_groups[node * rules.n_words + word]
        if node > 0 and shared == 0 and rules.node_source[node] != rules.sources[feature]:
            offered[item] = 0
