"""The emulator catches the faults that it claims to."""

import numpy as np
import pytest

from gpuboost.backend import open_gpu
from gpuboost.kernels.cuda.hardware import load_16_bytes
from gpuboost.kernels.team import lane, sync_warp, warp_prefix


def prefix(team, values):
    values[lane()], _ = warp_prefix(values[lane()])


def before_the_start(team, values):
    values[lane() - 1] = 0


def past_the_end(team, values):
    values[0] = values[lane() + 1]


def misaligned(team, values):
    load_16_bytes(values, 1)


def diverging(team, values):
    if lane() < 5:
        sync_warp()


def racing(team, values):
    values[0] = lane()


def run(kernel, emulator):
    values = emulator.arange(32)
    open_gpu(0).on_one_warp(kernel, values)
    return values.get()


def test_warp_operations(emulator):
    assert run(prefix, emulator).tolist() == [sum(range(index)) for index in range(32)]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (before_the_start, "wrote outside"),
        (past_the_end, "read outside"),
        (misaligned, "misaligned"),
        (diverging, "diverged"),
    ],
)
def test_faults_are_caught(emulator, kernel, message):
    with pytest.raises((IndexError, AssertionError), match=message):
        run(kernel, emulator)


def test_races_show(emulator):
    assert len({run(racing, emulator)[0] for _ in range(10)}) > 1


def test_memory_is_poisoned_and_kept_apart_from_the_host(emulator):
    values = emulator.empty(4, "int64")
    assert values.get().all()
    with pytest.raises(TypeError):
        np.asarray(values)
    with pytest.raises(TypeError):
        values + np.ones(4)
