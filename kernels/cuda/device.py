"""An NVIDIA GPU as a `Device`. Work is queued on the caller's current CuPy stream."""

import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self

import cupy
import numpy as np

from ..device import Array, Device, Launch, Tuning
from ..layout import Cells, Growth
from ..linking import Kernel, Signature, Variant
from ..scalars import divide_up
from . import compiler, histogram, partition
from .hardware import BLOCK_SIZE, WARP_SIZE
from .workarounds import RESIDENT_BLOCKS

OLDEST_CAPABILITY = (7, 5)


def capability_of(ordinal: int) -> tuple[int, int]:
    return divmod(int(cupy.cuda.Device(ordinal).compute_capability), 10)


@cache
def _load(ordinal: int, kernel: Variant, signature: Signature, size: int, shared: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(compiler.cubin_for(kernel, signature, size, capability_of(ordinal)))
        function = cupy.RawModule(path=str(path)).get_function(kernel.name)
        # Setting the attribute also loads the module, while the file is still there.
        function.max_dynamic_shared_size_bytes = shared
    return function


def _parameter(leaf: Any) -> Any:
    if isinstance(leaf, cupy.ndarray):
        return leaf
    return np.float64(leaf) if isinstance(leaf, float) else np.int64(leaf or 0)


class _Graph:
    """Launches captured as a CUDA graph, which holds addresses and not the arrays behind them."""

    def __init__(self, calls: list[Callable[[], None]]) -> None:
        self._calls = calls
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                for call in calls:
                    call()
            finally:
                self._graph = stream.end_capture()

    def __call__(self) -> None:
        self._graph.launch(cupy.cuda.get_current_stream())


class CudaDevice(Device):
    xp = cupy

    def __init__(self, ordinal: int) -> None:
        self.name = f"cuda:{ordinal}"
        self._card = cupy.cuda.Device(ordinal)
        attributes = self._card.attributes
        processors = attributes["MultiProcessorCount"]
        self._resident_threads = processors * attributes["MaxThreadsPerMultiProcessor"]
        tables = attributes["MaxSharedMemoryPerMultiprocessor"] // histogram.SHARED_BYTES
        self._histogram_blocks = processors * min(tables, RESIDENT_BLOCKS)
        self.tuning = Tuning(
            row_alignment=histogram.TILE_WIDTH,
            column_alignment=1,
            batch_size=1024,
            histogram_bytes=self._card.mem_info[1] // 8,
            step_bytes=self._card.mem_info[1],
            tile_width=histogram.TILE_WIDTH,
            items_wanted=2 * self._histogram_blocks,
            shortest_run=4 * histogram.BLOCK_SIZE,
            chunk_size=partition.CHUNK_SIZE,
            sparse_run=WARP_SIZE,
            sparse_tiles=1,
            n_copies=8,
            shap_rows=WARP_SIZE,
            shap_warps=16 * processors,  # few enough that their scratch stays in the L2 cache
            widest_column_copy=histogram.TILE_WIDTH,  # wider tables need the memory more
        )

    def __enter__(self) -> Self:
        self._card.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        try:
            if isinstance(exception[1], cupy.cuda.memory.OutOfMemoryError):
                free, total = self._card.mem_info
                raise MemoryError(
                    f"The job does not fit on {self.name}. {exception[1]} {free:,} of {total:,} "
                    "bytes are free. Use fewer rows or columns, a larger card, or device='cpu'."
                ) from None
        finally:
            self._card.__exit__(*exception)

    def put(self, array: Array) -> Array:
        return cupy.asarray(array, order="C")

    def get(self, array: Array) -> np.ndarray:
        return np.asarray(array.get())

    def over_items(self, kernel: Kernel, n_items: int, *arguments: Any, cost: int = 1) -> None:
        n_threads = min(max(n_items, 1), self._resident_threads)
        self.launch(kernel, arguments, divide_up(n_threads, BLOCK_SIZE), BLOCK_SIZE)

    def over_warps(self, kernel: Kernel, n_items: int, *arguments: Any, cost: int = 1) -> None:
        self.over_items(kernel, n_items * WARP_SIZE, *arguments)

    def on_one_warp(self, kernel: Kernel, *arguments: Any) -> None:
        self.launch(kernel, arguments, 1, WARP_SIZE)

    def build_histograms(self, growth: Growth, cells: Cells, columns: Array | None) -> None:
        self.launch(
            histogram.build_histograms,
            (growth, cells, columns),
            self._histogram_blocks,
            histogram.BLOCK_SIZE,
            histogram.SHARED_BYTES,
        )

    def partition(self, growth: Growth, cells: Cells) -> None:
        n_chunks = cells.n_rows // partition.CHUNK_SIZE + len(growth.frontier.parents)
        self.over_warps(partition.partition, n_chunks, growth, cells)

    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        calls = [self._bind(launch) for launch in launches]
        return calls[0] if len(calls) == 1 else _Graph(calls)

    def _bind(self, launch: Launch) -> Callable[[], None]:
        size, shared = launch.block_size, launch.shared_bytes
        function = _load(self._card.id, launch.kernel, launch.signature, size, shared)
        parameters = tuple(map(_parameter, launch.leaves))
        return lambda: function((launch.n_blocks,), (size,), parameters, shared_mem=shared)
