"""Each loss against finite differences and against scikit-learn."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn import ensemble, metrics

from gpuboost import GPUBoostClassifier, GPUBoostRegressor
from gpuboost.kernels.formulas import losses
from gpuboost.kernels.layout import Rows
from tests.support.outcomes import outcome
from tests.support.tables import make_rows, raw_scores

X, Y = make_rows(600, 3, levels=20, missing=0)
AMOUNTS = np.exp(Y / 2) * np.random.default_rng(0).gamma(4, size=600)
WEIGHTS = np.random.default_rng(1).integers(1, 4, 600)
ONE_TREE = {"n_estimators": 1, "learning_rate": 1, "max_depth": 2}


def half_deviance(power):
    return lambda y, s: metrics.mean_tweedie_deviance([y], [np.exp(s)], power=power) / 2


@pytest.mark.parametrize(
    ("derivatives", "loss", "target", "power", "has_hessian"),
    [
        (losses.squared_error_derivatives, lambda y, s: (y - s) ** 2 / 2, 1.3, 0, True),
        (
            losses.quantile_derivatives,
            lambda y, s: 2 * metrics.mean_pinball_loss([y], [s], alpha=0.8),
            0.1,
            0,
            False,
        ),
        (losses.huber_derivatives, lambda y, s: special.huber(0.7, y - s), 0.1, 0, False),
        *[(losses.tweedie_derivatives, half_deviance(p), 2.5, p, True) for p in (1, 1.3, 2)],
        *[
            (losses.binary_derivatives, lambda y, s: np.logaddexp(0, s) - y * s, y, 0, True)
            for y in (0, 1)
        ],
        *[
            (losses.exponential_derivatives, lambda y, s: np.exp((1 - 2 * y) * s), y, 0, True)
            for y in (0, 1)
        ],
    ],
)
def test_derivatives_match_finite_differences(derivatives, loss, target, power, has_hessian):
    for score in (-2.0, -0.3, 0.4, 1.7):
        below, at, above = (loss(target, score + step) for step in (-1e-4, 0, 1e-4))
        gradient, hessian = derivatives(
            Rows([score], [target], [], [power, 0.7, 0, 0.8], 1, 1, 0), 0, 0
        )
        assert gradient == pytest.approx((above - below) / 2e-4, rel=1e-6)
        assert hessian == pytest.approx(
            (above - 2 * at + below) / 1e-8 if has_hessian else 1, rel=1e-4
        )


@pytest.mark.parametrize("name", ["poisson", "gamma"])
def test_log_link_losses_match_scikit_learn(name):
    shared = {"max_depth": 3, "learning_rate": 0.2}
    peer = ensemble.HistGradientBoostingRegressor(
        loss=name, max_iter=5, min_samples_leaf=1, l2_regularization=1, **shared
    ).fit(X, AMOUNTS)
    model = GPUBoostRegressor(
        objective=name, n_estimators=5, max_delta_step=0, min_child_weight=1e-3, **shared
    )
    ratios = model.fit(X, AMOUNTS).predict(X) / peer.predict(X)
    assert ratios == pytest.approx(np.full(600, ratios.mean()), rel=1e-4)  # totals are corrected


def test_exponential_stumps_match_scikit_learn():
    shared = {"n_estimators": 1, "max_depth": 1, "learning_rate": 0.5}
    labels = np.median(Y) < Y
    peer = ensemble.GradientBoostingClassifier(loss="exponential", **shared).fit(X, labels)
    model = GPUBoostClassifier(objective="exponential", reg_lambda=0, **shared).fit(X, labels)
    assert model.predict_proba(X) == pytest.approx(peer.predict_proba(X))


@pytest.mark.parametrize("alpha", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("n_rows", [30, 600])
def test_leaves_are_weighted_quantiles_of_their_sampled_rows(device, alpha, n_rows):
    model = GPUBoostRegressor(
        objective="quantile", quantile_alpha=alpha, subsample=0.7, device=device, **ONE_TREE
    )
    model.fit(X[:n_rows], Y[:n_rows], WEIGHTS[:n_rows] + 0.01 * Y[:n_rows] ** 2)
    rows = model.sampled_rows(0)
    leaves, weights = model.apply(X[rows])[:, 0], WEIGHTS[rows] + 0.01 * Y[rows] ** 2
    for leaf in np.unique(leaves):
        inside = leaves == leaf
        expected = np.quantile(
            Y[rows][inside], alpha, weights=weights[inside], method="inverted_cdf"
        )
        assert model.predict(X[rows][inside])[0] == pytest.approx(expected, abs=1e-5)


def test_a_median_of_many_rows():
    y = np.random.default_rng(0).standard_cauchy(20_001)
    model = GPUBoostRegressor(objective="absolute_error", **ONE_TREE).fit(np.zeros((20_001, 1)), y)
    assert model.predict([[0]]) == pytest.approx(np.median(y), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "loss"), [("huber", special.huber), ("reg:pseudohubererror", special.pseudo_huber)]
)
def test_huber_leaves_minimise_the_loss(device, name, loss):
    y = 100 * np.sign(Y) + AMOUNTS
    model = GPUBoostRegressor(objective=name, huber_slope=3, device=device, **ONE_TREE).fit(X, y)
    leaves, predicted = model.apply(X)[:, 0], model.predict(X)
    best = sum(
        optimize.minimize_scalar(lambda v, part=y[leaves == leaf]: loss(3, part - v).sum()).fun
        for leaf in np.unique(leaves)
    )
    assert loss(3, y - predicted).sum() == pytest.approx(best, rel=1e-4)


def test_quantiles_cover_and_never_cross():
    rows, y = make_rows(6000, 3)
    alphas = [0.9, 0.1, 0.5, 0.52]
    model = GPUBoostRegressor(
        objective="quantile", quantile_alpha=alphas, n_estimators=60, max_depth=3
    )
    predicted = model.fit(rows[:4000], y[:4000]).predict(rows[4000:])
    assert (y[4000:, None] <= predicted).mean(axis=0) == pytest.approx(alphas, abs=0.04)
    assert (np.diff(model.raw_scores(rows)[:, 2:]) < 0).any()
    assert (np.diff(predicted[:, [1, 2, 3, 0]]) >= 0).all()


@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie"])
def test_exposure_scales_predictions_and_totals_agree(device, name):
    exposure = np.random.default_rng(0).uniform(0.1, 2, 600)
    y = AMOUNTS**2 * exposure
    model = GPUBoostRegressor(objective=name, n_estimators=2, max_depth=2, device=device)
    model.fit(X, y, WEIGHTS, exposure=exposure)
    assert (
        model.predict(X, exposure=2 * exposure) == 2 * model.predict(X, exposure=exposure)
    ).all()
    assert (model.predict(X) == model.predict(X, exposure=np.ones(600))).all()
    assert WEIGHTS @ model.predict(X, exposure=exposure) == pytest.approx(WEIGHTS @ y, rel=1e-10)


def test_exposure_is_learned_as_a_rate():
    rng = np.random.default_rng(0)
    group, exposure = np.arange(20_000) % 2, rng.uniform(0, 1, 20_000)
    exposure *= np.where(group, 0.2, 1)
    counts = rng.poisson(np.where(group, 3, 1) * exposure)
    model = GPUBoostRegressor(objective="poisson").fit(group[:, None], counts, exposure=exposure)
    assert model.predict([[0], [1]]) == pytest.approx([1, 3], rel=0.06)


CASES = {
    "squared_error": (GPUBoostRegressor, Y),
    "absolute_error": (GPUBoostRegressor, Y),
    "huber": (GPUBoostRegressor, Y),
    "quantile": (GPUBoostRegressor, Y),
    "poisson": (GPUBoostRegressor, AMOUNTS.round()),
    "gamma": (GPUBoostRegressor, AMOUNTS),
    "tweedie": (GPUBoostRegressor, AMOUNTS * (Y > 0)),
    "log_loss": (GPUBoostClassifier, Y > 0),
    "exponential": (GPUBoostClassifier, Y > 0),
}


@pytest.mark.parametrize("name", [*CASES, "multi:softprob"])
def test_a_base_margin_carries_on_from_another_model(name):
    estimator, y = CASES.get(name, (GPUBoostClassifier, np.digitize(Y, [-1, 1])))
    first, both = (estimator(objective=name, n_estimators=n).fit(X, y) for n in (2, 4))
    margin = raw_scores(first, X) - first._fitted.model.correction
    second = estimator(objective=name, n_estimators=2).fit(X, y, base_margin=margin)
    assert np.median(abs(raw_scores(second, X, base_margin=margin) - raw_scores(both, X))) < 0.01


@pytest.mark.parametrize("name", CASES)
def test_every_loss_is_the_same_on_the_gpu(cupy, name):
    estimator, y = CASES[name]
    case = estimator(objective=name, n_estimators=2, max_depth=2, subsample=0.8), X, y, WEIGHTS
    assert outcome(*case, device="cuda") == outcome(*case, device="cpu")


@pytest.mark.parametrize("name", ["gamma", "tweedie", "absolute_error"])
def test_default_quality_does_not_depend_on_units(name):
    y = CASES[name][1]
    small, large = (
        GPUBoostRegressor(objective=name).fit(X, y * unit).predict(X) / unit
        for unit in (1e-8, 1e12)
    )
    assert abs(small - y).mean() == pytest.approx(abs(large - y).mean(), rel=0.05)


def test_regression_metrics_match_other_libraries(device):
    y, exposure = AMOUNTS.round() + 1, 1 + X[:, 0] ** 2
    oracles = {
        "rmse": lambda m: metrics.root_mean_squared_error(y, m),
        "quantile": lambda m: metrics.mean_pinball_loss(y, m),
        "huber": lambda m: special.huber(1, y - m).mean(),
        "mphe": lambda m: special.pseudo_huber(1, y - m).mean(),
        "poisson-deviance": lambda m: metrics.mean_poisson_deviance(y, m),
        "gamma-deviance": lambda m: metrics.mean_gamma_deviance(y, m),
        "tweedie-deviance@1.2": lambda m: metrics.mean_tweedie_deviance(y, m, power=1.2),
        "poisson-nloglik": lambda m: -stats.poisson.logpmf(y, m).mean(),
        "gamma-nloglik": lambda m: -stats.expon.logpdf(y, scale=m).mean(),
    }
    model = GPUBoostRegressor(
        objective="poisson", eval_metric=list(oracles), device=device, **ONE_TREE
    )
    model.fit(X, y, exposure=exposure, eval_set=[(X, y)], exposure_eval_set=[exposure])
    means = model.predict(X, exposure=exposure) / np.exp(model._fitted.model.correction)
    found = {name: scores[0] for name, scores in model.evals_result_["validation_0"].items()}
    assert found == pytest.approx({name: oracle(means) for name, oracle in oracles.items()})


@pytest.mark.parametrize("n_classes", [2, 3])
def test_areas_match_scikit_learn_with_ties_and_weights(device, n_classes):
    y = np.digitize(Y, [0, 1][: n_classes - 1])
    model = GPUBoostClassifier(eval_metric=["auc", "aucpr"], device=device, **ONE_TREE)
    model.fit(X, y, eval_set=[(X, y)], sample_weight_eval_set=[WEIGHTS])
    first = 1 if n_classes == 2 else 0
    pair = np.eye(n_classes)[y][:, first:], model.predict_proba(X)[:, first:]
    oracles = metrics.roc_auc_score, metrics.average_precision_score
    expected = [oracle(*pair, sample_weight=WEIGHTS) for oracle in oracles]
    assert [s[0] for s in model.evals_result_["validation_0"].values()] == pytest.approx(expected)


def test_stopping_on_auc_keeps_the_highest():
    model = GPUBoostClassifier(eval_metric="auc").fit(
        X[:400], Y[:400] > 0, eval_set=[(X[400:], Y[400:] > 0)]
    )
    areas = model.evals_result_["validation_0"]["auc"]
    assert model.best_iteration_ == np.argmax(areas) > 0


@pytest.mark.parametrize("metric", ["error", "auc"])
def test_a_flat_metric_does_not_stop_a_slow_fit(metric):
    rows = np.random.default_rng(0).normal(size=(2000, 3))
    model = GPUBoostClassifier(eval_metric=metric).fit(rows, rows[:, 0] > 2)
    assert model.predict(rows[rows[:, 0] > 2.1]).all()


@pytest.mark.parametrize("name", ["poisson", "tweedie"])
def test_tiny_amounts_are_learned_with_plain_defaults(name):
    model = GPUBoostRegressor(objective=name, n_estimators=60)
    assert model.fit(X, AMOUNTS * 1e-8).score(X, AMOUNTS * 1e-8) > 0.5


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"objective": "gamma"}, {"y": AMOUNTS * (Y > 0)}, "needs positive targets"),
        ({"objective": "poisson"}, {"y": Y}, "targets of 0 or more"),
        ({"objective": "poisson"}, {"exposure": np.zeros(600)}, "exposure holds 0.0 in row 0"),
        (
            {"objective": "poisson"},
            {"exposure": WEIGHTS, "eval_set": [(X, AMOUNTS)]},
            "exposure_eval_set",
        ),
        ({}, {"exposure": WEIGHTS}, "exposure needs the objective"),
        ({}, {"qid": WEIGHTS}, "qid has no effect"),
        ({}, {"base_margin": np.zeros((600, 2))}, "base_margin has 2 column"),
        ({"quantile_alpha": 0.9}, {}, "no effect without objective='quantile'"),
        ({"objective": "quantile"}, {"y": X}, "y has 3 column"),
        ({"class_weight": "balanced"}, {}, "class_weight has no effect"),
    ],
)
def test_errors(parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        GPUBoostRegressor(**parameters).fit(**{"X": X, "y": AMOUNTS, **arguments})
