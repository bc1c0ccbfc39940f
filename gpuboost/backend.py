"""Choosing a device. Nothing here touches a GPU unasked."""

import glob
import os
import shutil
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import joblib

from .device_names import DEVICES, is_device
from .kernels.cpu.device import CpuDevice
from .kernels.device import Array, Device

if TYPE_CHECKING:
    from .kernels.cuda.device import CudaDevice

__all__ = ["Array", "Device"]  # the interface is defined with the kernels

# With device="auto", a host table of fewer cells than this stays on the CPU.
SMALLEST_GPU_TABLE = 2_000_000

ONE_THREAD: Device = CpuDevice(1)  # for work so small that choosing a device would show

_INSTALL = (
    "From a checkout of gpuboost, run `pip install '.[cuda13]'`, or '.[cuda12]' if `nvidia-smi` "
    "shows CUDA 12. Or pass device='cpu', which builds the same model."
)


# Set by work that needs a special device wherever one is chosen, such as listing kernels.
forced_device: ContextVar[Callable[[], Device] | None] = ContextVar("forced_device", default=None)
_unexplained = threading.Lock()  # taken for good by the first warning about an idle card


class NoUsableGPUError(RuntimeError):
    """A GPU was asked for, and something that it needs is missing."""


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


def check_toolchain() -> None:
    """Raise ImportError unless CUDA kernels can be compiled here. That needs no card."""
    from .kernels.cuda import compiler

    compiler.check_toolchain()


def open_gpu(ordinal: int) -> "CudaDevice":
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
        check_toolchain()
        from .kernels.cuda import device
    except ImportError as error:
        raise NoUsableGPUError(f"A GPU needs numba-cuda, but: {error}. {_INSTALL}") from error
    try:
        if device.capability_of(ordinal) >= device.OLDEST_CAPABILITY:
            return device.CudaDevice(ordinal)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise NoUsableGPUError(
            f"cuda:{ordinal} cannot be used ({error}). Another process may hold the card or its "
            "memory; `nvidia-smi` shows which."
        ) from error
    raise NoUsableGPUError(
        f"cuda:{ordinal} has compute capability {device.capability_of(ordinal)}, and gpuboost "
        f"needs {device.OLDEST_CAPABILITY} (a T4) or newer. Pass device='cpu'."
    )


def _has_card() -> bool:
    """Even if no CUDA library loads. A card that the user has hidden does not count."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return False
    with suppress(AttributeError, KeyError, RuntimeError):
        return bool(sys.modules["cupy"].cuda.runtime.getDeviceCount())
    in_wsl = os.path.exists("/dev/dxg") and shutil.which("nvidia-smi")
    return bool(glob.glob("/dev/nvidia[0-9]*") or in_wsl)


def gpu_if_usable(ordinal: int) -> Device | None:
    """For work that the CPU does to the same bits. An idle card is explained, once."""
    try:
        return open_gpu(ordinal)
    except NoUsableGPUError as error:
        if _has_card() and _unexplained.acquire(blocking=False):
            warnings.warn(f"gpuboost is using the CPU, and not the GPU. {error}", stacklevel=2)
    return None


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
    card = gpu_if_usable(0) if request == "auto" and n_cells >= SMALLEST_GPU_TABLE else None
    return card or CpuDevice(count_threads(n_jobs))
