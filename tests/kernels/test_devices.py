import gc
import subprocess
import sys
import threading
from unittest import mock

import numpy as np
import pytest

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, backend
from tests.support.tables import make_rows

X, Y = make_rows(2000, 4)
SMALL = {"n_estimators": 1, "max_depth": 2}


class Foreign:
    """An array of another library, known only through DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_nothing_touches_the_gpu_unasked():
    program = (
        "import sys, gpuboost\n"
        "gpuboost.GPUBoostRegressor(n_estimators=1).fit([[1.], [2.]], [1, 2]).predict([[1.]])\n"
        "sys.exit(any(name in sys.modules for name in ('cupy', 'numba.cuda')))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_cuda_with_no_cupy_says_how_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(RuntimeError, match=r"needs CuPy.*pip install '\.\[cuda13\]'"):
        GPUBoostRegressor(device="cuda").fit(X, Y)
    monkeypatch.setattr(backend, "SMALLEST_GPU_TABLE", 1)
    assert GPUBoostRegressor(**SMALL).fit(X, Y).device_ == "cpu"


def test_cuda_with_no_usable_card_says_what_is_missing(emulator):
    with pytest.raises(RuntimeError, match="no cuda:2: this process sees 2"):
        GPUBoostRegressor(device="cuda:2").fit(X, Y)
    old = mock.patch.object(emulator.Device, "compute_capability", "61")
    with old, pytest.raises(RuntimeError, match="compute capability"):
        GPUBoostRegressor(device="cuda").fit(X, Y)
    no_driver = mock.patch.object(emulator.cuda.runtime, "getDeviceCount", side_effect=RuntimeError)
    with no_driver, pytest.raises(RuntimeError, match=r"No NVIDIA driver.*--gpus all"):
        GPUBoostRegressor(device="cuda").fit(X, Y)


def test_auto_takes_the_gpu_for_large_or_resident_tables(cupy, monkeypatch):
    model = GPUBoostRegressor(**SMALL)
    assert model.fit(X, Y).device_ == "cpu"
    assert model.fit(cupy.asarray(X), Y).device_ == "cuda:0"
    monkeypatch.setattr(backend, "SMALLEST_GPU_TABLE", X.size)
    assert model.fit(X, Y).device_ == "cuda:0"


def test_dlpack_input_and_device_output(cupy):
    labels = (Y > 0).astype(np.int32)
    model = GPUBoostClassifier(**SMALL)
    expected = model.fit(X, labels).fingerprint()
    assert model.fit(Foreign(X), Foreign(labels)).fingerprint() == expected
    on_card = Foreign(cupy.asarray(X)), Foreign(cupy.asarray(labels))
    assert model.fit(*on_card).fingerprint() == expected
    for call in model.predict, model.predict_proba, model.decision_function, model.apply:
        assert (call(on_card[0]).get() == call(X)).all()
    assert model.set_params(device="cpu").fit(*on_card).fingerprint() == expected


def test_device_input_never_passes_through_the_host(emulator):
    downloads = []
    for n_rows in (500, 8000):
        rows, labels = make_rows(n_rows, 2, 2)
        rows, labels, weights = map(emulator.asarray, (rows, labels, labels + 1))
        emulator.card.reset()
        model = GPUBoostClassifier(**SMALL, subsample=0.5)
        model.fit(rows, labels, weights, eval_set=[(rows, labels)]).predict(rows)
        downloads.append(emulator.card.downloaded_bytes)
    assert downloads[0] == downloads[1]


def test_the_host_does_not_wait_for_rounds(emulator):
    waits = []
    for n_rounds in (1, 4):
        emulator.card.reset()
        GPUBoostRegressor(n_estimators=n_rounds, max_depth=3, subsample=0.5, device="cuda").fit(
            X, Y
        )
        waits.append(emulator.card.n_waits)
    assert waits[0] == waits[1]


def test_a_fit_frees_its_device_memory_without_the_garbage_collector(emulator):
    gc.collect()
    before = emulator.card.live_bytes
    gc.disable()
    try:
        model = GPUBoostRegressor(**SMALL, subsample=0.5, device="cuda")
        model.fit(X, Y, eval_set=[(X, Y)])
        assert emulator.card.live_bytes == before < emulator.card.peak_bytes
    finally:
        gc.enable()


def test_a_job_too_large_is_a_catchable_error(emulator):
    model = GPUBoostRegressor(**SMALL, device="cuda")
    emulator.card.total_bytes = emulator.card.live_bytes + 100_000
    with pytest.raises(MemoryError, match=r"allocating [\d,]+ bytes.* bytes are free"):
        model.fit(X, Y)
    emulator.card.reset()
    assert model.fit(X, Y).device_ == "cuda:0"


@pytest.mark.parametrize(
    ("n_jobs", "variable", "expected"),
    [(None, "", 6), (-1, "2", 6), (-2, "", 5), (np.int64(3), "", 3), (64, "", 6), (None, "2", 2)],
)
def test_threads_stay_within_the_quota(monkeypatch, n_jobs, variable, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)  # joblib reads affinity and cgroups
    monkeypatch.setattr(backend, "_count_cores", backend._count_cores.__wrapped__)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert backend.choose_device("cpu", n_jobs, 0, None).n_threads is expected


@pytest.mark.parametrize("obstacle", ["busy", "no compiler"])
def test_auto_says_once_why_it_leaves_a_card_idle(emulator, monkeypatch, obstacle):
    monkeypatch.setattr(backend, "SMALLEST_GPU_TABLE", 1)
    monkeypatch.setattr(backend, "_unexplained", threading.Lock())
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if obstacle == "busy":
        emulator.card.is_busy, reason = True, "cuda:0 cannot be used.*busy"
    else:
        failing, reason = mock.Mock(side_effect=ImportError("no NVVM")), "numba-cuda.*no NVVM"
        monkeypatch.setattr("gpuboost.kernels.cuda.compiler.check_toolchain", failing)
    with pytest.warns(UserWarning, match=reason) as caught:
        assert {GPUBoostRegressor(**SMALL).fit(X, Y).device_ for _ in range(2)} == {"cpu"}
    assert len(caught) == 1
    with pytest.raises(backend.NoUsableGPUError, match=reason):
        GPUBoostRegressor(**SMALL, device="cuda").fit(X, Y)


def test_a_card_with_no_room_for_the_optional_copies_builds_the_same_model(emulator):
    rows, labels = make_rows(3000, 6, 3)
    model = GPUBoostClassifier(**SMALL)
    expected = model.fit(rows, labels).fingerprint()
    with mock.patch("gpuboost.kernels.cuda.device.CudaDevice.has_room", return_value=False):
        assert model.set_params(device="cuda").fit(rows, labels).fingerprint() == expected
