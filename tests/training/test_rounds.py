import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import metrics

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, load_model
from tests.support.tables import make_rows, raw_scores

EXACT = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "max_depth": 1}


@pytest.mark.parametrize("missing_like", [0, 9])
def test_a_split_learns_where_missing_values_go(device, missing_like):
    X = np.array([1, 2, 3, 4, np.nan, np.nan])[:, None]
    y = [0, 0, 9, 9, missing_like, missing_like]
    assert GPUBoostRegressor(**EXACT, device=device).fit(X, y).predict(X) == pytest.approx(y)


def test_missing_can_be_split_from_every_value():
    model = GPUBoostRegressor(**EXACT).fit([[1], [2], [np.nan]], [0, 0, 9])
    assert model.predict([[np.inf], [-np.inf], [np.nan]]) == pytest.approx([0, 0, 9])


@pytest.mark.parametrize("y", [[5, 5, 5, 0], [0, 5, 5, 5]])
def test_unseen_missing_values_follow_the_heavier_child(device, y):
    model = GPUBoostRegressor(**EXACT, device=device).fit([[1], [2], [3], [4]], y)
    assert model.predict([[np.nan]]) == pytest.approx([5])


def test_ties_go_to_the_lowest_column(device):
    X, y = make_rows(200, 1)
    model = GPUBoostRegressor(n_estimators=1, max_depth=2, device=device).fit(np.tile(X, 40), y)
    assert set(model.trees_to_dataframe()["feature"].dropna()) == {0}


@pytest.mark.parametrize(
    ("name", "group"),
    [("colsample_bytree", ["tree"]), ("colsample_bylevel", ["tree", "depth"])],
)
@pytest.mark.parametrize("share", [0.25, 0.75])
def test_column_samples_have_their_size(name, group, share):
    rng = np.random.default_rng(0)
    model = GPUBoostRegressor(n_estimators=30, max_depth=8, **{name: share})
    splits = (
        model.fit(rng.random((4000, 8)), rng.random(4000))
        .trees_to_dataframe()
        .dropna(subset="feature")
    )
    assert splits.groupby(group)["feature"].nunique().max() == 8 * share
    assert splits["feature"].nunique() == 8


def test_each_node_draws_its_own_columns():
    X = np.random.default_rng(0).random((2000, 4))
    model = GPUBoostRegressor(n_estimators=400, max_depth=2, colsample_bynode=0.5)
    nodes = model.set_params(learning_rate=1e-6).fit(X, X[:, 0]).trees_to_dataframe()
    uses_best = nodes.query("depth == 1").groupby("tree")["feature"].agg(lambda f: (f == 0).sum())
    assert np.bincount(uses_best) / 400 == pytest.approx([0.25, 0.5, 0.25], abs=0.07)


def test_weights_are_relative_and_zero_means_no_influence():
    X, y = make_rows(500, 3)
    weights = np.random.default_rng(0).integers(0, 4, 500)
    model = GPUBoostRegressor(subsample=0.7)
    expected = model.fit(X, y, weights).fingerprint()
    assert model.fit(X, y, weights * 2.0**-900).fingerprint() == expected
    X[weights == 0], y[weights == 0] = 1e6, -1e50
    assert model.fit(X, y, weights).fingerprint() == expected
    assert model.fit(X, y, np.full(500, 0.3)).fingerprint() == model.fit(X, y).fingerprint()


def test_a_sample_of_weightless_rows_adds_nothing(device):
    model = GPUBoostRegressor(**EXACT, sampling_method=lambda *_: [0], device=device)
    assert model.fit([[1], [2], [3]], [9, 1, 3], [0, 1, 1]).predict([[1]]) == [2]


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**60])
def test_the_scale_of_targets_does_not_matter(scale):
    X, y = make_rows(500, 3)
    model = GPUBoostRegressor(n_estimators=20)
    assert (model.fit(X, y * scale).predict(X) == model.fit(X, y).predict(X) * scale).all()


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [True, False],
        [-7, 10**15, 3],
        [0.5, 1.5],
        [b"a", b"b\xff"],
        np.array(["x", "y", "nan"], object),
        np.array(["2026-01-01", "2026-02-01"], "M8[D]"),
    ],
)
def test_labels_of_any_type_come_back(labels, tmp_path):
    codes = np.arange(60) % len(labels)
    y = np.asarray(labels)[codes]
    GPUBoostClassifier(n_estimators=20).fit(codes[:, None], y).save_model(tmp_path / "m")
    predicted = load_model(tmp_path / "m").predict(codes[:, None])
    assert predicted.dtype == y.dtype
    assert (predicted == y).all()


