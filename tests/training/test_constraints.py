import numpy as np
import pandas as pd
import pytest

from gpuboost import GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor
from tests.support.outcomes import outcome
from tests.support.tables import make_frame, make_rows, raw_scores

FRAME, Y = make_frame(700)
WAVY = (
    Y + 3 * np.sin(3 * FRAME["amount [€]"].fillna(0).to_numpy()) + np.sin(FRAME["count"].to_numpy())
)
REGRESSION = ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"]


def case(name, **settings):
    if name in REGRESSION:
        return GPUBoostRegressor(objective=name, **settings), abs(WAVY) + 0.1, {}
    if name == "lambdarank":
        return (
            GPUBoostRanker(**settings),
            np.digitize(WAVY, [4, 6, 8]),
            {"qid": np.arange(700) % 40},
        )
    y = np.digitize(WAVY, [5, 7]) if name == "multi:softprob" else WAVY > 6
    return GPUBoostClassifier(objective=name, **settings), y, {}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "name", [*REGRESSION, "log_loss", "exponential", "multi:softprob", "lambdarank"]
)
def test_monotone_constraints_hold_along_a_sweep(name, seed):
    shapes = (
        {},
        {"grow_policy": "lossguide", "max_leaves": 20},
        {"multi_strategy": "multi_output_tree"},
    )
    directions = {"amount [€]": 1, "count": -1}
    model, y, extra = case(
        name, n_estimators=12, learning_rate=0.5, subsample=0.7, min_child_weight=0, **shapes[seed]
    )
    model.set_params(monotone_constraints=directions, random_state=seed).fit(FRAME, y, **extra)
    rows = FRAME.iloc[np.repeat(np.arange(60), 50)]
    for column, direction in directions.items():
        sweep = np.tile(np.linspace(FRAME[column].min() - 1, FRAME[column].max() + 1, 50), 60)
        steps = np.diff(
            raw_scores(model, rows.assign(**{column: sweep})).reshape(60, 50, -1), axis=1
        )
        assert (direction * steps >= 0).all()
        assert column == "count" or (steps > 0).any()


def test_a_true_constraint_costs_nothing():
    X, y = make_rows(4000, 4)
    errors = [
        abs(
            GPUBoostRegressor(n_estimators=60, monotone_constraints=given)
            .fit(X[:3000], y[:3000])
            .predict(X[3000:])
            - y[3000:]
        ).mean()
        for given in (None, "(1,0,0,0)")
    ]
    assert errors[1] < 1.02 * errors[0]


def test_a_series_of_directions_goes_by_name():
    directions = {"count": -1, "amount [€]": 1}
    fits = [
        GPUBoostRegressor(n_estimators=3, monotone_constraints=d).fit(FRAME, Y)
        for d in (directions, pd.Series(directions))
    ]
    assert fits[0].fingerprint() == fits[1].fingerprint()


def paths(model):
    for _, nodes in model.trees_to_dataframe().groupby("tree"):
        used = {0: frozenset()}
        for node in nodes.query("left >= 0").itertuples():
            used[node.left] = used[node.right] = used[node.node] | {node.feature}
        yield from used.values()


@pytest.mark.parametrize("name", ["squared_error", "quantile", "multi:softprob"])
@pytest.mark.parametrize("padding", [0, 70])
def test_paths_stay_within_a_group(name, padding):
    groups = [["amount [€]", "shop"], ["shop", "colour", "flag"]]
    model, y, _ = case(name, n_estimators=30, colsample_bynode=0.8)
    model.set_params(interaction_constraints=[["wait"]] * padding + groups).fit(FRAME, y)
    mixed = {path for path in paths(model) if len(path) > 1}
    assert all(any(path <= set(group) for group in groups) for path in mixed)
    assert {frozenset(group) for group in groups} <= mixed
    assert model.feature_importances_[FRAME.columns.get_loc("when")] > 0


def test_the_gpu_agrees(cupy):
    rules = {
        "monotone_constraints": {0: 1, "count": -1},
        "interaction_constraints": [[0, 1, 3], [2, 4]],
    }
    fit = GPUBoostRegressor(n_estimators=2, max_depth=4, **rules), FRAME, WAVY, None
    assert outcome(*fit, device="cuda") == outcome(*fit, device="cpu")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"monotone_constraints": {"colour": 1}}, "'colour', which holds text"),
        ({"monotone_constraints": {"count": 2}}, "must be 1, -1 or 0"),
        ({"monotone_constraints": [1, 0]}, "2 entries for 7 columns"),
        ({"interaction_constraints": [["count", "size"]]}, "names the column 'size'"),
        ({"interaction_constraints": ["count"]}, "must hold lists"),
    ],
)
def test_errors(rules, message):
    with pytest.raises(ValueError, match=message):
        GPUBoostRegressor(**rules).fit(FRAME, Y)


def test_a_name_is_not_compared_with_every_column():
    compared = []

    class Name(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            compared.append(other)
            return str.__eq__(self, other)

    names = [Name(f"c{at}") for at in range(200)]
    rules = {"monotone_constraints": dict.fromkeys(names, 1), "interaction_constraints": [names]}
    table = {f"c{at}": [0.0, 1.0] for at in range(200)}
    model = GPUBoostRegressor(n_estimators=1, **rules).fit(table, [1, 0])
    assert np.ptp(model.predict(table)) == 0
    assert len(compared) < 10 * 200
