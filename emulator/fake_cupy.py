"""The part of CuPy that gpuboost uses, at least as strict as the real one.

Host and device arrays do not mix, operands must be on the current card, and float32 arithmetic
flushes subnormal values to zero. Sorting in place, which CuPy compiles ahead, does not.
"""

import ctypes
import operator
import threading
from types import SimpleNamespace

import numpy as np

from . import driver
from .driver import Device, RawModule, check_is_current, current_card, machine  # noqa: F401

card = machine.cards[0]


def _flushed(value):
    if getattr(value, "dtype", None) != np.float32:
        return value
    return np.where(abs(value) < np.finfo(np.float32).tiny, np.copysign(0, value), value)


def _unwrap(value, ordinals):
    if isinstance(value, (tuple, list)):
        return type(value)(_unwrap(each, ordinals) for each in value)
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("a host array was mixed with a device array")
    if isinstance(value, ndarray):
        ordinals.append(value.ordinal)
        return value._values
    return value


def _wrap(result):
    """A new allocation on the current card."""
    if isinstance(result, tuple):
        return tuple(map(_wrap, result))
    if not isinstance(result, (np.ndarray, np.generic)):
        return result
    if result.dtype.kind not in "biuf":
        raise TypeError(f"a device array cannot hold {result.dtype}")
    if result.flags.f_contiguous and not result.flags.c_contiguous:
        return _wrap(result.T).T
    values = current_card().allocate(result.shape, result.dtype)
    values[...] = result
    return ndarray(values)


def _on_device(function, computes=False):
    """A view stays a view, and may be taken from any card."""

    def call(*arguments, **options):
        ordinals = []
        arguments = _unwrap(arguments, ordinals)
        options = {name: _unwrap(value, ordinals) for name, value in options.items()}
        result = function(*(map(_flushed, arguments) if computes else arguments), **options)
        source = arguments[0]
        are_arrays = isinstance(result, np.ndarray) and isinstance(source, np.ndarray)
        if are_arrays and not computes and np.may_share_memory(result, source):
            return ndarray(result, ordinals[0])
        current_card().use("an array operation ran")
        for ordinal in ordinals:
            check_is_current(ordinal)
        return ndarray(result) if "out" in options else _wrap(result)

    return call


def _cast(values, dtype):
    """Copies keep their bits."""
    return values if getattr(values, "dtype", dtype) == dtype else _flushed(values)


def _astype(values, dtype, **options):
    return _cast(values, np.dtype(dtype)).astype(dtype, **options)


def _assign(values, index, source):
    values[index] = _cast(source, values.dtype)


def _joining(function):
    return lambda parts, **options: function(
        [_cast(part, np.result_type(*parts)) for part in parts], **options
    )


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values, ordinal=None):
        self._values, self.ordinal = values, Device(ordinal).id

    shape, dtype, ndim, size, strides, flags, nbytes = (
        property(operator.attrgetter(f"_values.{name}"))
        for name in ("shape", "dtype", "ndim", "size", "strides", "flags", "nbytes")
    )
    copy, reshape, ravel, view, fill = (
        _on_device(getattr(np.ndarray, name))
        for name in ("copy", "reshape", "ravel", "view", "fill")
    )
    any, all, min, max, sum, argmax, cumsum = (
        _on_device(getattr(np.ndarray, name), computes=True)
        for name in ("any", "all", "min", "max", "sum", "argmax", "cumsum")
    )
    astype, sort, __setitem__ = map(_on_device, (_astype, np.ndarray.sort, _assign))
    __getitem__ = _on_device(operator.getitem)
    T = property(lambda self: ndarray(self._values.T, self.ordinal))
    data = property(lambda self: SimpleNamespace(ptr=self._values.ctypes.data))
    device = property(lambda self: Device(self.ordinal))

    def get(self):
        machine.cards[self.ordinal].wait(self.nbytes)
        return self._values.copy()

    def set(self, values, stream):
        assert (values.shape, values.dtype) == (self.shape, self.dtype)
        check_is_current(self.ordinal)
        current_card().uploaded_bytes += self.nbytes
        self._values[...] = values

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
        return _on_device(getattr(ufunc, method), computes=True)(*arguments, **options)

    def __array_function__(self, function, kinds, arguments, options):
        return globals()[function.__name__](*arguments, **options)

    def __dlpack_device__(self):
        return 2, self.ordinal

    def __dlpack__(self, **options):
        return self

    @property
    def __cuda_array_interface__(self):
        return self._values.__array_interface__ | {"version": 3, "stream": None, "array": self}


def empty(shape, dtype="float64"):
    return ndarray(current_card().allocate(shape, dtype))


def asarray(values, order=None):
    """Of all the functions, only this one copies between cards."""
    if not hasattr(values, "__cuda_array_interface__"):
        result = _wrap(np.array(values, order=order or "K"))
        current_card().uploaded_bytes += result.nbytes
        return result
    values = values.__cuda_array_interface__["array"]
    if values.ordinal != Device().id or (order == "C" and not values.flags.c_contiguous):
        return _wrap(values._values.copy(order or "K"))
    return values


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


def from_dlpack(values):
    return values.__dlpack__()


_MOVES = "take arange copyto full ones repeat zeros"
_COMPUTES = "argsort bincount count_nonzero flatnonzero isfinite isnan nan_to_num searchsorted"
for _name in _MOVES.split():
    globals()[_name] = _on_device(getattr(np, _name))
for _name in [*_COMPUTES.split(), "sort", "unique", "where"]:
    globals()[_name] = _on_device(getattr(np, _name), computes=True)
concatenate, stack = (_on_device(_joining(function)) for function in (np.concatenate, np.stack))


def _pointer_attributes(address):
    return SimpleNamespace(device=next(n for n, c in enumerate(machine.cards) if c.holds(address)))


cuda = SimpleNamespace(
    Device=Device,
    Event=driver.Event,
    Stream=driver.Stream,
    alloc_pinned_memory=bytearray,
    get_current_stream=driver.Stream,
    get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
    memory=SimpleNamespace(OutOfMemoryError=driver.OutOfMemoryError),
    runtime=SimpleNamespace(
        CUDARuntimeError=driver.CUDARuntimeError,
        getDeviceCount=lambda: len(machine.cards),
        getDeviceProperties=lambda n: {"name": b"emulator", "uuid": machine.cards[n].uuid},
        pointerGetAttributes=_pointer_attributes,
    ),
)


def fake_nccl(gather):
    """`cupy.cuda.nccl` on raw addresses. `gather` carries its traffic, and gives every peer's."""

    class NcclCommunicator:
        def __init__(self, size, token, rank):
            assert token == b"token" and rank < size

        def allReduce(self, source, target, count, kind, operation, stream):
            assert (source, kind, stream) == (target, "int64", 0)
            values = np.ctypeslib.as_array((ctypes.c_int64 * count).from_address(source))
            values[:] = operation.reduce(gather(values))

        def check_async_error(self):
            pass

        def abort(self):
            module.aborted_by.append(threading.get_ident())

    module = SimpleNamespace(
        available=True,
        aborted_by=[],
        get_unique_id=lambda: b"token",
        NcclCommunicator=NcclCommunicator,
        NCCL_INT64="int64",
        NCCL_SUM=np.add,
        NCCL_MAX=np.maximum,
    )
    return module
