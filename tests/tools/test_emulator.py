"""The emulator catches the faults that it claims to, in copies of the real kernels too."""

import inspect
import threading
from contextlib import contextmanager
from importlib import import_module
from unittest import mock

import numpy as np
import pytest

from emulator import driver
from emulator.ptx.errors import KernelFault, Unsupported
from gpuboost import GPUBoostRegressor
from gpuboost.kernels.cuda import compiler, hardware, histogram, team, workarounds
from gpuboost.kernels.portable import leaves
from tests.support.tables import make_rows


def edited(function, old, new):
    """A copy with the first `old` in its source replaced."""
    function = inspect.unwrap(function)
    source, names = inspect.getsource(function), dict(function.__globals__, __name__="edited")
    assert old in source
    exec(source.replace(old, new, 1), names)
    return names[function.__name__]


@contextmanager
def seeded(kernel_name, function, old, new):
    """Compile one kernel with an edited copy of it or of a callee."""
    swap = function, edited(function, old, new)

    def build(kernel, *rest):
        swaps = (*kernel.swaps, swap) if kernel.name == kernel_name else kernel.swaps
        return driver.compile_for_machine(kernel._replace(swaps=swaps), *rest)

    with mock.patch.object(compiler, "cubin_for", build):
        yield


def fit(device="cuda"):
    model = GPUBoostRegressor(n_estimators=1, max_depth=3, device=device)
    return model.fit(*make_rows(700, 20)).fingerprint()


# For each: the kernel, the function to edit, the edit, and what must be reported.
FAULTS = {
    "one row too many": (
        ("add_leaf_values", leaves.add_leaf_values, "team, rows.n_rows", "team, rows.n_rows + 1"),
        "read outside parameter 0: 2 bytes at byte 1400 of 1400",
    ),
    "a misaligned vector": (
        ("build_histograms", histogram._add_rows, "~lane() & 16", "~lane() & 8"),
        "read 16 bytes at a misaligned address",
    ),
    "a missing block barrier": (
        ("build_histograms", histogram._sum_run, "sync_block()\n    _add", "_add"),
        "build_histograms races in shared memory",
    ),
    "a missing warp barrier": (
        ("search_splits", team.take_bins, "sync_warp()\n    return", "return"),
        "search_splits races in shared memory",
    ),
    "a barrier that half the warps skip": (
        ("partition", hardware.sync_block, "cuda.", "if thread_index() < 128: cuda."),
        "diverged from the other warps",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported(emulator, name):
    edit, message = FAULTS[name]
    with pytest.raises(KernelFault, match=message), seeded(*edit):
        fit()


def test_a_wrong_result_changes_the_model(emulator):
    with seeded("search_splits", team.warp_prefix, "lane() - ", "lane() + "):
        assert fit() != fit("cpu")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("_parameter", "np.int64", "np.int32", r"got 4 bytes for parameter \d+, of 8"),
        ("_load", "function.max_dynamic", "unused", "cannot launch with 65536 bytes of shared"),
    ],
)
def test_a_wrong_launch_is_refused(emulator, name, old, new, message):
    device = import_module("gpuboost.kernels.cuda.device")
    wrong = mock.patch.object(device, name, edited(getattr(device, name), old, new))
    with wrong, pytest.raises(KernelFault, match=message):
        fit()


def test_arithmetic_that_a_card_may_fuse_is_refused(emulator):
    fusing = edited(workarounds.compile_unfused_ptx, '"fma": 0', '"fma": 1')
    fit()  # so that no kernel is kept in its fused form
    driver.machine.start(driver.machine.run)
    with (
        mock.patch.object(compiler, "compile_unfused_ptx", fusing),
        seeded("add_leaf_values", leaves.add_leaf_values, "", ""),
        pytest.raises(Unsupported, match=r"add\.f64"),
    ):
        fit()


def test_memory_is_poisoned_and_kept_apart_from_the_host(emulator):
    values = emulator.empty(4, "int64")
    assert values.get().all()
    with pytest.raises(TypeError):
        np.asarray(values)
    with pytest.raises(TypeError):
        values + np.ones(4)


def test_operands_must_be_on_the_current_card(emulator):
    with emulator.cuda.Device(1):
        values = emulator.arange(4)
    for operation in (lambda: values + 1), values.copy, (lambda: values.astype(float)):
        with pytest.raises(ValueError, match="current device"):
            operation()
    assert emulator.asarray(values[1:]).sum().get() == 6


def test_float32_subnormals_are_flushed_by_arithmetic_and_not_by_copies(emulator):
    values = emulator.asarray(np.float32([1e-40]))
    assert values.copy().get() > 0
    assert values.astype(np.float64).get() == 0 and not (values > 0).get()


def test_no_thread_may_wait_for_a_card_that_is_capturing(emulator):
    stream = emulator.cuda.Stream(non_blocking=True)
    thread = threading.Thread(target=stream.begin_capture)
    thread.start()
    thread.join()
    try:
        with pytest.raises(RuntimeError, match="capturing"):
            emulator.cuda.Device(0).synchronize()
    finally:
        driver.machine.capturing.clear()
