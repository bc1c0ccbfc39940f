"""Ordinary tables on which default settings could go badly wrong."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.metrics import log_loss, r2_score

from gpuboost import Checkpoint, GPUBoostClassifier, GPUBoostRegressor, evaluate, load_model
from gpuboost.data.examples import Given
from gpuboost.estimators.preparation import prepared_job
from gpuboost.training import rounds
from gpuboost.training.holdout import trial_jobs
from tests.support.command_line import run
from tests.support.exports import assert_same


def people(n_people, rng):
    X = rng.normal(size=(n_people, 12))
    return X, rng.random(n_people) < expit(1.5 * X[:, 0] + X[:, 7])


def snapshots(rng, n_steady, n_months=4, n_people=500):
    """Each month has every person once. The first columns stay as they are."""
    X, y = people(n_people, rng)
    who = np.tile(np.arange(n_people), n_months)
    drift = 0.2 * rng.normal(size=(len(who), 12)) * (np.arange(12) >= n_steady)
    return X[who] + drift, y[who], who


def held_out_parts(model, X, y, **given):
    """Each trial's held-out rows, by their targets."""
    with prepared_job(model, X, Given(y, **given), []) as (job, _):
        return [job.device.get(each.validation["holdout"].targets) for each in trial_jobs(job)]


@pytest.mark.parametrize(("n_steady", "is_told"), [(12, False), (4, False), (0, True)])
def test_new_subjects_are_not_ruined(n_steady, is_told):
    rng = np.random.default_rng(1)
    X, y, who = snapshots(rng, n_steady)
    model = GPUBoostClassifier().fit(X, y, groups=who if is_told else None)
    new, truth = people(5000, rng)
    assert log_loss(truth, model.predict_proba(new)) < 0.58  # a constant scores 0.69


@pytest.mark.parametrize("kind", ["groups", "copies", "near copies", "sparse copies"])
def test_a_subjects_rows_are_held_out_together(kind, device):
    X, _, who = snapshots(np.random.default_rng(0), {"groups": 0, "near copies": 5}.get(kind, 12))
    X = scipy.sparse.csr_array(X) if kind == "sparse copies" else X
    given = {"groups": [f"person {n}" for n in who]} if kind == "groups" else {}
    parts = held_out_parts(GPUBoostRegressor(device=device), X, 1.0 * who, **given)
    assert sorted(np.concatenate(parts)) == sorted(who)
    assert all(len(part) == 4 * len(set(part)) for part in parts)
    [part, *_] = held_out_parts(GPUBoostRegressor(holdout="random"), X, 1.0 * who)
    assert len(part) < 2 * len(set(part))


@pytest.mark.parametrize("is_told", [False, True])
def test_subjects_depend_on_neither_storage_nor_weightless_rows(is_told):
    rng = np.random.default_rng(0)
    X, _, who = snapshots(rng, 8)
    X, weights = np.where(abs(X) < 0.4, 0, X), rng.integers(4, size=len(who))
    others = np.where(weights > 0, np.arange(len(who)), rng.integers(9, size=len(who)))

    def parts(table, groups):
        given = {"sample_weight": weights, "groups": groups if is_told else None}
        return [p.tolist() for p in held_out_parts(GPUBoostRegressor(), table, 1.0 * who, **given)]

    expected = parts(X, who)
    assert sum(len(set(part)) for part in expected) == len(set(who[weights > 0]))
    assert parts(scipy.sparse.csr_array(X[others]), who[others]) == expected


def test_rows_that_repeat_by_chance_are_not_subjects():
    X = np.random.default_rng(0).integers(4, size=(4000, 4))
    y = X.sum(axis=1) % 2
    assert GPUBoostClassifier(learning_rate=0.5, colsample_bynode=1).fit(X, y).score(X, y) == 1


def test_the_last_rows_or_groups_can_be_held_out(device):
    model, y = GPUBoostRegressor(holdout="last", device=device), np.arange(100.0)
    [part] = held_out_parts(model, y[:, None], y)
    assert part.tolist() == list(range(80, 100))
    [part] = held_out_parts(model, y[:, None], y, groups=-(y % 10))
    assert set(part % 10) == {8, 9}
    with pytest.raises(ValueError, match="only one group"):
        model.fit(y[:, None], y, groups=y * 0)


def test_the_command_line_takes_groups(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, who = snapshots(np.random.default_rng(0), 0, n_people=60)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.assign(y=y, who=who).to_csv("a.csv", index=False)
    frame.assign(y=y).to_csv("b.csv", index=False)
    run("train", "a.csv", "--target", "y", "--holdout-groups", "who", "-o", "m.gpb")
    wanted = GPUBoostClassifier().fit(frame, y, groups=who)
    assert load_model("m.gpb").fingerprint() == wanted.fingerprint()
    assert "logloss" in run("evaluate", "m.gpb", "b.csv").stdout


def test_a_groups_own_targets_do_not_reach_its_statistics():
    who = np.arange(3000) % 300
    X, y = (
        pd.DataFrame({"card": [f"c{n}" for n in who]}),
        np.random.default_rng(0).normal(size=300)[who],
    )
    model = GPUBoostRegressor(n_estimators=20)
    assert model.fit(X, y).score(X, y) > 0.9 > 0.01 > model.fit(X, y, groups=who).score(X, y)


def test_reaching_the_cap_on_rounds_is_reported(monkeypatch):
    monkeypatch.setattr(rounds, "MOST_ROUNDS", 5)
    X, y = people(300, np.random.default_rng(0))
    for options in {}, {"eval_set": [(X, y)]}:
        with pytest.warns(UserWarning, match="cap of 5 rounds.*groups"):
            GPUBoostClassifier().fit(X, y, **options)


def test_a_rare_flag_is_split_on():
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(30_000, 3)), rng.random(30_000) < 0.001
    X[:, 2] = np.arange(30_000) % 500 == 0
    y |= (X[:, 2] == 1) & (rng.random(30_000) < 0.8)
    assert GPUBoostClassifier().fit(X, y).predict_proba([[0, 0, 1]])[0, 1] > 0.5


