"""Each export is loaded in its own runtime and compared with the estimator."""

import json
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
import treelite
import xgboost
from sklearn.base import is_classifier

from gpuboost import Dataset, GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor, load_model
from gpuboost.data import cutting
from gpuboost.export.writer import FORMATS
from tests.support.exports import (
    FOREST,
    SMALL,
    VECTOR,
    assert_same,
    positive,
    regressor,
    run_onnx,
)
from tests.support.tables import make_frame, make_rows

every_format = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture(scope="module")
def table():
    """Training rows, a quantity, and rows with unseen levels. Thresholds are training values."""
    rng, n_rows = np.random.default_rng(0), 2500
    town, shop, grade = (rng.integers(n, size=n_rows) for n in (40, 90, 5))
    X = pd.DataFrame(
        {
            "tenths": rng.integers(-9, 9, n_rows) / 10,
            "größe": rng.normal(size=n_rows),
            "colour": rng.choice(["red", "green", "nan", ""], n_rows, p=[0.1, 0.5, 0.2, 0.2]),
            "town": [f"town {index}" for index in town],
            "shop": [f"shop {index}" for index in shop],
            "grade": 7.0 * grade,
        }
    )
    y = 2 * X["tenths"] + X["größe"] + (X["colour"] == "green") + town % 3 + shop % 3 + grade % 2
    holes = rng.random(X.shape) < 0.08
    X, y = X.mask(holes), y.to_numpy() + holes @ [3, -3, 3, -2, 2, -3]
    rows = pd.concat([X] + [X[:100]] * 2, ignore_index=True)
    for name, unseen in {"colour": "teal", "town": "?", "shop": "new", "grade": 3.0}.items():
        rows.loc[(rows.index >= n_rows) & (rng.random(len(rows)) < 0.5), name] = unseen
    return X, y, rows


