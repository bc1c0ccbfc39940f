"""Every CUDA kernel compiles to sound machine code, with no card."""

import inspect
import pkgutil
import re
import subprocess
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from benchmarks.gpu.sass import launched_kernels, read_cubin
from emulator.driver import ptx_for
from gpuboost import GPUBoostClassifier, GPUBoostRegressor, kernels
from gpuboost.backend import open_gpu
from gpuboost.estimators.precompile import list_kernels
from gpuboost.kernels.cuda import compiler, workarounds
from gpuboost.kernels.cuda.hardware import BLOCK_SIZE
from gpuboost.kernels.cuda.ranges import _range as plain_range
from gpuboost.kernels.formulas.elementary import exp
from gpuboost.kernels.linking import Variant, flatten
from gpuboost.kernels.portable.sums import clear
from gpuboost.kernels.team import lane
from tests.support.tables import make_frame

# Before sm_90, one variant of each keeps so many bytes of its outermost loop on the stack.
SPILLS = {"build_histograms": 8, "search_splits": 48}
FUSABLE = re.compile(r"\b(?:fma|mad)\.[\w.]*f(?:32|64)|\.approx|\b(?:add|sub|mul)\.f(?:32|64)")


@pytest.fixture(scope="module")
def launched(has_card):
    if has_card:
        pytest.skip("the emulator, which lists the kernels, runs on machines with no card")
    return launched_kernels()


def count_leaves(signature):
    return sum(map(count_leaves, signature[1:])) if isinstance(signature, tuple) else 1


def test_the_small_cases_launch_every_kernel(launched):
    defined = {
        function
        for package in ("portable", "cuda")
        for found in pkgutil.iter_modules([str(Path(kernels.__path__[0], package))])
        if found.name not in ("device", "team")
        for function in vars(import_module(f"{kernels.__name__}.{package}.{found.name}")).values()
        if inspect.isfunction(function)
        and function.__code__.co_varnames[:1] == ("team",)
        and not function.__module__.endswith("team")
        and not function.__name__.startswith("_")
    }
    assert defined == {kernel.function for kernel, _, _ in launched}


def faults_of(launch, capability, disassembles):
    kernel, signature, _ = launch
    ptx = ptx_for(*launch, capability)
    listing = read_cubin(compiler.assemble(ptx, capability), disassembles)
    parameters = re.search(rf"\.entry {kernel.name}\((.*?)\)", ptx, re.DOTALL)[1]
    sizes = re.findall(r"\.param \.[a-z](\d+)", parameters)
    checks = {
        "fusable arithmetic": FUSABLE.search(ptx),
        "spills": listing.stack_bytes > (SPILLS.get(kernel.name, 0) if capability < (9, 0) else 0),
        "compare-and-swap": any(".CAS" in op for op in listing.instructions)
        or re.search(r"\b(atom|red)\.shared\.\w+\.(?![usb]32)", ptx),
        "generic atomics": re.search(r"\b(atom|red)\.(?!global|shared)", ptx),
        "unused globals": "NumbaEnv" in ptx,
        "parameters": sizes != ["64"] * count_leaves(signature),
    }
    if kernel.name == "build_histograms" and disassembles:
        checks["narrow loads"] = not any(".128" in op for op in listing.instructions)
        checks["no shared atomics"] = listing.instructions["ATOMS.ADD"] < 64
    return [(kernel.name, fault) for fault, found in checks.items() if found]


def test_every_variant_compiles_cleanly(launched):
    assert [fault for launch in launched for fault in faults_of(launch, (9, 0), False)] == []


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (9, 0)])
def test_every_kernel_compiles_cleanly_for_each_card(launched, capability):
    """In the variant with the most code."""
    largest = {
        launch[0].function: launch
        for launch in sorted(launched, key=lambda launch: len(ptx_for(*launch, (9, 0))))
    }
    found = [faults_of(each, capability, each[2] > BLOCK_SIZE) for each in largest.values()]
    assert [fault for faults in found for fault in faults] == []


def test_the_fusion_check_catches_the_default_compiler():
    def multiply_add(a, b, c):
        return a * b + c

    signature = "float64(float64, float64, float64)"
    ptx, _ = workarounds.cuda.compile_ptx(multiply_add, signature, device=True, cc=(8, 0))
    assert FUSABLE.search(ptx)


def test_device_functions_compile_with_no_driver_and_leave_no_patch():
    def kernel(team, values):
        values[0] = exp(values[1])

    before = workarounds.dispatcher.get_current_device
    ptx = compiler.compile_ptx(Variant(kernel), flatten((np.zeros(2),), []), 32, (8, 0))
    assert "mul.rn.f64" in ptx
    assert "st.global.f64" in ptx or "st.global.b64" in ptx
    assert workarounds.dispatcher.get_current_device is before


def list_range(team, out, start, stop, step):
    if lane() == 0:
        for value in plain_range(start, stop, step):
            out[0] = out[0] * 16 + value + 2


def test_plain_ranges_go_as_pythons_do(cupy):
    for bounds in (0, 0, 1), (2, 7, 1), (7, 2, 1), (1, 9, 3), (9, -2, -4), (0, 3, -1):
        out = cupy.zeros(1, "int64")
        open_gpu(0).on_one_warp(list_range, out, *bounds)
        assert int(out[0]) == reduce(lambda total, at: total * 16 + at + 2, range(*bounds), 0)


def test_the_compiler_loads_when_numpy_has_no_row_stack():
    program = (
        "import numpy; vars(numpy).pop('row_stack', None)\n"
        "import gpuboost.kernels.cuda.workarounds, numba.cuda.np.arrayobj"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_cubin_cache_is_reused_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUBOOST_CACHE_DIR", str(tmp_path / "cache"))
    request = Variant(clear), flatten((np.zeros(2, np.int64), 2), []), 256, (8, 0)
    cubin = compiler.cubin_for(*request)
    [entry] = (tmp_path / "cache").iterdir()
    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    entry.write_bytes(damaged)
    assert compiler.cubin_for(*request)[:4] == cubin[:4] == b"\x7fELF"
    monkeypatch.setattr(compiler, "compile_ptx", None)
    assert compiler.cubin_for(*request)[:4] == b"\x7fELF"


def test_precompiling_covers_a_default_fit_on_a_frame(emulator):
    frame, y = make_frame(200)
    GPUBoostClassifier(early_stopping_rounds=1, learning_rate=1, max_depth=3, device="cuda").fit(
        frame, y > 6
    )
    GPUBoostRegressor(n_estimators=1, max_depth=2, device="cuda").fit(frame, y)
    GPUBoostClassifier(n_estimators=1, device="cuda").fit(frame, y.round() % 3)
    listed = list_kernels(has_fast_float64=True)
    assert emulator.card.launched <= listed
    assert not any(".cpu." in kernel.function.__module__ for kernel, _, _ in listed)
