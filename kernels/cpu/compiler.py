"""Compiling kernels for this CPU, and loading them as plain machine code.

Numba's own disk cache has no checksums, does not notice a change in a callee's file, and starts
Numba's whole compiler just to load an entry.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
from llvmlite import binding as llvm
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from ..cache import cached
from ..instructions import common_intrinsics
from ..linking import Linker, Signature, Variant, cache_key, numba_type, rebind
from ..portable.thresholds import scan_thresholds
from ..team import Team, block_tally, prefetch, read_input, write_output
from . import intrinsics, processor
from .intrinsics import load_as
from .scan import scan_vectorised

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_FUNCTION = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)
_linker = Linker(
    numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS),
    {
        **common_intrinsics(intrinsic),
        block_tally: intrinsics.block_tally,
        read_input: intrinsics.read_input,
        write_output: intrinsics.write_output,
        prefetch: intrinsics.prefetch,
        scan_thresholds: scan_vectorised,
    },
)

# Bound anew for each kernel.
_body: Any = None
_argument_types: Any = None


class Compiled(NamedTuple):
    """A C function of (address of the packed arguments, block, number of blocks)."""

    address: int
    call: Callable[[int, int, int], None]
    owner: Any


def _entry(arguments: int, block: int, n_blocks: int) -> None:
    _body(Team(block, n_blocks), *load_as(arguments, _argument_types))


def _jit(kernel: Variant, signature: Signature) -> Any:
    names = {"_body": _linker.link(kernel), "_argument_types": numba_type(signature)}
    return numba.cfunc(types.void(*[types.int64] * 3), **_OPTIONS)(rebind(_entry, names))


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(processor.NAME, processor.FEATURES, opt=3, jit=True)


def _machine_code(kernel: Variant, signature: Signature) -> bytes:
    function = _jit(kernel, signature)
    module = llvm.parse_assembly(function.inspect_llvm())
    needed = {
        each.name for each in [*module.functions, *module.global_variables] if each.is_declaration
    }
    if any(name.startswith(("numba_", "NRT_", "Py", "_Py")) for name in needed):
        return b""  # it cannot run without Numba's runtime
    module.get_function(function.native_name).name = "kernel"
    return bytes(_machine().emit_object(module))


@cache
def _load(kernel: Variant, signature: Signature) -> Compiled:
    toolchain = numba.__version__, sys.platform, processor.NAME, processor.FEATURES
    key = cache_key(kernel, signature, *toolchain)
    code = kernel.is_built_in and cached(key, lambda: _machine_code(kernel, signature))
    if not code:
        function = _jit(kernel, signature)
        return Compiled(function.address, function.ctypes, function)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address("kernel")
    return Compiled(address, _FUNCTION(address), engine)


@cache
def compile_kernel(kernel: Variant, signature: Signature) -> Compiled:
    """Threads that miss this cache together get one copy, which lives as long as the process."""
    with global_compiler_lock:
        return _load(kernel, signature)
