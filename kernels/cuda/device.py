"""An NVIDIA GPU as a `Device`. Work is queued on the caller's current CuPy stream."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, Self

import cupy
import numpy as np

from ..device import Array, Launch
from ..linking import Signature, Variant
from . import compiler
from .launcher import FAST_FLOAT64, Card, Launcher

OLDEST_CAPABILITY = (7, 5)
SMALLEST_STAGED_BYTES = 1 << 23  # that are worth copying to pinned memory on several threads
STAGED_BYTES = 1 << 26
MOST_COPIERS = 8

# CUDA forbids waiting for a whole card while any of its streams is being captured.
_capturing = threading.Lock()
_constants: dict[tuple[int, int, int], Array] = {}  # by host array, card and stream


def capability_of(ordinal: int) -> tuple[int, int]:
    return divmod(int(cupy.cuda.Device(ordinal).compute_capability), 10)


@cache
def _describe(ordinal: int) -> Card:
    """The first call that needs a context, and so fails on a busy or full card."""
    card = cupy.cuda.Device(ordinal)
    attributes = card.attributes
    return Card(
        attributes["MultiProcessorCount"],
        attributes["MaxThreadsPerMultiProcessor"],
        attributes["MaxSharedMemoryPerMultiprocessor"],
        card.mem_info[1],
        capability_of(ordinal) in FAST_FLOAT64,
    )


@cache
def _load(ordinal: int, kernel: Variant, signature: Signature, size: int, shared: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(compiler.cubin_for(kernel, signature, size, capability_of(ordinal)))
        function = cupy.RawModule(path=str(path)).get_function(kernel.name)
        # Setting the attribute also loads the module, while the file is still there.
        function.max_dynamic_shared_size_bytes = shared
    return function


def forget_cards() -> None:
    _load.cache_clear()
    _describe.cache_clear()
    _constants.clear()


def _parameter(leaf: Any) -> Any:
    if isinstance(leaf, cupy.ndarray):
        return leaf
    return np.float64(leaf) if isinstance(leaf, float) else np.int64(leaf or 0)


class _Graph:
    """Launches captured as a CUDA graph, which holds addresses and not the arrays behind them."""

    def __init__(self, calls: list[Callable[[], None]]) -> None:
        self._calls = calls
        with _capturing, cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                for call in calls:
                    call()
            finally:
                self._graph = stream.end_capture()

    def __call__(self) -> None:
        self._graph.launch(cupy.cuda.get_current_stream())


class CudaDevice(Launcher):
    xp = cupy
    _sending: tuple[Any, np.ndarray] | None = None  # an event, and what is being copied until then

    def __init__(self, ordinal: int) -> None:
        super().__init__(_describe(ordinal))
        self.name, self._card = f"cuda:{ordinal}", cupy.cuda.Device(ordinal)

    def __enter__(self) -> Self:
        self._card.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        try:
            self._await_upload()
            if isinstance(exception[1], cupy.cuda.memory.OutOfMemoryError):
                free, total = self._card.mem_info
                raise MemoryError(
                    f"The job does not fit on {self.name}. {exception[1]} {free:,} of {total:,} "
                    "bytes are free. Use fewer rows or columns, a larger card, or device='cpu'."
                ) from None
        finally:
            self._card.__exit__(*exception)

    def put(self, array: Array) -> Array:
        if isinstance(array, np.ndarray) and array.nbytes >= SMALLEST_STAGED_BYTES:
            return self._upload(array)
        if isinstance(array, cupy.ndarray) and array.device.id != self._card.id:
            with array.device:  # a copy between cards does not wait for the other card's stream
                array = cupy.asarray(array, order="C")
                cupy.cuda.get_current_stream().synchronize()
        return cupy.asarray(array, order="C")

    def _upload(self, source: np.ndarray) -> Array:
        """Threads fill pinned memory with one part while the card fetches the one before."""
        dtype, step = source.dtype.newbyteorder("="), max(STAGED_BYTES // source[0].nbytes, 1)
        out, n_threads = cupy.empty(source.shape, dtype), min(os.cpu_count() or 1, MOST_COPIERS)
        with ThreadPoolExecutor(n_threads) as pool:
            for first in range(0, len(source), step):
                part = source[first : first + step]
                memory = cupy.cuda.alloc_pinned_memory(part.nbytes)
                pinned = np.frombuffer(memory, dtype, part.size).reshape(part.shape)
                list(pool.map(np.copyto, *(np.array_split(a, n_threads) for a in (pinned, part))))
                self._await_upload()
                out[first : first + step].set(pinned, cupy.cuda.get_current_stream())
                self._sending = cupy.cuda.get_current_stream().record(), pinned
        return out

    def _await_upload(self) -> None:
        """Pinned memory must outlive the copy from it."""
        if self._sending:
            self._sending[0].synchronize()
            self._sending = None

    def put_constant(self, array: np.ndarray) -> Array:
        if not self.keeps_constants:
            return self.put(array)
        key = id(array), self._card.id, cupy.cuda.get_current_stream().ptr
        if key not in _constants:
            _constants[key] = self.put(array)
            weakref.finalize(array, _constants.pop, key, None)
        return _constants[key]

    def get(self, array: Array) -> np.ndarray:
        return np.asarray(array.get())

    def has_room(self, n_bytes: int) -> bool:
        """If it takes under a quarter of what is free, in CuPy's pool or beyond it."""
        return 4 * n_bytes <= self._card.mem_info[0] + cupy.get_default_memory_pool().free_bytes()

    def wait_for_all_streams(self) -> None:
        with _capturing:
            self._card.synchronize()

    def prepare(self, launches: list[Launch]) -> Callable[[], None]:
        calls = [self._bind(launch) for launch in launches]
        return calls[0] if len(calls) == 1 else _Graph(calls)

    def _bind(self, launch: Launch) -> Callable[[], None]:
        size, shared = launch.block_size, launch.shared_bytes
        function = _load(self._card.id, launch.kernel, launch.signature, size, shared)
        parameters = tuple(map(_parameter, launch.leaves))
        return lambda: function((launch.n_blocks,), (size,), parameters, shared_mem=shared)
