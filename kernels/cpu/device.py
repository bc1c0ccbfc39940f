"""The CPU as a `Device`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..device import Array, Device, Launch, Tuning
from ..layout import Cells, Growth
from ..linking import Kernel
from . import histogram, partition, sweep
from .processor import CACHE_LINE
from .programs import Program

BLOCK_NANOSECONDS = 20_000  # less work than this is not worth handing to another thread
BLOCKS_PER_THREAD = 4


class CpuDevice(Device):
    name = "cpu"
    xp = np

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._locks = np.zeros(histogram.N_LOCKS, np.int64)
        self.tuning = Tuning(
            row_alignment=histogram.ROW_ALIGNMENT,
            column_alignment=sweep.BLOCK,
            batch_size=4 * n_threads,
            histogram_bytes=1 << 29,
            step_bytes=n_threads << 22,
            tile_width=histogram.TILE_WIDTH,
            items_wanted=BLOCKS_PER_THREAD * n_threads,
            shortest_run=histogram.BATCH,
            chunk_size=partition.CHUNK_SIZE,
            sparse_run=1 << 32,  # a whole node, so that threads never share a sum
            sparse_tiles=n_threads,
            n_copies=BLOCKS_PER_THREAD * n_threads,
            shap_rows=128,
            shap_warps=BLOCKS_PER_THREAD * n_threads,
            widest_column_copy=1 << 30,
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

    def build_histograms(self, growth: Growth, cells: Cells, columns: Array | None) -> None:
        arguments = (growth, cells, columns, self._locks)
        self.launch(histogram.build_histograms, arguments, self.n_threads)

    def partition(self, growth: Growth, cells: Cells) -> None:
        self.over_items(partition.partition, cells.n_rows, growth, cells, cost=2)

    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        return Program(launches, self.n_threads)
