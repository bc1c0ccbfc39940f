"""Choosing the rounds by a custom loss or a custom metric."""

from functools import partial

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn import metrics

from gpuboost import (
    Checkpoint,
    GPUBoostClassifier,
    GPUBoostRanker,
    GPUBoostRegressor,
    cv,
    exp,
    load_model,
)
from tests.support.tables import make_rows

X, Y = make_rows(900, 3)
COUNTS = np.random.default_rng(0).poisson(0.2 * np.exp(Y / 2))
CLASSES = np.digitize(Y, [-1, 1])
WEIGHTS = np.linspace(0, 2, 300)


def log_linear(y, score):
    return exp(score) - y, exp(score)


def fit(model, y, **options):
    return model.fit(X[:600], y[:600], eval_set=[(X[600:], y[600:])], **options)


def test_the_recorded_change_is_that_of_the_true_loss():
    model = GPUBoostRegressor(objective=log_linear, learning_rate=0.3)
    fit(model, COUNTS, sample_weight_eval_set=[WEIGHTS])
    recorded = model.evals_result_["validation_0"]["objective"]
    model.set_params(n_estimators=len(recorded), **model.defaults_)
    n_kept, stages = model.n_estimators_, fit(model, COUNTS).staged_predict(X[600:])
    losses = [np.average(np.exp(s) - COUNTS[600:] * s, weights=WEIGHTS) - 1 for s in stages]
    assert recorded == pytest.approx(losses, abs=1e-5)
    assert n_kept == np.argmin(losses) + 1 > 3


def test_a_loss_of_several_scores_is_integrated():
    def cross_entropy(y, scores):
        return softmax(scores, 1) - np.eye(3)[y], np.full(scores.shape, 0.5)

    model = GPUBoostClassifier(objective=cross_entropy, n_estimators=4, eval_metric="objective")
    scores = fit(model, CLASSES).decision_function(X[600:])
    loss = -log_softmax(scores, 1)[np.arange(300), CLASSES[600:]].mean()
    assert model.evals_result_["validation_0"]["objective"][-1] == pytest.approx(loss - np.log(3))


def test_held_out_rows_cv_and_out_of_bag_go_by_the_loss():
    model = GPUBoostRegressor(objective=log_linear, learning_rate=0.2, oob_score=True)
    curve = model.fit(X, COUNTS).evals_result_["holdout"]["objective"]
    assert model.n_estimators_ == np.argmin(curve) + 1 > 5
    left_out = np.setdiff1d(np.arange(900), model.sampled_rows(0))
    first = next(model.staged_predict(X[left_out]))
    fall = 1 - np.mean(np.exp(first) - COUNTS[left_out] * first)
    assert model.oob_improvement_[0] == pytest.approx(fall, abs=1e-6)
    result = cv(model.set_params(oob_score=False), X, COUNTS, cv=3)
    assert result.best_params["n_estimators"] == result.scores["objective"].mean(0).argmin() + 1 > 5


def test_the_change_is_the_same_after_resuming_on_a_gpu(cupy, tmp_path):
    model = GPUBoostRegressor(
        objective=log_linear, n_estimators=3, max_depth=2, early_stopping_rounds=5
    )
    model.set_params(callbacks=[Checkpoint(tmp_path / "c", rounds=2)])
    expected = fit(model, COUNTS).evals_result_
    assert fit(model.set_params(device="cuda"), COUNTS).evals_result_ == expected


def negated(metric):
    return lambda y, predicted: -metric(y, predicted)


def accuracy(y, chances):
    return np.mean(chances.argmax(axis=1) == y)


def deviance_of_scores(y, scores):
    return np.mean(np.exp(scores) - y * scores)


@pytest.mark.parametrize("is_negated", [False, True])
@pytest.mark.parametrize(
    ("estimator", "y", "metric", "is_higher_better"),
    [
        (GPUBoostClassifier, Y > 0, metrics.brier_score_loss, False),
        (GPUBoostClassifier, Y > 0, lambda y, p: metrics.f1_score(y, p > 0.5), True),
        (GPUBoostClassifier, CLASSES, accuracy, True),
        (GPUBoostClassifier, np.c_[Y > 0, Y > 1], metrics.average_precision_score, True),
        (GPUBoostRegressor, Y, lambda y, p: np.corrcoef(y, p)[0, 1], True),
        (GPUBoostRegressor, Y, partial(metrics.mean_pinball_loss, alpha=0.95), False),
        (GPUBoostRegressor, Y, lambda y, p: round(abs(np.mean(p - y)), 9), False),
        (GPUBoostRegressor, np.c_[Y, -Y], metrics.r2_score, True),
        (
            partial(GPUBoostRegressor, objective="poisson"),
            COUNTS,
            metrics.mean_poisson_deviance,
            False,
        ),
        (
            partial(GPUBoostRegressor, objective=log_linear, max_delta_step=1),
            900 * COUNTS,
            deviance_of_scores,
            False,
        ),
    ],
)
def test_a_metric_stops_in_its_own_direction(estimator, y, metric, is_higher_better, is_negated):
    metric = negated(metric) if is_negated else metric
    model = fit(estimator(eval_metric=metric, n_estimators=6, early_stopping_rounds=6), y)
    [curve] = model.evals_result_["validation_0"].values()
    assert np.argmax(curve) != np.argmin(curve)
    assert model.best_iteration_ == (np.argmax if is_higher_better != is_negated else np.argmin)(
        curve
    )


def test_a_rankers_metric_has_its_direction_in_a_saved_plot(tmp_path):
    from gpuboost.plots import plot_learning_curves  # the tests for a card load without it

    def agreement(y, scores):
        return np.corrcoef(y, scores)[0, 1]

    model = GPUBoostRanker(eval_metric=agreement, n_estimators=8, early_stopping_rounds=8)
    model.set_params(max_depth=1, learning_rate=0.5)
    fit(model, CLASSES, qid=np.arange(600) % 20, eval_qid=[np.arange(300) % 10])
    assert model.best_iteration_ == np.argmax(model.evals_result_["validation_0"]["agreement"]) > 0
    model.save_model(tmp_path / "m")
    legend = plot_learning_curves(load_model(tmp_path / "m")).get_legend()
    assert legend.get_texts()[-1].get_text() == f"best round: {model.best_iteration_}"


def test_a_stated_direction_wins_and_an_unknown_one_is_asked_for():
    error = negated(negated(metrics.mean_squared_error))
    error.higher_is_better = True
    model = GPUBoostRegressor(eval_metric=error, n_estimators=5, early_stopping_rounds=5)
    assert fit(model, Y).n_estimators_ == 1
    with pytest.raises(ValueError, match="higher_is_better"):
        fit(model.set_params(eval_metric=lambda y, p: 1.0), Y)
    assert fit(model.set_params(early_stopping_rounds=None), Y).n_estimators_ == 5


def test_a_loss_that_is_tied_to_the_training_rows_says_what_to_do():
    model = GPUBoostRegressor(objective=lambda y, score: (score - Y[:600], 1.0), n_estimators=3)
    expected = fit(model, Y).fingerprint()
    with pytest.raises(ValueError, match="set eval_metric"):
        fit(model.set_params(early_stopping_rounds=3), Y)
    assert fit(model.set_params(eval_metric="rmse"), Y).fingerprint() == expected
