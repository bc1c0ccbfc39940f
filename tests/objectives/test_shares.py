"""The logistic loss for targets from 0 to 1, and the metrics of relative error."""

import numpy as np
import pytest
from scipy.special import expit, xlogy
from sklearn import metrics

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, evaluate, load_model
from tests.support.tables import make_rows

X, Y = make_rows(600, 4, levels=12)
SHARES, WEIGHTS = expit(2 * Y - 1).round(1), 0.5 + np.arange(600) % 2
SMALL = {"n_estimators": 5, "max_depth": 2, "learning_rate": 0.5}


def logistic(**changes):
    return GPUBoostRegressor(objective="reg:logistic", **SMALL | changes)


def test_it_predicts_as_xgboost_does():
    import xgboost  # not above, so that the tests for a card load without it

    peer = xgboost.XGBRegressor(objective="reg:logistic", base_score=0.4, **SMALL)
    ours = logistic(base_score=0.4).fit(X, SHARES, WEIGHTS).predict(X)
    np.testing.assert_allclose(ours, peer.fit(X, SHARES, sample_weight=WEIGHTS).predict(X), 1e-4)


def test_zeros_and_ones_give_the_classifiers_probabilities():
    expected = GPUBoostClassifier(**SMALL).fit(X, Y > 0).predict_proba(X)[:, 1]
    np.testing.assert_array_equal(logistic().fit(X, 1.0 * (Y > 0)).predict(X), expected)


def test_its_metrics_are_the_usual_ones_on_both_devices(device):
    model = logistic(eval_metric=["mape", "rmsle", "logloss"], device=device)
    y = SHARES.clip(0.05)
    model.fit(X, y, eval_set=[(X, y)], sample_weight_eval_set=[WEIGHTS])
    p = model.predict(X)
    expected = {
        "mape": metrics.mean_absolute_percentage_error(y, p, sample_weight=WEIGHTS),
        "rmsle": metrics.root_mean_squared_log_error(y, p, sample_weight=WEIGHTS),
        "logloss": -np.average(xlogy(y, p) + xlogy(1 - y, 1 - p), weights=WEIGHTS),
    }
    found = {name: scores[-1] for name, scores in model.evals_result_["validation_0"].items()}
    assert found == pytest.approx(expected, rel=1e-12)
    assert model.fingerprint() == logistic(device="cpu").fit(X, y).fingerprint()


def test_a_default_fit_of_several_shares_with_gaps_is_saved_and_judged(tmp_path):
    y = np.column_stack([SHARES, np.where(np.arange(600) % 3, 1 - SHARES, np.nan)])
    GPUBoostRegressor(objective="logistic").fit(X, y).save_model(tmp_path / "model.gpb")
    scores = evaluate(load_model(tmp_path / "model.gpb"), X, y)
    assert list(scores) == ["logloss", "rmse", "mae"]
    assert scores["rmse"] < 0.5 * SHARES.std()


def test_what_is_out_of_range_is_refused():
    with pytest.raises(ValueError, match=r"y holds 1\.5 in row 2\. .* from 0 to 1"):
        logistic().fit(X[:3], [0, 1, 1.5])
    with pytest.raises(ValueError, match="base_score is 1, but it must be between"):
        logistic(base_score=1).fit(X, SHARES)
    with pytest.raises(ValueError, match="rmsle needs targets above -1"):
        GPUBoostRegressor(eval_metric="rmsle", **SMALL).fit(X, Y, eval_set=[(X, Y)])


@pytest.mark.parametrize("format", ["xgboost", "onnx", "treelite"])
def test_exports_keep_its_link(format, tmp_path):
    from tests.support.exports import assert_same

    model, path = logistic().fit(X.astype(np.float32), SHARES), tmp_path / "model.json"
    model.export(path, format)
    assert_same(model, path, format, X.astype(np.float32))
