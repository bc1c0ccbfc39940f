"""The emulated machine's cards, their memory, streams and modules."""

import threading
import time
import weakref
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gpuboost.kernels.cache import cached
from gpuboost.kernels.cuda import compiler
from gpuboost.kernels.linking import cache_key

from .ptx.errors import KernelFault
from .ptx.launch import Function, Pointer
from .ptx.program import Program

POISON = 0xA5
N_CARDS = 2


class OutOfMemoryError(MemoryError):
    pass


class CUDARuntimeError(RuntimeError):
    pass


class Card:
    """One card's limits, and a record of what was asked of it."""

    def __init__(self):
        self.live_bytes = 0
        self._sizes = {}  # of the allocations, by address

    def reset(self):
        self.total_bytes = machine.run.card.memory
        self.peak_bytes = self.live_bytes
        self.downloaded_bytes = self.uploaded_bytes = self.n_waits = self.n_queries = 0
        self.launched = set()
        self.is_busy = self.is_stuck = False
        self.uuid = b"one card for all"

    def use(self, action):
        if self.is_busy:
            raise CUDARuntimeError("cudaErrorDevicesUnavailable: CUDA-capable device is busy")
        if thread.capture is not None:
            raise KernelFault(f"{action} while a graph is being captured")

    def wait(self, n_bytes=0):
        self.use("the host waited")
        self.n_waits += 1
        self.downloaded_bytes += n_bytes

    def allocate(self, shape, dtype):
        self.use("memory was allocated")
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        if self.live_bytes + size > self.total_bytes:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes.")
        storage = np.full(size + 256, POISON, np.uint8)
        self.live_bytes += size
        self.peak_bytes = max(self.peak_bytes, self.live_bytes)
        start = -storage.ctypes.data % 256
        self._sizes[storage.ctypes.data + start] = size
        weakref.finalize(storage, self._free, storage.ctypes.data + start)
        return storage[start : start + size].view(dtype).reshape(shape)

    def holds(self, address):
        return any(0 <= address - first <= size for first, size in list(self._sizes.items()))

    def _free(self, address):
        self.live_bytes -= self._sizes.pop(address)


class Machine:
    def __init__(self):
        self.cards = [Card() for _ in range(N_CARDS)]
        self.capturing = set()  # threads

    def start(self, run):
        """Forget what gpuboost remembers of the cards before."""
        from gpuboost.kernels.cuda import device

        self.run, thread.ordinal = run, 0
        for card in self.cards:
            card.reset()
        device.forget_cards()


class Thread(threading.local):
    ordinal = 0  # of the current card
    capture = None


machine, thread = Machine(), Thread()


def current_card():
    return machine.cards[thread.ordinal]


def check_is_current(ordinal):
    if ordinal != thread.ordinal:
        raise ValueError(
            f"The device where the array resides ({ordinal}) is different from the current "
            f"device ({thread.ordinal})."
        )


class Device:
    def __init__(self, ordinal=None):
        self.id, self._before = thread.ordinal if ordinal is None else ordinal, []

    def __enter__(self):
        self._before.append(thread.ordinal)
        thread.ordinal = self.id
        return self

    def __exit__(self, *exception):
        thread.ordinal = self._before.pop()

    def synchronize(self):
        if machine.capturing:
            raise CUDARuntimeError("cudaErrorStreamCaptureUnsupported: a stream is capturing")
        machine.cards[self.id].wait()

    @property
    def compute_capability(self):
        return "{}{}".format(*machine.run.card.capability)

    @property
    def attributes(self):
        card = machine.run.card
        return {
            "MultiProcessorCount": card.n_processors,
            "MaxThreadsPerMultiProcessor": card.processor_threads,
            "MaxSharedMemoryPerMultiprocessor": card.processor_shared,
        }

    @property
    def mem_info(self):
        card = machine.cards[self.id]
        card.use("memory was measured")
        card.n_queries += 1
        return card.total_bytes - card.live_bytes, card.total_bytes


class Stream:
    ptr = 0

    def __init__(self, non_blocking=False):
        self._can_capture = non_blocking

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def synchronize(self):
        current_card().wait()

    def record(self):
        return Event()

    def begin_capture(self):
        assert self._can_capture
        thread.capture = []
        machine.capturing.add(threading.get_ident())

    def end_capture(self):
        launches, thread.capture = thread.capture, None
        machine.capturing.remove(threading.get_ident())

        def launch(stream):
            for each in launches:
                each()

        return SimpleNamespace(launch=launch)


class Event:
    done = property(lambda self: not current_card().is_stuck)

    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        current_card().use("an event was awaited")


def ptx_for(kernel, signature, block_size, capability):
    """The text that `compiler.cubin_for` would hand to the assembler."""
    request = kernel, signature, block_size, capability
    if not kernel.is_built_in:
        return compiler.compile_ptx(*request)
    key = cache_key(kernel, signature, compiler.check_toolchain(), repr(request[2:]), "ptx")
    return cached(key, lambda: compiler.compile_ptx(*request).encode()).decode()


_programs = []


@cache
def compile_for_machine(kernel, signature, block_size, capability):
    """Stands in for the compiler: the "cubin" is a place in a list."""
    identity = kernel, signature, block_size
    _programs.append((identity, Program(ptx_for(*identity, capability))))
    return str(len(_programs) - 1).encode()


class RawModule:
    def __init__(self, *, path):
        self._identity, self._program = _programs[int(Path(path).read_bytes())]

    def get_function(self, name):
        if name != self._program.entry.name:
            raise KernelFault(f"the module has no kernel called {name}")
        return _RawKernel(self._identity, self._program)


class _RawKernel(Function):
    def __init__(self, identity, program):
        super().__init__(program, machine.run)
        self._identity, self._ordinal = identity, thread.ordinal

    def __call__(self, grid, block, values, shared_mem=0):
        arrays = [value for value in values if hasattr(value, "ordinal")]
        for ordinal in self._ordinal, *(array.ordinal for array in arrays):
            check_is_current(ordinal)
        arguments = [
            Pointer(v.data.ptr, v.nbytes, v.dtype.itemsize) if hasattr(v, "ordinal") else v
            for v in values
        ]
        bound, alive = self.bind(grid, block, arguments, shared_mem), list(map(weakref.ref, arrays))

        def launch():
            check_is_current(self._ordinal)
            if any(array() is None for array in alive):
                raise KernelFault("a graph was launched after one of its arrays was freed")
            current_card().launched.add(self._identity)
            bound()
            self.run.raise_races()

        launch() if thread.capture is None else thread.capture.append(launch)
