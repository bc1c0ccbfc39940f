"""The one grower: the launches that turn gradients into the shape of a tree, on any device."""

import numpy as np

from ..backend import Device
from ..data.binning import by_column, empty_cells
from ..kernels.layout import N_FRESH, OPEN_HEAD, OPEN_TAIL, Cells, Pairs, Penalties
from ..kernels.portable import frontier, gradients, sampling, split
from . import workspace
from .parameters import Parameters
from .sampler import Sampler

# At or below this share of columns, copying a tree's columns costs less than summing them all.
GATHER_SHARE = 0.5


class Grower:
    """Its methods only launch kernels, so they can be recorded, except `is_finished`."""

    def __init__(
        self,
        device: Device,
        cells: Cells,
        n_bins: np.ndarray,
        parameters: Parameters,
        penalties: Penalties,
        sampler: Sampler,
        seed: int,
    ) -> None:
        self._device, self._cells, self._sampler, self._seed = device, cells, sampler, seed
        self._penalties = penalties
        narrow = cells.n_columns <= device.tuning.widest_column_copy
        self._partition_cells = by_column(cells, device) if narrow else cells
        self._columns = workspace.plan_columns(device, parameters, cells.n_columns)
        self._gathers = self._columns.per_tree <= GATHER_SHARE * cells.n_columns
        self._summed_cells = cells
        if self._gathers:
            self._summed_cells = empty_cells(device, cells.n_rows, self._columns.per_tree)
        self.limits = workspace.plan_limits(
            device, parameters, sampler.size, int(n_bins.sum()), self._summed_cells.n_columns
        )
        self.growth = workspace.allocate_growth(device, self.limits, sampler.size, n_bins)
        self.best = workspace.allocate_splits(device, 2 * self.limits.max_leaves - 1)
        n_candidates = self.limits.reserved_slots * self._columns.per_tree
        self._candidates = workspace.allocate_splits(device, n_candidates)
        xp = device.xp
        self._offered = None
        if self._columns.per_node < self._columns.per_tree:
            self._offered = xp.empty(n_candidates, "uint8")
        first, second = xp.empty((2, cells.n_rows), "float64")
        self.pairs = Pairs(first, second, xp.empty(2, "int64"))

    def start_tree(self) -> None:
        """Call before the gradients are written to `pairs`."""
        nodes, plan, clock = self.growth.nodes, self.growth.frontier, self._sampler.clock
        arguments = nodes, plan, self.limits, clock, self.pairs.largest
        self._device.on_one_warp(frontier.start_tree, *arguments)

    def grow_root(self) -> None:
        device, columns, size = self._device, self._columns, self._sampler.size
        listed, clock = self._sampler.listed, self._sampler.clock
        arguments = self.pairs, listed, self._seed, clock, self.growth
        device.over_items(gradients.round_gradients, size, *arguments, cost=2)
        if columns.per_tree < columns.n_columns:
            device.over_items(sampling.sample_columns, columns.per_tree, columns, self._seed, clock)
        if self._gathers:
            tables = self._cells, columns.columns, self._summed_cells
            device.over_warps(
                sampling.gather_columns, size, *tables, listed, clock, cost=columns.per_tree
            )
        self._search_fresh_nodes()
        self._split_batch()

    def grow_step(self) -> None:
        """Find splits for the children of the last batch, then split the next batch."""
        self._device.partition(self.growth, self._partition_cells)
        arguments = self.growth.nodes, self.growth.frontier, self.limits
        self._device.on_one_warp(frontier.plan_histograms, *arguments)
        self._search_fresh_nodes()
        self._split_batch()

    def is_finished(self) -> bool:
        counts = self._device.get(self.growth.frontier.counts)
        return bool(counts[N_FRESH] == 0 and counts[OPEN_HEAD] == counts[OPEN_TAIL])

    def _search_fresh_nodes(self) -> None:
        device, growth, columns = self._device, self.growth, self._columns
        n_fresh, width = self.limits.reserved_slots, columns.per_tree
        n_pieces = n_fresh * (growth.slot_size // split.CLEAR_PIECE + 1)
        device.over_warps(split.clear_histograms, n_pieces, growth, cost=200)
        gathered = columns.columns if self._gathers else None
        device.build_histograms(growth, self._summed_cells, gathered)
        if self._offered is not None:
            draw = columns, self._seed, self._sampler.clock, self._offered
            device.over_items(sampling.offer_columns, n_fresh * width, growth, *draw, cost=100)
        search = columns, self._offered, self._penalties, self.pairs.largest, self._candidates
        device.over_warps(split.search_splits, n_fresh * width, growth, *search, cost=500)
        pick = self._candidates, width, self.best
        device.over_warps(split.pick_splits, n_fresh, growth, *pick, cost=width)

    def _split_batch(self) -> None:
        arguments = self.growth.nodes, self.best, self.growth.frontier, self.limits
        self._device.on_one_warp(frontier.split_batch, *arguments)