@pytest.mark.parametrize("penalties", [{}, {"reg_lambda": 0, "min_child_weight": 0}])
def test_forty_long_tailed_classes_stay_stable(penalties):
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 41) ** 2
    y = np.concatenate([np.arange(40), rng.choice(40, 7960, p=shares / shares.sum())])
    X = rng.normal(size=(40, 10))[y] + rng.normal(size=(8000, 10))
    model = GPUBoostClassifier(n_estimators=40, learning_rate=0.3, max_depth=3, **penalties)
    model.fit(X[:6000], y[:6000], eval_set=[(X[:6000], y[:6000]), (X[6000:], y[6000:])])
    training, held_out = (history["mlogloss"] for history in model.evals_result_.values())
    constant = -np.log(np.bincount(y[:6000]) / 6000)[y[6000:]].mean()
    assert (np.diff(training) < 0).all()
    assert max(held_out) < constant
    assert held_out[-1] < 0.4 * constant


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_metrics_match_scikit_learn(device, n_classes):
    X, y = make_rows(300, 3, n_classes)
    weights = np.random.default_rng(0).random(100)
    common = {"n_estimators": 1, "max_depth": 2, "learning_rate": 1, "device": device}
    if n_classes:
        model = GPUBoostClassifier(eval_metric=["log_loss", "error"], **common)
        oracles = (metrics.log_loss, model.predict_proba), (metrics.zero_one_loss, model.predict)
    else:
        model = GPUBoostRegressor(eval_metric=["rmse", "mae"], **common)
        oracles = [
            (oracle, model.predict)
            for oracle in (metrics.root_mean_squared_error, metrics.mean_absolute_error)
        ]
    model.fit(X[100:], y[100:], eval_set=[(X[:100], y[:100])], sample_weight_eval_set=[weights])
    expected = [oracle(y[:100], call(X[:100]), sample_weight=weights) for oracle, call in oracles]
    found = [scores[-1] for scores in model.evals_result_["validation_0"].values()]
    assert found == pytest.approx(expected, rel=1e-12)


def test_the_best_round_is_the_model_everywhere():
    X, y = make_rows(400, 4, 3)
    model = GPUBoostClassifier(n_estimators=500, learning_rate=0.5, early_stopping_rounds=7)
    model.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])])
    losses, best = model.evals_result_["validation_0"]["mlogloss"], model.best_iteration_
    assert (best, len(losses)) == (np.argmin(losses), best + 8)
    plain = GPUBoostClassifier(n_estimators=best + 1, learning_rate=0.5).fit(X[:300], y[:300])
    assert model.fingerprint() == plain.fingerprint()
    assert model.trees_to_dataframe().equals(plain.trees_to_dataframe())
    stages = [metrics.log_loss(y[300:], p) for p in model.staged_predict_proba(X[300:])]
    assert stages == pytest.approx(losses[: best + 1])
    with pytest.raises(ValueError, match="rounds 0 to"):
        model.sampled_rows(best + 1)


def test_by_default_rounds_are_chosen_and_then_all_rows_are_used():
    X, y = make_rows(1000, 4)
    model = GPUBoostRegressor().fit(X, y)
    assert model.best_iteration_ == np.argmin(model.evals_result_["holdout"]["rmse"]) > 10
    plain = GPUBoostRegressor(n_estimators=model.n_estimators_, **model.defaults_).fit(X, y)
    assert model.fingerprint() == plain.fingerprint()


def test_apply_names_the_leaves_that_make_the_prediction():
    X, y = make_rows(301, 4)
    model = GPUBoostRegressor(n_estimators=5, base_score=0).fit(X, y)
    values = model.trees_to_dataframe().set_index(["tree", "node"])["value"]
    total = sum(values[tree][leaves].to_numpy() for tree, leaves in enumerate(model.apply(X).T))
    assert (total == model.predict(X)).all()


