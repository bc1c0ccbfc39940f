import gc
import sys

import pytest

from gpuboost.backend import NoUsableGPUError, open_gpu

gc.set_threshold(50_000, 20, 100)  # Numba makes so many objects that collecting slows compiling

# NVIDIA ships no compiler for macOS. Everywhere else, a missing one is a failure.
if sys.platform == "darwin":
    collect_ignore = ["kernels/test_compilation.py", "tools/test_benchmarks.py"]
    collect_ignore += ["tools/test_emulator.py", "tools/test_ptx_machine.py"]


def pytest_collection_modifyitems(items):
    for item in items:
        if "cupy" in item.fixturenames:
            item.add_marker(pytest.mark.cuda)


@pytest.fixture(scope="session")
def has_card():
    try:
        open_gpu(0)
    except NoUsableGPUError:
        return False
    return True


@pytest.fixture
def emulator(has_card):
    """The emulator's CuPy, for tests of what only it can observe."""
    if has_card or sys.platform != "linux":
        pytest.skip("the emulator runs on Linux machines with no card")
    from emulator import emulated_card

    with emulated_card() as module:
        yield module


@pytest.fixture
def cupy(has_card, request):
    """CuPy on a card if there is one, else on the emulator."""
    return open_gpu(0).xp if has_card else request.getfixturevalue("emulator")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("cupy")
    return request.param
