"""The one grower: the launches that turn gradients into the shape of a tree, on any device."""

from functools import partial

import numpy as np

from ..backend import Array, Device
from ..data.binning import by_column, empty_cells
from ..kernels.cpu import sweep
from ..kernels.formulas.fixed_point import (
    MAGNITUDES_SIZE,
    MASS,
    ROWS_PER_SPARE_ENTRY,
    SPARE_ENTRIES,
)
from ..kernels.formulas.walk import GROUP
from ..kernels.layout import N_FRESH, OPEN_HEAD, OPEN_TAIL, Cells, Pairs, Penalties
from ..kernels.peers import MAX, SUM
from ..kernels.portable import (
    constraints,
    frontier,
    leaves,
    rounding,
    sampling,
    sets,
    sparse,
    split,
)
from . import exchange, workspace
from .parameters import Parameters
from .sampler import Sampler

# At or below this share of columns, copying a tree's columns costs less than summing them all.
GATHER_SHARE = 0.5
MOST_SPARE_ENTRIES = 1 << 22  # every peer must have room for them all


class Grower:
    """Its methods only launch kernels, so they can be recorded, except `is_finished`."""

    def __init__(
        self,
        device: Device,
        cells: Cells,
        features: workspace.Features,
        parameters: Parameters,
        penalties: Penalties,
        sampler: Sampler,
        seed: int,
    ) -> None:
        self._device, self._cells, self._sampler, self._seed = device, cells, sampler, seed
        dense = cells.sparsity is None
        narrow = dense and cells.n_columns <= device.tuning.widest_column_copy
        self._partition_cells = by_column(cells, device) if narrow else cells
        self._columns = workspace.plan_columns(device, parameters, cells.n_columns)
        self._gathers = dense and self._columns.per_tree <= GATHER_SHARE * cells.n_columns
        self._summed_cells = cells
        if self._gathers:
            self._summed_cells = empty_cells(device, cells.n_rows, self._columns.per_tree)
        n_places = int(features.n_bins.sum())
        self.limits = workspace.plan_limits(
            device, parameters, sampler.total_size, n_places, self._summed_cells
        )
        spare = min(sampler.numbering.total // ROWS_PER_SPARE_ENTRY, MOST_SPARE_ENTRIES)
        n_entries = sampler.size + 2 * spare
        self.growth = workspace.allocate_growth(device, self.limits, n_entries, features)
        self.best = workspace.allocate_splits(device, 2 * self.limits.max_leaves - 1)
        xp, n_fresh = device.xp, self.limits.reserved_slots
        first, second = xp.empty((2, cells.n_rows), "float64")
        self.pairs = Pairs(first, second, xp.empty(MAGNITUDES_SIZE, "int64"))
        self.pairs.largest[SPARE_ENTRIES] = spare
        n_candidates = n_fresh * self._columns.per_tree
        self.monotone, self._interactions = features.constraints.allocate(
            device, len(self.best.gain)
        )
        offers = self._columns.per_node < self._columns.per_tree or self._interactions
        self._order = workspace.allocate_order(device, n_fresh, features) if features.sets else None
        self._search = split.Search(
            self._columns,
            xp.empty(n_candidates, "uint8") if offers else None,
            penalties,
            self.pairs.largest,
            workspace.allocate_splits(device, n_candidates),
            self.monotone,
            self._order.first if self._order else None,
            cells.sparsity.zero_bin if cells.sparsity else None,
        )
        n_tiles = device.tuning.sparse_tiles
        self._tiles = None if dense else device.put(np.arange(n_tiles + 1) * n_places // n_tiles)

    def start_tree(self) -> None:
        """Call before the gradients are written to `pairs`."""
        nodes, plan, clock = self.growth.nodes, self.growth.frontier, self._sampler.clock
        arguments = nodes, plan, self.limits, clock, self.pairs.largest
        self._device.on_one_warp(frontier.start_tree, *arguments)

    def grow_root(self) -> None:
        device, columns, size = self._device, self._columns, self._sampler.size
        listed, clock = self._sampler.listed, self._sampler.clock
        n_rows = self._cells.n_rows
        device.all_reduce(self.pairs.largest[:MASS], MAX)
        device.over_items(rounding.weigh_gradients, n_rows, self.pairs, n_rows)
        device.all_reduce(self.pairs.largest[MASS:SPARE_ENTRIES], SUM)
        arguments = (
            self.pairs,
            listed,
            self._sampler.numbering.numbers,
            self._seed,
            clock,
            self.growth,
        )
        device.over_items(rounding.round_gradients, size, *arguments, cost=2)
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
        if self._device.peers.size > 1:
            self._device.on_host(partial(exchange.pool_leads, self._device, self.growth))
        arguments = self.growth.nodes, self.growth.frontier, self.limits
        self._device.on_one_warp(frontier.plan_histograms, *arguments)
        self._search_fresh_nodes()
        self._split_batch()

    def room_for_leaves(self) -> Array:
        """A finished tree has no more use for its entries, so its rows' leaves can go there."""
        room, n_rows = self.growth.entries.view("int32"), self._cells.n_rows
        return room[:n_rows] if len(room) >= n_rows else self._device.xp.empty(n_rows, "int32")

    def find_leaves(self, cells: Cells, out: Array) -> None:
        """The leaf of the finished tree that each row reaches."""
        device, tree = self._device, (self.growth.nodes.links, self.growth.rules, 0, out)
        if device.name == "cpu" and cells is self._cells and cells is not self._partition_cells:
            device.over_items(sweep.find_leaves, cells.n_rows, self._partition_cells, *tree, cost=2)
        else:
            device.over_items(leaves.find_leaves, cells.n_rows // GROUP, cells, *tree, cost=50)

    def is_finished(self) -> bool:
        counts = self._device.get(self.growth.frontier.counts)
        return bool(counts[N_FRESH] == 0 and counts[OPEN_HEAD] == counts[OPEN_TAIL])

    def _build_histograms(self) -> None:
        device, growth, cells = self._device, self.growth, self._summed_cells
        n_pieces = self.limits.reserved_slots * (growth.slot_size // split.CLEAR_PIECE + 1)
        fewest_runs = 2 if self._tiles is None else 1  # a lone dense run stores its sums
        device.over_warps(split.clear_histograms, n_pieces, growth, fewest_runs, cost=200)
        if self._tiles is None:
            device.build_histograms(growth, cells, self._columns.columns if self._gathers else None)
            return
        arguments = growth, cells, cells.sparsity, self._tiles, len(self._tiles) - 1
        device.over_warps(sparse.sum_stored_cells, cells.n_rows, *arguments, cost=100)
        n_columns = cells.n_columns
        device.over_items(
            sparse.fill_zero_bins, n_columns, growth, cells.sparsity, n_columns, cost=50
        )

    def _search_fresh_nodes(self) -> None:
        device, growth, search, clock = self._device, self.growth, self._search, self._sampler.clock
        n_fresh, width = self.limits.reserved_slots, self._columns.per_tree
        self._build_histograms()
        if device.peers.size > 1:
            device.on_host(partial(exchange.pool_histograms, device, growth, clock))
        if search.offered is not None:
            draw = self._columns, self._seed, clock, search.offered
            device.over_items(sampling.offer_columns, n_fresh * width, growth, *draw, cost=100)
        if self._interactions:
            device.over_items(constraints.narrow_groups, n_fresh, growth, self._interactions)
            rules = self._columns, self._interactions, search.offered
            device.over_items(constraints.withdraw_columns, n_fresh * width, growth, *rules)
        if self.monotone:
            bounds = self.monotone, search.penalties, search.largest
            device.over_items(constraints.bound_children, n_fresh, growth, *bounds)
        device.over_warps(split.search_splits, n_fresh * width, growth, search, cost=500)
        if self._order:
            arguments = growth, search, self._order, clock
            device.over_warps(sets.search_sets, n_fresh * width, *arguments, cost=500)
        pick = search.candidates, width, self.best
        device.over_warps(split.pick_splits, n_fresh, growth, *pick, cost=width)
        if self._order:
            device.over_warps(sets.write_sets, n_fresh, growth, self._order, self.best)

    def _split_batch(self) -> None:
        arguments = self.growth.nodes, self.best, self.growth.frontier, self.limits
        self._device.on_one_warp(frontier.split_batch, *arguments)
