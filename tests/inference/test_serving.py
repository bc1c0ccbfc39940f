"""Every way through a model gives the same bits, in threads and after a fork too."""

import gc
import json
import multiprocessing
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, load_model
from gpuboost.inference import few_rows, scoring
from gpuboost.kernels.cpu import sweeping
from gpuboost.kernels.cpu.device import CpuDevice
from tests.support.tables import make_frame, make_rows, raw_scores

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
    monkeypatch.setattr(sweeping, "FEWEST_ROWS", 10**9)
    assert (raw_scores(model, table) == swept).all()


@pytest.mark.parametrize("depth", [1, 4, 12])
def test_sweeping_a_sparse_table_equals_walking_a_dense_one(depth, monkeypatch):
    rng = np.random.default_rng(depth)
    table = rng.normal(size=(2500, 60)) * (rng.random((2500, 60)) < 0.3)
    table[:, 3::4] = 0  # so that some columns, and the last, are not split on
    table[::9, 5] = np.nan
    classes = np.digitize(np.nansum(table[:, 1:9], axis=1), [-1, 1])
    model = GPUBoostClassifier(n_estimators=3, max_depth=depth, min_child_weight=0)
    model.fit(table, classes)
    table[:, 3::4] = 1
    with monkeypatch.context() as patch:
        patch.setattr(sweeping, "FEWEST_ROWS", 10**9)
        expected = list(model.staged_predict_proba(table))
    monkeypatch.setattr(sweeping, "SPREAD_BYTES", 1)
    monkeypatch.setattr(CpuDevice, "add_trees", None)  # so nothing is walked
    assert np.array_equal(list(model.staged_predict_proba(sparse.csr_array(table))), expected)
    assert np.array_equal(model.predict_proba(sparse.csr_array(table)), expected[-1])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (GPUBoostRegressor(objective="gamma"), abs(Y)),
        (GPUBoostClassifier(), Y > 6),
        (GPUBoostClassifier(), CLASSES),
    ],
)
def test_one_row_takes_the_short_way_to_the_same_bits(model, y, monkeypatch):
    frame = FRAME.assign(branch=(Y * 40).round() % 300)
    model.set_params(n_estimators=11, categorical_features=["count", "branch"]).fit(frame, y)
    rows = frame[:80].assign(
        shop=frame["shop"].mask(frame["count"] == 3, "unseen"),
        count=frame["count"].replace({4: 40, 5: np.nan}),
        branch=frame["branch"].mask(frame["count"] == 6, 0.5).mask(frame["count"] == 7),
    )
    call = getattr(model, "predict_proba", model.predict)
    expected = call(rows)
    monkeypatch.setattr(scoring.Scoring, "_map", None)
    for index, record in enumerate(rows.to_dict("records")):
        for row in rows[index : index + 1], record, [record], [list(record.values())]:
            assert (call(row) == expected[index]).all()


@pytest.mark.parametrize(
    ("model", "y"),
    [(GPUBoostRegressor(objective="poisson"), abs(Y)), (GPUBoostClassifier(), CLASSES)],
)
def test_few_rows_take_the_short_way_to_the_same_bits(model, y, monkeypatch):
    model.set_params(n_estimators=5, max_depth=11, min_child_weight=0).fit(X, y)
    call = getattr(model, "predict_proba", model.predict)
    expected, raw = call(X), raw_scores(model, X)
    monkeypatch.setattr(scoring.Scoring, "_map", None)
    for size in 2, 23, 24, 256, 257, 1024, 1000, 1025, 2048:
        rows = slice(size % 400, size % 400 + size)
        assert (call(X[rows]) == expected[rows]).all()
        assert (raw_scores(model, X[rows]) == raw[rows]).all()
    assert (call(X[:7].tolist()) == expected[:7]).all()


@pytest.fixture(scope="module", params=[None, "Europe/Paris"])
def timed(request):
    frame = FRAME[["amount [€]", "when"]].assign(when=FRAME["when"].dt.tz_convert(request.param))
    frame["amount [€]"] = frame["amount [€]"].round(3)  # which JSON holds exactly
    return GPUBoostRegressor(n_estimators=9).fit(frame, Y), frame[:60]


def test_timestamps_may_come_as_json_text(timed, monkeypatch):
    model, rows = timed
    records = json.loads(rows.to_json(orient="records", date_format="iso"))
    expected = model.predict(rows)
    assert (model.predict(records) == expected).all()
    with_offsets = rows.assign(when=rows["when"].astype("string").str.lower().astype("category"))
    assert (model.predict(with_offsets) == expected).all()
    monkeypatch.setattr(scoring.Scoring, "_map", None)
    assert [model.predict(record)[0] for record in records] == expected.tolist()


@pytest.mark.parametrize("text", ["03/04/2025", "1501011200123", "2025-02-30"])
def test_a_time_in_other_text_is_refused(timed, text):
    model, _ = timed
    with pytest.raises(ValueError, match=f"'when' (?=.*row 1).*'{text}'.*ISO 8601"):
        model.predict({"amount [€]": [1, 1], "when": [None, text]})
    with pytest.raises(ValueError, match=r"row 0.*ISO 8601"):
        model.predict({"amount [€]": 1, "when": text})


