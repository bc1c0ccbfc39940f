"""Everything that leans on the inner workings of numba-cuda 0.30. Each has a test.

The module is imported before any other use of `numba.cuda`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba.core.compiler_lock import global_compiler_lock

# numba-cuda looks up `np.row_stack`, which NumPy 2.5 has dropped.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda  # noqa: E402
from numba.cuda import cgutils, compiler, dispatcher, extending  # noqa: E402
from numba.cuda.core import imputils  # noqa: E402
from numba.cuda.cudadrv import nvvm  # noqa: E402
from numba.cuda.extending import intrinsic  # noqa: E402

__all__ = [
    "RESIDENT_BLOCKS",
    "cgutils",
    "compile_unfused_ptx",
    "cuda",
    "extending",
    "imputils",
    "intrinsic",
]

RESIDENT_BLOCKS = 2  # registers are rationed so that this many blocks fit a multiprocessor
RESIDENT_THREADS = 1024  # or fewer, if they would have more threads than this


@contextmanager
def _pretend_card(capability: tuple[int, int]) -> Iterator[None]:
    """Compiling a call to a device function asks the driver for the current card."""
    original = dispatcher.get_current_device
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
    try:
        yield
    finally:
        dispatcher.get_current_device = original


def compile_unfused_ptx(
    function: Any, argument_types: Any, capability: tuple[int, int], name: str, block_size: int
) -> str:
    """The PTX of a kernel called `name`, with no driver and no fused multiply-add.

    `cuda.compile_ptx` has no switch for fusing, so this takes the steps that it takes.
    """
    with global_compiler_lock, _pretend_card(capability):
        result = compiler.compile_cuda(
            function, None, argument_types, nvvm_options={"opt": 3, "fma": 0}, cc=capability
        )
        symbol = result.fndesc.llvm_func_name
        kernel = result.library.get_function(symbol)
        compiler.kernel_fixup(kernel, False)
        nvvm.set_launch_bounds(
            kernel, (block_size, min(RESIDENT_BLOCKS, RESIDENT_THREADS // block_size))
        )
        ptx = result.library.get_asm_str(cc=capability).replace(symbol, name)
    # Each function leaves an unused global behind, for which a loaded module would take memory.
    return re.sub(r"(?m)^\.common .*NumbaEnv.*\n", "", ptx)
