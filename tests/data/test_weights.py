"""Weights of rows and classes, and exposure: in cut points, trees and validation."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

from gpuboost import Dataset, GPUBoostClassifier, GPUBoostRegressor, cv, evaluate
from gpuboost.data import cutting
from tests.support.tables import make_rows

X, Y = make_rows(600, 3)
SMALL = {"n_estimators": 2, "max_depth": 2}


def cuts_of(table, weights=None, **options):
    return Dataset(table, None, weights, **options).schema.cuts.values.tolist()


@pytest.mark.parametrize("sample_size", [500, 1 << 17])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, scipy.sparse.csr_array])
def test_weights_cut_like_repeated_rows(container, sample_size, monkeypatch):
    monkeypatch.setattr(cutting, "SAMPLE_SIZE", sample_size)
    copies = np.random.default_rng(0).integers(4, size=600) * np.where(X[:, 0] > 1, 5, 1)
    assert cuts_of(container(X), 0.3 * copies) == cuts_of(X.repeat(copies, axis=0)) != cuts_of(X)


def test_a_sample_with_as_many_rows_as_the_table_is_still_a_sample(monkeypatch):
    monkeypatch.setattr(cutting, "SAMPLE_SIZE", 600)
    copies = np.where(X[:, 0] > 0, 4, 1)
    for container in pd.DataFrame, scipy.sparse.csr_array:
        assert cuts_of(container(X), copies) == cuts_of(X.repeat(copies, axis=0))


def test_light_rows_keep_their_bins_beside_a_heavy_one():
    values = np.arange(200.0)[:, None]
    assert cuts_of(values, np.append(1e15, np.ones(199))) == list(range(199))


@pytest.mark.parametrize("objective", ["squared_error", "absolute_error", "gamma"])
@pytest.mark.parametrize("heavy", [[1e4], [1e13], [1e7] * 30, [1e6, 1e30]], ids=len)
def test_heavy_rows_leave_the_rest_to_be_learned(objective, heavy):
    group, weights = np.arange(900) % 3, np.ones(900)
    weights[: 3 * len(heavy) : 3] = heavy
    model = GPUBoostRegressor(objective=objective, n_estimators=80)
    model.fit(group[:, None], np.take([2.0, 1, 3], group), weights)
    assert model.predict([[0], [1], [2]]) == pytest.approx([2, 1, 3], abs=0.05)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_heavy_row_leaves_the_other_classes_to_be_learned(n_classes):
    labels = np.arange(300) % n_classes
    model = GPUBoostClassifier(n_estimators=20)
    model.fit(labels[:, None], labels, np.append(1e9, np.ones(299)))
    assert model.score(labels[:, None], labels) == 1


def test_heavy_rows_keep_their_ratio():
    y, weights = np.append([0, 4], np.ones(98)), np.append([3e12, 1e12], np.full(98, 1e-3))
    model = GPUBoostRegressor(n_estimators=1).fit(np.zeros((100, 1)), y, weights)
    assert model.predict([[0]]) == pytest.approx(1)


def test_an_area_sees_the_rows_beside_a_heavy_one():
    weights, model = np.append(1e12, np.ones(599)), GPUBoostClassifier(**SMALL).fit(X, Y > 0)
    expected = roc_auc_score(Y > 0, model.decision_function(X), sample_weight=weights)
    assert evaluate(model, X, Y > 0, sample_weight=weights)["auc"] == pytest.approx(expected)


def test_a_heavy_row_does_not_choose_the_rounds():
    """Its target is the mean, so any tree makes it worse."""
    y = np.append(0.0, np.nan_to_num(X[1:, 0]))
    rows = np.vstack([[2, 0, 0], X[1:]])
    for seed in range(4):
        model = GPUBoostRegressor(validation_fraction=0.5, learning_rate=0.3, random_state=seed)
        assert model.fit(rows, y, np.append(1e6, np.ones(599))).score(X[1:], y[1:]) > 0.8


@pytest.mark.parametrize("heaviest", [3, 1e4, 1e12])
def test_the_gpu_weighs_alike(cupy, heaviest):
    weights = np.append(heaviest, np.arange(199) % 3)
    cpu, gpu = (
        GPUBoostRegressor(**SMALL, device=name).fit(X[:200], Y[:200], weights)
        for name in ("cpu", "cuda")
    )
    assert cpu.fingerprint() == gpu.fingerprint()


@pytest.mark.parametrize(
    "settings",
    [{"objective": name, "n_estimators": 5} for name in ("poisson", "gamma", "tweedie")]
    + [{"objective": "poisson", "learning_rate": 0.3}],
)
def test_exposure_is_a_rate_with_weights(settings):
    years = np.random.default_rng(0).uniform(0.01, 3, 600)
    frame, totals = (
        pd.DataFrame(X).assign(shop=(np.arange(600) % 90).astype(str)),
        years * np.exp(Y),
    )
    model = GPUBoostRegressor(**settings)
    expected = model.fit(frame, totals / years, years).fingerprint()
    assert model.fit(frame, totals, exposure=years).fingerprint() == expected
    assert model.fit(Dataset(frame, totals, exposure=years)).fingerprint() == expected


def test_held_out_rows_are_judged_as_counts():
    years = np.linspace(0.1, 2, 600)
    totals, model = years * np.exp(Y), GPUBoostRegressor(objective="poisson", **SMALL)
    result = cv(model, X, totals, exposure=years, cv=3)
    assert result.predictions[:100].sum() < result.predictions[-100:].sum() / 4


@pytest.mark.parametrize(
    ("settings", "by_class"),
    [
        ({"scale_pos_weight": 7}, [1, 7]),
        ({"class_weight": {False: 3}}, [3, 1]),
        ({"class_weight": "balanced"}, None),
    ],
)
def test_class_weights_reach_an_eval_set(settings, by_class):
    def unweighted(y, chance):
        return log_loss(y, chance)

    y, own = (Y > 1).astype(int), np.linspace(1, 2, 200)
    if by_class is None:
        balanced = compute_sample_weight("balanced", y[:400])
        by_class = [balanced[y[:400] == label][0] for label in (0, 1)]
    weights, held = np.take(by_class, y[400:]), [(X[400:], y[400:])]
    model = GPUBoostClassifier(**SMALL, **settings)
    model.fit(X[:400], y[:400], eval_set=held * 2, sample_weight_eval_set=[None, own])
    chances = model.predict_proba(X[400:])[:, 1]
    for curves, expected in zip(
        model.evals_result_.values(), (weights, weights * own), strict=True
    ):
        assert curves["logloss"][-1] == pytest.approx(
            log_loss(y[400:], chances, sample_weight=expected)
        )
    model.set_params(eval_metric=unweighted).fit(X[:400], y[:400], eval_set=held)
    assert model.evals_result_["validation_0"]["unweighted"][-1] == log_loss(y[400:], chances)
    with pytest.raises(TypeError, match="parameter sample_weight"):
        model.fit(X[:400], y[:400], eval_set=held, sample_weight_eval_set=[own])
