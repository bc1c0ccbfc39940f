"""Random combinations of a table, a task and parameters, and what must hold for all of them."""

import os
import pickle
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.base import clone

from gpuboost import Checkpoint, GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor, load_model
from tests.support import tables
from tests.support.tables import make_frame, make_rows

# Either side of the sizes of warps, vectors, blocks and tiles.
ROW_COUNTS = 1, 2, 3, 7, 31, 33, 47, 48, 63, 64, 65, 255, 257, 1023, 1024, 1025, 2049, 4097, 33_000
COLUMN_COUNTS = 1, 2, 3, 4, 5, 9, 13, 16, 17, 33, 129
LOG_LINKS = "poisson", "gamma", "tweedie"
REFITTED = "absolute_error", "quantile", "huber", "pseudo_huber"
TASKS = (
    *("squared_error", "several", *REFITTED, *LOG_LINKS),
    *("binary", "exponential", "multiclass", "multiclass", "multilabel", "ranking"),
)


def seeds(committed):
    """`GPUBOOST_TEST_SEEDS=100:200` runs other seeds than the committed ones."""
    wanted = os.environ.get("GPUBOOST_TEST_SEEDS")
    return range(*map(int, wanted.split(":"))) if wanted else committed


class Case(NamedTuple):
    model: Any
    X: Any
    y: np.ndarray
    given: dict  # the other arguments of `fit` that have a value for each row
    validates: bool

    def fit(self, **changes):
        options = dict(self.given)
        if self.validates:
            options["eval_set"] = [(self.X, self.y)]
            for name, values in self.given.items():
                options["eval_qid" if name == "qid" else f"{name}_eval_set"] = [values]
        return clone(self.model).set_params(**changes).fit(self.X, self.y, **options)


class Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def sometimes(self, **choices):
        """About a third of the names, each with one of its values."""
        return {
            name: self.pick(*values) for name, values in choices.items() if self.rng.random() < 0.3
        }


