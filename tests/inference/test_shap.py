from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.inspection import partial_dependence

from gpuboost import GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor
from gpuboost.inference import shap
from tests.support.tables import make_frame, make_rows, raw_scores

FRAME, Y = make_frame(500)


def expected_value(nodes, index, row, known):
    """The tree's mean over the unknown columns, weighing branches by cover."""
    node = nodes[index]
    if node.left < 0:
        return node.value
    if node.feature not in known:
        sides = node.left, node.right
        return (
            sum(nodes[s].cover * expected_value(nodes, s, row, known) for s in sides) / node.cover
        )
    value = row[node.feature]
    if pd.isna(value):
        return expected_value(nodes, node.missing, row, known)
    if node.left_levels is None:
        goes_left = (getattr(value, node.part) if pd.notna(node.part) else value) <= node.threshold
    else:
        goes_left = value in node.left_levels
    return expected_value(nodes, node.left if goes_left else node.right, row, known)


def brute_force(model, row):
    trees = [list(nodes.itertuples()) for _, nodes in model.trees_to_dataframe().groupby("tree")]
    columns = model.columns_
    worth = {
        frozenset(known): sum(expected_value(nodes, 0, row, known) for nodes in trees)
        for size in range(len(columns) + 1)
        for known in combinations(columns, size)
    }
    return [
        sum(
            (worth[known | {column}] - value) / (len(columns) * comb(len(columns) - 1, len(known)))
            for known, value in worth.items()
            if column not in known
        )
        for column in columns
    ]


@pytest.mark.parametrize("depth", [1, 3, 8])
def test_values_are_shapley_values(depth):
    frame = FRAME[["amount [€]", "count", "flag", "colour"]].assign(other=np.sin(np.arange(500)))
    model = GPUBoostRegressor(n_estimators=3, max_depth=depth, subsample=0.8).fit(frame, Y)
    values = model.shap_values(frame[:25])
    for index in range(25):
        assert values[index, :-1] == pytest.approx(brute_force(model, frame.iloc[index]), abs=1e-12)


def test_each_edge_finds_the_last_on_its_column():
    model = GPUBoostRegressor(n_estimators=4, max_depth=0).fit(FRAME, Y**3)._state.model
    paths = shap._find_paths(model.forest, model.sources)
    assert paths.depth.max() > 10
    for node, above in enumerate(paths.parent):
        while paths.depth[above] and paths.player[above] != paths.player[node]:
            above = paths.parent[above]
        assert paths.earlier[node] == above


def test_a_columns_calendar_parts_are_one_player():
    when = pd.Series(pd.date_range("2026-01-01", periods=24 * 28, freq="h"))
    frame = pd.DataFrame({"when": when, "x": np.arange(len(when)) % 5 % 2})
    y = (when.dt.hour > 15) * (when.dt.hour < 20) * (when.dt.dayofweek == 2) * frame["x"]
    model = GPUBoostRegressor(n_estimators=1, learning_rate=1, reg_lambda=0).fit(frame, y)
    row, rare, common = frame[y == 1][:1], 4 / 24 / 7, frame["x"].mean()
    expected = [(1 - rare) * (1 + common) / 2, (1 - common) * (1 + rare) / 2, rare * common]
    assert model.shap_values(row)[0] == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (GPUBoostRegressor(objective="gamma"), abs(Y), {}),
        (
            GPUBoostRegressor(objective="quantile", quantile_alpha=[0.2, 0.7], num_parallel_tree=2),
            Y,
            {},
        ),
        (GPUBoostRegressor(max_depth=0, max_leaves=60, grow_policy="lossguide"), Y**3, {}),
        (GPUBoostClassifier(objective="exponential"), Y > 6, {"base_margin": Y}),
        (GPUBoostClassifier(), np.digitize(Y, [5, 7]), {}),
        (GPUBoostClassifier(multi_strategy="multi_output_tree"), np.digitize(Y, [5, 7]), {}),
        (GPUBoostRanker(min_child_weight=0), np.digitize(Y, [5, 7]), {"qid": np.arange(500) % 9}),
        (GPUBoostRegressor(gamma=1e9), Y, {}),
    ],
)
def test_contributions_add_up_to_the_raw_score(model, y, options, monkeypatch):
    monkeypatch.setattr(shap, "NODES_PER_PASS", 300)
    model.set_params(n_estimators=6).fit(FRAME, y, **options)
    margin = {"base_margin": options.get("base_margin")}
    values, scores = model.shap_values(FRAME, **margin), raw_scores(model, FRAME, **margin)
    assert values.shape == (500, 8, *scores.shape[1:])
    assert values.sum(axis=1) == pytest.approx(scores, abs=1e-10)


def test_the_gpu_and_sparse_input_give_the_same_bits(cupy):
    X, y = make_rows(200, 4, 3, levels=4)
    model = GPUBoostClassifier(n_estimators=2, max_depth=4).fit(X, y)
    assert (model.shap_values(cupy.asarray(X)).get() == model.shap_values(X)).all()
    assert (model.shap_values(sparse.csr_array(X)) == model.shap_values(X)).all()


def test_the_shap_package_agrees_on_the_exported_model(tmp_path):
    import shap
    import xgboost

    X, y = make_rows(500, 6)
    X = X.astype(np.float32)
    model = GPUBoostRegressor(n_estimators=10).fit(X, y)
    model.export(tmp_path / "m.json", format="xgboost")
    theirs = shap.TreeExplainer(xgboost.Booster(model_file=tmp_path / "m.json")).shap_values(X)
    assert model.explain(X).values == pytest.approx(theirs, abs=1e-5)


def test_an_explanation_carries_the_users_values():
    model = GPUBoostClassifier(n_estimators=2).fit(
        FRAME, np.array(list("abc"))[np.digitize(Y, [5, 7])]
    )
    explanation = model.explain(FRAME[FRAME.columns[::-1]])
    assert explanation.shape == (500, 7, 3)
    assert explanation[0, :, "b"].data[3] == FRAME["colour"][0]
    assert list(explanation.feature_names) == list(FRAME.columns)


def test_importance_totals_the_splits():
    model = GPUBoostRegressor(n_estimators=5).fit(FRAME, Y)
    splits = model.trees_to_dataframe().query("left >= 0").assign(count=1).groupby("feature")
    for kind in ("gain", "cover", "count"):
        assert model.importance(kind) == pytest.approx(splits[kind].sum()[model.columns_].tolist())


def test_scikit_learns_partial_dependence():
    model = GPUBoostRegressor(n_estimators=40).fit(FRAME, Y)
    known = FRAME.dropna()
    found = partial_dependence(model, known, ["colour"], categorical_features=["colour"])
    expected = [
        model.predict(known.assign(colour=level)).mean() for level in found["grid_values"][0]
    ]
    assert found["average"][0] == pytest.approx(expected)