def thirds(y):
    return np.array(["low", "mid", "top"])[y.argsort().argsort() * 3 // len(y)]


def pairs(y):
    return np.column_stack([y, abs(y - 3)])


CASES = {
    **{
        name: (GPUBoostRegressor, np.asarray, {"objective": name})
        for name in ("squared_error", "absolute_error", "quantile", "huber", "pseudo_huber")
    },
    **{
        name: (GPUBoostRegressor, positive, {"objective": name})
        for name in ("poisson", "gamma", "tweedie")
    },
    "binary": (GPUBoostClassifier, lambda y: y > 4, {}),
    "exponential": (GPUBoostClassifier, lambda y: (y > 4) * 5, {"objective": "exponential"}),
    "multiclass": (GPUBoostClassifier, thirds, {}),
    "multiclass vectors": (GPUBoostClassifier, thirds, VECTOR),
    "multiclass forest": (GPUBoostClassifier, thirds, FOREST),
    "multilabel": (GPUBoostClassifier, lambda y: pairs(y) > 2, {}),
    "multilabel vectors": (GPUBoostClassifier, lambda y: pairs(y) > 2, VECTOR),
    "outputs": (GPUBoostRegressor, pairs, {}),
    "forest of vectors": (GPUBoostRegressor, pairs, VECTOR | FOREST),
    "ranker": (GPUBoostRanker, lambda y: y.clip(0, 6).round(), {}),
}


@pytest.fixture(scope="module", params=CASES)
def fitted(request, table):
    estimator, target, options = CASES[request.param]
    X, y, _ = table
    queries = {"qid": np.arange(len(y)) % 50} if estimator is GPUBoostRanker else {}
    return estimator(**SMALL, **options, categorical_features=["grade"]).fit(
        X, target(y), **queries
    )


@every_format
def test_every_objective_predicts_the_same(fitted, table, export, format):
    model = fitted._state.model
    assert model.forest.is_set_split.any() and model.forest.column.max() >= model.schema.n_columns
    assert_same(fitted, export(fitted, format), format, table[2])


def test_onnx_gives_scores_and_labels(fitted, table, export):
    rows = table[2]
    outputs = run_onnx(export(fitted, "onnx"), rows)
    scores = (fitted.decision_function if is_classifier(fitted) else fitted.raw_scores)(rows)
    np.testing.assert_allclose(outputs["scores"], scores.reshape(len(rows), -1), atol=1e-12)
    if is_classifier(fitted):
        assert outputs["label"].tolist() == fitted.predict(rows).tolist()


@every_format
def test_deep_trees_on_levels(table, export, format):
    X, y, rows = table
    model = regressor(X, y, n_estimators=30, max_depth=8, categorical_features=["grade"])
    assert_same(model, export(model, format), format, rows)


@every_format
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_at_and_beside_thresholds(export, format, dtype):
    X, y = make_rows(600, 3)
    X[:, 1] = np.round(X[:, 1], 1)
    X = X.astype(dtype)
    model = regressor(X, y + (X[:, 1] > 0), n_estimators=20)
    nodes = model.trees_to_dataframe().query("-9 < threshold < 9")
    assert (nodes["threshold"] == 0).any()
    at = nodes["threshold"].to_numpy()
    step = at.astype(np.float32) if format == "xgboost" else at
    for values in (at, np.nextafter(at, -np.inf), np.nextafter(step, np.inf, dtype=step.dtype)):
        rows = X[np.arange(10 * len(at)) % len(X)].astype(float)
        rows[np.arange(len(rows)), np.tile(nodes["feature"].astype(int), 10)] = np.tile(values, 10)
        assert_same(model, export(model, format), format, rows)


@every_format
@pytest.mark.parametrize("lowest", [0.0, 0.1, -3.0, 1 / 7])
def test_the_cut_just_below_a_large_tables_lowest_value(export, format, lowest, monkeypatch):
    monkeypatch.setattr(cutting, "SAMPLE_SIZE", 100)
    X = lowest + np.arange(2000.0)[:, None] % 4
    X[::5] = np.nan
    X[7] = lowest - 1
    model = regressor(X, 1.0 * ~(X[:, 0] >= lowest))
    assert lowest - 1 < np.nanmin(model._state.model.thresholds) < lowest
    assert_same(model, export(model, format), format, X)


@pytest.mark.parametrize("format", ["onnx", "treelite"])
def test_infinities(export, format):
    X = np.resize([-np.inf, -1e300, 0, 1e300, np.inf, np.nan], (300, 1))
    model = regressor(X, np.resize([5.0, 1, 4, 2, 9, 30], 300))
    assert_same(model, export(model, format), format, X)


@every_format
@pytest.mark.parametrize("gamma", [40, 1e9], ids=["some", "all"])
def test_trees_of_one_leaf(table, export, format, gamma):
    X, y, rows = table
    model = regressor(X, y, gamma=gamma, n_estimators=40, subsample=0.5)
    assert (model._state.model.forest.sizes == 1).any()
    assert_same(model, export(model, format), format, rows)


@every_format
def test_numeric_levels_of_an_array_go_in_as_they_are(export, format):
    X = np.resize([3, 70, 0, 900, np.nan], (300, 1))
    model = regressor(X, np.resize([5.0, 1, 4, 2, 9], 300), categorical_features=[0])
    assert_same(model, export(model, format), format, np.vstack([X, [[1], [-2], [5000]]]))


@pytest.mark.filterwarnings("error:.*old encoding")
def test_xgboost_takes_frames_in_any_coding(table, export):
    X, y, rows = table
    model = GPUBoostClassifier(**SMALL, categorical_features=["grade"]).fit(X, thirds(y))
    served = xgboost.XGBClassifier()
    served.load_model(export(model, "xgboost"))
    frame = rows.replace(["teal", "?", "new"], "<unseen>").astype({"grade": "Int64"})
    for name in ("colour", "town", "shop", "grade"):
        frame[name] = pd.Categorical(frame[name], frame[name].dropna().unique().tolist())
    np.testing.assert_allclose(served.predict_proba(frame), model.predict_proba(rows), atol=1e-6)
    assert json.loads(served.get_booster().attr("gpuboost"))["classes"] == ["low", "mid", "top"]


def test_onnx_takes_every_kind_of_column(export):
    X, y = make_frame(1500)
    model = regressor(X, y, n_estimators=40)
    assert_same(model, export(model, "onnx"), "onnx", X)


@pytest.mark.parametrize("zone", [None, "America/St_Johns"])
def test_onnx_finds_calendar_parts(export, zone):
    # Arrow, which training reads clocks with, knows no summer time after 2037.
    seconds = np.random.default_rng(0).integers(-(2**31), 2**31 if zone else 2**33, 3000)
    leap_days = pd.to_datetime(["2000-02-29", "2000-03-01", "1900-03-01", "2100-03-01"], utc=True)
    when = pd.Series(pd.to_datetime(seconds, unit="s", utc=True).append(leap_days))
    when = when.dt.tz_convert(zone)
    y = when.dt.hour / 3 + when.dt.day_of_week + when.dt.day / 4 + when.dt.month / 2
    X = pd.DataFrame({"when": when.mask(when.index % 50 == 9)})
    model = regressor(X, y, n_estimators=60)
    assert {"hour", "weekday", "day", "month"} <= set(model.trees_to_dataframe()["part"])
    assert_same(model, export(model, "onnx"), "onnx", X)
    for format in ("xgboost", "treelite"):
        with pytest.raises(ValueError, match=r"'when' is split on by its hour.*'onnx'"):
            export(model, format)


def test_only_onnx_sorts_quantiles(export):
    X, y = make_rows(300, 3)
    model = regressor(X, y, objective="quantile", quantile_alpha=[0.55, 0.45, 0.5])
    assert not np.allclose(model.raw_scores(X), model.predict(X))
    assert_same(model, export(model, "onnx"), "onnx", X)
    for format in ("xgboost", "treelite"):
        with pytest.raises(ValueError, match=r"sorts its 3 quantiles.*'onnx'"):
            export(model, format)


STEPS = np.arange(6000) % 1500


@pytest.mark.parametrize(
    ("values", "is_level", "fault"),
    [
        (pd.array(2**60 + STEPS % 6, "Int64"), False, "integers beyond 2"),
        (pd.array(-(2**60) + STEPS % 6, "Int64"), False, "integers beyond 2"),
        (pd.array(2**60 + STEPS % 6, "Int64"), True, "not whole numbers"),
        (STEPS % 6 - 0.5, True, "not whole numbers"),
        (STEPS.astype(str), True, "target statistics for 1,500 levels"),
    ],
)
def test_columns_that_only_onnx_holds(export, values, is_level, fault):
    X = pd.DataFrame({"id": values})
    X.loc[:20, "id"] = None
    model = regressor(X, STEPS % 3, categorical_features=[is_level])
    assert_same(model, export(model, "onnx"), "onnx", X)
    for format in ("xgboost", "treelite"):
        with pytest.raises(ValueError, match=rf"Column 'id' .*{fault}.*'onnx'"):
            export(model, format)


@every_format
def test_a_column_that_no_tree_uses_is_no_obstacle(export, format):
    X = pd.DataFrame({"x": STEPS % 2, "code": np.full(6000, -0.5), "none": [None] * 6000})
    model = regressor(X, STEPS % 2, categorical_features=["code"])
    assert_same(model, export(model, format), format, X)


@pytest.mark.parametrize(
    ("name", "values", "fault"),
    [
        ("x", ["a", "<NA>"], "Column 'x' has the level '<NA>'"),
        ("", [1, 2], "Column '' cannot name"),
        (
            "x",
            np.array([2**63, 2**63 + 1], np.uint64),
            "Column 'x' holds integers beyond the int64",
        ),
    ],
)
def test_onnx_refusals(export, name, values, fault):
    model = regressor(pd.DataFrame({name: np.tile(values, 50)}), [0.0, 1.0] * 50)
    with pytest.raises(ValueError, match=fault):
        export(model, "onnx")


def test_an_onnx_output_gives_way_to_a_column_of_its_name(export):
    X = pd.DataFrame({"label": ["é", "b"] * 50})
    model = GPUBoostClassifier(**SMALL).fit(X, ["ja", "nö"] * 50)
    assert run_onnx(export(model, "onnx"), X)["label_"].tolist() == ["ja", "nö"] * 50


def test_an_unknown_format_and_a_missing_package(export, monkeypatch):
    model = regressor(*make_rows(50, 2))
    with pytest.raises(ValueError, match=r"'pmml'.*'xgboost', 'onnx', 'treelite'"):
        export(model, "pmml")
    monkeypatch.delitem(sys.modules, "gpuboost.export.to_treelite", raising=False)
    monkeypatch.setitem(sys.modules, "treelite.model_builder", None)
    with pytest.raises(ModuleNotFoundError, match="`export` extra"):
        export(model, "treelite")


@pytest.mark.parametrize("format", ["xgboost", "treelite"])
def test_a_model_of_sparse_rows_agrees_on_them_or_is_refused(format, tmp_path):
    X, y = make_rows(500, 4, levels=12)
    X[np.random.default_rng(0).random(X.shape) < 0.4] = 0
    rows, path = scipy.sparse.csr_matrix(np.nan_to_num(X)), tmp_path / "m.json"
    regressor(Dataset(rows), y).save_model(tmp_path / "m")
    model = load_model(tmp_path / "m")
    model.export(path, format)
    if format == "xgboost":
        served = xgboost.Booster(model_file=path).predict(xgboost.DMatrix(rows))
    else:
        served = treelite.gtil.predict(treelite.Model.deserialize(path), rows).ravel()
    np.testing.assert_allclose(served, model.predict(rows), atol=1e-5)
    assert_same(model, path, format, rows.toarray())
    model = regressor(scipy.sparse.csr_matrix(X), y)
    with pytest.raises(ValueError, match="sparse rows with NaN"):
        model.export(path, format)
    model.export(path, format, force=True)
    assert_same(model, path, format, X)


def test_an_export_does_not_forget_a_base_margin(tmp_path):
    X, y = make_rows(200, 3)
    margin, path = np.linspace(-1, 1, 200), tmp_path / "m.json"
    model = GPUBoostClassifier(**SMALL).fit(X, y > 0, base_margin=margin)
    expected = model.predict_proba(X, base_margin=margin)
    model.export(path, "onnx")
    session = onnxruntime.InferenceSession(path.read_bytes())
    [served] = session.run(["probabilities"], {"X": X, "base_margin": margin[:, None]})
    np.testing.assert_allclose(served, expected, rtol=1e-12)
    for format in "treelite", "xgboost":
        with pytest.raises(ValueError, match="trained with base_margin"):
            model.export(path, format)
    model.export(path, "xgboost", force=True)
    served = xgboost.Booster(model_file=path).predict(xgboost.DMatrix(X, base_margin=margin))
    np.testing.assert_allclose(served, expected[:, 1], atol=1e-6)


def test_onnx_reads_none_and_nan_as_missing_text(export):
    model = regressor({"tag": ["a", "a", "b", None] * 30}, [1, 1, 2, 9] * 30)
    cells = np.array([None, np.nan, pd.NA, "b", "new"], object)
    session = onnxruntime.InferenceSession(export(model, "onnx").read_bytes())
    served = session.run(["prediction"], {"tag": cells})[0].ravel()
    assert served == pytest.approx(model.predict({"tag": cells}))
    assert served[0] > 8


@pytest.mark.parametrize("format", ["xgboost", "onnx", "treelite"])
def test_levels_are_exported_with_the_spaces_that_training_had(format, tmp_path):
    X, y = pd.DataFrame({"work": [" state", " private", "self "] * 30}), np.arange(90) % 3
    regressor(X, y).export(tmp_path / "m", format=format)
    assert_same(regressor(X, y), tmp_path / "m", format, X)
    X.iloc[0] = "state"
    if format == "onnx":
        regressor(X, y).export(tmp_path / "m", format=format)
        assert_same(regressor(X, y), tmp_path / "m", format, X)
    else:
        with pytest.raises(ValueError, match="with and without outer spaces"):
            regressor(X, y).export(tmp_path / "m", format=format)