def _table(dice, n_rows, n_columns):
    """X, a quantity that depends on it, and the parameters that name its columns."""
    rng, seed = dice.rng, dice.rng.integers(2**32)
    form = dice.pick("array", "array", "levels", "sparse", "frame")
    if form == "frame":
        return *make_frame(n_rows, seed), dice.sometimes(monotone_constraints=[{"count": 1}])
    X, y = make_rows(n_rows, n_columns, 0, seed, dice.pick(0, 0.1, 0.9), dice.pick(None, 2, 9))
    odd = dice.pick(0.0, np.nan, rng.choice([-np.inf, np.inf, -0.0, 1e-40, 3e38], n_rows))
    if n_columns > 2:
        X[:, 1] = odd
    signs = rng.integers(-1, 2, n_columns)
    groups = [rng.permutation(n_columns)[: dice.pick(1, 2, 70)].tolist() for _ in range(3)]
    parameters = {}
    if form == "levels":
        columns = sorted({n_columns // 2, n_columns - 1})
        for at in columns:
            codes = rng.integers(dice.pick(1, 2, 5, 31, 33, 254, 300), size=n_rows)
            X[:, at], signs[at] = np.where(np.isnan(X[:, at]), np.nan, codes), 0
            y += codes % 3
        parameters["categorical_features"] = columns
    parameters |= dice.sometimes(
        monotone_constraints=[signs.tolist()], interaction_constraints=[groups]
    )
    X = X.astype(dice.pick(np.float32, np.float64), order=dice.pick("C", "F"))
    if form == "sparse":
        X[rng.random(X.shape) < dice.pick(0, 0.5, 0.95, 1)] = 0
        X = scipy.sparse.csr_array(X)
    return X, y, parameters


def _task(dice, task, y):
    """The estimator, its targets, and the parameters that go with them."""
    rng, n_rows, ranks = dice.rng, len(y), y.argsort().argsort()
    strategy = {"multi_strategy": dice.pick("one_output_per_tree", "multi_output_tree")}
    several = y[:, None] + rng.normal(size=(n_rows, dice.pick(2, 3, 5)))
    if task == "ranking":
        return GPUBoostRanker, ranks * 4 // n_rows, dice.sometimes(eval_metric=["ndcg@3"])
    if task == "multilabel":
        flags = np.where(rng.random(several.shape) < dice.pick(0, 0.2), np.nan, several > 0)
        flags[0] = 1
        return GPUBoostClassifier, flags, strategy
    if task == "multiclass":
        options = dice.sometimes(class_weight=["balanced"], eval_metric=["merror", "auc"])
        return GPUBoostClassifier, ranks * dice.pick(3, 4, 9) // n_rows, strategy | options
    if task in ("binary", "exponential"):
        options = dice.sometimes(scale_pos_weight=[0.1, 30], eval_metric=["error", "auc"])
        objective = "log_loss" if task == "binary" else task
        return GPUBoostClassifier, ranks * 2 // n_rows, {"objective": objective, **options}
    if task in LOG_LINKS:
        amounts = np.exp(y / 3) if task == "gamma" else rng.poisson(np.exp(y / 3))
        return GPUBoostRegressor, amounts, {"objective": task}
    if task == "several":
        return GPUBoostRegressor, several, strategy
    options = {"objective": "reg:pseudohubererror" if task == "pseudo_huber" else task}
    if task == "quantile":
        options |= strategy | {"quantile_alpha": dice.pick(0.01, 0.7, [0.9, 0.1, 0.5])}
    y[0] *= dice.pick(1, 1, 1e6)
    return GPUBoostRegressor, y * dice.pick(1, 1, 1e-9, 1e9), options


def _every_third(round_index, n_rows):
    return np.arange(round_index % n_rows, n_rows, 3)


def _growth(dice, task, deepest):
    parameters = dice.sometimes(
        learning_rate=[0.01, 1],
        max_bin=[3, 4, 17, 33, 255],
        reg_lambda=[0, 50],
        reg_alpha=[0.5],
        gamma=[0.3],
        num_parallel_tree=[2],
        colsample_bytree=[0.01, 0.3, 0.8],
        colsample_bylevel=[0.01, 0.6],
        colsample_bynode=[0.01, 0.6],
    )
    if task not in REFITTED:
        parameters |= dice.sometimes(max_delta_step=[0.5], leaf_method=["gradient"])
    parameters |= dice.pick(
        {"max_depth": dice.pick(1, 2, 3)},
        {"max_depth": deepest},
        {"max_depth": dice.pick(0, 3), "max_leaves": dice.pick(2, 5, 3 * deepest)},
        {"max_depth": dice.pick(0, 3), "max_leaves": dice.pick(2, 7), "grow_policy": "lossguide"},
    )
    share = dice.pick(0.01, 0.5, 0.9)
    samplers = [{"subsample": 1}, {"subsample": share}]
    if task != "ranking":
        samplers += {"subsample": share, "sampling_method": "gradient_based"}, samplers[0]
        samplers += ({"sampling_method": _every_third},)
        if "num_parallel_tree" not in parameters:
            samplers += ({"subsample": share, "oob_score": True},)
    return parameters | dice.pick(*samplers) | {"min_child_weight": dice.pick(0, 0, 1e-3, 1, 5)}


def random_case(seed, small=False):
    """A `small` case is one that the emulator gets through in about a second."""
    dice = Dice(seed)
    rng, task = dice.rng, TASKS[seed % len(TASKS)]
    fewest = {"binary": 2, "exponential": 2, "multiclass": 3}.get(task, 1)
    n_rows = dice.pick(*(n for n in ROW_COUNTS if fewest <= n <= (1025 if small else 10**6)))
    most_columns = (10_000 if small else 600_000) // n_rows
    X, y, by_column = _table(dice, n_rows, min(dice.pick(*COLUMN_COUNTS), most_columns))
    estimator, y, by_task = _task(dice, task, y)
    parameters = by_column | by_task | _growth(dice, task, 4 if small else dice.pick(6, 11))
    model = estimator(n_estimators=dice.pick(1, 2 if small else 3), random_state=seed, **parameters)

    weights = rng.choice([0, 1e-3, 1, 1, 7, dice.pick(1, 1e6)], n_rows)
    weights[np.unique(y, return_index=True, axis=0)[1][:9]] = weights[0] = 1  # keep every class
    given = dice.sometimes(sample_weight=[weights])
    if task in LOG_LINKS:
        given |= dice.pick({}, {"exposure": rng.uniform(0.1, 3, n_rows)})
    if task in ("squared_error", "several", "binary", "huber", "poisson"):
        given |= dice.sometimes(base_margin=[rng.normal(size=y.shape)])
    if task == "ranking":
        given["qid"] = rng.integers(dice.pick(1, 5, n_rows) + n_rows // 500, size=n_rows)
        if "sample_weight" in given:  # a query has one weight
            given["sample_weight"] = weights[(given["qid"] - given["qid"][0]) % n_rows]
    return Case(model, X, y, given, "eval_metric" in parameters or dice.pick(True, False))


def some_rows(X, rows):
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def margin_for(model):
    return {"base_margin": 0} if model._state.has_margin else {}


def raw_scores(model, X):
    return tables.raw_scores(model, X, **margin_for(model))


def check_scores(model, X):
    """Every way of asking for a row's scores agrees."""
    n_rows, scores = X.shape[0], raw_scores(model, X)
    is_classifier = hasattr(model, "predict_proba")
    predict = partial(model.predict_proba if is_classifier else model.predict, **margin_for(model))
    staged = model.staged_predict_proba if is_classifier else model.staged_predict
    predictions, stages = predict(X), list(staged(X, **margin_for(model)))
    assert np.isfinite(scores).all()
    assert np.isfinite(predictions).all()
    assert len(stages) == model.n_estimators_
    np.testing.assert_array_equal(stages[-1], predictions)
    for rows in slice(0, 1), slice(n_rows - 1, n_rows), slice(n_rows // 2, n_rows // 2 + 9):
        np.testing.assert_array_equal(raw_scores(model, some_rows(X, rows)), scores[rows])
        np.testing.assert_array_equal(predict(some_rows(X, rows)), predictions[rows])
    if scipy.sparse.issparse(X):
        np.testing.assert_array_equal(raw_scores(model, X.toarray()), scores)
    shares = model.shap_values(some_rows(X, slice(130)), **margin_for(model))
    slack = 1e-9 * max(abs(shares).max(), abs(scores).max())
    np.testing.assert_allclose(shares.sum(axis=1), scores[:130], rtol=0, atol=slack)


def check_trees(model, X):
    """The trees keep to their limits, and rows end in leaves."""
    nodes = model.trees_to_dataframe()
    is_leaf, roots = (nodes["left"] < 0).to_numpy(), np.flatnonzero(nodes["node"] == 0)
    assert nodes["depth"].max() <= (model.max_depth or np.inf)
    assert np.add.reduceat(is_leaf, roots, dtype=int).max() <= (model.max_leaves or np.inf)
    assert (nodes["gain"][~is_leaf] > model.gamma).all()
    assert is_leaf[model.apply(X) + roots].all()
    if model.interaction_constraints:
        paths = {root: frozenset() for root in roots}
        for at, node in zip(np.flatnonzero(~is_leaf), nodes[~is_leaf].itertuples(), strict=True):
            path = paths[at] | {node.feature}
            assert len(path) == 1 or any(path <= set(g) for g in model.interaction_constraints)
            paths[at - node.node + node.left] = paths[at - node.node + node.right] = path


def check_monotony(model, X):
    if not isinstance(model.monotone_constraints, list):
        return
    rows = X[:20].toarray() if scipy.sparse.issparse(X) else X[:20]
    steps = np.array([-np.inf, *np.linspace(-3, 3, 13), np.inf])
    for column in np.flatnonzero(model.monotone_constraints)[:3]:
        swept = np.repeat(rows, len(steps), axis=0)
        swept[:, column] = np.tile(steps, len(rows))
        scores = raw_scores(model, swept).reshape(len(rows), len(steps), -1)
        assert (model.monotone_constraints[column] * np.diff(scores, axis=1) >= 0).all()


def check_resuming(case, model, path):
    path.unlink(missing_ok=True)
    saving = Checkpoint(path, rounds=1)
    case.fit(device="cpu", callbacks=[saving, lambda report: True])
    assert load_model(path).n_estimators_ == 1
    assert case.fit(device="cpu", callbacks=[saving]).fingerprint() == model.fingerprint()


def check_copies(model, X, path):
    """A model is the same after a file or a pickle, and makes the same file again."""
    model.save_model(path)
    saved, scores = path.read_bytes(), raw_scores(model, X)
    for twin in load_model(path), pickle.loads(pickle.dumps(model)):
        assert twin.fingerprint() == model.fingerprint()
        np.testing.assert_array_equal(raw_scores(twin, X), scores)
        np.testing.assert_array_equal(twin.sampled_rows(0), model.sampled_rows(0))
    twin.save_model(path)
    assert path.read_bytes() == saved
