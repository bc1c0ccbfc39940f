"""Inputs that are on a card, or on another card than the one that works."""

import threading

import numpy as np
import pandas as pd
import pytest

from emulator import fake_cudf
from gpuboost import Dataset, GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor, evaluate, log
from gpuboost.arrays import as_array, to_host
from tests.support.tables import make_rows

X, Y = make_rows(300, 4)
X[:, 3] = np.arange(300) % 5
LABELS, WEIGHTS = np.digitize(Y, [-1, 1]), np.arange(300) % 3
SMALL = {"n_estimators": 2, "max_depth": 3}


class Interfaced:
    """An array that offers CUDA's array interface and nothing else."""

    def __init__(self, array):
        self._array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def test_score_takes_device_arrays(cupy):
    for model, y in (GPUBoostRegressor(**SMALL), Y), (GPUBoostClassifier(**SMALL), LABELS):
        expected = model.fit(X, y).score(X, y, WEIGHTS)
        assert model.score(*map(cupy.asarray, (X, y, WEIGHTS))) == expected
        assert model.score(cupy.asarray(X), Interfaced(cupy.asarray(y)), WEIGHTS) == expected


@pytest.mark.parametrize(
    ("home", "device"), [(0, "cuda:1"), (1, "cuda:0"), (1, "auto"), (1, "cpu")]
)
@pytest.mark.parametrize("levels", [None, [3]])
def test_any_card_may_hold_the_inputs(emulator, home, device, levels):
    def moved(values):
        with emulator.cuda.Device(home):
            return emulator.asarray(values)

    rows, weights = np.asfortranarray(X, np.float32), WEIGHTS.astype(np.float32)
    tasks = (
        (GPUBoostRegressor, Y.astype(np.float32), {"sample_weight": weights}),
        (GPUBoostClassifier, LABELS, {"sample_weight": weights}),
        (GPUBoostRanker, LABELS, {"qid": np.arange(300) // 10}),
    )
    for kind, y, extra in tasks[: 1 if levels else 3]:
        model = kind(**SMALL, categorical_features=levels)
        expected = model.fit(rows, y, **extra).fingerprint()
        extra = {name: moved(values) for name, values in extra.items()}
        model.set_params(device=device).fit(moved(rows), moved(y), **extra)
        assert model.fingerprint() == expected
        binned = Dataset(moved(rows), moved(y), **extra, categorical_features=levels, device=device)
        assert kind(**SMALL, device=device).fit(binned).fingerprint() == expected
    assert emulator.cuda.Device().id == 0


@pytest.mark.parametrize("y", [LABELS, Y > 0, X[:, :2] > 0], ids=["classes", "two", "labels"])
def test_answers_stay_on_the_card_that_holds_the_rows(emulator, y):
    model = GPUBoostClassifier(**SMALL).fit(X, y)
    with emulator.cuda.Device(1):
        rows, targets = emulator.asarray(X), emulator.asarray(y)
    for name in "predict", "predict_proba", "decision_function", "apply", "shap_values":
        answer = getattr(model, name)(rows)
        assert answer.device.id == 1
        np.testing.assert_array_equal(answer.get(), getattr(model, name)(X))
    for found, expected in zip(model.staged_predict(rows), model.staged_predict(X), strict=True):
        assert emulator.cuda.Device().id == 0
        np.testing.assert_array_equal(found.get(), expected)
    assert evaluate(model, rows, targets) == evaluate(model, X, y)


def test_cudf_frames_keep_their_numbers_on_the_card(emulator, monkeypatch):
    monkeypatch.setattr("gpuboost.data.cutting.SAMPLE_SIZE", 500)
    downloads = []
    for n_rows in 3000, 6000:
        numbers, y = make_rows(n_rows, 2, missing=0.1)
        steps = pd.Series(np.arange(n_rows))
        frame = pd.DataFrame(
            {
                "single": numbers[:, 0].astype(np.float32),
                "double": numbers[:, 1],
                "gaps": (steps % 9).astype("Int64").mask(steps % 7 == 0),
                "huge": (steps % 3 + 2**60).astype("Int64").mask(steps % 5 == 0),
                "text": (steps % 4).astype(str),
                "level": (steps % 6).astype("category"),
            }
        )
        targets = pd.DataFrame({"y": y + steps % 3 + steps % 4, "z": y * (steps % 9)})
        model = GPUBoostRegressor(**SMALL)
        rows, on_card = (fake_cudf.DataFrame(each, emulator) for each in (frame, targets))
        expected = model.fit(frame, targets).fingerprint()
        assert model.fit(rows, on_card).fingerprint() == expected
        expected = model.fit(frame, targets["y"]).fingerprint()
        assert model.fit(rows, on_card["y"]).fingerprint() == expected
        assert model.device_ == "cuda:0"
        np.testing.assert_array_equal(model.predict(rows).get(), model.predict(frame))
        emulator.card.reset()
        model.fit(fake_cudf.DataFrame(frame[["single", "double", "gaps"]], emulator), on_card["y"])
        downloads.append(emulator.card.downloaded_bytes)
    assert downloads[1] - downloads[0] < 1000


@pytest.mark.parametrize("container", ["array", "resident", "frame", "levels"])
def test_float32_subnormals_bin_alike(cupy, container):
    rng = np.random.default_rng(0)
    steps = rng.integers(-3, 4, (200, 2))
    rows, y = (steps * 1e-42).astype(np.float32), (steps @ [1e-41, 3e-42]).astype(np.float32)
    model = GPUBoostRegressor(**SMALL, categorical_features=[1] if container == "levels" else None)
    if container == "frame":
        rows = pd.DataFrame({"single": rows[:, 0], "double": rows[:, 1].astype(float)})
    expected = model.fit(rows, y).fingerprint()
    assert len(model.trees_to_dataframe()) > 20
    if container in ("resident", "levels"):
        np.testing.assert_array_equal(log(cupy.asarray(abs(y))).get(), log(abs(y)))
        rows, y = cupy.asarray(rows), cupy.asarray(y)
    assert model.set_params(device="cuda").fit(rows, y).fingerprint() == expected


def test_float32_frames_and_labels_travel_as_they_are(emulator):
    rows, y = make_rows(20_000, 10, 2)
    sent = []
    for table in rows.astype(np.float32), pd.DataFrame(rows.astype(np.float32)):
        emulator.card.reset()
        GPUBoostClassifier(n_estimators=1, max_depth=1, device="cuda").fit(table, y.astype(np.int8))
        sent.append(emulator.card.uploaded_bytes)
    assert sent[0] == pytest.approx(sent[1], rel=0.02)
    assert sent[0] < 20_000 * (2 * 40 + 8)  # the sample, the rows, and less than a float64 label


def test_large_arrays_are_sent_in_parts(cupy, monkeypatch):
    from gpuboost.kernels.cuda import device

    monkeypatch.setattr(device, "SMALLEST_STAGED_BYTES", 100)
    monkeypatch.setattr(device, "STAGED_BYTES", 1000)
    with device.CudaDevice(0) as card:
        for values in X, X.T, X[::3, 1], X.astype(">f4"), Y > 0:
            np.testing.assert_array_equal(card.put(values).get(), values)


def test_a_model_stays_on_the_card_between_predictions_and_leaves_with_it(emulator):
    model, rows = GPUBoostRegressor(n_estimators=20).fit(X, Y), emulator.asarray(X)
    before = emulator.card.live_bytes
    model.predict(rows)
    emulator.card.reset()
    np.testing.assert_array_equal(to_host(model.predict(rows)), model.predict(X))
    assert emulator.card.uploaded_bytes < 100 and emulator.card.n_queries == 0
    del model
    assert emulator.card.live_bytes == before


def test_reading_a_device_array_waits_for_another_threads_capture(emulator):
    from gpuboost.kernels.cuda import device

    rows, outcomes = emulator.asarray(X), []
    reader = threading.Thread(target=lambda: outcomes.append(as_array(rows)))

    def launch():
        reader.start()
        reader.join(0.2)
        outcomes.append("captured")

    device._Graph([launch])
    reader.join()
    assert outcomes[0] == "captured" and outcomes[1] is rows
