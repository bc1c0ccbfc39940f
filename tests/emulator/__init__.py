"""A stand-in for an NVIDIA card, on which the real CUDA kernels and their host code run.

It checks bounds, alignment, launch limits and divergence, poisons fresh memory, and shuffles the
order of blocks, warps and lanes. It cannot see compiler faults, or races within an instruction.
"""

import sys
from contextlib import contextmanager
from unittest import mock

from gpuboost.kernels.cuda import compiler

from . import fake_cupy


@contextmanager
def emulated_card():
    original = sys.modules.get("cupy")
    sys.modules["cupy"] = fake_cupy
    fake_cupy.card.reset()
    try:
        with mock.patch.object(compiler, "cubin_for", fake_cupy.register_kernel):
            yield fake_cupy
    finally:
        del sys.modules["cupy"]
        if original is not None:
            sys.modules["cupy"] = original
