"""Made-up tables for tests."""

import numpy as np


def make_rows(n_rows, n_columns, n_classes=0, seed=0, missing=0.1, levels=None):
    """X and y: a quantity if `n_classes` is 0. With `levels`, columns have few distinct values."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    if levels:
        X = np.round(X * levels / 6) * 6 / levels
    y = X[:, 0] + np.sin(2 * X[:, -1]) * X[:, n_columns // 2] + 0.3 * rng.normal(size=n_rows)
    holes = rng.random(X.shape) < missing
    y += holes[:, 0]
    X[holes] = np.nan
    if n_classes:
        y = y.argsort().argsort() * n_classes // n_rows
    return X, y


def raw_scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)
