"""What ten times the rows, columns, classes, levels or rounds does to fit time and memory."""

import numpy as np
import pandas as pd

from gpuboost import GPUBoostClassifier

from ..measure import isolated, time_and_memory

BASE = {"rows": 300_000, "columns": 20, "classes": 2, "levels": 0, "rounds": 30}
# The first of each is grown.
STARTS = [
    {"rows": 300_000},
    {"rows": 1_500_000},
    {"columns": 100},
    {"classes": 10},
    {"classes": 5, "levels": 2000, "rounds": 10},
    {"levels": 20},
    {"levels": 200},
    {"levels": 20_000},
    {"rounds": 100},
]


def make(rows, columns, classes, levels):
    """With `levels`, a quarter of the columns are text."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns), np.float32)
    signal = X[:, -1] * X[:, -2] + X[:, -3] + rng.normal(size=rows)
    if levels:
        X, names = pd.DataFrame(X), pd.Series(range(levels)).map("level {}".format).array
        for column in range(columns // 4):
            codes = rng.integers(levels, size=rows)
            X[column], signal = names[codes], signal + rng.normal(size=levels)[codes] / 2
    return X, signal.argsort().argsort() * classes // rows


def measure(rows, columns, classes, levels, rounds):
    X, y = make(rows, columns, classes, levels)
    GPUBoostClassifier(n_estimators=1, device="cpu").fit(X[:2000], y[:2000])
    model = GPUBoostClassifier(n_estimators=rounds, device="cpu")
    fits = [time_and_memory(lambda: model.fit(X, y), "cpu") for _ in range(2)]
    return min(fits)[0], fits[0][1]


def main():
    print("| Grown | From | Seconds | Time, times | Memory, times |\n|---|---|---|---|---|")
    for start in STARTS:
        (name, size), *_ = start.items()
        small, large = (
            isolated(measure, *(BASE | start | {name: size * each}).values()) for each in (1, 10)
        )
        ratios = " | ".join(f"{ratio:.1f}" for ratio in np.divide(large, small))
        print(f"| {name} | {start} | {small[0]:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
