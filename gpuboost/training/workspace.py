"""Sizing and allocating what a tree needs while it grows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device
from ..kernels import layout
from ..kernels.device import whole
from ..kernels.layout import Cells, ColumnSample, Frontier, Growth, Limits, Nodes, Shape, Splits
from ..kernels.portable.leafwise import N_TREE_COUNTS, Queue
from ..kernels.portable.sets import LevelOrder
from ..kernels.scalars import divide_up
from ..model.forest import threshold_rules
from .constraints import Constraints
from .parameters import MAX_LEAVES
from .settings import Settings

BYTES_PER_BIN = 16
BYTES_PER_ROW = 48  # at most, for each tree that is growing
SPLITS_AHEAD = 3  # that leaf-wise growth may make and never take, for each that it takes
MOST_LEAVES_TO_LOOK_AHEAD = 1 << 13  # since one warp goes through all the nodes in every step


class Features(NamedTuple):
    n_bins: np.ndarray
    sets: list[int]  # the features that get set splits
    constraints: Constraints


def plan_columns(settings: Settings, n_columns: int) -> ColumnSample:
    """Without its array."""

    def share(fraction: float, count: int) -> int:
        return max(int(fraction * count + 1e-9), 1)  # 0.29 of 100 is 29

    per_tree = share(settings.colsample_bytree, n_columns)
    per_level = share(settings.colsample_bylevel, per_tree)
    per_node = share(settings.colsample_bynode, per_level)
    return ColumnSample(None, n_columns, per_tree, per_level, per_node)


def plan_limits(
    device: Device, settings: Settings, n_sampled: int, n_bins: int, summed: Cells
) -> Limits:
    """The order of growth matters only when `max_leaves` can cut a tree short."""
    tuning = device.tuning
    max_depth = settings.max_depth or MAX_LEAVES
    possible_leaves = min(1 << min(max_depth, 32), n_sampled)
    max_leaves = min(settings.max_leaves or MAX_LEAVES, possible_leaves)
    if max_leaves == possible_leaves:
        order = layout.DEPTH_FIRST
    else:
        order = layout.BEST_FIRST if settings.grow_policy == "lossguide" else layout.BREADTH_FIRST

    affordable = tuning.histogram_bytes // (n_bins * BYTES_PER_BIN)
    widest = max(min(1 << max(min(max_depth, 32) - 2, 0), max_leaves), 1)  # parents with histograms
    cached = tuning.step_bytes // (n_bins * BYTES_PER_BIN)
    n_pairs = max(min(tuning.batch_size, widest, affordable // 6, cached), 1)
    if order == layout.BEST_FIRST:
        looks_ahead = tuning.looks_ahead and max_leaves <= MOST_LEAVES_TO_LOOK_AHEAD
        batch_size = n_pairs = n_pairs if looks_ahead else 1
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
        narrow_rows=tuning.narrow_rows,
    )


def count_side_by_side(
    device: Device, limits: Limits, n_bins: int, n_bytes: int, wanted: int
) -> int:
    """How many trees to grow in the same launches, in even groups, if each needs `n_bytes` more."""
    n_bytes += limits.n_slots * n_bins * BYTES_PER_BIN + 256 * most_nodes(limits)
    count = min(device.tuning.side_by_side_bytes // n_bytes, wanted)
    while count > 1 and not device.has_room(count * n_bytes):
        count //= 2
    return divide_up(wanted, divide_up(wanted, max(count, 1)))


def looks_ahead(limits: Limits) -> bool:
    return limits.order == layout.BEST_FIRST and limits.batch_size > 1


def most_nodes(limits: Limits) -> int:
    """That are made while a tree grows."""
    return 2 * limits.max_leaves * (1 + SPLITS_AHEAD * looks_ahead(limits)) - 1


def most_steps(limits: Limits) -> int:
    """A step either splits a full batch or splits every open node, which ends a level."""
    if limits.order == layout.BEST_FIRST:
        return limits.max_leaves - 1
    whole_levels = min(limits.batch_size.bit_length(), limits.max_depth)
    if whole_levels == limits.max_depth:
        return min(limits.max_depth, limits.max_leaves - 1)
    return min(limits.max_depth + limits.max_leaves // limits.batch_size, limits.max_leaves - 1)


class Workspace:
    """Allocates for `n_trees` that grow side by side."""

    def __init__(self, device: Device, limits: Limits, features: Features, n_trees: int) -> None:
        self._device, self._limits, self._features = device, limits, features
        self.empty, self.n_nodes = partial(device.empty_each, n_trees), most_nodes(limits)

    def _integers(self, count: int, size: int) -> list[Array]:
        return [self.empty(size, "int64") for _ in range(count)]

    def filled(self, values: np.ndarray, size: int) -> Array:
        """An array that starts with some values: the same for all trees, or a row for each."""
        array = self.empty(size, values.dtype.name)
        whole(array)[..., : values.shape[-1]] = self._device.put(values)
        return array

    def splits(self, size: int) -> Splits:
        return Splits(self.empty(size, "float64"), *self._integers(4, size))

    def order(self, clock: Array, penalty: float, largest: Array) -> LevelOrder | None:
        sets, n_bins, n_fresh = (
            self._features.sets,
            self._features.n_bins,
            self._limits.reserved_slots,
        )
        if not sets:
            return None
        sizes, first = n_bins[sets] + 1, np.full(len(n_bins), -1)
        first[sets], size = np.cumsum(sizes) - sizes, int(sizes.sum())
        keys, ranks = self._integers(2, n_fresh * size)
        sums = self.empty(2 * n_fresh * size, "int64")
        return LevelOrder(self._device.put(first), size, clock, keys, ranks, sums, penalty, largest)

    def queue(self, grown: Shape) -> Queue | None:
        """For leaf-wise growth, which writes its tree apart."""
        if self._limits.order != layout.BEST_FIRST:
            return None
        size = 2 * self._limits.max_leaves - 1
        tree = grown._replace(
            counts=self.empty(N_TREE_COUNTS, "int64"),
            links=self.empty(size * layout.LINK_SIZE, "int32"),
            gain=self.empty(size, "float64"),
        )
        heap, age, promise = self._integers(3, self.n_nodes)
        return Queue(heap, age, promise, (self.n_nodes - size) // 2, tree)

    def growth(self, n_entries: int) -> Growth:
        device, limits, n_nodes, empty = self._device, self._limits, self.n_nodes, self.empty
        parents, first_chunk, moved, fresh, slots, summed, first_run = self._integers(
            7, limits.reserved_slots + 1
        )
        frontier = Frontier(
            empty(layout.N_COUNTS, "int64"),
            empty(n_nodes, "int64"),
            empty(limits.n_slots, "int64"),
            parents,
            first_chunk,
            moved,
            empty(limits.reserved_slots, "int64") if device.peers.size > 1 else None,
            fresh,
            slots,
            empty(limits.n_slots, "int64"),
            summed,
            first_run,
        )
        n_bins, n_rules = (
            self._features.n_bins,
            layout.SET_RULE + n_nodes * bool(self._features.sets),
        )
        slot_size = 2 * int(n_bins.sum())
        return Growth(
            nodes=Nodes(empty(n_nodes * layout.LINK_SIZE, "int32"), *self._integers(6, n_nodes)),
            frontier=frontier,
            entries=empty(2 * n_entries + layout.LOOKAHEAD, "int64"),
            buffer_size=n_entries,
            rules=self.filled(threshold_rules().ravel(), n_rules * layout.RULE_WORDS),
            histograms=empty(limits.n_slots * slot_size, "int64"),
            first_bin=device.put(np.concatenate([[0], np.cumsum(n_bins)])),
            slot_size=slot_size,
        )
