"""Several outputs, forests, class weights and gradient-based sampling."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, r2_score

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, evaluate, load_model
from tests.support.outcomes import outcome
from tests.support.tables import make_rows, raw_scores

X, Y = make_rows(800, 4, missing=0, levels=30)
SEVERAL = np.column_stack([Y, X[:, 1] * X[:, 2], -3 * X[:, 3]])
FLAGS = np.where(np.random.default_rng(0).random(SEVERAL.shape) < 0.3, np.nan, SEVERAL > 0)
CLASSES = np.digitize(Y, [-1, 0, 1])
VECTOR = {"multi_strategy": "multi_output_tree"}


def test_separate_trees_are_separate_models():
    settings = {"n_estimators": 3, "max_depth": 2, "min_child_weight": 5, "base_score": 0.5}
    quantities = GPUBoostRegressor(**settings).fit(X, SEVERAL).predict(X)
    labels = GPUBoostClassifier(**settings).fit(X, FLAGS).predict_proba(X)
    for output, (quantity, flags) in enumerate(zip(SEVERAL.T, FLAGS.T, strict=True)):
        assert quantities[:, output] == pytest.approx(
            GPUBoostRegressor(**settings).fit(X, quantity).predict(X)
        )
        known = ~np.isnan(flags)
        alone = GPUBoostClassifier(**settings).fit(X[known], flags[known]).predict_proba(X[known])
        assert labels[known, output] == pytest.approx(alone[:, 1])


def test_multilabel_metrics_skip_missing_cells():
    model = GPUBoostClassifier(n_estimators=3).fit(X, FLAGS, eval_set=[(X, FLAGS)])
    known = ~np.isnan(FLAGS)
    expected = log_loss(FLAGS[known], model.predict_proba(X)[known])
    assert model.evals_result_["validation_0"]["logloss"][-1] == pytest.approx(expected)
    assert (model.predict(X) == (model.predict_proba(X) > 0.5)).all()
    with pytest.raises(ValueError, match="multi-label, and holds only 0, 1 and missing"):
        model.fit(X, SEVERAL)


def test_vector_leaves_hold_each_outputs_mean(device):
    model = GPUBoostRegressor(
        n_estimators=1, learning_rate=1, reg_lambda=0, max_depth=2, device=device, **VECTOR
    )
    leaves = model.fit(X, SEVERAL).apply(X)
    assert leaves.shape == (800, 1)
    expected = np.array([SEVERAL[leaves[:, 0] == leaf].mean(axis=0) for leaf in leaves[:, 0]])
    assert model.predict(X) == pytest.approx(expected)


def test_vector_leaves_learn_many_classes_and_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(100, size=6000)
    rows = 2 * rng.normal(size=(100, 8))[y] + rng.normal(size=(6000, 8))
    model = GPUBoostClassifier(n_estimators=80, learning_rate=0.3, **VECTOR).fit(
        rows[:5000], y[:5000]
    )
    assert model.score(rows[5000:], y[5000:]) > 0.8
    model.save_model(tmp_path / "m")
    assert (raw_scores(load_model(tmp_path / "m"), rows) == raw_scores(model, rows)).all()


@pytest.mark.parametrize(
    ("estimator", "y", "settings"),
    [
        (GPUBoostRegressor, SEVERAL, {"objective": "absolute_error", **VECTOR}),
        (GPUBoostClassifier, FLAGS, {"eval_metric": "auc"}),
        (GPUBoostClassifier, FLAGS, VECTOR),
        (
            GPUBoostClassifier,
            CLASSES,
            {"subsample": 0.3, "sampling_method": "gradient_based", **VECTOR},
        ),
        (
            GPUBoostClassifier,
            Y > 0,
            {"num_parallel_tree": 3, "subsample": 0.5, "class_weight": "balanced"},
        ),
        (GPUBoostRegressor, Y, {"subsample": 0.5, "oob_score": True}),
    ],
)
def test_the_gpu_agrees(cupy, estimator, y, settings):
    case = estimator(n_estimators=2, max_depth=2, **settings), X, y, None
    assert outcome(*case, device="cuda") == outcome(*case, device="cpu")


def test_a_forest_is_the_mean_of_trees_on_its_samples():
    settings = {"n_estimators": 1, "learning_rate": 1, "max_depth": 2, "min_child_weight": 20}
    forest = GPUBoostRegressor(num_parallel_tree=4, subsample=0.6, **settings).fit(X, Y)
    samples = [forest.sampled_rows(0, tree) for tree in range(4)]
    trees = [
        GPUBoostRegressor(sampling_method=lambda *_, s=s: s, **settings).fit(X, Y) for s in samples
    ]
    assert len({sample.tobytes() for sample in samples}) == 4
    assert forest.predict(X) == pytest.approx(np.mean([tree.predict(X) for tree in trees], axis=0))


def test_class_weights_are_sample_weights():
    y = np.where(Y > 1, "rare", "common")
    expected = GPUBoostClassifier(n_estimators=3).fit(X, y, np.where(Y > 1, 4, 1)).fingerprint()
    for settings in {"class_weight": {"rare": 4}}, {"scale_pos_weight": 4}:
        assert GPUBoostClassifier(n_estimators=3, **settings).fit(X, y).fingerprint() == expected
    balanced = GPUBoostClassifier(n_estimators=1, class_weight="balanced").fit(0 * X, CLASSES)
    assert balanced.predict_proba(X[:1])[0] == pytest.approx([0.25] * 4)
    with pytest.raises(ValueError, match="class_weight gives 'Rare'"):
        GPUBoostClassifier(class_weight={"Rare": 4}).fit(X, y)


def test_gradient_based_sampling_is_unbiased_and_favours_large_gradients():
    y, n_rounds = np.exp(Y), 1500
    model = GPUBoostRegressor(
        n_estimators=n_rounds, learning_rate=2.0**-60, reg_lambda=0, base_score=0, subsample=0.2
    ).set_params(sampling_method="gradient_based")
    nodes = model.fit(np.zeros((800, 1)), y).trees_to_dataframe()
    assert nodes["cover"].mean() == pytest.approx(800, rel=0.01)
    assert (nodes["value"] * nodes["cover"]).mean() * 2.0**60 == pytest.approx(y.sum(), rel=0.005)
    shares = (
        np.bincount(np.concatenate([model.sampled_rows(r) for r in range(n_rounds)])) / n_rounds
    )
    assert shares.mean() == pytest.approx(0.2, rel=0.01)
    assert shares[y.argmax()] == 1
    assert shares[y.argmin()] == pytest.approx(0.02, abs=0.012)


def test_an_empty_sample_adds_nothing():
    model = GPUBoostRegressor(n_estimators=30, subsample=0.01, sampling_method="gradient_based")
    nodes = model.fit(X[:20], Y[:20]).trees_to_dataframe().query("cover == 0")
    assert len(nodes) > 10
    assert (nodes["value"] == 0).all()


def test_out_of_bag_improvement():
    model = GPUBoostRegressor(n_estimators=4, subsample=0.6, oob_score=True).fit(X, Y)
    stages = [np.full(800, Y.mean()), *model.staged_predict(X)]
    for index, improvement in enumerate(model.oob_improvement_):
        left_out = np.setdiff1d(np.arange(800), model.sampled_rows(index))
        before, after = (
            np.sqrt(((s - Y)[left_out] ** 2).mean()) for s in stages[index : index + 2]
        )
        assert improvement == pytest.approx(before - after)


GAPPED = np.where(np.arange(2 * len(Y)).reshape(-1, 2) % 5 == 0, np.nan, np.c_[Y, Y**2])


@pytest.mark.parametrize("objective", ["squared_error", "absolute_error", "huber"])
def test_a_missing_quantity_is_a_row_of_no_weight(objective):
    rows, model = np.round(X), GPUBoostRegressor(objective=objective, n_estimators=3, max_depth=2)
    predicted = model.fit(rows, GAPPED).predict(rows)
    score, errors, scores = model.score(rows, GAPPED), evaluate(model, rows, GAPPED), []
    for y, own in zip(GAPPED.T, predicted.T, strict=True):
        known = ~np.isnan(y)
        assert model.fit(rows, np.nan_to_num(y), known).predict(rows) == pytest.approx(own)
        scores.append(r2_score(y[known], own[known]))
    assert score == pytest.approx(np.mean(scores))
    assert errors["mae"] == pytest.approx(np.nanmean(abs(predicted - GAPPED)))
    with pytest.raises(ValueError, match="column 1 is missing in every row"):
        model.fit(rows, GAPPED * [1, np.nan])


@pytest.mark.parametrize("objective", ["squared_error", "huber"])
def test_the_gpu_skips_missing_quantities(cupy, objective):
    model = GPUBoostRegressor(objective=objective, n_estimators=1, max_depth=2)
    expected = model.fit(X[:200], GAPPED[:200]).fingerprint()
    assert model.set_params(device="cuda").fit(X[:200], GAPPED[:200]).fingerprint() == expected


def test_score_skips_missing_labels():
    labels = np.where(np.isnan(GAPPED), np.nan, GAPPED > 0.5)
    labels[:50] = np.nan
    model = GPUBoostClassifier(n_estimators=3).fit(X, labels)
    are_right = ((model.predict(X) == labels) | np.isnan(labels)).all(axis=1)
    assert model.score(X, labels) == pytest.approx(are_right[50:].mean())
