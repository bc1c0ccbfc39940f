"""The CPU as a `Device`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..device import Array, Corner, Device, Launch, Tuning
from ..ensemble import Ensemble, Walker
from ..layout import Cells, CutTable, Growth, Limits, Summing, Trees
from ..linking import Kernel, Swaps, Variant
from ..portable import shap, sums
from ..scalars import divide_up
from . import binning, histogram, partition, sweep, walk
from .processor import CACHE_LINE
from .programs import Program
from .sweeping import Sweeper

BLOCK_NANOSECONDS = 20_000  # less work than this is not worth handing to another thread
BLOCKS_PER_THREAD = 4
BLOCK_CELLS = 1 << 22


class CpuDevice(Device):
    name = "cpu"
    xp = np
    replays_on_host = True

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._locks = np.zeros(histogram.N_LOCKS, np.int64)
        self.tuning = Tuning(
            row_alignment=histogram.ROW_ALIGNMENT,
            column_alignment=sweep.BLOCK,
            block_cells=BLOCK_CELLS,
            batch_size=4 * n_threads,
            histogram_bytes=1 << 29,
            step_bytes=n_threads << 22,
            side_by_side_bytes=0,
            looks_ahead=False,
            keeps_gradients=True,
            tile_width=histogram.TILE_WIDTH,
            items_wanted=BLOCKS_PER_THREAD * n_threads,
            shortest_run=histogram.BATCH,
            sums_in_runs=True,
            narrow_rows=-1,
            chunk_size=partition.CHUNK_SIZE,
            list_size=2048,
            sparse_run=1 << 32,  # a whole node, so that threads never share a sum
            sparse_tiles=n_threads,
            n_copies=BLOCKS_PER_THREAD * n_threads,
            shap_rows=shap.rows_per_lane(),
            shap_warps=BLOCKS_PER_THREAD * n_threads,
            shap_shares_rows=False,
            widest_column_copy=1 << 30,
            bins_both_ways=False,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        pass

    def put(self, array: Array) -> Array:
        return array if array.flags.c_contiguous and array.flags.aligned else array.copy()

    def aligned(self, size: int, dtype: str) -> Array:
        n_bytes = size * np.dtype(dtype).itemsize
        memory = self.xp.empty(n_bytes + CACHE_LINE - 1, "uint8")
        first = -memory.ctypes.data % CACHE_LINE
        return memory[first : first + n_bytes].view(dtype)

    def get(self, array: Array) -> np.ndarray:
        return np.array(array)

    def over_items(self, kernel: Kernel, n_items: int, *arguments: Any, cost: int = 1) -> None:
        most = BLOCKS_PER_THREAD * self.n_threads if self.n_threads > 1 else 1
        n_blocks = min(n_items * cost // BLOCK_NANOSECONDS, n_items, most)
        self.launch(kernel, arguments, max(n_blocks, 1))

    def over_warps(self, kernel: Kernel, n_items: int, *arguments: Any, cost: int = 1) -> None:
        self.over_items(kernel, n_items, *arguments, cost=cost)

    def on_one_warp(self, kernel: Kernel, *arguments: Any) -> None:
        self.launch(kernel, arguments, 1)

    def on_one_block(self, kernel: Kernel, *arguments: Any) -> None:
        self.launch(kernel, arguments, 1)

    def assign_bins(
        self, raw: Cells, cuts: CutTable, cells: Cells, by_column: Cells | None, corner: Corner
    ) -> None:
        assert by_column is None
        n_items = divide_up(raw.n_rows, binning.ROW_BLOCK) * raw.n_columns
        cost = min(raw.n_rows, binning.ROW_BLOCK)
        self.over_items(binning.assign_bins, n_items, raw, cuts, cells, *corner, cost=cost)

    def transpose(self, cells: Cells, by_column: Cells) -> None:
        size = binning.TRANSPOSE_BLOCK
        n_blocks, cost = divide_up(cells.n_rows, size), size * cells.n_columns
        self.over_items(binning.transpose, n_blocks, cells, by_column, cost=cost)

    def partition(self, growth: Growth, cells: Cells, limits: Limits) -> None:
        self.over_items(partition.partition, cells.n_rows, growth, cells, cost=2)

    def build_histograms(
        self, growth: Growth, cells: Cells, columns: Array | None, limits: Limits
    ) -> None:
        arguments = (growth, cells, columns, self._locks)
        self.launch(histogram.build_histograms, arguments, self.n_threads)

    def find_leaves(
        self,
        cells: Cells,
        tree: tuple[Array, Array, int],
        out: Array,
        summing: Summing | None,
        swaps: Swaps = (),
    ) -> None:
        if cells.column_stride > 1:
            self.over_items(sweep.find_leaves, cells.n_rows, cells, *tree, out, cost=2)
        else:
            self.over_items(
                walk.find_leaves, cells.n_rows // walk.GROUP, cells, *tree, out, cost=50
            )
        if summing:
            self.over_items(Variant(sums.sum_groups, swaps), cells.n_rows, summing, out, cost=2)

    def walker(self, ensemble: Ensemble, cells: Cells) -> Walker:
        return Sweeper(self, ensemble, cells)

    def add_trees(self, cells: Cells, trees: Trees, first: int, last: int, out: Array) -> None:
        n_groups, cost = divide_up(cells.n_rows, walk.GROUP), 50 * (last - first)
        self.over_items(walk.add_trees, n_groups, cells, trees, first, last, out, cost=cost)

    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        return Program(launches, self.n_threads)
