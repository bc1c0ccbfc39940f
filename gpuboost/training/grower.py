"""The one grower: the launches that turn gradients into the shapes of trees, on any device."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..backend import Array, Device
from ..data.binning import room_for_columns
from ..data.examples import Examples
from ..kernels.device import whole
from ..kernels.formulas.fixed_point import (
    LOGS,
    MAGNITUDES_SIZE,
    MASS,
    ROWS_PER_SPARE_ENTRY,
    SPARE_ENTRIES,
    SQUARES,
)
from ..kernels.formulas.gain import SCALED_SIZE
from ..kernels.layout import (
    CLOCK_SIZE,
    FIRST_OUTPUT,
    N_FRESH,
    OPEN_HEAD,
    OPEN_TAIL,
    Cells,
    Each,
    Loss,
    Pairs,
    Penalties,
    Shape,
)
from ..kernels.linking import Swaps, Variant
from ..kernels.peers import MAX, SUM
from ..kernels.portable import (
    choice,
    clearing,
    constraints,
    frontier,
    rounding,
    sampling,
    sets,
    sparse,
    split,
)
from ..kernels.scalars import divide_up
from . import exchange, workspace
from .sampler import Sampler
from .settings import Settings

# At or below this share of columns, copying a tree's columns costs less than summing them all.
GATHER_SHARE = 0.5
MOST_SPARE_ENTRIES = 1 << 22  # every peer must have room for them all
# A tree that cannot take more steps than this is recorded whole, and the host never waits for
# it. Any other tree, and one that looks ahead, is grown a few steps at a time until it is finished.
MOST_RECORDED_STEPS = 320
STEPS_PER_CHECK = 16
STEPS_PER_CHECK_AHEAD = 3


def _penalties(settings: Settings) -> Penalties:
    limit = settings.max_delta_step or math.inf
    return Penalties(
        l1=settings.reg_alpha,
        l2=settings.reg_lambda,
        lowest_step=-limit,
        highest_step=limit,
        min_hessian=settings.min_child_weight,
        min_gain=settings.gamma,
    )


def _quickest_layout(device: Device, rows: Examples) -> Cells:
    """For reading one column of many rows."""
    cells, copy = rows.cells, rows.by_column
    if copy is None and cells.sparsity is None:
        copy = room_for_columns(device, cells.n_rows, cells.n_columns)
        if copy is not None:
            device.transpose(cells, copy)
    return copy or cells


class Grower:
    """Grows `n_trees` side by side, up to `most_trees`, for consecutive outputs.

    Its methods only launch kernels, so they can be recorded.
    """

    def __init__(
        self,
        device: Device,
        rows: Examples,
        features: workspace.Features,
        settings: Settings,
        sampler: Sampler,
        seed: int,
        most_trees: int,
    ) -> None:
        cells = rows.cells
        self._device, self._cells, self._sampler, self._seed = device, cells, sampler, seed
        self.penalties, self.has_sets = _penalties(settings), bool(features.sets)
        self.walked_cells = _quickest_layout(device, rows)
        columns, n_places = (
            workspace.plan_columns(settings, cells.n_columns),
            int(features.n_bins.sum()),
        )
        self._gathers = not cells.sparsity and columns.per_tree <= GATHER_SHARE * cells.n_columns
        summed, alignment = cells, device.tuning.row_alignment
        if self._gathers:
            stride = divide_up(columns.per_tree, alignment) * alignment
            summed = Cells(None, cells.n_rows, columns.per_tree, stride, 1)
        self.limits = limits = workspace.plan_limits(
            device, settings, sampler.total_size, n_places, summed
        )
        n_bytes = cells.n_rows * (workspace.BYTES_PER_ROW + self._gathers * summed.row_stride)
        self.n_trees = workspace.count_side_by_side(device, limits, n_places, n_bytes, most_trees)
        self.room = room = workspace.Workspace(device, limits, features, self.n_trees)
        if self._gathers:
            summed = summed._replace(values=room.empty(cells.n_rows * stride, "uint8"))
        self._summed_cells = summed
        spare = min(sampler.numbering.total // ROWS_PER_SPARE_ENTRY, MOST_SPARE_ENTRIES)
        self.growth = growth = room.growth(sampler.size + 2 * spare)
        self.largest = room.filled(
            (np.arange(MAGNITUDES_SIZE) == SPARE_ENTRIES) * spare, MAGNITUDES_SIZE
        )
        clocks = np.full((self.n_trees, CLOCK_SIZE), -1)
        clocks[:, FIRST_OUTPUT] = np.arange(self.n_trees)
        self.clock = room.filled(clocks.squeeze(), CLOCK_SIZE)
        self._best = room.splits(room.n_nodes)
        self.monotone, self._interactions = features.constraints.allocate(
            device, self.n_trees, room.n_nodes
        )
        n_candidates = limits.reserved_slots * columns.per_tree
        offers = columns.per_node < columns.per_tree or self._interactions
        zeros = None
        if cells.sparsity:
            n_flags = 2 * limits.n_slots * columns.per_tree
            zeros = split.Zeros(cells.sparsity.zero_bin, room.empty(n_flags, "uint8"))
        self._search = split.Search(
            columns._replace(columns=room.filled(np.arange(columns.per_tree), columns.per_tree)),
            room.empty(n_candidates, "uint8") if offers else None,
            room.empty(SCALED_SIZE, "float64"),
            room.splits(n_candidates),
            self.monotone,
            room.order(self.clock, settings.level_penalty, self.largest),
            zeros,
        )
        grown = Shape(
            growth.frontier.counts,
            growth.nodes.links,
            growth.rules,
            self._best.gain,
            self._search.penalties,
        )
        self._queue = room.queue(grown)
        self.shape = self._queue.tree if self._queue else grown
        n_tiles = device.tuning.sparse_tiles
        tiles = np.arange(n_tiles + 1) * n_places // n_tiles
        self._tiles = device.put(tiles) if cells.sparsity else None

    def start_trees(self) -> None:
        """Call before the gradients are found."""
        clocks = self._sampler.clock, self.clock, self.n_trees
        self._device.on_one_warp(
            frontier.start_tree, self.growth, self.limits, *clocks, self.largest
        )

    def grow_roots(self, pairs: Pairs, loss: Loss | None, swaps: Swaps) -> None:
        """With a `loss`, whose formulas `swaps` name, the pairs are computed and not read."""
        device, sampler, clock, columns = (
            self._device,
            self._sampler,
            self.clock,
            self._search.sample,
        )
        n_rows = self._cells.n_rows
        device.all_reduce(pairs.largest, MAX, slice(MASS))
        device.over_items(
            Variant(rounding.weigh_gradients, swaps), n_rows, pairs, loss, clock, n_rows
        )
        device.all_reduce(pairs.largest, SUM, slice(MASS, LOGS))
        device.over_items(
            Variant(rounding.round_gradients, swaps),
            max(sampler.size, self.growth.slot_size // 8),
            *(
                pairs,
                pairs.first,
                loss,
                sampler.listed,
                sampler.numbering.numbers,
                self._seed,
                clock,
            ),
            *(self.growth, (self.penalties, self._search.penalties)),
            cost=2,
        )
        if self._search.order and self._search.order.penalty:
            device.over_items(sets.sum_squares, sampler.size, self.growth, pairs.largest)
            device.all_reduce(pairs.largest, SUM, slice(SQUARES, SPARE_ENTRIES))
        if columns.per_tree < columns.n_columns:
            device.over_items(sampling.sample_columns, columns.per_tree, columns, self._seed, clock)
        if self._gathers:
            tables = self._cells, columns.columns, self._summed_cells, sampler.listed, clock
            device.over_warps(sampling.gather_columns, sampler.size, *tables, cost=columns.per_tree)
        self._split_fresh_nodes()

    def plan_steps(self) -> Callable[[], None]:
        """A function to call while recording, which grows the trees from their roots."""
        device, n_steps = self._device, workspace.most_steps(self.limits) - 1
        n_first, n_more = 0, STEPS_PER_CHECK
        if workspace.looks_ahead(self.limits):
            n_first, n_more = n_steps.bit_length(), STEPS_PER_CHECK_AHEAD
        elif n_steps <= MOST_RECORDED_STEPS:
            return partial(device.repeat, self._step, n_steps)
        some_steps = device.record(partial(device.repeat, self._step, n_more))

        def finish() -> None:
            while not self._is_finished():
                some_steps()

        def grow() -> None:
            device.repeat(self._step, n_first)
            device.on_host(finish)

        return grow

    def _step(self) -> None:
        """Find splits for the children of the last batch, then split the next batch."""
        device, growth, limits = self._device, self.growth, self.limits
        device.partition(growth, self.walked_cells, limits)
        if device.peers.size > 1:
            device.on_host(partial(exchange.pool_leads, device, growth))
        if self._tiles is not None or device.tuning.sums_in_runs:
            device.on_one_warp(frontier.plan_runs, growth, limits)
            n_pieces = limits.reserved_slots * clearing.count_pieces(growth)
            fewest_runs = 2 if self._tiles is None else 1  # a lone dense run stores its sums
            device.over_warps(clearing.clear_histograms, n_pieces, growth, fewest_runs, cost=200)
        self._split_fresh_nodes()

    def room_for_leaves(self, dtype: str) -> Array:
        """A finished tree has no more use for its entries, so its rows' leaves can go there."""
        room, n_rows = whole(self.growth.entries).view(dtype), self._cells.n_rows
        if room.shape[-1] < n_rows:
            return self.room.empty(n_rows, dtype)
        return room[:n_rows] if self.n_trees == 1 else Each(room, room.shape[1])

    def _is_finished(self) -> bool:
        counts = self._device.get(whole(self.growth.frontier.counts)).T
        return bool(np.all((counts[N_FRESH] == 0) & (counts[OPEN_HEAD] == counts[OPEN_TAIL])))

    def _build_histograms(self) -> None:
        device, growth, cells = self._device, self.growth, self._summed_cells
        if self._tiles is None:
            columns = self._search.sample.columns if self._gathers else None
            device.build_histograms(growth, cells, columns, self.limits)
            return
        arguments = growth, cells, cells.sparsity, self._tiles, len(self._tiles) - 1
        device.over_warps(sparse.sum_stored_cells, cells.n_rows, *arguments, cost=100)

    def _split_fresh_nodes(self) -> None:
        device, growth, search, limits = self._device, self.growth, self._search, self.limits
        n_fresh, n_places = limits.reserved_slots, limits.reserved_slots * search.sample.per_tree
        self._build_histograms()
        if device.peers.size > 1:
            device.on_host(partial(exchange.pool_histograms, device, growth, self.clock))
        if search.offered is not None:
            draw = search.sample, self._seed, self.clock, search.offered
            device.over_items(sampling.offer_columns, n_places, growth, *draw, cost=100)
        if self._interactions:
            device.over_items(constraints.narrow_groups, n_fresh, growth, self._interactions)
            rules = search.sample, self._interactions, search.offered
            device.over_items(constraints.withdraw_columns, n_places, growth, *rules)
        if self.monotone:
            bounds = self.monotone, search.penalties
            device.over_items(constraints.bound_children, n_fresh, growth, *bounds)
        device.over_warps(split.search_splits, n_places, growth, search, limits, cost=500)
        device.on_one_block(choice.choose_splits, growth, search, self._best, limits, self._queue)
