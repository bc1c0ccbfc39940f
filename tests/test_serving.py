"""Every way through a model gives the same bits, in threads and after a fork too."""

import gc
import multiprocessing
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, load_model
from gpuboost.inference import one_row, prediction, scoring

from .tables import make_frame, make_rows, raw_scores

FRAME, Y = make_frame(2500)
PLAIN = FRAME.drop(columns=["when", "wait"])
X, _ = make_rows(2500, 5)
CLASSES = np.digitize(Y, [5, 7])


@pytest.mark.parametrize("depth", [2, 7, 12])
@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize("table", [X, FRAME], ids=["numbers", "frame"])
def test_sweeping_equals_walking(table, depth, strategy, monkeypatch):
    model = GPUBoostClassifier(
        n_estimators=3, max_depth=depth, min_child_weight=0, multi_strategy=strategy
    )
    swept = raw_scores(model.fit(table, CLASSES), table)
    monkeypatch.setattr(prediction, "FEWEST_ROWS_TO_SWEEP", 10**9)
    assert (raw_scores(model, table) == swept).all()


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (GPUBoostRegressor(objective="gamma"), abs(Y)),
        (GPUBoostClassifier(), Y > 6),
        (GPUBoostClassifier(), CLASSES),
    ],
)
def test_one_row_takes_the_short_way_to_the_same_bits(model, y, monkeypatch):
    rows = PLAIN[:80].assign(shop=PLAIN["shop"].mask(PLAIN["count"] == 3, "unseen"))
    call = getattr(model.set_params(n_estimators=11).fit(PLAIN, y), "predict_proba", model.predict)
    expected = call(rows)
    monkeypatch.setattr(scoring.Scoring, "_map", None)
    for index, record in enumerate(rows.to_dict("records")):
        for row in rows[index : index + 1], record, [record], [list(record.values())]:
            assert (call(row) == expected[index]).all()


def test_a_model_that_scored_one_row_can_be_freed():
    model = GPUBoostRegressor(n_estimators=2).fit(X, Y)
    assert model.predict(X[:1]) == model.predict(X)[0]
    assert model._fitted.model in one_row._idle
    reference = weakref.ref(model._fitted.model)
    del model
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("table", [X, FRAME, sparse.csr_array(X)], ids=["array", "frame", "sparse"])
def test_host_rows_go_through_the_gpu_in_chunks(cupy, table, monkeypatch):
    model = GPUBoostRegressor(objective="poisson", n_estimators=2, max_depth=2).fit(table, abs(Y))
    rows, exposure = table[:90], np.arange(90)
    expected = model.predict(rows, exposure=exposure), model.shap_values(rows), model.apply(rows)
    monkeypatch.setattr(scoring, "CHUNK_BYTES", 6000)
    monkeypatch.setattr(scoring, "SMALLEST_GPU_WORK", 1)
    devices, start = [], scoring.Scoring._start
    monkeypatch.setattr(
        scoring.Scoring, "_start", lambda *a: devices.append(a[-1].name) or start(*a)
    )
    found = model.predict(rows, exposure=exposure), model.shap_values(rows), model.apply(rows)
    assert all(
        type(new) is np.ndarray and (new == old).all()
        for new, old in zip(found, expected, strict=True)
    )
    assert len(devices) > 6
    assert set(devices) == {"cuda:0"}


def test_a_gpu_model_predicts_quietly_with_no_gpu(monkeypatch, recwarn):
    model = GPUBoostRegressor(n_estimators=2).fit(X, Y)
    expected = model.predict(X)
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(scoring, "SMALLEST_GPU_WORK", 1)
    assert (model.set_params(device="cuda").predict(X) == expected).all()
    assert not recwarn


def test_an_error_in_a_later_chunk_names_its_row(monkeypatch):
    model = GPUBoostRegressor(n_estimators=1).fit(PLAIN, Y)
    monkeypatch.setattr(scoring, "CHUNK_BYTES", 6000)
    with pytest.raises(ValueError, match="row 2,499 is 'many'"):
        model.predict(PLAIN.assign(count=[None] * 2499 + ["many"]))


def test_many_threads_share_a_model():
    model = GPUBoostRegressor(n_estimators=30).fit(X, Y)
    expected = model.predict(X)

    def serve(index):
        rows = slice(index, index + 1) if index % 10 else slice(None)
        return (model.predict(X[rows]) == expected[rows]).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(serve, range(2000)))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_predicts_and_trains():
    model = GPUBoostRegressor(n_estimators=30).fit(X, Y)
    expected, first = model.predict(X), model.predict(X[:1])

    def serve():
        assert (model.predict(X[:1]) == first).all()
        assert (model.predict(X) == expected).all()
        assert (model.fit(X, Y).predict(X) == expected).all()

    child = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_metadata_is_saved(tmp_path):
    model = GPUBoostRegressor(n_estimators=1).fit(X, Y)
    model.metadata_["target"] = "spend"
    model.save_model(tmp_path / "m")
    assert load_model(tmp_path / "m").metadata_ == {"target": "spend"}
