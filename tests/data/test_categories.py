from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from gpuboost import GPUBoostClassifier, GPUBoostRegressor
from gpuboost.data.examples import Given
from gpuboost.estimators.preparation import prepared_job
from gpuboost.training.statistics import SMOOTHING_ROWS, learn_statistics

STUMP = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "max_depth": 1}


def named(codes):
    return pd.DataFrame({"level": pd.Series(codes).astype(str)})


@pytest.mark.parametrize("seed", range(4))
def test_a_set_split_is_the_best_of_all_subsets(device, seed):
    rng = np.random.default_rng(seed)
    codes = np.arange(700) % 7
    y = rng.normal(size=7)[codes] + rng.normal(size=700)
    X = named(codes).mask(codes[:, None] == 6)
    model = GPUBoostRegressor(**STUMP, device=device).fit(X, y)
    best = min(
        y[side].var() * side.sum() + y[~side].var() * (~side).sum()
        for flags in product([False, True], repeat=6)
        if (side := np.array([*flags, False])[codes]).any()
    )
    assert ((model.predict(X) - y) ** 2).sum() == pytest.approx(best)
    root, left = model.trees_to_dataframe().iloc[0], model.apply(X)[:7, 0] == 1
    assert root.left_levels == [str(code) for code in range(6) if left[code]]
    assert (root.missing == root.left) == left[6]


def test_254_levels_split_natively(device):
    codes = np.arange(254 * 50) % 254
    y = np.random.default_rng(0).integers(2, size=254)[codes]
    model = GPUBoostRegressor(**STUMP, device=device).fit(named(codes), y)
    assert model.predict(named(codes)) == pytest.approx(y)
    assert len(model.trees_to_dataframe().loc[0, "left_levels"]) > 100


@pytest.mark.parametrize("y", [[0, 5, 5, 5], [5, 0, 0, 0]])
def test_unseen_levels_and_missing_follow_the_heavier_child(device, y):
    model = GPUBoostRegressor(**STUMP, device=device).fit(named(list("abbb")), y)
    assert model.predict([["new"], ["other"], [None]]) == pytest.approx([y[1]] * 3)


def test_numbers_as_categories(cupy):
    codes = np.arange(400) % 4
    X, y = np.column_stack([codes * 10.0, codes // 9]), codes % 2
    frame = pd.DataFrame({"a": X[:, 0].astype(int), "b": X[:, 1]})
    fits = [
        GPUBoostRegressor(**STUMP, categorical_features=declared).fit(table, y)
        for table, declared in [
            (X, [0]),
            (cupy.asarray(X), [True, False]),
            (frame, ["a"]),
            (frame.astype({"a": "category"}), None),
        ]
    ]
    assert len({model.fingerprint() for model in fits}) == 1
    assert fits[0].predict(cupy.asarray(X)).get() == pytest.approx(y)
    with pytest.raises(ValueError, match="names the column 'c'"):
        GPUBoostRegressor(categorical_features=["c"]).fit(frame, y)


@pytest.mark.parametrize("n_levels", [255, 256, 257, 65_537, 1_000_000])
def test_many_levels_are_learned(n_levels):
    codes = np.arange(max(3 * n_levels, 20_000)) % n_levels
    effects = np.random.default_rng(0).normal(size=n_levels)
    X = pd.DataFrame({"level": pd.Categorical(codes)})
    model = GPUBoostRegressor(n_estimators=8, learning_rate=0.5, max_depth=4).fit(X, effects[codes])
    assert np.corrcoef(model.predict(X[:n_levels]), effects)[0, 1] > 0.95
    unseen = model.predict([[-1], [-2]])
    assert unseen[0] == unseen[1] == pytest.approx(0, abs=0.25)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_many_levels_for_classes(n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(700, size=12_000)
    y = np.where(rng.random(12_000) < 0.8, codes % n_classes, rng.integers(n_classes, size=12_000))
    model = GPUBoostClassifier(n_estimators=30, max_depth=3).fit(named(codes[:9000]), y[:9000])
    assert (model.predict(named(codes[9000:])) == codes[9000:] % n_classes).mean() > 0.97


@pytest.mark.parametrize("n_rows", [200, 5000])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_unique_id_is_never_used(n_rows, n_classes):
    y = np.random.default_rng(0).integers(n_classes, size=n_rows)
    model = GPUBoostClassifier(n_estimators=20).fit(named(np.arange(n_rows)), y)
    assert model.feature_importances_ == [0]


def test_levels_of_noise_are_not_memorised():
    rng = np.random.default_rng(0)
    X, y = named(rng.integers(2000, size=6000)), rng.integers(2, size=6000)
    model = GPUBoostClassifier(n_estimators=50).fit(X, y)
    assert log_loss(y, model.predict_proba(X)) > 0.6


def learn(codes, y, weights, device):
    model = GPUBoostRegressor(n_estimators=1, device=device)
    with prepared_job(model, named(codes), Given(y), []) as (job, _):
        job = replace(job, training=job.training._replace(weights=job.device.put(weights)))
        statistics, rows = learn_statistics(job, np.zeros(1), 0)
        bins = job.device.get(rows.cells.values)[:, 1]
    return statistics.tables[0], statistics.cuts.upper_edges(np.zeros(len(y), int), bins)


def test_statistics_match_a_group_by_and_skip_the_rows_own_target(device):
    rng = np.random.default_rng(0)
    codes, y, weights = 100 + np.arange(200) % 40, rng.normal(size=200), rng.random(200)
    table, own = learn(codes, y, weights, device)
    totals = pd.DataFrame({"y": y * weights, "weight": weights}).groupby(codes).sum()
    assert table[2:] == pytest.approx((totals["y"] / (totals["weight"] + SMOOTHING_ROWS)).tolist())
    y[7] += 50
    _, changed = learn(codes, y, weights, device)
    assert changed[7] == pytest.approx(own[7], abs=1e-12)
    assert (changed[codes == codes[7]] > own[codes == codes[7]] + 0.1).any()


def test_validation_targets_do_not_reach_the_statistics():
    rng = np.random.default_rng(0)
    X, y = named(rng.integers(300, size=2000)), rng.normal(size=2000)
    model = GPUBoostRegressor(n_estimators=5)
    expected = model.fit(X, y).fingerprint()
    model.fit(X, y, eval_set=[(X, -y)])
    assert model.fingerprint() == expected
    error = np.sqrt(((model.predict(X) + y) ** 2).mean())
    assert model.evals_result_["validation_0"]["rmse"][-1] == pytest.approx(error)
