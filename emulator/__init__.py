"""A stand-in for a machine with two NVIDIA cards, on which the compiled kernels run.

`ptx/` executes the text that the assembler would be given, and checks bounds, alignment, races,
divergence and launch arguments. `fake_cupy` puts it behind CuPy's interface, so the host code is
the real one too. It cannot see the assembler, the driver, caches or time.
"""

import sys
from contextlib import contextmanager
from unittest import mock

from gpuboost.kernels.cuda import compiler

from . import driver, fake_cupy
from .ptx.cards import CARDS
from .ptx.launch import Run


@contextmanager
def emulated_card(name="tiny", **settings):
    """Make `import cupy` give the stand-in. `settings` are those of `Run`."""
    original = sys.modules.get("cupy")
    outer = driver.machine.run if original is fake_cupy else None
    sys.modules["cupy"] = fake_cupy
    driver.machine.start(Run(CARDS[name], **settings))
    try:
        with mock.patch.object(compiler, "cubin_for", driver.compile_for_machine):
            yield fake_cupy
    finally:
        del sys.modules["cupy"]
        if original is not None:
            sys.modules["cupy"] = original
        if outer:
            driver.machine.start(outer)
