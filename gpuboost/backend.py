"""Choosing a device, and telling where an array lives. Nothing here touches a GPU unasked."""

import os
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import joblib
import numpy as np

from .device_names import DEVICES, is_device
from .kernels.cpu.device import CpuDevice
from .kernels.device import Array, Device
from .kernels.portable.sums import copy_values

__all__ = ["Array", "Device"]  # the interface is defined with the kernels

# With device="auto", a host table of fewer cells than this stays on the CPU.
SMALLEST_GPU_TABLE = 2_000_000

_DLPACK_CUDA = (2, 13)  # device memory and managed memory
_INSTALL = (
    "From a checkout of gpuboost, run `pip install '.[cuda13]'`, or '.[cuda12]' if `nvidia-smi` "
    "shows CUDA 12. Or pass device='cpu', which builds the same model."
)


# Set by work that needs a special device wherever one is chosen, such as listing kernels.
forced_device: ContextVar[Callable[[], Device] | None] = ContextVar("forced_device", default=None)


class NoUsableGPUError(RuntimeError):
    """A GPU was asked for, and something that it needs is missing."""


def gpu_of(values: Any) -> int | None:
    """The number of the card that holds these values, or None for the host."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack_device__"):
        return None
    kind, ordinal = values.__dlpack_device__()
    return int(ordinal) if kind in _DLPACK_CUDA else None


def as_array(values: Any) -> Array:
    """A NumPy or CuPy array, wherever the values already are."""
    if getattr(values, "requires_grad", False):
        values = values.detach()
    ordinal = gpu_of(values)
    if ordinal is not None:
        with open_gpu(ordinal) as device:
            # The values may still be being written, on a stream that nobody has named.
            device.xp.cuda.Device(ordinal).synchronize()
            return device.xp.from_dlpack(values)
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    return np.asarray(values)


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


def place(array: Array, device: Device) -> Array:
    """The array on a device, from wherever it is."""
    return device.put(to_host(array) if device.xp is np else array)


@lru_cache(1)
def _count_cores(second: int) -> int:
    """Asked at most once a second, since it takes as long as a small prediction."""
    return int(joblib.cpu_count())


def count_threads(n_jobs: int | None) -> int:
    """Never more than the cores that affinity and the container's quota allow."""
    cores = _count_cores(int(time.monotonic()))
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets it in its workers
        n_jobs = int(limit) if limit.isdecimal() and int(limit) > 0 else cores
    return int(max(cores + 1 + n_jobs, 1) if n_jobs < 0 else min(n_jobs, cores))


def open_gpu(ordinal: int) -> Device:
    try:
        import cupy
    except ImportError as error:
        raise NoUsableGPUError(f"A GPU needs CuPy, but: {error}. {_INSTALL}") from error
    try:
        n_cards = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise NoUsableGPUError(
            f"No NVIDIA driver or card answers ({error}). Install a driver until `nvidia-smi` "
            f"works; in Docker, pass `--gpus all`. {_INSTALL}"
        ) from error
    if ordinal >= n_cards:
        raise NoUsableGPUError(f"There is no cuda:{ordinal}: this process sees {n_cards} card(s).")
    try:
        from .kernels.cuda import compiler, device

        compiler.check_toolchain()
    except ImportError as error:
        raise NoUsableGPUError(f"A GPU needs numba-cuda, but: {error}. {_INSTALL}") from error
    if device.capability_of(ordinal) < device.OLDEST_CAPABILITY:
        raise NoUsableGPUError(
            f"cuda:{ordinal} has compute capability {device.capability_of(ordinal)}, and gpuboost "
            f"needs {device.OLDEST_CAPABILITY} (a T4) or newer. Pass device='cpu'."
        )
    return device.CudaDevice(ordinal)


def check_device(request: Any) -> None:
    if not is_device(request):
        raise ValueError(f"device is {request!r}, but must be {DEVICES}.")


def choose_device(request: str, n_jobs: int | None, n_cells: int, home: int | None) -> Device:
    """The device for a table of `n_cells` that lives on card `home`, or on the host."""
    if (forced := forced_device.get()) is not None:
        return forced()
    if request.startswith("cuda"):
        return open_gpu(int(request.partition(":")[2] or home or 0))
    if request == "auto" and home is not None:
        return open_gpu(home)
    if request == "auto" and n_cells >= SMALLEST_GPU_TABLE:
        try:
            return open_gpu(0)
        except NoUsableGPUError:
            pass
    return CpuDevice(count_threads(n_jobs))
