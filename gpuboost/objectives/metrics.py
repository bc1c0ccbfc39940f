"""Metrics by name. Each is a weighted mean over rows, and lower is better."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..kernels.formulas import losses
from ..kernels.linking import Function


class Metric(NamedTuple):
    per_row: Function
    from_mean: Callable[[float], float] = float


REGRESSION = {
    "rmse": Metric(losses.squared_error, math.sqrt),
    "mae": Metric(losses.absolute_error),
    "squared_error": Metric(losses.squared_error),
    "absolute_error": Metric(losses.absolute_error),
}
BINARY = {
    **dict.fromkeys(["logloss", "log_loss", "mlogloss"], Metric(losses.binary_log_loss)),
    **dict.fromkeys(["error", "merror"], Metric(losses.binary_error)),
}
MULTICLASS = {
    **dict.fromkeys(["mlogloss", "log_loss", "logloss"], Metric(losses.softmax_log_loss)),
    **dict.fromkeys(["merror", "error"], Metric(losses.softmax_error)),
}


def choose_metrics(
    names: str | Sequence[str] | None, known: Mapping[str, Metric]
) -> dict[str, Metric]:
    chosen = [next(iter(known))] if names is None else [names] if isinstance(names, str) else names
    for name in chosen:
        if name not in known:
            raise ValueError(f"eval_metric is {name!r}, but this loss has {list(known)}.")
    return {name: known[name] for name in chosen}
