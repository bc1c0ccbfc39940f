"""Each column's contribution to each raw score, weighing a tree's branches by their cover."""

import math
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device
from ..kernels.layout import Cells
from ..kernels.portable.shap import Branches, Edges, Scratch, Tasks, add_contributions
from ..kernels.scalars import divide_up
from ..model.forest import Forest
from ..model.model import Model

NODES_PER_PASS = 1 << 16
SCRATCH_BYTES = 1 << 27
CREDIT_BITS = 48  # of the largest leaf; an edge's credit is at most twice that


class _Paths(NamedTuple):
    """For each node, facts of the path that leads to it."""

    parent: np.ndarray
    player: np.ndarray
    earlier: np.ndarray  # the last node on the path whose edge is on the same column, or the root
    depth: np.ndarray
    share: np.ndarray  # of the cover, over the path's edges on this edge's column
    reach: np.ndarray  # over all its edges
    size: np.ndarray  # the nodes of its subtree
    most_players: int


def _spans(parent: np.ndarray, levels: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where each node's subtree begins and ends, when the nodes are listed depth first."""
    size, begin = np.ones_like(parent), np.empty_like(parent)
    for nodes in reversed(levels[1:]):
        size[parent[nodes[::2]]] += size[nodes[::2]] + size[nodes[1::2]]
    begin[levels[0]] = levels[0]
    for nodes in levels[1:]:
        begin[nodes] = begin[parent[nodes]] + 1
        begin[nodes[1::2]] += size[nodes[::2]]
    return begin, begin + size


def _find_earlier(
    player: np.ndarray, begin: np.ndarray, end: np.ndarray, root: np.ndarray
) -> np.ndarray:
    """One player's spans nest like brackets, so each is in the last opened one level out."""
    n_nodes = len(player)
    opens, closes = player * n_nodes + begin, player * n_nodes + end
    nodes, turn = np.argsort(opens), np.arange(n_nodes)
    nesting = turn - np.searchsorted(np.sort(closes), opens[nodes], "right")
    keys = nesting * n_nodes + turn
    ordered = np.sort(keys)
    around = ordered[np.searchsorted(ordered, keys - n_nodes) - 1] % n_nodes
    earlier = np.empty_like(nodes)
    earlier[nodes] = np.where(nesting > 0, nodes[around], root[nodes])
    return earlier


def _find_paths(forest: Forest, sources: np.ndarray) -> _Paths:
    n_nodes, levels, splits = len(forest.column), forest.levels, np.flatnonzero(forest.is_split)
    parent, player = np.arange(n_nodes), np.full(n_nodes, -1)
    left = forest.left[splits]
    for children in left, left + 1:
        parent[children], player[children] = splits, sources[forest.column[splits]]
    begin, end = _spans(parent, levels)
    earlier = _find_earlier(player, begin, end, forest.starts[forest.tree])
    depth, n_players = np.zeros((2, n_nodes), np.int64)
    share, reach = np.ones(n_nodes), np.ones(n_nodes)
    for index, nodes in enumerate(levels[1:], 1):
        parents, found = parent[nodes], earlier[nodes]
        cover = np.maximum(forest.cover[nodes], 1e-300).reshape(-1, 2)
        ratio = (cover / cover.sum(axis=1, keepdims=True)).ravel()
        depth[nodes], n_players[nodes] = index, n_players[parents] + (depth[found] == 0)
        share[nodes], reach[nodes] = (
            np.maximum(share[found] * ratio, 1e-300),
            reach[parents] * ratio,
        )
    return _Paths(parent, player, earlier, depth, share, reach, end - begin, int(n_players.max()))


def _terms(paths: _Paths) -> np.ndarray:
    """Nodes by points by the kernel's five terms."""
    points, weights = np.polynomial.legendre.leggauss(max(divide_up(paths.most_players, 2), 1))
    t, weights = (points + 1) / 2, weights / 2
    share, before = paths.share[:, None], paths.share[paths.earlier, None]
    on, on_before = share * (1 - t) + t, before * (1 - t) + t
    credit_before = weights * (1 - before) / on_before
    terms = (
        share / before,
        share * (1 - t) / on_before,
        on / on_before,
        -weights / (1 - t) - credit_before,
        weights * (1 - share) / on - credit_before,
    )
    return np.stack(np.broadcast_arrays(*terms), axis=-1)


def _branch_tops(paths: _Paths) -> np.ndarray:
    """The largest subtrees that are no larger than what then remains of a full tree."""
    is_small = paths.size <= math.sqrt(2 * paths.size.max())
    return np.flatnonzero(is_small & ~is_small[paths.parent] & (paths.size > 1))


def _add_forest(
    device: Device,
    forest: Forest,
    sources: np.ndarray,
    cells: Cells,
    scales: np.ndarray,
    out: Array,
) -> np.ndarray:
    """Add trees that all serve the same outputs, and return their mean values.

    `out` is those outputs by columns by rows.
    """
    tuning, paths = device.tuning, _find_paths(forest, sources)
    terms, n_levels = _terms(paths), len(forest.levels)
    n_points, n_blocks = terms.shape[1], divide_up(cells.n_rows, tuning.shap_rows)
    by_node = paths.parent, paths.depth, paths.player, paths.depth[paths.earlier], terms
    edges = Edges._make([*map(device.put, (forest.links, forest.rules, *by_node)), n_points])
    warp_size = n_levels * (2 + 2 * n_points) * tuning.shap_rows
    most_warps = min(tuning.shap_warps, SCRATCH_BYTES // (8 * warp_size) + 1)
    n_groups = divide_up(most_warps, n_blocks) if tuning.shap_shares_rows else 1
    stages, branches = [forest.starts[:-1]], None
    if n_groups > 2 * len(forest.sizes) and len(tops := _branch_tops(paths)):
        number = np.full(len(terms), -1)
        number[tops] = np.arange(len(tops))
        branches = Branches(
            device.put(number), device.xp.empty(len(tops) * n_points * cells.n_rows)
        )
        stages.insert(0, tops)
    n_warps = min(n_blocks * min(n_groups, max(map(len, stages))), most_warps)
    scratch = Scratch(device.xp.empty(n_warps * warp_size), n_warps, n_levels)
    work = [Tasks(device.put(own), len(own), max(len(own) // n_groups, 1)) for own in stages]
    for value, scale, totals in zip(forest.value.T, scales, out, strict=True):
        arguments = branches, device.put(value * scale), scratch, totals
        for tasks in work:
            cost = len(terms) * cells.n_rows // n_warps
            device.over_warps(
                add_contributions, n_warps, cells, edges, tasks, *arguments, cost=cost
            )
    return np.array([np.sum(value * paths.reach) for value in forest.value.T])


def _scales(forest: Forest, trees: np.ndarray) -> np.ndarray:
    """For each of some trees' outputs, a power of two at which their credits fit an integer."""
    largest = np.maximum.reduceat(abs(forest.value), forest.starts[:-1])[trees].max(axis=0)
    n_bits = min(CREDIT_BITS, 60 - len(trees).bit_length())
    return np.ldexp(1.0, np.minimum(n_bits - np.frexp(largest)[1], 1000))


def shap_values(device: Device, model: Model, cells: Cells, baseline: Array) -> Array:
    """Rows by (columns, then the baseline) by outputs. `baseline` is the scores before any tree."""
    forest, width, xp = model.forest, model.forest.width, device.xp
    out = xp.empty((model.n_outputs, model.schema.n_columns + 1, cells.n_rows))
    out[:, -1] = baseline
    n_kinds, step = model.n_outputs // width, max(NODES_PER_PASS // int(forest.sizes.max()), 1)
    for kind in range(n_kinds):
        trees, own = np.arange(kind, len(forest.sizes), n_kinds), out[kind * width :][:width]
        scales, totals = _scales(forest, trees), xp.zeros(own[:, 1:].shape, "int64")
        for first in range(0, len(trees), step):
            part = forest.select(trees[first : first + step])
            means = _add_forest(device, part, model.sources, cells, scales, totals)
            own[:, -1] += device.put(means[:, None])
        np.multiply(totals, device.put(1 / scales[:, None, None]), out=own[:, :-1])
    return out.T
