"""Continuing, checkpoints, interruption, cross-validation and the default settings."""

import signal
import subprocess
import sys
import threading
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_predict

from gpuboost import Checkpoint, GPUBoostClassifier, GPUBoostRegressor, cv, load_model
from gpuboost.estimators import state
from tests.support.tables import make_frame, make_rows

FRAME, Y = make_frame(500)
SAMPLING = {"subsample": 0.6, "colsample_bytree": 0.7, "colsample_bynode": 0.7}


def test_ten_and_ten_in_another_process_are_twenty(tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(700, size=4000)
    frame = pd.DataFrame({"postcode": codes.astype(str), "age": rng.normal(size=4000)})
    y = rng.gamma(2, np.exp(codes % 3 + frame["age"] / 2))
    model = GPUBoostRegressor(objective="gamma", n_estimators=10, **SAMPLING)
    model.fit(frame, y).save_model(tmp_path / "m")
    frame.assign(y=y).to_parquet(tmp_path / "rows")
    program = (
        "import gpuboost, pandas; X = pandas.read_parquet('rows'); y = X.pop('y')\n"
        "gpuboost.load_model('m').fit(X, y, init_model='m').save_model('m')"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    continued = load_model(tmp_path / "m")
    assert continued.fingerprint() == model.set_params(n_estimators=20).fit(frame, y).fingerprint()
    assert (continued.sampled_rows(15) == model.sampled_rows(15)).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"num_parallel_tree": 2},
        {"multi_strategy": "multi_output_tree", "sampling_method": "gradient_based"},
    ],
)
def test_continuing_on_either_device(device, settings):
    y, model = np.digitize(Y, [5, 7]), GPUBoostClassifier(max_depth=2, subsample=0.6, **settings)
    first, both = (clone(model).set_params(n_estimators=n).fit(FRAME, y) for n in (1, 2))
    model.set_params(n_estimators=1, device=device).fit(FRAME, y, init_model=first)
    assert model.fingerprint() == both.fingerprint()
    assert (model.sampled_rows(1) == both.sampled_rows(1)).all()


def test_continuing_on_new_rows_keeps_the_earlier_rounds():
    y = np.digitize(Y, [5, 7])
    first = GPUBoostClassifier().fit(FRAME[:300], y[:300])
    new = (np.arange(500) >= 300) & (y > 0)
    second = GPUBoostClassifier(n_estimators=5).fit(FRAME[new], y[new], init_model=first)
    stages = list(second.staged_predict_proba(FRAME))
    assert (stages[-6] == first.predict_proba(FRAME)).all()
    assert log_loss(y[new], stages[-1][new], labels=range(3)) < log_loss(
        y[new], stages[-6][new], labels=range(3)
    )
    with pytest.raises(ValueError, match="Set n_estimators"):
        GPUBoostClassifier().fit(FRAME, y, init_model=first)
    with pytest.raises(ValueError, match="init_model's objective"):
        GPUBoostRegressor(n_estimators=1).fit(FRAME, y, init_model=first)


def test_continuing_on_overlapping_rows_does_not_leak_targets(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=6000), "noise": rng.integers(700, size=6000).astype(str)}
    )
    y = frame["x"].to_numpy() + rng.normal(size=6000)
    first = GPUBoostRegressor(n_estimators=5).fit(frame[:2000], y[:2000])
    same, overlapping, halfway = (
        GPUBoostRegressor(n_estimators=n).fit(frame[begin:2000], y[begin:2000], init_model=first)
        for begin, n in ((0, 100), (1, 100), (1, 40))
    )
    errors = [np.std(model.predict(frame[2000:]) - y[2000:]) for model in (same, overlapping)]
    assert errors[1] < 1.03 * errors[0]
    halfway.save_model(tmp_path / "m")
    rest = GPUBoostRegressor(n_estimators=60).fit(
        frame[1:2000], y[1:2000], init_model=tmp_path / "m"
    )
    assert rest.fingerprint() == overlapping.fingerprint()


class Preempted(Exception):
    pass


@pytest.mark.parametrize(
    ("settings", "validated", "n_calls"),
    [
        ({"n_estimators": 20}, False, 11),
        ({"learning_rate": 0.5, "early_stopping_rounds": 9}, True, 11),
        ({"learning_rate": 0.5, "validation_fraction": 0.3}, False, 11),
        ({"learning_rate": 0.2, "validation_fraction": 0.3}, False, -5),
        ({"learning_rate": 0.2}, False, -5),
    ],
)
def test_a_checkpoint_resumes_to_the_same_model(tmp_path, settings, validated, n_calls):
    def fit(*callbacks):
        model = GPUBoostRegressor(callbacks=callbacks, **SAMPLING, **settings)
        return model.fit(FRAME[:400], Y[:400], eval_set=[(FRAME[400:], Y[400:])] * validated)

    straight, before, after = [], [], []
    expected = fit(straight.append)

    def preempt(report):
        before.append(report)
        if len(before) == n_calls % len(straight):
            raise Preempted

    with pytest.raises(Preempted):
        fit(Checkpoint(tmp_path / "c", rounds=3), preempt)
    resumed = fit(Checkpoint(tmp_path / "c", rounds=3), after.append)
    assert resumed.fingerprint() == expected.fingerprint()
    assert resumed.evals_result_ == expected.evals_result_
    assert len(before) + len(after) < len(straight) + 3


