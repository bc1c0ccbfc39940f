"""The CPU as a `Device`.

Each device has helper threads of its own, which end with its `with` block. With no shared pool,
concurrent callers cannot collide and a forked child has nothing to inherit.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from ..device import Array, Device, Launch, Tuning
from ..layout import Cells, Growth
from ..linking import Kernel, Variant, flatten
from ..scalars import float_bits
from . import histogram, partition, scheduler
from .compiler import compile_kernel

BLOCK_NANOSECONDS = 20_000  # less work than this is not worth handing to another thread
BLOCKS_PER_THREAD = 4


def pack(leaves: list[Any]) -> np.ndarray:
    """Arguments as a kernel reads them: eight bytes each."""
    return np.array([_word(leaf) for leaf in leaves], np.int64)


def _word(leaf: Any) -> int:
    if isinstance(leaf, np.ndarray):
        return leaf.ctypes.data
    return float_bits(leaf) if isinstance(leaf, float) else int(leaf or 0)


class _Program:
    """Launches, ready to be run by the calling thread and its helpers."""

    def __init__(self, launches: list[Launch], helpers: ThreadPoolExecutor, n_threads: int) -> None:
        self._launches = launches
        self._helpers = helpers
        self._arguments = [pack(launch.leaves) for launch in launches]
        self._n_helpers = min(n_threads, max(launch.n_blocks for launch in launches)) - 1
        self._table = np.empty((len(launches), scheduler.LAUNCH_SIZE), np.int64)
        self._n_blocks = 0
        for row, launch, arguments in zip(self._table, launches, self._arguments, strict=True):
            address = compile_kernel(launch.kernel, launch.signature).address
            row[:] = address, _word(arguments), self._n_blocks, self._n_blocks + launch.n_blocks
            self._n_blocks += launch.n_blocks
        signature = flatten((self._table, 0, self._table), [])
        self._run = compile_kernel(Variant(scheduler.run_program), signature).call

    def __call__(self) -> None:
        progress = np.zeros(scheduler.PROGRESS_SIZE, np.int64)
        arguments = pack([self._table, self._n_blocks, progress])
        for _ in range(self._n_helpers):
            self._helpers.submit(self._work, arguments, progress)
        self._work(arguments, progress)

    def _work(self, arguments: np.ndarray, progress: np.ndarray) -> None:
        """`progress` is passed so that it outlives a helper that arrives after the end."""
        self._run(arguments.ctypes.data, 0, 1)


class CpuDevice(Device):
    name = "cpu"
    xp = np

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._helpers = ThreadPoolExecutor(max(n_threads - 1, 1), "gpuboost")
        self._locks = np.zeros(histogram.N_LOCKS, np.int64)
        self.tuning = Tuning(
            row_alignment=histogram.ROW_ALIGNMENT,
            batch_size=4 * n_threads,
            histogram_bytes=1 << 29,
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
        self._helpers.shutdown()

    def put(self, array: Array) -> Array:
        return array if array.flags.c_contiguous and array.flags.aligned else array.copy()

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
        return _Program(launches, self._helpers, self.n_threads)