def test_text_with_a_zone_matches_only_times_with_one(timed):
    model, rows = timed
    texts = ["2025-03-01"] * 2 if rows["when"].dt.tz else ["2025-03-01T00Z", "2025-03-01T00+01:00"]
    with pytest.raises(ValueError, match=r"give (both|all) a zone"):
        model.predict({"amount [€]": [1, 1], "when": texts})


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        (pd.to_datetime(np.arange(40), unit="D"), date(1970, 1, 8)),
        (pd.to_datetime(np.arange(40), unit="ns"), None),
        (pd.to_timedelta(np.arange(40), unit="ns"), None),
        (2**60 + np.arange(40), 2**60 + 7),
        (np.arange(40) / 10, Decimal("0.7")),
        (np.arange(40), [7]),
    ],
)
def test_one_row_loses_no_precision(column, cell):
    frame = pd.DataFrame({"other": 0.5, "x": column})
    model = GPUBoostRegressor(n_estimators=2).fit(frame, np.arange(40) == 7)
    assert model.predict(frame[7:8]) == model.predict(frame).max() > model.predict(frame[6:7])
    assert cell is None or model.predict({"other": 0.5, "x": cell}) == model.predict(frame[7:8])


def test_exposure_may_be_one_number_and_takes_the_short_way(monkeypatch):
    table = np.c_[X, CLASSES]
    model = GPUBoostRegressor(objective="poisson", n_estimators=3, categorical_features=[5])
    expected = model.fit(table, abs(Y)).predict(table, exposure=np.full(len(X), 0.3))
    monkeypatch.setattr(scoring, "CHUNK_BYTES", 60_000)
    assert (model.predict(table, exposure=0.3) == expected).all()
    monkeypatch.setattr(scoring.Scoring, "_map", None)
    for exposure in 0.3, [0.3]:
        assert model.predict(table[:1], exposure=exposure).tolist() == [expected[0]]
    with pytest.raises(ValueError, match="exposure holds -1"):
        model.predict(table[:1], exposure=-1)
    with pytest.raises(ValueError, match="exposure needs the objective"):
        GPUBoostRegressor(n_estimators=1).fit(X, Y).predict(X[:1], exposure=0.3)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({"amount [€]": 1}, {}, r"\['when'\].*with None"),
        ({"amount [€]": 1, "When": None, "WHEN": None}, {}, r"lacks.*\['when'\]"),
        ('{"when": null}', {}, "json.loads"),
        (FRAME.iloc[0], {}, r"frame.iloc\[\[row\]\]"),
        (FRAME[["amount [€]", "when"]], {"base_margin": "old"}, r"frame\['old'\]"),
    ],
)
def test_a_servers_mistakes_name_the_way_out(timed, row, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        timed[0].predict(row, **options)


@pytest.mark.parametrize("table", [X, sparse.csr_array(X * (X > 0))], ids=["dense", "sparse"])
def test_a_lone_row_has_the_stages_that_it_has_among_many(table):
    model = GPUBoostClassifier(n_estimators=4, max_depth=3).fit(table, CLASSES)
    expected = [stage[7:8] for stage in model.staged_predict_proba(table)]
    assert np.array_equal(list(model.staged_predict_proba(table[7:8])), expected)
    assert np.array_equal(model.predict_proba(table[7:8]), expected[-1])


def test_a_model_that_scored_one_row_can_be_freed():
    model = GPUBoostRegressor(n_estimators=2).fit(X, Y)
    assert model.predict(X[:1]) == model.predict(X)[0]
    assert model._fitted.model in few_rows._idle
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
    with pytest.raises(ValueError, match="row 2,499 holds 'many'"):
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


@pytest.mark.parametrize("n_more", [0, 20], ids=["short way", "general way"])
def test_a_bad_time_is_refused_in_a_request_of_any_size(n_more):
    times = pd.date_range("2026-01-01", periods=50, freq="5h")
    model = GPUBoostRegressor(n_estimators=1).fit(pd.DataFrame({"when": times}), times.hour)
    with pytest.raises(ValueError, match="row 2 holds 'oops'"):
        model.predict([{"when": t} for t in ["2026-01-02"] * 2 + ["oops"] * (1 + n_more)])
    moments = [times[0].tz_localize(zone).to_pydatetime() for zone in ("UTC", "Asia/Tokyo")]
    with pytest.raises(ValueError, match="now has Asia/Tokyo"):
        model.predict([{"when": t} for t in moments + moments[:1] * n_more])


def test_python_exits_while_a_daemon_predicts():
    program = """
import threading, numpy, gpuboost
X = numpy.random.default_rng(0).normal(size=(2000, 20))
model, started = gpuboost.GPUBoostRegressor(n_estimators=500).fit(X, X[:, 0]), threading.Event()
def serve():
    while True:
        model.predict(X)
        started.set()
threading.Thread(target=serve, daemon=True).start()
started.wait()
assert all(each.daemon for each in threading.enumerate() if each is not threading.main_thread())
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=300).returncode == 0


MOMENT = pd.Timestamp("2026-03-01 09:00")


@pytest.mark.parametrize(
    ("cells", "is_read"),
    [
        (["2026-03-01", "2026-03-01T09:00:00"], True),
        ([np.datetime64("2026-03-01"), MOMENT], True),
        ([np.datetime64("2026-03-01"), float("nan")], True),
        (["2026-03-01T09:00:00Z", "2026-03-01T09:00:00"], False),
        (["2026-03-01", MOMENT], False),
        ([MOMENT, 5], False),
        ([np.datetime64("2026-03-01"), np.float32(1)], False),
    ],
)
def test_two_records_follow_the_rules_of_forty(cells, is_read):
    times = pd.date_range("2026-02-20", periods=400, freq="h")
    model = GPUBoostRegressor(n_estimators=3).fit({"at": times}, times.hour)
    records = [{"at": cell} for cell in cells]
    for request in records, 20 * records:
        if is_read:
            assert model.predict(request)[:2].tolist() == [model.predict(r)[0] for r in records]
        else:
            with pytest.raises(ValueError, match=r"Column 'at' (mixes|.* a zone or none)"):
                model.predict(request)
