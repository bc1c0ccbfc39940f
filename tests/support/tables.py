"""Made-up tables for tests."""

import numpy as np
import pandas as pd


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


def raw_scores(model, X, **options):
    is_classifier = hasattr(model, "decision_function")
    return (model.decision_function if is_classifier else model.raw_scores)(X, **options)


def make_frame(n_rows, seed=0):
    """A column of every kind, each with some missing, and a quantity that depends on them all."""
    rng = np.random.default_rng(seed)
    amount, count = rng.normal(size=n_rows), rng.integers(0, 9, n_rows)
    flag, colour = rng.random(n_rows) < 0.5, rng.integers(4, size=n_rows)
    shop, seconds = rng.integers(60, size=n_rows), rng.integers(0, 86400 * 400, n_rows)
    wait = rng.integers(0, 9000, n_rows)
    y = amount + count / 3 + 2 * flag + 2 * (colour % 2) + shop % 4 + (seconds % 86400) / 3e4
    frame = pd.DataFrame(
        {
            "amount [€]": amount,
            "count": count,
            "flag": flag,
            "colour": np.array(["red", "green", "blue", "nan"])[colour],
            "shop": [f"shop {index}" for index in shop],
            "when": pd.Timestamp("2025-01-01", tz="Europe/Paris") + pd.to_timedelta(seconds, "s"),
            "wait": pd.to_timedelta(wait, "ms"),
        }
    )
    for name in frame.columns.drop(["count", "flag"]):
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.05)
    return frame, y + wait / 3000
