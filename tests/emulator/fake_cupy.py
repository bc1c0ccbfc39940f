"""The part of CuPy that gpuboost uses, as strict as the real one about host and device memory."""

import ctypes
import operator
import random
import sys
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gpuboost.kernels.scalars import float_bits

from .threads import POISON, KernelFault, compile_thread, run_grid


class Card:
    """The emulated card's limits, and a record of what was asked of it."""

    def __init__(self):
        self.live_bytes = 0
        self.reset()

    def reset(self):
        self.total_bytes = 1 << 30
        self.peak_bytes = self.live_bytes
        self.downloaded_bytes = self.n_waits = 0
        self.launched = set()
        self.capture, self.uuid = None, b"one card for all"
        self.order = random.Random(0)

    def forbid_in_capture(self, action):
        if self.capture is not None:
            raise KernelFault(f"{action} while a graph is being captured")

    def wait(self, n_bytes=0):
        self.forbid_in_capture("the host waited")
        self.n_waits += 1
        self.downloaded_bytes += n_bytes

    def allocate(self, shape, dtype):
        self.forbid_in_capture("memory was allocated")
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        if self.live_bytes + size > self.total_bytes:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes.")
        storage = np.full(size + 256, POISON, np.uint8)
        self.live_bytes += size
        self.peak_bytes = max(self.peak_bytes, self.live_bytes)
        weakref.finalize(storage, self._free, size)
        start = -storage.ctypes.data % 256
        return storage[start : start + size].view(dtype).reshape(shape)

    def _free(self, size):
        self.live_bytes -= size


card = Card()


class OutOfMemoryError(MemoryError):
    pass


def _unwrap(value):
    if isinstance(value, (tuple, list)):
        return type(value)(map(_unwrap, value))
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("a host array was mixed with a device array")
    return value._values if isinstance(value, ndarray) else value


def _wrap(result, *inputs):
    """A view stays a view; anything else is a new allocation."""
    if isinstance(result, tuple):
        return tuple(map(_wrap, result))
    if not isinstance(result, (np.ndarray, np.generic)):
        return result
    if result.dtype.kind not in "biuf":
        raise TypeError(f"a device array cannot hold {result.dtype}")
    if any(np.may_share_memory(result, source) for source in inputs):
        return ndarray(result)
    if result.flags.f_contiguous and not result.flags.c_contiguous:
        return _wrap(result.T).T
    values = card.allocate(result.shape, result.dtype)
    values[...] = result
    return ndarray(values)


def _on_device(function):
    def call(*arguments, **options):
        card.forbid_in_capture("an array operation ran")
        arguments, options = _unwrap(arguments), {k: _unwrap(v) for k, v in options.items()}
        inputs = [value for value in arguments if isinstance(value, np.ndarray)]
        inputs += options.get("out", ())
        return _wrap(function(*arguments, **options), *inputs)

    return call


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self._values = values

    shape, dtype, ndim, size, strides, flags, nbytes = (
        property(operator.attrgetter(f"_values.{name}"))
        for name in ("shape", "dtype", "ndim", "size", "strides", "flags", "nbytes")
    )
    astype, copy, reshape, ravel, view, sort, fill, any, all, min, max, sum, argmax, cumsum = (
        _on_device(getattr(np.ndarray, name))
        for name in (
            *("astype", "copy", "reshape", "ravel", "view", "sort", "fill", "any", "all"),
            *("min", "max", "sum", "argmax", "cumsum"),
        )
    )
    __getitem__ = _on_device(operator.getitem)
    __setitem__ = _on_device(operator.setitem)
    T = property(lambda self: ndarray(self._values.T))
    data = property(lambda self: SimpleNamespace(ptr=self._values.ctypes.data))
    device = property(lambda self: Device(0))

    def get(self):
        card.wait(self.nbytes)
        return self._values.copy()

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return _on_device(getattr(ufunc, method))(*arguments, **options)

    def __array_function__(self, function, kinds, arguments, options):
        return globals()[function.__name__](*arguments, **options)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **options):
        return self


def empty(shape, dtype="float64"):
    return ndarray(card.allocate(shape, dtype))


def asarray(values, order=None):
    if isinstance(values, ndarray):
        return values.copy() if order == "C" and not values.flags.c_contiguous else values
    return _wrap(np.array(values, order=order or "K"))


def from_dlpack(values):
    return values.__dlpack__()


