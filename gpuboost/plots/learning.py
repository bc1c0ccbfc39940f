"""Validation metrics, round by round."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..estimators.base import GPUBoostEstimator
from ..objectives.metrics import choose_metrics
from ..training.session import OUT_OF_BAG
from .canvas import COLOURS, GREY, add_legend, open_axes
from .labels import fit


def _higher_is_better(model: GPUBoostEstimator, metric: str) -> bool:
    state = model._state
    if state.higher_is_better is not None:
        return state.higher_is_better
    try:  # the file does not say
        return choose_metrics(metric, state.objective)[metric].higher_is_better
    except ValueError:
        return metric.endswith("_score")


def _first_round(model: GPUBoostEstimator, n_recorded: int, best: int) -> int:
    """A continued model records only its last fit, which ends at its last round or its best."""
    state = model._state
    starts = {sample.first_draw // state.model.n_parallel for sample in state.samples}
    candidates = model.n_estimators_ - n_recorded, model.best_iteration_ - best
    return next((first for first in candidates if first in starts), max(starts))


def plot_learning_curves(
    model: GPUBoostEstimator, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """One metric on each set, by default the one that decides early stopping.

    The marked round is the best one by the last metric on the last set.
    """
    history = model.evals_result_
    if not history:
        raise ValueError(
            "The model has no learning curves. Fit it with an eval_set, with oob_score=True, or "
            "with n_estimators=None."
        )
    judged = [curves for name, curves in history.items() if name != OUT_OF_BAG[0]]
    deciding, curve = [*(judged or [*history.values()])[-1].items()][-1]
    metric = deciding if metric is None else metric
    chosen = {name: curves[metric] for name, curves in history.items() if metric in curves}
    if not chosen:
        known = list(dict.fromkeys(label for curves in history.values() for label in curves))
        raise ValueError(f"metric is {metric!r}, but the fit recorded {known}.")
    sign = -1 if _higher_is_better(model, deciding) else 1
    best = int(np.argmin(np.nan_to_num(sign * np.array(curve, float), nan=np.inf)))
    first = _first_round(model, len(curve), best)

    ax = open_axes(ax)
    handles, names = [], list(chosen)
    for index, values in enumerate(chosen.values()):
        colour, marker = COLOURS[index % len(COLOURS)], "o" if len(values) == 1 else ""
        handles += ax.plot(first + np.arange(len(values)), values, color=colour, marker=marker)
    if judged:
        handles.append(ax.axvline(first + best, color=GREY, linestyle="--", linewidth=1))
        names.append(f"best round: {first + best}")
    add_legend(ax, handles, names)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Round", ylabel=fit(metric))
    return ax
