"""Telling where users' arrays live, and moving them. An array on a card stays there if it can."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .backend import Array, Device, open_gpu
from .kernels.portable.sums import copy_values

_DLPACK_CUDA = (2, 13)  # device memory and managed memory


def _address_on_card(values: Any) -> int | None:
    """For an array that offers only CUDA's own interface. Host arrays have none, or refuse it."""
    if hasattr(values, "__dlpack_device__") or not hasattr(values, "__cuda_array_interface__"):
        return None
    return int(values.__cuda_array_interface__["data"][0])


def gpu_of(values: Any) -> int | None:
    """The number of the card that holds this array, or None for the host."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack_device__"):
        return None
    kind, ordinal = values.__dlpack_device__()
    return int(ordinal) if kind in _DLPACK_CUDA else None


def is_cudf(values: Any) -> bool:
    return hasattr(type(values), "to_cupy") and hasattr(type(values), "to_arrow")


def from_cudf(series: Any) -> Any:
    """Numbers stay on the card, with NaN for null. Text, categories and times come as Arrow's."""
    kind = series.dtype.kind if isinstance(series.dtype, np.dtype) else "O"
    if kind in "iu" and series.null_count and max(-int(series.min()), int(series.max())) >= 2**53:
        kind = "O"  # a float64 would round them
    if kind not in "biuf" or series.null_count == len(series):
        return series.to_arrow()
    if series.null_count == 0:
        return as_array(series.to_cupy())
    return as_array((series if kind == "f" else series.astype("float64")).to_cupy(na_value=np.nan))


def as_array(values: Any) -> Array:
    """A NumPy or CuPy array, wherever the values already are."""
    if is_cudf(values):
        series = [values[name] for name in values.columns] if values.ndim == 2 else [values]
        columns = [from_cudf(each) for each in series]
        if any(gpu_of(each) is None for each in columns):
            return np.asarray(values.to_pandas())
        with beside(columns[0]):
            return (
                np.stack(list(map(as_float64, columns)), axis=1) if len(series) > 1 else columns[0]
            )
    if getattr(values, "requires_grad", False):
        values = values.detach()
    ordinal, address = gpu_of(values), _address_on_card(values)
    if address is not None:
        ordinal = open_gpu(0).xp.cuda.runtime.pointerGetAttributes(address).device if address else 0
    if ordinal is not None:
        with open_gpu(ordinal) as device:
            # The values may still be being written, on a stream that nobody has named.
            device.wait_for_all_streams()
            return (device.xp.from_dlpack if address is None else device.xp.asarray)(values)
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    return np.asarray(values)


def beside(array: Array) -> AbstractContextManager[Any]:
    """Make an array's card the current one, since CuPy works only there."""
    return nullcontext() if gpu_of(array) is None else array.device


def as_float64(array: Array) -> Array:
    """Where the array is. CuPy's own cast would flush subnormal float32 values to zero."""
    ordinal = gpu_of(array)
    if ordinal is None or array.dtype == np.float64:
        return array.astype(np.float64, copy=False)
    with open_gpu(ordinal) as device:
        if array.dtype != np.float32:
            return array.astype(np.float64)
        source, out = device.put(array), device.xp.empty(array.shape, "float64")
        device.over_items(copy_values, out.size, source, out, out.size)
        return out


def array_module(array: Array) -> Any:
    return np if gpu_of(array) is None else sys.modules["cupy"]


def to_host(array: Array) -> np.ndarray:
    return np.asarray(array if gpu_of(array) is None else array.get())


def for_host_library(values: Any) -> Any:
    """Whatever is on a card, as a host array. Anything else is left as it is."""
    is_on_card = is_cudf(values) or gpu_of(values) is not None or _address_on_card(values)
    return to_host(as_array(values)) if is_on_card else values


def place(array: Array, device: Device) -> Array:
    """The array on a device, from wherever it is."""
    return device.put(to_host(array) if device.xp is np else array)


def within_reach(values: Any, device: Device) -> Any:
    """Values on a card are brought to the device. Those on the host stay there."""
    ordinal = gpu_of(values)
    return values if ordinal is None or device.name == f"cuda:{ordinal}" else place(values, device)
