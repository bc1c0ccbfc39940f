"""Compiling kernels for the CPU, through Numba's disk cache."""

import threading
from functools import cache
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic

from ..instructions import common_intrinsics
from ..linking import Function, Linker, Signature, Variant, cache_key, numba_type, rebind
from ..portable.split import scan_thresholds
from ..team import Team
from .intrinsics import load_as
from .scan import scan_vectorised

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_lock = threading.Lock()
_linker = Linker(
    numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS),
    {**common_intrinsics(intrinsic), scan_thresholds: scan_vectorised},
)

# Bound anew for each kernel.
_body: Any = None
_argument_types: Any = None


def _entry(arguments: int, block: int, n_blocks: int) -> None:
    _body(Team(block, n_blocks), *load_as(arguments, _argument_types))


@cache
def compile_kernel(kernel: Variant, signature: Signature) -> Any:
    """A C function of (address of the packed arguments, block, number of blocks)."""
    with _lock:
        names = {"_body": _linker.link(kernel), "_argument_types": numba_type(signature)}
        entry: Function = rebind(_entry, names)
        # Numba names a cache file after the function, and does not watch its callees' files.
        entry.__qualname__ = cache_key(kernel, signature)
        return numba.cfunc(types.void(*[types.int64] * 3), cache=kernel.is_built_in, **_OPTIONS)(
            entry
        )
