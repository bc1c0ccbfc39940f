"""Workloads' rows on a card. Plain ones are made there, since the host would take far longer."""

from types import SimpleNamespace

from ..workloads import Rows, class_scores, make_rows


def rows_on(device, work, n_rows, seed=0):
    """Frames and sparse tables stay on the host."""
    if work.table == "array" and work.task == "classes" and n_rows * work.n_columns > 1 << 20:
        rng = device.xp.random.default_rng(seed)
        X = rng.standard_normal((n_rows, work.n_columns), "float32")
        noise = SimpleNamespace(gumbel=lambda size: -device.xp.log(rng.standard_exponential(size)))
        return Rows(X, class_scores(X, work.n_classes, noise).argmax(axis=0))
    rows = make_rows(work, n_rows, seed)
    return rows if work.table in ("frame", "categories", "sparse") else Rows(*map(device.put, rows))
