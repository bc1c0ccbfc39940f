"""Sizing and allocating what a tree needs while it grows."""

from typing import Any, NamedTuple

import numpy as np

from ..backend import Device
from ..kernels import layout
from ..kernels.layout import Cells, ColumnSample, Frontier, Growth, Limits, Nodes, Splits
from ..kernels.portable.sets import LevelOrder
from ..kernels.scalars import divide_up
from ..model.forest import threshold_rules
from .constraints import Constraints
from .parameters import MAX_LEAVES

BYTES_PER_BIN = 16


class Features(NamedTuple):
    n_bins: np.ndarray
    sets: list[int]  # the features that get set splits
    constraints: Constraints


def plan_columns(device: Device, parameters: Any, n_columns: int) -> ColumnSample:
    def share(fraction: float, count: int) -> int:
        return max(int(fraction * count + 1e-9), 1)  # 0.29 of 100 is 29

    per_tree = share(parameters.colsample_bytree, n_columns)
    per_level = share(parameters.colsample_bylevel, per_tree)
    per_node = share(parameters.colsample_bynode, per_level)
    return ColumnSample(device.xp.arange(per_tree), n_columns, per_tree, per_level, per_node)


def plan_limits(
    device: Device, parameters: Any, n_sampled: int, n_bins: int, summed: Cells
) -> Limits:
    """The order of growth matters only when `max_leaves` can cut a tree short."""
    tuning = device.tuning
    max_depth = int(parameters.max_depth) or MAX_LEAVES
    possible_leaves = min(1 << min(max_depth, 32), n_sampled)
    max_leaves = min(int(parameters.max_leaves) or MAX_LEAVES, possible_leaves)
    if max_leaves == possible_leaves:
        order = layout.DEPTH_FIRST
    else:
        order = layout.BEST_FIRST if parameters.grow_policy == "lossguide" else layout.BREADTH_FIRST

    affordable = tuning.histogram_bytes // (n_bins * BYTES_PER_BIN)
    widest = max(min(1 << max(min(max_depth, 32) - 2, 0), max_leaves), 1)  # parents with histograms
    cached = tuning.step_bytes // (n_bins * BYTES_PER_BIN)
    n_pairs = max(min(tuning.batch_size, widest, affordable // 6, cached), 1)
    if order == layout.BEST_FIRST:
        batch_size = n_pairs = 1
    else:
        batch_size = 2 * n_pairs if n_pairs == widest else n_pairs
    kept = min(widest, n_pairs * max_depth) if order == layout.DEPTH_FIRST else widest
    return Limits(
        max_depth=max_depth,
        max_leaves=max_leaves,
        order=order,
        batch_size=batch_size,
        n_slots=max(min(kept + 4 * n_pairs, affordable), 4 * n_pairs),
        reserved_slots=2 * n_pairs,
        runs_wanted=divide_up(tuning.items_wanted, divide_up(summed.n_columns, tuning.tile_width)),
        shortest_run=tuning.sparse_run if summed.sparsity else tuning.shortest_run,
        longest_run=tuning.sparse_run if summed.sparsity else layout.LONGEST_RUN,
        chunk_size=tuning.chunk_size,
    )


def most_steps(limits: Limits) -> int:
    """A step either splits a full batch or splits every open node, which ends a level."""
    whole_levels = min(limits.batch_size.bit_length(), limits.max_depth)
    if whole_levels == limits.max_depth and limits.order != layout.BEST_FIRST:
        return min(limits.max_depth, limits.max_leaves - 1)
    return min(limits.max_depth + limits.max_leaves // limits.batch_size, limits.max_leaves - 1)


def allocate_splits(device: Device, size: int) -> Splits:
    return Splits(device.xp.empty(size, "float64"), *device.xp.empty((4, size), "int64"))


def allocate_order(device: Device, n_fresh: int, features: Features) -> LevelOrder:
    sizes = features.n_bins[features.sets] + 1
    first = np.full(len(features.n_bins), -1)
    first[features.sets] = np.cumsum(sizes) - sizes
    xp, size = device.xp, int(sizes.sum())
    keys, ranks = xp.empty(n_fresh * size, "float64"), xp.empty(n_fresh * size, "int64")
    return LevelOrder(device.put(first), size, keys, ranks, xp.empty(2 * n_fresh * size, "int64"))


def allocate_growth(device: Device, limits: Limits, n_entries: int, features: Features) -> Growth:
    xp, n_nodes, n_fresh = device.xp, 2 * limits.max_leaves - 1, limits.reserved_slots
    nodes = Nodes(xp.empty((n_nodes, layout.LINK_SIZE), "int32"), *xp.empty((6, n_nodes), "int64"))
    parents, first_chunk, moved, fresh, first_run = xp.empty((5, n_fresh + 1), "int64")
    frontier = Frontier(
        xp.empty(layout.N_COUNTS, "int64"),
        xp.empty(n_nodes, "int64"),
        xp.empty(limits.n_slots, "int64"),
        parents,
        first_chunk,
        moved,
        xp.empty(n_fresh, "int64") if device.peers.size > 1 else None,
        fresh,
        first_run,
    )
    n_bins = features.n_bins
    slot_size = 2 * int(n_bins.sum())
    rules = xp.empty((layout.SET_RULE + n_nodes * bool(features.sets), layout.RULE_WORDS), "uint32")
    rules[: layout.SET_RULE] = device.put(threshold_rules())
    return Growth(
        nodes=nodes,
        frontier=frontier,
        entries=device.aligned(2 * n_entries + layout.LOOKAHEAD, "int64"),
        buffer_size=n_entries,
        rules=rules,
        histograms=device.aligned(limits.n_slots * slot_size, "int64"),
        first_bin=device.put(np.concatenate([[0], np.cumsum(n_bins)])),
        slot_size=slot_size,
    )
