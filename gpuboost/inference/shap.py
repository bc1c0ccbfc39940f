"""Each column's contribution to each raw score, weighing a tree's branches by their cover."""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device
from ..kernels.layout import Cells
from ..kernels.portable.shap import Edges, Scratch, add_contributions
from ..kernels.scalars import divide_up
from ..model.forest import Forest
from ..model.model import Model

NODES_PER_PASS = 1 << 16
SCRATCH_BYTES = 1 << 27


class _Paths(NamedTuple):
    """For each node, facts of the path that leads to it."""

    parent: np.ndarray
    player: np.ndarray
    earlier: np.ndarray  # the last node on the path whose edge is on the same column, or the root
    depth: np.ndarray
    share: np.ndarray  # of the cover, over the path's edges on this edge's column
    reach: np.ndarray  # over all its edges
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
    earlier = _find_earlier(player, *_spans(parent, levels), forest.starts[forest.tree])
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
    return _Paths(parent, player, earlier, depth, share, reach, int(n_players.max()))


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


def _scratch(device: Device, n_rows: int, n_levels: int, n_points: int) -> Scratch:
    tuning = device.tuning
    level_size = (2 + 2 * n_points) * tuning.shap_rows
    warp_size = n_levels * level_size
    n_warps = min(
        divide_up(n_rows, tuning.shap_rows), tuning.shap_warps, SCRATCH_BYTES // (8 * warp_size) + 1
    )
    return Scratch(
        device.xp.empty(n_warps * warp_size), n_warps, tuning.shap_rows, level_size, warp_size
    )


def _add_forest(
    device: Device, forest: Forest, sources: np.ndarray, cells: Cells, out: Array
) -> None:
    """Add trees that all serve the same outputs. `out` is those outputs by columns by rows."""
    paths = _find_paths(forest, sources)
    terms = _terms(paths)
    n_points = terms.shape[1]
    arrays = (
        forest.links,
        forest.rules,
        paths.parent,
        paths.player,
        paths.depth[paths.earlier],
        terms,
    )
    edges = Edges._make(
        [device.put(forest.starts), len(forest.sizes), *map(device.put, arrays), n_points]
    )
    scratch = _scratch(device, cells.n_rows, len(forest.levels), n_points)
    cost = len(terms) * cells.n_rows // scratch.n_warps
    for value, contributions in zip(forest.value.T, out, strict=True):
        arguments = cells, edges, device.put(value), scratch, contributions
        device.over_warps(add_contributions, scratch.n_warps, *arguments, cost=cost)
        contributions[-1] += float(np.sum(value * paths.reach))


def shap_values(device: Device, model: Model, cells: Cells, baseline: Array) -> Array:
    """Rows by (columns, then the baseline) by outputs. `baseline` is the scores before any tree."""
    forest, width = model.forest, model.forest.width
    out = device.xp.zeros((model.n_outputs, model.schema.n_columns + 1, cells.n_rows))
    out[:, -1] = baseline
    n_kinds, step = model.n_outputs // width, max(NODES_PER_PASS // int(forest.sizes.max()), 1)
    for kind in range(n_kinds):
        trees = np.arange(kind, len(forest.sizes), n_kinds)
        for first in range(0, len(trees), step):
            part = forest.select(trees[first : first + step])
            _add_forest(device, part, model.sources, cells, out[kind * width : (kind + 1) * width])
    return out.T
