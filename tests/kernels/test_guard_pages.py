"""The guard pages catch the faults that they claim to."""

import os
import signal

import numpy as np
import pytest

from gpuboost.kernels.cpu.device import CpuDevice
from tests.support.guard_pages import SIDES, needs_posix, run_guarded

pytestmark = needs_posix


def copy_element(team, values, source, target):
    values[target] = values[source]


def overstep(index):
    """Stay within an array, then read and write at `index`. Prints how each attempt ends."""

    def attempt(source, target):
        CpuDevice(1).launch(copy_element, (np.empty(5, np.uint8), source, target), 1)

    attempt(0, 4)
    print(np.empty(5, np.uint8).min())
    for places in (4, 0), (index, 0), (0, index):
        if (child := os.fork()) == 0:
            attempt(*places)
            os._exit(0)
        print(-os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


@pytest.mark.parametrize(("side", "index"), list(zip(SIDES, (-1, 5), strict=True)))
def test_one_byte_outside_an_array_is_a_fault(side, index):
    result = run_guarded(side, overstep, index)
    assert result.returncode == 0, result.stderr
    junk, within, *outside = map(int, result.stdout.split())
    assert junk != 0
    assert within == 0
    assert outside in ([signal.SIGSEGV] * 2, [signal.SIGBUS] * 2)