ARRAY_FUNCTIONS = (
    *("argsort", "ascontiguousarray", "bincount", "cumsum", "take", "nan_to_num"),
    *("arange", "concatenate", "copyto", "count_nonzero", "flatnonzero", "full", "isfinite"),
    *("isnan", "ones", "repeat", "searchsorted", "sort", "stack", "unique", "where", "zeros"),
)
globals().update({name: _on_device(getattr(np, name)) for name in ARRAY_FUNCTIONS})


class _Context:
    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def synchronize(self):
        card.wait()


class Device(_Context):
    compute_capability = "75"

    def __init__(self, ordinal=0):
        self.id = ordinal
        self.attributes = {
            "MultiProcessorCount": 2,
            "MaxThreadsPerMultiProcessor": 256,
            "MaxSharedMemoryPerMultiprocessor": 65536,
        }

    @property
    def mem_info(self):
        return card.total_bytes - card.live_bytes, card.total_bytes


class Stream(_Context):
    ptr = 0

    def __init__(self, non_blocking=False):
        self._can_capture = non_blocking

    def begin_capture(self):
        assert self._can_capture
        card.capture = []

    def end_capture(self):
        launches, card.capture = card.capture, None

        def launch(stream):
            for each in launches:
                each()

        return SimpleNamespace(launch=launch)


class Event(_Context):
    def record(self):
        self.time = time.perf_counter()


cuda = SimpleNamespace(
    Device=Device,
    Event=Event,
    Stream=Stream,
    get_current_stream=Stream,
    get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda ordinal: {"name": b"emulator", "uuid": card.uuid},
    ),
)

_kernels = []


def register_kernel(kernel, signature, block_size, capability):
    """Stands in for the compiler: the "cubin" is a place in a list."""
    _kernels.append((kernel, signature, block_size))
    return str(len(_kernels) - 1).encode()


class RawModule:
    def __init__(self, *, path):
        self._kernel = _kernels[int(Path(path).read_bytes())]

    def get_function(self, name):
        assert name == self._kernel[0].name
        return _RawKernel(*self._kernel)


class _RawKernel:
    max_dynamic_shared_size_bytes = 48 * 1024

    def __init__(self, kernel, signature, block_size):
        self._identity = kernel, signature, block_size
        self._thread = compile_thread(kernel, signature)

    def __call__(self, grid, block, parameters, shared_mem=0):
        (n_blocks,), (block_size,) = grid, block
        if not (0 < n_blocks < 2**31 and 0 < block_size <= min(self._identity[2], 1024)):
            raise KernelFault(f"cannot launch {n_blocks} blocks of {block_size}")
        if not shared_mem <= self.max_dynamic_shared_size_bytes <= 65536:
            raise KernelFault(f"cannot launch with {shared_mem} bytes of shared memory")
        if len(parameters) > 512:
            raise KernelFault("parameters are limited to 4 KB")
        words, arrays = [], []
        for parameter in parameters:
            if isinstance(parameter, ndarray):
                words += parameter._values.ctypes.data, parameter.size
                arrays.append(weakref.ref(parameter))
            else:
                convert = {np.int64: int, np.float64: float_bits}[type(parameter)]
                words.append(convert(parameter))
        packed = np.array(words, np.int64)

        def run():
            if any(array() is None for array in arrays):
                raise KernelFault("a graph was launched after one of its arrays was freed")
            card.launched.add(self._identity)
            run_grid(self._thread, packed.ctypes.data, n_blocks, block_size, shared_mem, card.order)

        run() if card.capture is None else card.capture.append(run)


def fake_nccl():
    """`cupy.cuda.nccl` on raw addresses. Its traffic goes by the peers that create it."""

    class NcclCommunicator:
        def __init__(self, size, token, rank):
            assert token == b"token"
            self._peers = sys._getframe(1).f_locals["self"]
            assert (self._peers.size, self._peers.rank) == (size, rank)

        def allReduce(self, source, target, count, kind, operation, stream):
            assert (source, kind, stream) == (target, "int64", 0)
            values = np.ctypeslib.as_array((ctypes.c_int64 * count).from_address(source))
            values[:] = operation.reduce(self._peers.gather(values))
            card.n_reductions += 1

        def abort(self):
            pass

    return SimpleNamespace(
        available=True,
        get_unique_id=lambda: b"token",
        NcclCommunicator=NcclCommunicator,
        NCCL_INT64="int64",
        NCCL_SUM=np.add,
        NCCL_MAX=np.maximum,
    )
