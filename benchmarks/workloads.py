"""Made-up tables, the settings that every contestant is given, and how each is scored."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import metrics

RATE = 0.1
N_TEST_ROWS = 100_000
QUERY_SIZE = 100
QUANTILE = 0.8
SPARSE_DENSITY = 0.01
MISSING_SHARE = 0.2


class Workload(NamedTuple):
    n_rows: int
    n_columns: int
    n_classes: int = 2
    depth: int = 8
    rounds: int = 100
    subsample: float = 1.0
    leaves: int = 0  # if given, trees grow leaf-wise up to this many
    table: str = "array"  # or frame, missing, few-valued, categories, sparse
    task: str = "classes"  # or another of `TASKS`; `n_classes` also counts outputs and labels
    option: str = ""  # a setting that `dialects` knows

    def __str__(self):
        task = f"{self.n_classes} classes" if self.task == "classes" else self.task
        size = f"{self.leaves} leaves" if self.leaves else f"depth {self.depth}"
        return (
            f"{self.n_rows:,} x {self.n_columns:,}, {self.table}, {task}, {self.rounds} rounds "
            f"of {size}, subsample {self.subsample} {self.option}"
        ).strip()

    @classmethod
    def parse(cls, text):
        """From `ROWSxCOLUMNS[,name=value...]`."""
        shape, *options = text.split(",")
        settings = dict(option.split("=") for option in options)
        values = {name: cls.__annotations__[name](value) for name, value in settings.items()}
        return cls(*map(int, shape.split("x")), **values)


class Rows(NamedTuple):
    X: Any
    y: np.ndarray

    @property
    def qid(self):
        return np.arange(len(self.y)) // QUERY_SIZE


def class_scores(X, n_classes, rng):
    """For each class, a noisy function of up to 24 columns."""
    weights = np.random.default_rng(1234)
    scores = rng.gumbel(size=(n_classes, len(X)))
    used = weights.permutation(X.shape[1])[:24]
    columns = X[:, used].T.copy()
    for score in scores[1:]:
        for column in columns:
            other = columns[weights.integers(len(columns))]
            linear, wave, product = 0.35 * weights.normal(size=3)
            score += linear * column + wave * np.sin(2 * column) + product * column * other
    return scores


def make_table(n_rows, n_columns, n_classes=2, seed=0):
    """Float32 columns, and labels."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    return X, class_scores(X, n_classes, rng).argmax(axis=0)


def _sparse(n_rows, n_columns, rng):
    """Low columns are the commonest, as words are. The first 24 hold the signal."""
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), round(SPARSE_DENSITY * n_columns))
    columns = (n_columns * rng.random(len(rows)) ** 3).astype(np.int32)
    values = 0.1 + rng.exponential(size=len(rows)).astype(np.float32)
    X = sparse.csr_matrix((values, (rows, columns)), (n_rows, n_columns))
    return X, np.log1p(X[:, :24].toarray())


def _categories(values, rng):
    """Every other column has 3 to 200 levels, in no useful order."""
    frame, effects = pd.DataFrame(values, copy=True).add_prefix("x"), np.random.default_rng(99)
    for at in range(0, values.shape[1], 2):
        n_levels = (3, 10, 30, 80, 200)[at // 2 % 5]
        codes = rng.integers(n_levels, size=len(values))
        values[:, at] = effects.normal(size=n_levels)[codes]
        frame[f"x{at}"] = pd.Categorical.from_codes(codes, range(n_levels))
    return frame


def make_rows(work, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    if work.table == "sparse":
        X, values = _sparse(n_rows, work.n_columns, rng)
    else:
        X = values = rng.standard_normal((n_rows, work.n_columns), np.float32)
    if work.table == "few-valued":  # 2 to 8 values, the first of them common
        np.clip(np.floor(1.5 * X), 0, 1 + np.arange(work.n_columns) % 7, out=X)
    elif work.table == "categories":
        X = _categories(values, rng)
    elif work.table == "frame":
        X = pd.DataFrame(X).add_prefix("x")
    n_scores = work.n_classes + (work.task in ("outputs", "labels"))
    y = TASKS[work.task].target(class_scores(values, n_scores, rng), rng)
    if work.table == "missing":
        X[rng.random(X.shape, np.float32) < MISSING_SHARE] = np.nan
    return Rows(X, y)


def _mean(scores):
    return np.exp(np.tanh(scores[1] / 8) * 2 - 1)


def _claims(scores, rng):
    return rng.gamma(2 * rng.poisson(_mean(scores)), 0.5)


def _ndcg_shortfall(y, predicted):
    gains, scores = (values.reshape(-1, QUERY_SIZE) for values in (2**y - 1, predicted))
    return 1 - metrics.ndcg_score(gains, scores, k=10)


class Task(NamedTuple):
    loss: Callable
    target: Callable = lambda scores, rng: scores[1]


TASKS = {
    "classes": Task(metrics.log_loss, lambda scores, rng: scores.argmax(axis=0)),
    "labels": Task(
        lambda y, chances: metrics.log_loss(y.ravel(), chances.ravel()),
        lambda scores, rng: (scores[1:] > scores[0]).T.astype(int),
    ),
    "ranking": Task(_ndcg_shortfall, lambda scores, rng: np.digitize(scores[1], [1, 3, 5, 7])),
    "squared": Task(metrics.root_mean_squared_error),
    "custom": Task(metrics.root_mean_squared_error),
    "outputs": Task(metrics.root_mean_squared_error, lambda scores, rng: scores[1:].T.copy()),
    "quantile": Task(partial(metrics.mean_pinball_loss, alpha=QUANTILE)),
    "absolute": Task(metrics.mean_absolute_error),
    "huber": Task(metrics.mean_absolute_error),
    "poisson": Task(metrics.mean_poisson_deviance, lambda scores, rng: rng.poisson(_mean(scores))),
    "gamma": Task(metrics.mean_gamma_deviance, lambda scores, rng: rng.gamma(2, _mean(scores))),
    "tweedie": Task(partial(metrics.mean_tweedie_deviance, power=1.5), _claims),
}


def predictor(work):
    return "predict_proba" if work.task in ("classes", "labels") else "predict"


def loss_of(work, y, predicted):
    known = {"labels": range(work.n_classes)} if work.task == "classes" else {}
    return TASKS[work.task].loss(y, predicted, **known)


def make_tables(work):
    """Training and test rows."""
    return make_rows(work, work.n_rows), make_rows(work, N_TEST_ROWS, 1)
