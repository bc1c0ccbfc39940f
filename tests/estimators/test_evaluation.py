import numpy as np
import pandas as pd
import pytest
from scipy.special import huber
from sklearn import metrics

from gpuboost import Dataset, GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor, load_model
from gpuboost.estimators.evaluation import evaluate
from tests.support.tables import make_frame, make_rows

WEIGHTS = np.random.default_rng(0).integers(0, 4, 400).astype(float)
WEIGHED = {"sample_weight": WEIGHTS}
SMALL = {"n_estimators": 8, "random_state": 0}


def check(found, expected):
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, rel=1e-7)


def errors(y, predicted):
    return {
        "rmse": metrics.mean_squared_error(y, predicted, **WEIGHED) ** 0.5,
        "mae": metrics.mean_absolute_error(y, predicted, **WEIGHED),
    }


def test_a_frame_with_a_margin():
    (X, y), margin = make_frame(400), np.linspace(0, 3, 400)
    model = GPUBoostRegressor(**SMALL).fit(X, y, base_margin=margin)
    found = evaluate(model, X.iloc[:, ::-1], y, base_margin=margin, **WEIGHED)
    check(found, errors(y, model.predict(X, base_margin=margin)))


def test_several_outputs():
    X, y = make_rows(400, 3)
    y = np.c_[y, y**2]
    model = GPUBoostRegressor(**SMALL).fit(X, y)
    check(evaluate(model, X, y, **WEIGHED), errors(y, model.predict(X)))


def test_counts_are_scored_with_exposure_correction_and_power(tmp_path):
    X, signal = make_rows(400, 3)
    years = np.linspace(0.1, 2, 400)
    y = np.random.default_rng(0).poisson(years * np.exp(signal / 2))
    model = GPUBoostRegressor(objective="tweedie", tweedie_variance_power=1.2, **SMALL)
    model.fit(X, y, exposure=years).save_model(tmp_path / "model")
    assert abs(model._state.model.correction) > 1e-3
    predicted = model.predict(X, exposure=years)
    own = metrics.mean_tweedie_deviance(y, predicted, power=1.2, **WEIGHED)
    found = evaluate(load_model(tmp_path / "model"), X, y, exposure=years, **WEIGHED)
    check(found, {"tweedie-deviance": own, **errors(y, predicted)})


def test_huber_has_its_slope():
    X, y = make_rows(400, 3)
    model = GPUBoostRegressor(objective="huber", huber_slope=0.2, **SMALL).fit(X, y)
    assert evaluate(model, X, y)["huber"] == pytest.approx(huber(0.2, y - model.predict(X)).mean())


def test_quantiles_are_scored_in_order():
    (X, y), alphas = make_rows(400, 3), [0.55, 0.45, 0.5]
    model = GPUBoostRegressor(objective="quantile", quantile_alpha=alphas, **SMALL).fit(X, y)
    predicted = model.predict(X)
    assert (predicted != model.raw_scores(X)).any()
    losses = [metrics.mean_pinball_loss(y, predicted[:, k], alpha=a) for k, a in enumerate(alphas)]
    inside = (predicted.min(axis=1) <= y) & (y <= predicted.max(axis=1))
    check(evaluate(model, X, y), {"quantile": np.mean(losses), "coverage": inside.mean()})


def test_two_classes_and_rows_of_only_one():
    X, codes = make_rows(400, 3, 2)
    y = np.array(["no", "yes"])[codes]
    model = GPUBoostClassifier(**SMALL).fit(X, y)
    chance = model.predict_proba(X)[:, 1]
    expected = {
        "logloss": metrics.log_loss(codes, chance, **WEIGHED),
        "error": 1 - metrics.accuracy_score(y, model.predict(X), **WEIGHED),
        "auc": metrics.roc_auc_score(codes, chance, **WEIGHED),
        "aucpr": metrics.average_precision_score(codes, chance, **WEIGHED),
    }
    check(evaluate(model, X, y, **WEIGHED), expected)
    yes = codes == 1
    expected = {"logloss": -np.log(chance[yes]).mean(), "error": (chance[yes] <= 0.5).mean()}
    check(evaluate(model, X[yes], y[yes]), expected)


