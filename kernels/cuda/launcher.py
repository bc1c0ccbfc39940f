"""Which kernels a GPU runs and on how many threads. None of this needs a card."""

from abc import ABC
from typing import Any, NamedTuple

import numpy as np

from ..device import Array, Corner, Device, Launch, Tuning
from ..layout import LONGEST_RUN, Cells, CutTable, Growth, Limits, Summing, Trees
from ..linking import Kernel, Swaps, Variant
from ..portable.clearing import count_pieces
from ..scalars import divide_up
from . import binning, histogram, partition, walk
from .hardware import BLOCK_SIZE, INVERSE_BITS, WARP_SIZE
from .workarounds import RESIDENT_BLOCKS

LONE_BLOCK_SIZE = 576  # as many threads as leave each the registers to plan a step
ITEMS_PER_LANE = 4  # so that a block's start and its totals are small beside its work
FEWEST_BINNED_ROWS = 512  # that repay a block's staging of cuts
FAST_FLOAT64 = (8, 0), (9, 0), (10, 0)  # A100, H100 and B200; the rest are 32 to 64 times slower


class Card(NamedTuple):
    n_processors: int
    processor_threads: int
    processor_shared: int
    memory: int
    has_fast_float64: bool


def tuning_for(card: Card) -> Tuning:
    tables = min(card.processor_shared // histogram.SHARED_BYTES, RESIDENT_BLOCKS)
    return Tuning(
        row_alignment=histogram.TILE_WIDTH,
        column_alignment=WARP_SIZE,
        block_cells=1 << 24,
        batch_size=1024,
        histogram_bytes=card.memory // 8,
        step_bytes=card.memory,
        side_by_side_bytes=card.memory // 8,
        looks_ahead=True,
        keeps_gradients=not card.has_fast_float64,
        tile_width=histogram.TILE_WIDTH,
        items_wanted=card.n_processors * tables,
        shortest_run=4 * histogram.BLOCK_SIZE,
        sums_in_runs=False,
        narrow_rows=LONGEST_RUN,
        chunk_size=partition.CHUNK_SIZE,
        list_size=16 * WARP_SIZE,
        sparse_run=WARP_SIZE,
        sparse_tiles=1,
        n_copies=8,
        shap_rows=WARP_SIZE,
        shap_warps=16 * card.n_processors,  # few enough that their scratch stays in the L2 cache
        shap_shares_rows=True,
        widest_column_copy=512,  # a wider table spends little of its time on partitions
        bins_both_ways=True,
    )


class Launcher(Device, ABC):
    def __init__(self, card: Card) -> None:
        self.card, self.tuning = card, tuning_for(card)

    def _share(self, count: int) -> int:
        """Of something that the copies of a launch divide between them."""
        return divide_up(count, self._n_side_by_side or 1)

    @property
    def _resident_blocks(self) -> int:
        return self._share(self.card.n_processors * self.card.processor_threads // BLOCK_SIZE)

    def _blocks_for(self, n_items: int) -> int:
        most, needed = self._resident_blocks, divide_up(n_items, BLOCK_SIZE)
        return max(min(needed, max(needed, most) // ITEMS_PER_LANE, most), 1)

    def _copies_of(self, launch: Launch, arguments: tuple[Any, ...]) -> list[Launch]:
        inverse = (1 << INVERSE_BITS) // launch.n_blocks + 1
        signature = tuple, int, int, launch.signature
        leaves = [launch.n_blocks, inverse, *launch.leaves]
        n_blocks = launch.n_blocks * self._n_side_by_side
        return [launch._replace(signature=signature, leaves=leaves, n_blocks=n_blocks)]

    def over_items(self, kernel: Kernel, n_items: int, *arguments: Any, cost: int = 1) -> None:
        n_blocks = self._blocks_for(n_items * (1 if cost < 10 else ITEMS_PER_LANE))
        self.launch(kernel, arguments, min(n_blocks, n_items // BLOCK_SIZE + 1), BLOCK_SIZE)

    def over_warps(self, kernel: Kernel, n_items: int, *arguments: Any, cost: int = 1) -> None:
        n_blocks = min(divide_up(n_items * WARP_SIZE, BLOCK_SIZE), self._resident_blocks)
        self.launch(kernel, arguments, max(n_blocks, 1), BLOCK_SIZE)

    def on_one_warp(self, kernel: Kernel, *arguments: Any) -> None:
        self.launch(kernel, arguments, 1, WARP_SIZE)

    def on_one_block(self, kernel: Kernel, *arguments: Any) -> None:
        self.launch(kernel, arguments, 1, LONE_BLOCK_SIZE)

    def assign_bins(
        self, raw: Cells, cuts: CutTable, cells: Cells, by_column: Cells | None, corner: Corner
    ) -> None:
        n_strips = divide_up(raw.n_columns * raw.values.dtype.itemsize, binning.CUT_BYTES)
        n_stretches = divide_up(self._resident_blocks // 2, n_strips)
        fills_card = raw.n_rows * n_strips >= FEWEST_BINNED_ROWS * self.card.n_processors
        step = FEWEST_BINNED_ROWS if fills_card else binning.TILE_CELLS // WARP_SIZE
        n_rows = divide_up(raw.n_rows, n_stretches * step) * step
        arguments = raw, cuts, cells, by_column, corner, n_rows
        n_blocks = n_strips * divide_up(raw.n_rows, n_rows)
        self.launch(binning.assign_bins, arguments, n_blocks, BLOCK_SIZE)

    def transpose(self, cells: Cells, by_column: Cells) -> None:
        self.over_items(binning.transpose, cells.n_rows, cells, by_column, cost=cells.n_columns)

    def partition(self, growth: Growth, cells: Cells, limits: Limits) -> None:
        n_pairs = limits.reserved_slots // 2
        n_chunks = growth.buffer_size // partition.CHUNK_SIZE + n_pairs
        n_warps = max(n_chunks * BLOCK_SIZE // WARP_SIZE, n_pairs * count_pieces(growth))
        self.over_warps(partition.partition, n_warps, growth, cells)

    def build_histograms(
        self, growth: Growth, cells: Cells, columns: Array | None, limits: Limits
    ) -> None:
        """Blocks fill the card once, or for a wide table so often that few stand idle."""
        n_full = divide_up(cells.n_columns, histogram.TILE_WIDTH) - 1
        span = histogram.span_of(cells.n_columns - n_full * histogram.TILE_WIDTH)
        last_share = (span + histogram.NARROWEST_SPAN) / (
            histogram.TILE_WIDTH + histogram.NARROWEST_SPAN
        )
        resident, n_tiles = self._share(self.tuning.items_wanted), n_full + last_share
        n_waves = 1 if resident >= 8 * n_tiles else min(int(8 * n_tiles / resident) + 1, 4)
        n_slices = max(int(n_waves * resident / n_tiles), 1)
        n_last = max(int(n_slices * last_share), 1) if n_full else resident
        arguments = growth, cells, columns, histogram.Slicing(n_slices, n_last, limits.shortest_run)
        sizes = n_full * n_slices + n_last, histogram.BLOCK_SIZE, histogram.SHARED_BYTES
        self.launch(histogram.build_histograms, arguments, *sizes)

    def find_leaves(
        self,
        cells: Cells,
        tree: tuple[Array, Array, int],
        out: Array,
        summing: Summing | None,
        swaps: Swaps = (),
    ) -> None:
        n_blocks = min(divide_up(cells.n_rows, walk.GROUP * BLOCK_SIZE), self._resident_blocks // 2)
        self.launch(
            Variant(walk.find_leaves, swaps),
            (cells, *tree, out, summing),
            max(n_blocks, 1),
            BLOCK_SIZE,
        )

    @staticmethod
    def pack(trees: Trees) -> tuple[np.ndarray, np.ndarray] | None:
        return walk.pack(trees.links)

    def add_trees(self, cells: Cells, trees: Trees, first: int, last: int, out: Array) -> None:
        """A block takes fewer rows where that many do not fit, or would leave processors idle."""
        fitting = walk.TILE_WORDS // trees.packed.n_words if trees.packed else BLOCK_SIZE
        n_rows = min(fitting, BLOCK_SIZE, cells.n_rows // (2 * self.card.n_processors))
        bits = max(n_rows, WARP_SIZE).bit_length() - 1
        arguments = cells, trees, first, last, bits, out
        self.launch(walk.add_trees, arguments, divide_up(cells.n_rows, 1 << bits), BLOCK_SIZE)