def test_many_trees_survive_being_collected_in_parts():
    X, y = make_rows(3000, 2)
    model = GPUBoostRegressor(n_estimators=70, max_depth=12).fit(X, y, eval_set=[(X, y)])
    error = metrics.root_mean_squared_error(y, model.predict(X))
    assert model.evals_result_["validation_0"]["rmse"][-1] == pytest.approx(error, rel=1e-12)


def test_numpy_string_labels_are_saved(tmp_path):
    GPUBoostClassifier(n_estimators=1).fit([[0], [1]], np.array(["a", "b"], "T")).save_model(
        tmp_path / "m"
    )
    assert load_model(tmp_path / "m").classes_.tolist() == ["a", "b"]


def test_seeds():
    X, y = make_rows(200, 3)
    prints = [
        GPUBoostRegressor(n_estimators=2, subsample=0.5, random_state=seed).fit(X, y).fingerprint()
        for seed in (0, 0, 1, None, None)
    ]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 4


def test_pickle_keeps_the_model():
    X, y = make_rows(200, 3, 3)
    model = GPUBoostClassifier(n_estimators=3).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.fingerprint() == model.fingerprint()
    assert (raw_scores(copy, X) == raw_scores(model, X)).all()


def test_fits_in_several_threads_do_not_collide():
    X, y = make_rows(30_000, 5)

    def fit(_):
        return GPUBoostRegressor(n_estimators=5).fit(X, y).predict(X).tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fit, range(8))) == {fit(0)}


def test_progress_in_a_log_is_plain_lines(capsys):
    X, y = make_rows(100, 2)
    GPUBoostRegressor(n_estimators=3).fit(X, y)
    assert capsys.readouterr() == ("", "")
    GPUBoostRegressor(n_estimators=25, verbose=10).fit(X, y, eval_set=[(X, y)])
    output, log = capsys.readouterr()
    assert output == ""
    assert [line.split()[4] for line in log.split("\n")[:-1]] == ["10/25,", "20/25,", "25/25,"]
    assert "s left, validation_0-rmse" in log
    assert "\r" not in log


def test_progress_on_a_terminal_is_a_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    GPUBoostRegressor(n_estimators=25, verbose=True).fit(*make_rows(100, 2))
    assert "\rTraining on cpu: 100%|" in terminal.getvalue()
    assert "25/25 [00:00<00:00" in terminal.getvalue()


def test_tiny_targets_choose_the_same_rounds_or_are_refused():
    X, y = make_rows(300, 3)
    model = GPUBoostRegressor(learning_rate=0.3)
    assert (model.fit(X, y * 2.0**-320).predict(X) == model.fit(X, y).predict(X) * 2.0**-320).all()
    with pytest.raises(ValueError, match="y's column 1 is at most"):
        model.fit(X, np.c_[y, y * 1e-120])


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_seed_is_drawn_from_a_generator(generator, tmp_path):
    X, y = make_rows(100, 3)
    first, same, other = (
        GPUBoostRegressor(n_estimators=2, subsample=0.5, random_state=generator(seed)).fit(X, y)
        for seed in (1, 1, 2)
    )
    first.save_model(tmp_path / "m")
    assert load_model(tmp_path / "m").fingerprint() == same.fingerprint() != other.fingerprint()


def test_lossguide_is_never_inert():
    X, y = make_rows(600, 3)
    model = GPUBoostRegressor(n_estimators=1, grow_policy="lossguide", reg_lambda=0)
    with pytest.raises(ValueError, match="no effect without max_leaves"):
        model.fit(X, y)
    assert len(np.unique(model.set_params(max_leaves=100).fit(X, y).apply(X))) == 100


def test_bad_cells_are_counted_and_shown():
    with pytest.raises(ValueError, match=r"nan in row 2\..* first of 3 such"):
        GPUBoostRegressor().fit(np.eye(5), [1, 2, None, None, None])
    with pytest.raises(TypeError, match=r"'size' cannot be read: row 1 is \{8\}"):
        GPUBoostRegressor().fit({"size": np.array([1.0, {8}], object)}, [1, 2])