def test_a_checkpoint_of_another_job_is_refused(tmp_path):
    model = GPUBoostRegressor(n_estimators=4, callbacks=[Checkpoint(tmp_path / "c", seconds=0)])
    expected = model.fit(FRAME, Y).fingerprint()
    assert model.fit(FRAME, Y).fingerprint() == expected
    with pytest.raises(ValueError, match="not a checkpoint of this fit"):
        model.fit(FRAME, Y[::-1])
    for name in ("count", "shop"):
        with pytest.raises(ValueError, match="not a checkpoint of this fit"):
            model.fit(FRAME.assign(**{name: FRAME[name].to_numpy()[::-1]}), Y)
    with pytest.raises(ValueError, match="not a checkpoint of this fit"):
        model.set_params(max_depth=2).fit(FRAME, Y)


def test_a_checkpoint_moves_between_devices(cupy, tmp_path):
    model = GPUBoostRegressor(
        n_estimators=3, max_depth=2, callbacks=[Checkpoint(tmp_path / "c", rounds=2)]
    )
    expected = model.fit(FRAME, Y).fingerprint()
    assert model.set_params(device="cuda").fit(FRAME, Y).fingerprint() == expected


def test_ctrl_c_keeps_the_finished_rounds():
    def press_soon(report):
        if report.index == 3:
            threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()

    y = np.digitize(Y, [5, 7])
    model = GPUBoostClassifier(n_estimators=10**6, callbacks=[press_soon], **SAMPLING)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt, match="keeps its first"):
            model.fit(FRAME, y)
    finally:
        signal.signal(signal.SIGINT, handler)
    straight = GPUBoostClassifier(n_estimators=model.n_estimators_, **SAMPLING).fit(FRAME, y)
    assert model.fingerprint() == straight.fingerprint()


def test_cv_matches_scikit_learn(device):
    X, y = make_rows(300, 3, levels=4)
    model, folds = GPUBoostRegressor(n_estimators=2, max_depth=2, device=device), KFold(3)
    result = cv(model, X, y, cv=folds)
    expected = cross_val_predict(clone(model).set_params(device="cpu"), X, y, cv=folds)
    assert result.predictions == pytest.approx(expected)
    errors = np.sqrt(((expected - y) ** 2).reshape(3, -1).mean(axis=1))
    assert result.scores["rmse"].shape == (3, 2)
    assert result.scores["rmse"][:, -1] == pytest.approx(errors)


def test_cv_stops_on_the_mean_and_takes_any_splitter():
    result = cv(GPUBoostRegressor(learning_rate=0.3), FRAME, Y, cv=TimeSeriesSplit(4))
    assert result.best_params["n_estimators"] == result.scores["rmse"].mean(axis=0).argmin() + 1
    assert np.isnan(result.predictions).tolist() == [True] * 100 + [False] * 400
    grouped = cv(
        GPUBoostClassifier(n_estimators=2), FRAME, Y > 6, cv=GroupKFold(3), groups=FRAME["count"]
    )
    assert grouped.predictions.sum(axis=1) == pytest.approx(np.ones(500))


def test_cv_takes_a_numpy_count_and_returns_every_parameter():
    model = GPUBoostRegressor(objective="huber", n_estimators=5, early_stopping_rounds=2)
    plain, other = (cv(model, FRAME, Y, cv=count) for count in (3, np.int64(3)))
    assert (plain.predictions == other.predictions).all()
    assert GPUBoostRegressor(**plain.best_params).fit(FRAME, Y).objective == "huber"


def test_cv_scores_noise_at_chance():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {f"c{size}": rng.integers(size, size=6000).astype(str) for size in (30, 300, 3000)}
    )
    y = rng.integers(2, size=6000)
    result = cv(GPUBoostClassifier(n_estimators=30), frame, y)
    assert roc_auc_score(y, result.predictions[:, 1]) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("n_rows", [20, 200, 5000])
@pytest.mark.parametrize("seed", range(3))
def test_defaults_are_no_worse_than_a_constant_on_noise(n_rows, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows + 5000, 10)), rng.normal(size=n_rows + 5000)
    predicted = GPUBoostRegressor().fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:])
    ratio = ((predicted - y[n_rows:]) ** 2).mean() / ((y[:n_rows].mean() - y[n_rows:]) ** 2).mean()
    assert ratio < 1 + 0.6 / np.sqrt(n_rows)


def test_defaults_learn_from_twenty_rows():
    x = np.arange(20.0)[:, None]
    assert GPUBoostRegressor().fit(x, 3 * x[:, 0]).score(x, 3 * x[:, 0]) > 0.95
    assert GPUBoostClassifier().fit(x, x[:, 0] > 9).score(x, x[:, 0] > 9) == 1


def test_a_checkpoint_knows_of_exposure_and_target_names(tmp_path):
    def saved(name, y, objective=None, **fields):
        saving = [Checkpoint(tmp_path / name, rounds=1)]
        model = GPUBoostRegressor(n_estimators=1, objective=objective, callbacks=saving)
        assert model.fit(FRAME, y, **fields).metadata_ == {}
        return load_model(tmp_path / name)

    with pytest.raises(ValueError, match="trained with exposure"):
        saved("rates", Y**2, "poisson", exposure=2).score(FRAME, Y**2)
    assert saved("pair", pd.DataFrame({"p": Y, "q": -Y}))._state.target_names == ("p", "q")


def test_each_checkpoint_is_read_once_and_answers_for_itself(tmp_path):
    new, old = (Checkpoint(tmp_path / name, rounds=1) for name in ("new", "old"))
    model = GPUBoostRegressor(n_estimators=1, callbacks=[old]).fit(FRAME, Y)
    with mock.patch.object(state, "read_model", wraps=state.read_model) as read:
        model.fit(FRAME, Y)
    assert read.call_count == 1
    with pytest.raises(ValueError, match="old is not a checkpoint of this fit"):
        model.set_params(callbacks=[new, old]).fit(FRAME, -Y)
