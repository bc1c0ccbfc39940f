"""Made-up tables, and the settings that every contestant is given."""

from typing import NamedTuple

import numpy as np

N_TEST_ROWS = 100_000


class Workload(NamedTuple):
    n_rows: int
    n_columns: int
    n_classes: int = 2
    depth: int = 8
    rounds: int = 100
    subsample: float = 1.0

    def __str__(self):
        return (
            f"{self.n_rows:,} x {self.n_columns:,}, {self.n_classes} classes, {self.rounds} rounds "
            f"of depth {self.depth}, subsample {self.subsample}"
        )

    @classmethod
    def parse(cls, text):
        """From `ROWSxCOLUMNS[,name=value...]`."""
        shape, *options = text.split(",")
        settings = dict(option.split("=") for option in options)
        values = {name: cls.__annotations__[name](value) for name, value in settings.items()}
        return cls(*map(int, shape.split("x")), **values)


def make_table(n_rows, n_columns, n_classes=2, seed=0):
    """Float32 columns, and labels drawn from a noisy function of up to 24 of them."""
    rng, weights = np.random.default_rng(seed), np.random.default_rng(1234)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    scores = rng.gumbel(size=(n_classes, n_rows))
    used = weights.permutation(n_columns)[:24]
    columns = np.ascontiguousarray(X[:, used].T)
    for score in scores[1:]:
        for column in columns:
            other = columns[weights.integers(len(columns))]
            linear, wave, product = 0.35 * weights.normal(size=3)
            score += linear * column + wave * np.sin(2 * column) + product * column * other
    return X, scores.argmax(axis=0)
