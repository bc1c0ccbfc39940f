from dataclasses import asdict

import numpy as np
import pytest

from gpuboost import GPUBoostClassifier, GPUBoostRegressor
from tests.support import reference
from tests.support.reference import Settings, worth
from tests.support.tables import make_rows, raw_scores


def fit(X, y, weights, n_classes, settings, **others):
    estimator = GPUBoostClassifier if n_classes else GPUBoostRegressor
    return estimator(**asdict(settings), **others).fit(X, y, sample_weight=weights)


def worth_range(sides, g, h, errors, settings):
    """The least and most that each side can be worth when each row is off by one rounding unit."""
    count, G, H = sides @ (h > 0).astype(float), abs(sides @ g), sides @ h
    slack_g, slack_h = count * errors[0], count * errors[1]
    least = worth(np.maximum(G - slack_g, 0), H + slack_h, settings)
    most = worth(G + slack_g, np.maximum(H - slack_h, 1e-12), settings)
    return least, most, H - slack_h, H + slack_h


def audit_tree(nodes, X, splits, g, h, errors, settings):
    """Check every node against all possible splits, and return what the tree adds to each row."""
    added, reach = np.zeros(len(X)), {0: np.ones(len(X), bool)}
    for node in nodes.itertuples():
        rows = reach[node.node]
        assert node.cover == pytest.approx(h[rows].sum(), rel=1e-9)
        left, _, left_hessian, _ = worth_range(splits & rows, g, h, errors, settings)
        right, _, right_hessian, _ = worth_range(~splits & rows, g, h, errors, settings)
        surely_allowed = np.minimum(left_hessian, right_hessian) > settings.min_child_weight
        surely_best = np.max(left + right, where=surely_allowed, initial=-np.inf)
        [parent_least], [parent_most], *_ = worth_range(rows[None], g, h, errors, settings)
        if node.left < 0:
            assert node.depth == settings.max_depth or surely_best - parent_most <= settings.gamma
            step = reference.best_step(g[rows].sum(), h[rows].sum(), settings)
            assert node.value == pytest.approx(settings.learning_rate * step, rel=1e-9, abs=1e-12)
            added[rows] = node.value
            continue
        column = X[:, node.feature]
        goes_left = np.where(np.isnan(column), node.missing == node.left, column <= node.threshold)
        reach[node.left], reach[node.right] = sides = np.array([goes_left, ~goes_left]) & rows
        least, most, _, heaviest = worth_range(sides, g, h, errors, settings)
        assert most.sum() >= surely_best
        assert least.sum() - parent_most <= node.gain <= most.sum() - parent_least
        assert node.gain > settings.gamma
        assert heaviest.min() >= settings.min_child_weight
    return added


@pytest.mark.parametrize("seed", range(9))
def test_every_split_is_within_rounding_of_the_best(device, seed):
    rng = np.random.default_rng(seed)
    n_classes = (0, 2, 3)[seed % 3]
    X, y = make_rows(400, 4, n_classes, seed, levels=30)
    weights = rng.choice([0, 0.5, 1, 3], len(y)) if seed % 2 else np.ones(len(y))
    settings = Settings(
        learning_rate=0.5,
        max_depth=int(rng.integers(2, 5)),
        min_child_weight=rng.choice([0, 1, 5.0]),
        reg_alpha=rng.choice([0, 0.7]),
        reg_lambda=rng.choice([0, 1, 10.0]),
        gamma=rng.choice([0, 1.5]),
        max_delta_step=rng.choice([0, 0, 0.4]),
        leaf_method=str(rng.choice(["newton", "newton", "gradient"])),
    )
    subsample = rng.choice([1, 0.6])
    model = fit(
        X, y, weights, n_classes, settings, n_estimators=2, subsample=subsample, device=device
    )

    weights = weights / weights[weights > 0].mean()
    scores = np.tile(reference.starting_scores(y, weights, n_classes), (len(y), 1))
    splits = reference.all_splits(X)
    for round_index, trees in model.trees_to_dataframe().groupby("round"):
        sampled = np.isin(np.arange(len(y)), model.sampled_rows(round_index))
        gradients, hessians = reference.derivatives(scores, y, weights, n_classes, settings)
        for output, nodes in trees.groupby("output"):
            g, h = gradients[:, output], hessians[:, output]
            errors = abs(g).max() / 2**14, h.max() / 2**15
            assert len(nodes) > 1
            scores[:, output] += audit_tree(
                nodes, X, splits, g * sampled, h * sampled, errors, settings
            )
    np.testing.assert_allclose(raw_scores(model, X), scores.squeeze(), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (0, Settings(max_depth=3, min_child_weight=20)),
        (0, Settings(max_depth=0, max_leaves=9, grow_policy="lossguide", min_child_weight=20)),
        (0, Settings(max_depth=3, max_leaves=6, grow_policy="lossguide", min_child_weight=20)),
        (0, Settings(max_depth=5, max_leaves=11, min_child_weight=20)),
        (2, Settings(max_depth=2, learning_rate=0.6)),
        (3, Settings(max_depth=2, reg_alpha=1)),
    ],
)
def test_reference_grows_the_same_trees(device, n_classes, settings):
    X, y = make_rows(900, 3, n_classes, seed=5, levels=8)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = fit(X, y, weights, n_classes, settings, n_estimators=2, subsample=0.9, device=device)
    samples = [model.sampled_rows(index) for index in range(2)]
    expected = reference.boost(X, y, weights, n_classes, samples, settings).squeeze()
    # Where no sampled row tells two thresholds apart, an unsampled one may go either way.
    both = np.intersect1d(*samples)
    np.testing.assert_allclose(raw_scores(model, X)[both], expected[both], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("sign", [1, -1])
def test_300_000_maximal_gradients_in_one_bin(device, sign):
    X = np.repeat([0.0, 1.0], [300_000, 10])[:, None]
    y = np.where(X[:, 0] == 0, sign, -sign) * np.nextafter(2.0, 0)
    weights = np.where(X[:, 0] == 0, 1, 1 + 1e-7)  # normalised to just below 1: maximal hessians
    model = GPUBoostRegressor(
        n_estimators=1, learning_rate=1, reg_lambda=0, base_score=0, max_depth=2, device=device
    ).fit(X, y, sample_weight=weights)
    root = model.trees_to_dataframe().iloc[0]
    assert root.gain == pytest.approx(4 * (300_010 - 299_990**2 / 300_010), rel=1e-3)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-12)
