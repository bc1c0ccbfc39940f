"""What is particular to XGBoost: its ways of being called, and float32."""

import numpy as np
import pandas as pd
import pytest
import xgboost

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, load_model
from gpuboost.data import cutting
from tests.support.exports import FOREST, SMALL, VECTOR, assert_same, positive, regressor
from tests.support.tables import make_rows


@pytest.mark.parametrize("lowest", [0.0, 17.0])
def test_the_cut_below_a_lowest_value_that_shares_its_bin(export, lowest, monkeypatch):
    monkeypatch.setattr(cutting, "SAMPLE_SIZE", 2000)
    X = lowest + np.arange(6000.0)[:, None] % 400
    X[3::7] = np.nan
    X[4::700] = lowest - 1
    monkeypatch.setattr(cutting, "shuffled_rows", lambda *_: np.flatnonzero(lowest - 1 != X)[:2000])
    model = regressor(X, 1.0 * ~(X[:, 0] >= lowest))
    assert lowest - 1 < np.nanmin(model._state.model.thresholds) < lowest
    assert lowest not in model._state.model.cuts.values
    assert_same(model, export(model, "xgboost"), "xgboost", X)


def test_xgboost_takes_levels_beyond_ascii(export):
    X = pd.DataFrame({"town": ["Zürich", "Århus", "Bern", "東京"] * 50})
    model = regressor(X, [1.0, 5.0, 2.0, 9.0] * 50)
    path = export(model, "xgboost")
    assert_same(model, path, "xgboost", X)
    if tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 5):
        served = xgboost.Booster(model_file=path).inplace_predict(X.astype("category"))
        np.testing.assert_allclose(served, model.predict(X), rtol=1e-6)


def test_xgboost_counts_rounds_as_training_did(export):
    X, y = make_rows(300, 3, n_classes=3)
    model = GPUBoostClassifier(**SMALL, **FOREST, **VECTOR).fit(X, y)
    booster = xgboost.Booster(model_file=export(model, "xgboost"))
    served = booster.inplace_predict(X, iteration_range=(0, 3))
    np.testing.assert_allclose(served, list(model.staged_predict_proba(X))[2], atol=1e-6)


def test_xgboost_takes_exposure_as_a_margin_and_explains_scores(export):
    X, y = make_rows(400, 3)
    years = np.linspace(0.1, 1, 400)
    model = GPUBoostRegressor(**SMALL, objective="poisson").fit(X, positive(y), exposure=years)
    booster = xgboost.Booster(model_file=export(model, "xgboost"))
    served = booster.predict(xgboost.DMatrix(X, base_margin=np.log(years)))
    np.testing.assert_allclose(served, model.predict(X, exposure=years), rtol=1e-5)
    contributions = booster.predict(xgboost.DMatrix(X), pred_contribs=True)
    np.testing.assert_allclose(contributions.sum(axis=1), model.raw_scores(X), atol=1e-5)


def test_xgboost_goes_by_position_if_it_rejects_a_name(export):
    X, y = make_rows(200, 2)
    model = regressor(pd.DataFrame(X, columns=["amount [€]", "b"]), y)
    served = xgboost.Booster(model_file=export(model, "xgboost")).predict(xgboost.DMatrix(X))
    np.testing.assert_allclose(served, model.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "values",
    [
        np.array([0.3, 0.1 + 0.2, 1.0]),
        np.array([2.0**24, 2**24 + 1]),
        np.array([1e39, 2e39]),
        np.array([1e-50, 2e-50]),
        1000 + np.random.default_rng(0).random(3000) / 4,
    ],
    ids=["two cuts", "neighbouring integers", "huge", "tiny", "crowded"],
)
def test_xgboost_refuses_what_float32_cannot_separate(export, tmp_path, values):
    X = pd.DataFrame({"x": np.resize(values, 3000)})
    model = regressor(X, 1.0 * (X["x"] > np.quantile(values, 0.3, method="lower")))
    with pytest.raises(ValueError, match=r"Column 'x' has the threshold .*'onnx' or 'treelite'"):
        export(model, "xgboost")
    assert not list(tmp_path.iterdir())
    for format in ("onnx", "treelite"):
        assert_same(model, export(model, format), format, X)


@pytest.mark.parametrize(
    "values",
    [np.linspace(1e9, 1.001e9, 900, dtype=np.float32), 9_000_000 + np.arange(900)],
    ids=["float32", "integers"],
)
def test_xgboost_takes_crowded_values_that_float32_holds(export, values):
    model = regressor(values[:, None], np.sin(np.arange(900) / 30))
    assert_same(model, export(model, "xgboost"), "xgboost", values[:, None])


def test_xgboost_refuses_leaves_beyond_float32(export):
    X, y = make_rows(100, 2)
    with pytest.raises(ValueError, match="rescale the target"):
        export(regressor(X, y * 1e45), "xgboost")


def test_one_training_row_in_the_gap_is_refused(device, tmp_path):
    """Ten rows share a bin, so the row after a bin's last is no cut."""
    values = np.sort(np.random.default_rng(0).normal(size=2550))[:, None]
    y, model = (
        1.0 * (np.arange(2550) >= 1000),
        GPUBoostRegressor(n_estimators=1, max_depth=1, device=device),
    )
    model.fit(values, y).export(tmp_path / "m.json", "xgboost")
    values[1000] = np.nextafter(values[999], np.inf)
    model.fit(values, y).save_model(tmp_path / "m")
    with pytest.raises(ValueError, match="float32 cannot tell"):
        load_model(tmp_path / "m").export(tmp_path / "m.json", "xgboost")
    model.export(tmp_path / "m.json", "xgboost", force=True)
    served = xgboost.Booster(model_file=tmp_path / "m.json").predict(xgboost.DMatrix(values))
    assert np.flatnonzero(abs(served - model.predict(values)) > 1e-6).tolist() == [1000]


def test_a_crowded_stretch_is_refused_for_the_sake_of_new_rows(export):
    values = np.append(np.linspace(0, 900, 200), 1000 + np.arange(50) * np.pi / 1e4)
    model = regressor(values[:, None], 1.0 * (np.arange(250) > 225))
    with pytest.raises(ValueError, match="float32 cannot tell"):
        export(model, "xgboost")
