"""The CPU as a `Device`.

Helper threads are shared by all callers. A caller never waits for a helper that has not started,
so concurrent callers cannot deadlock, and a forked child just starts a pool of its own.
"""

import os
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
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


@cache
def helper_pool(process: int) -> ThreadPoolExecutor:
    """Threads start only as they are asked for."""
    return ThreadPoolExecutor(os.cpu_count(), "gpuboost")


def pack(leaves: list[Any]) -> np.ndarray:
    """Arguments as a kernel reads them: eight bytes each."""
    return np.array([_word(leaf) for leaf in leaves], np.int64)


def _word(leaf: Any) -> int:
    if isinstance(leaf, np.ndarray):
        return leaf.ctypes.data
    return float_bits(leaf) if isinstance(leaf, float) else int(leaf or 0)


class _Program:
    """Launches, ready to be run by the calling thread and its helpers."""

    def __init__(self, launches: list[Launch], n_threads: int) -> None:
        self._launches = launches
        self._arguments = [pack(launch.leaves) for launch in launches]
        self._n_helpers = min(n_threads, max(launch.n_blocks for launch in launches)) - 1
        self._table = np.empty((len(launches), scheduler.LAUNCH_SIZE), np.int64)
        self._n_blocks = 0
        for row, launch, arguments in zip(self._table, launches, self._arguments, strict=True):
            address = compile_kernel(launch.kernel, launch.signature).address
            row[:] = address, _word(arguments), self._n_blocks, self._n_blocks + launch.n_blocks
            self._n_blocks += launch.n_blocks
        signature = flatten((self._table, 0, self._table), [])
        self.run = compile_kernel(Variant(scheduler.run_program), signature).call

    def __call__(self) -> None:
        progress = np.zeros(scheduler.PROGRESS_SIZE, np.int64)
        arguments = pack([self._table, self._n_blocks, progress])
        for _ in range(self._n_helpers):
            with suppress(RuntimeError):  # no thread can start, as while Python exits
                helper_pool(os.getpid()).submit(_help, weakref.ref(self), arguments, progress)
        self.run(_word(arguments), 0, 1)


def _help(program: "weakref.ref[_Program]", arguments: np.ndarray, progress: np.ndarray) -> None:
    """A helper that comes after the end keeps the counters alive, but not the job's arrays."""
    if (alive := program()) is not None:
        alive.run(_word(arguments), 0, 1)


def _call_directly(launch: Launch, arguments: np.ndarray) -> None:
    compile_kernel(launch.kernel, launch.signature).call(_word(arguments), 0, 1)


class CpuDevice(Device):
    name = "cpu"
    xp = np

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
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
        pass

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
        [first, *others] = launches
        if others or first.n_blocks > 1:
            return _Program(launches, self.n_threads)
        return partial(_call_directly, first, pack(first.leaves))