def test_many_classes_from_a_dataset():
    X, y = make_rows(400, 3, 4)
    rows = Dataset(X, y, WEIGHTS)
    model = GPUBoostClassifier(**SMALL).fit(rows)
    chances, flags = model.predict_proba(X), np.eye(4)[y]
    expected = {
        "mlogloss": metrics.log_loss(y, chances, **WEIGHED),
        "merror": 1 - metrics.accuracy_score(y, model.predict(X), **WEIGHED),
        "auc": metrics.roc_auc_score(flags, chances, **WEIGHED),
        "aucpr": metrics.average_precision_score(flags, chances, **WEIGHED),
    }
    check(evaluate(model, rows), expected)


def test_missing_labels_count_for_nothing():
    X, y = make_rows(400, 3)
    flags = np.c_[y > 0, y > 1].astype(float)
    flags[::5, 0] = np.nan
    model, known = GPUBoostClassifier(**SMALL).fit(X, flags), ~np.isnan(flags)
    expected = metrics.log_loss(flags[known], model.predict_proba(X)[known])
    assert evaluate(model, X, flags)["logloss"] == pytest.approx(expected)
    assert evaluate(model, X, np.full_like(flags, np.nan)) == {}


def test_ranking():
    (X, y), qid = make_rows(400, 3, 4), np.arange(400) // 20
    margin = np.random.default_rng(0).normal(size=400) / 100  # so that no scores tie
    model = GPUBoostRanker(**SMALL).fit(X, y, qid=qid)
    gains, scores = 2 ** y.reshape(20, 20) - 1, model.predict(X, base_margin=margin).reshape(20, 20)
    cutoffs = {"ndcg": None, "ndcg@5": 5, "ndcg@10": 10}
    expected = {name: metrics.ndcg_score(gains, scores, k=k) for name, k in cutoffs.items()}
    check(evaluate(model, X, y, qid=qid, base_margin=margin), expected)


def test_rows_on_a_gpu_get_the_same_scores(cupy):
    X, y = make_rows(60, 3, 2)
    model = GPUBoostClassifier(n_estimators=2, device="cpu").fit(X, y)
    assert evaluate(model, cupy.asarray(X), cupy.asarray(y)) == evaluate(model, X, y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": None}, "Pass y"),
        ({"y": np.full(400, 7)}, "do not have that class"),
        ({"exposure": np.ones(400)}, "exposure needs"),
        ({"qid": np.ones(400)}, "qid has no effect"),
    ],
)
def test_bad_input_is_refused(changes, message):
    X, y = make_rows(400, 3, 2)
    model = GPUBoostClassifier(**SMALL).fit(X, y)
    with pytest.raises(ValueError, match=message):
        evaluate(model, X, **{"y": y, **changes})


@pytest.mark.parametrize("is_binned", [False, True])
def test_a_model_of_rates_is_not_judged_against_counts(is_binned, tmp_path):
    (X, y), years = make_rows(400, 3, 4), np.linspace(0.1, 1, 400)
    model = GPUBoostRegressor(objective="poisson", **SMALL)
    model.fit(Dataset(X, y, exposure=years)) if is_binned else model.fit(X, y, exposure=years)
    model.save_model(tmp_path / "m")
    model = load_model(tmp_path / "m")
    for judge in evaluate, GPUBoostRegressor.score:
        with pytest.raises(ValueError, match="trained with exposure"):
            judge(model, X, y)
    assert model.score(X, y, exposure=years) == metrics.r2_score(y, model.predict(X) * years)
    assert evaluate(model, X, y, exposure=1)["mae"] == pytest.approx(
        abs(y - model.predict(X)).mean()
    )
    assert "mae" in evaluate(model.fit(X, y), X, y)


@pytest.mark.parametrize("names", [["a", "a"], [0, 1]])
def test_targets_with_no_names_of_their_own_are_not_noted(names):
    X, y = make_rows(50, 3)
    model = GPUBoostRegressor(**SMALL).fit(X, pd.DataFrame(np.c_[y, y], columns=names))
    assert model._state.target_names == ()
