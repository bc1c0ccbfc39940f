"""Custom losses, metrics and callbacks."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy import expm1
from sklearn import metrics

import gpuboost
from gpuboost import GPUBoostClassifier, GPUBoostRegressor, exp, load_model, log, scalar_loss
from gpuboost.arrays import to_host
from gpuboost.kernels.formulas import offered
from tests.support.tables import make_rows

X, Y = make_rows(400, 3)
SMALL = {"n_estimators": 2, "max_depth": 2}
FACTOR = 1.0


def sigmoid(score):
    return 1.0 / (1.0 + gpuboost.exp(-score))


def logistic(y, score):
    p = sigmoid(score)
    return p - y, p * (1.0 - p)


def scaled(y, score):
    return FACTOR * (score - y), 1


@pytest.mark.parametrize("loss", [logistic, scalar_loss(logistic)], ids=["arrays", "scalar"])
def test_a_custom_loss_gives_the_built_in_model(device, loss, tmp_path):
    expected = GPUBoostClassifier(base_score=0.5, **SMALL).fit(X, Y > 0).fingerprint()
    GPUBoostClassifier(objective=loss, device=device, **SMALL).fit(X, Y > 0).save_model(
        tmp_path / "m"
    )
    assert load_model(tmp_path / "m").fingerprint() == expected


def test_a_scalar_loss_sees_todays_globals_and_closures(monkeypatch):
    def weighted(factor):
        return scalar_loss(lambda y, score: (factor * exp(log(1.0)) * (score - y), 1.0))

    model = GPUBoostRegressor(objective=scalar_loss(scaled), n_estimators=1)
    once = model.fit(X, Y).predict(X)
    monkeypatch.setitem(globals(), "FACTOR", 2.0)
    assert (model.fit(X, Y).predict(X) == 2 * once).all()
    assert (model.set_params(objective=weighted(4.0)).fit(X, Y).predict(X) == 4 * once).all()


def test_an_array_loss_gets_a_column_for_each_class():
    def softmax(y, scores):
        p = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        return p - np.eye(3)[y], abs(p - np.eye(3)[y])

    y = np.digitize(Y, [-1, 1])
    fits = [
        GPUBoostClassifier(**settings, **SMALL).fit(X, y, np.arange(400)).predict_proba(X)
        for settings in ({"objective": softmax}, {"base_score": 0.5})
    ]
    assert fits[0] == pytest.approx(fits[1])


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, s: (s * np.nan, np.ones_like(s)), "NaN"),
        (scalar_loss(lambda y, s: (1 / (s - s), 1.0)), "NaN or beyond"),
        (lambda y, s: (s - y, -1.0), "negative hessian"),
        (lambda y, s: (s[1:], s[1:]), "shape"),
        (lambda y, s: s, "two arrays"),
    ],
)
def test_a_faulty_loss_is_named(loss, message):
    with pytest.raises(ValueError, match=message):
        GPUBoostRegressor(objective=loss, **SMALL).fit(X, Y)


def test_exported_exp_and_log(cupy):
    values = np.array([[0, 1e-310, 0.3], [7, np.inf, -1]])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(log(values), np.log(values), rtol=1e-15)
    assert exp(values[0]).tolist() == [exp(value) for value in values[0]]
    np.testing.assert_array_equal(log(cupy.asarray(values)).get(), log(values))


def test_custom_metrics(device):
    def brier(y, p):
        return metrics.brier_score_loss(to_host(y), to_host(p))

    def hit_score(y, p):
        return float(((p > 0.5) == y).sum())

    model = GPUBoostClassifier(
        eval_metric=[brier, hit_score], early_stopping_rounds=5, device=device, **SMALL
    )
    history = model.fit(X, Y > 0, eval_set=[(X, Y > 0)]).evals_result_["validation_0"]
    assert model.best_iteration_ == np.argmax(history["hit_score"])
    assert history["brier"][model.best_iteration_] == brier(Y > 0, model.predict_proba(X)[:, 1])


def test_a_callback_sees_each_round_and_can_stop():
    seen = []

    def watch(report):
        seen.append(
            (report.index, report.metrics["validation_0", "rmse"], report.model().n_estimators_)
        )
        return report.index == 2

    model = GPUBoostRegressor(n_estimators=50, callbacks=[watch]).fit(X, Y, eval_set=[(X, Y)])
    assert seen == list(
        zip(range(3), model.evals_result_["validation_0"]["rmse"], [1, 2, 3], strict=True)
    )
    assert model.fingerprint() == GPUBoostRegressor(n_estimators=3).fit(X, Y).fingerprint()


def with_numpy(y, score):
    error = score - y
    gradient = (
        np.sign(error) * np.log1p(np.abs(error)) + np.tanh(error) + expm1(np.minimum(error, 1))
    )
    return gradient, np.sqrt(1 + np.square(error)) + np.clip(np.exp(-error), 0.1, np.pi)


def test_a_scalar_loss_may_use_numpy(cupy):
    model = GPUBoostRegressor(objective=scalar_loss(with_numpy), **SMALL)
    expected = model.fit(X, Y).fingerprint()
    assert model.set_params(device="cuda").fit(X, Y).fingerprint() == expected
    on_arrays = GPUBoostRegressor(objective=with_numpy, **SMALL).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), on_arrays.predict(X), rtol=1e-12)


@pytest.mark.parametrize("name", sorted(offered.BY_NAME))
def test_stand_ins_agree_with_numpy(name):
    values = [0.0, 1e-300, 1e-9, 0.3, 1.0, 40.0, 709.5, 800.0, np.inf, np.nan]
    values += [-value for value in values]
    function = offered.BY_NAME[name]
    for arguments in product(np.array(values), repeat=function.__code__.co_argcount):
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(*arguments)
            if not (name == "sqrt" and arguments[0] < 0):  # only Python's own raises
                assert function(*arguments) == pytest.approx(expected, 1e-14, 1e-305, nan_ok=True)


def test_what_a_gpu_could_not_compile_is_refused_on_the_cpu_too():
    loss = scalar_loss(lambda y, score: (np.sinc(score) - y, 1.0))
    with pytest.raises(TypeError, match=r"numpy\.sinc"):
        GPUBoostRegressor(objective=loss, device="cpu").fit(X, Y)


def checked(y):
    if y < -100:
        raise ArithmeticError
    return y


def guarded(y, score):
    if y > 100:
        raise ValueError("too large")
    return score - checked(y), 1


@pytest.mark.parametrize("outlier", [1000, -1000])
def test_a_scalar_loss_that_raises_is_an_error(device, outlier):
    model = GPUBoostRegressor(objective=scalar_loss(guarded), device=device, **SMALL)
    expected = GPUBoostRegressor(base_score=0, **SMALL).fit(X, Y).fingerprint()
    assert model.fit(X, Y).fingerprint() == expected
    with pytest.raises(ValueError, match="raised an exception"):
        model.fit(X, np.append(Y[1:], outlier))


@scalar_loss
def decorated(y, score):
    return FACTOR * (score - y), 1


@pytest.mark.parametrize("loss", [decorated, scalar_loss(scaled)], ids=["decorated", "wrapped"])
def test_a_scalar_loss_pickles(loss):
    model = GPUBoostRegressor(objective=loss, **SMALL).fit(X, Y)
    for _ in range(2):
        twin = pickle.loads(pickle.dumps(model))
        assert twin.objective == loss
    assert twin.fit(X, Y).fingerprint() == model.fingerprint()