@pytest.mark.parametrize("outliers", [[1e3], [-1e7, 400, 500]])
def test_a_few_outliers_do_not_end_the_fit(outliers):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    truth = X[:, 0] + np.sin(2 * X[:, 1])
    y = truth[:2000] + 0.3 * rng.normal(size=2000)
    y[: len(outliers)] = outliers
    with pytest.warns(UserWarning, match="far beyond"):
        model = GPUBoostRegressor().fit(X[:2000], y)
    assert np.median(abs(model.predict(X[2000:]) - truth[2000:])) < 0.15


@pytest.mark.filterwarnings("error")
def test_large_targets_that_share_a_cause_are_learnt():
    X = np.c_[np.arange(500) % 50 == 0, np.random.default_rng(0).random(500)]
    model = GPUBoostRegressor(learning_rate=0.3).fit(X, X @ [1000, 1])
    assert model.predict([[1, 0.5]])[0] > 900


def test_outputs_of_any_size_have_a_say_in_the_rounds():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1500, 4))
    Y = np.c_[rng.normal(X[:, 0], 5) * 1e4, rng.normal(X[:, 1], 0.2)]
    model = GPUBoostRegressor().fit(X[:500], Y[:500])
    assert r2_score(Y[500:, 1], model.predict(X[500:])[:, 1]) > 0.8
    model = GPUBoostRegressor(n_estimators=3, eval_metric="relative_rmse").fit(
        X, Y, eval_set=[(X, Y)]
    )
    wanted = np.sqrt(np.mean(((model.predict(X) - Y) / Y.std(axis=0)) ** 2))
    assert model.evals_result_["validation_0"]["relative_rmse"][-1] == pytest.approx(wanted)


def test_a_class_of_one_row_is_never_held_out():
    y = np.r_[np.arange(40) % 2, 2:12]
    held = np.concatenate(held_out_parts(GPUBoostClassifier(), np.arange(50.0)[:, None], y))
    assert len(held) == 40 and set(held) == {0, 1}


def test_quantiles_cover_new_rows_and_resume_alike(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 6))
    y = 3 * np.sin(X).sum(axis=1) + 0.5 * rng.normal(size=8000)
    model = GPUBoostRegressor(objective="quantile", quantile_alpha=[0.9, 0.1], learning_rate=0.3)
    high, low = model.fit(X[:2000], y[:2000]).predict(X[2000:]).T
    covered = np.mean((low <= y[2000:]) & (y[2000:] <= high))
    assert evaluate(model, X[2000:], y[2000:])["coverage"] == pytest.approx(covered)
    assert 0.77 < covered < 0.85
    wanted, saving = model.fingerprint(), Checkpoint(tmp_path / "c", rounds=5)
    model.set_params(callbacks=[saving, lambda done: not done.is_trial and done.index == 7])
    model.fit(X[:2000], y[:2000]).set_params(callbacks=[saving])
    assert model.fit(X[:2000], y[:2000]).fingerprint() == wanted


def test_a_level_is_set_beside_its_usual_amount(tmp_path):
    rng = np.random.default_rng(1)
    who, excess = rng.integers(400, size=16_000), rng.normal(size=16_000)
    X = pd.DataFrame({"who": [f"c{n}" for n in who], "amount": rng.normal(0, 2, 400)[who] + excess})
    GPUBoostClassifier().fit(X[:12_000], excess[:12_000] > 1).save_model(tmp_path / "m.gpb")
    model = load_model(tmp_path / "m.gpb")
    assert log_loss(excess[12_000:] > 1, model.predict_proba(X[12_000:])) < 0.12
    model.export(tmp_path / "m.onnx", format="onnx")
    assert_same(model, tmp_path / "m.onnx", "onnx", X[:500].astype({"who": object}))


def test_every_class_of_many_is_learnt_from_levels():
    merchant = np.arange(3000) * 7 % 270
    X, y = pd.DataFrame({"merchant": [f"m{n}" for n in merchant]}), merchant % 90
    model = GPUBoostClassifier(
        n_estimators=40, learning_rate=0.3, multi_strategy="multi_output_tree"
    )
    assert model.fit(X, y).score(X, y) > 0.95


def test_a_set_split_pays_for_each_of_its_levels(device):
    rng = np.random.default_rng(0)
    level = rng.integers(20, size=2000)
    y = rng.normal(level % 2, 1)

    def gain(penalty):
        model = GPUBoostRegressor(
            n_estimators=1, max_depth=1, categorical_features=[0], device=device
        )
        return model.set_params(level_penalty=penalty).fit(level[:, None], y).importance()[0]

    assert gain(0) - gain(2) == pytest.approx(2 * 18 * y.var(), rel=1e-3)
    assert gain(100) == 0
    deep = {"n_estimators": 2, "max_depth": 4, "categorical_features": [0], "level_penalty": 0.5}
    X = np.column_stack([level, rng.normal(size=2000)])
    fits = [GPUBoostRegressor(**deep, device=each).fit(X, y) for each in (device, "cpu")]
    assert fits[0].fingerprint() == fits[1].fingerprint()
