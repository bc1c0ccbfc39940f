"""The examples of docs/method.md."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import log_loss

from gpuboost import GPUBoostClassifier, GPUBoostRegressor

X = [[1], [2], [3], [4]]
STUMP = {"n_estimators": 1, "max_depth": 1, "reg_lambda": 0, "min_child_weight": 0}


def test_squared_error(device):
    y = np.array([2, 3, 5, 6])
    model = GPUBoostRegressor(
        **STUMP, learning_rate=0.4, sampling_method=lambda round, n_rows: [0, 1, 3], device=device
    ).fit(X, y)
    assert model.sampled_rows(0).tolist() == [0, 1, 3]
    assert model.predict(X) == pytest.approx([3.4, 3.4, 4.8, 4.8])
    assert ((y - y.mean()) ** 2).sum() == 10
    assert ((y - model.predict(X)) ** 2).sum() == pytest.approx(3.60)


def test_log_loss_with_mean_gradient_leaves(device):
    y = [1, 1, 0, 0]
    model = GPUBoostClassifier(
        **STUMP,
        learning_rate=0.2,
        base_score=0.5,
        leaf_method="gradient",
        sampling_method=lambda round, n_rows: [0, 1, 2],
        device=device,
    ).fit(X, y, eval_set=[(X, y)])
    assert model.decision_function(X) == pytest.approx([0.1, 0.1, -0.1, -0.1])
    assert model.predict_proba(X)[:, 1] == pytest.approx([0.525, 0.525, 0.475, 0.475], abs=5e-5)
    assert log_loss(y, [0.5] * 4) == pytest.approx(0.6931, abs=5e-5)
    assert model.evals_result_["validation_0"]["logloss"] == pytest.approx([0.6444], abs=5e-5)


def test_every_round_has_exactly_360_rows(device):
    column = np.arange(1200.0)
    model = GPUBoostRegressor(n_estimators=50, subsample=0.3, max_depth=1, device=device)
    model.fit(column[:, None], column)
    samples = [model.sampled_rows(index) for index in range(50)]
    assert {len(set(sample)) for sample in samples} == {360}
    assert len({sample.tobytes() for sample in samples}) == 50
    assert model.trees_to_dataframe().query("depth == 0")["cover"].sum() == 18_000


def test_all_six_pairs_of_four_are_equally_likely():
    residuals, n_rounds = np.array([-2.0, -1, 1, 2]), 6000
    model = GPUBoostRegressor(
        n_estimators=n_rounds, subsample=0.5, reg_lambda=0, learning_rate=2.0**-60
    ).fit(np.zeros((4, 1)), residuals)
    pairs = Counter(tuple(model.sampled_rows(index)) for index in range(n_rounds))
    assert len(pairs) == 6
    assert stats.chisquare(list(pairs.values())).pvalue > 0.001
    means = model.trees_to_dataframe()["value"] * 2.0**60
    assert means.mean() == pytest.approx(0, abs=0.04)
    assert means.var() == pytest.approx(5 / 6, abs=0.04)
    assert (1 - 2 / 4) * residuals.var(ddof=1) / 2 == pytest.approx(5 / 6)


def test_a_row_is_missed_four_times_with_probability_0_0256():
    model = GPUBoostRegressor(n_estimators=4000, subsample=0.6).fit(np.zeros((50, 1)), np.zeros(50))
    missed = [
        50 - len(set().union(*(model.sampled_rows(first + index) for index in range(4))))
        for first in range(0, 4000, 4)
    ]
    assert np.mean(missed) / 50 == pytest.approx(0.0256, abs=0.002)
