"""Whether predictions agree with what happened, in groups of rows of like prediction."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ..data.examples import Given
from ..estimators.base import GPUBoostEstimator
from .canvas import BLUE, GREY, ORANGE, PALE, add_legend, check_count, open_axes
from .labels import find_output, output_label
from .outcomes import Outcomes, observe


class Groups(NamedTuple):
    numbers: np.ndarray  # from 1; some are absent when predictions tie
    sizes: np.ndarray
    actual: np.ndarray
    expected: np.ndarray


def group(actual: np.ndarray, expected: np.ndarray, weights: np.ndarray, count: int) -> Groups:
    """Weighted means in groups of about equal weight. Equal predictions stay together."""
    known = (weights > 0) & ~np.isnan(actual)
    if not known.any():
        raise ValueError("y is missing in every row that has weight, so there is nothing to plot.")
    actual, expected, weights = actual[known], expected[known], weights[known]
    _, rank = np.unique(expected, return_inverse=True)
    mass = np.bincount(rank, weights)
    middle = (mass.cumsum() - mass / 2) / mass.sum()
    member = np.minimum(middle * count, count - 1).astype(np.int64)[rank]
    used = np.unique(member)
    sizes, *sums = (np.bincount(member, weights * each)[used] for each in (1, actual, expected))
    return Groups(used + 1, sizes, sums[0] / sizes, sums[1] / sizes)


def _one_output(
    model: GPUBoostEstimator, seen: Outcomes, output: int
) -> tuple[np.ndarray, np.ndarray]:
    """The actual and the expected values."""
    return model._state.objective.actual(seen.targets, output), seen.predicted[:, output]


def _probability_groups(
    model: GPUBoostEstimator, seen: Outcomes, output: int | None, n_bins: int
) -> tuple[Groups, str]:
    objective, weights = model._state.objective, seen.weights
    if output is None and objective.link.is_joint:
        hits = (seen.predicted.argmax(axis=1) == seen.targets[:, 0]).astype(np.float64)
        return group(hits, seen.predicted.max(axis=1), weights, n_bins), "the likeliest class"
    if output is None and objective.n_outputs > 1:
        weights = np.repeat(weights, seen.predicted.shape[1])
        return group(seen.targets.ravel(), seen.predicted.ravel(), weights, n_bins), "each label"
    groups = group(*_one_output(model, seen, output or 0), weights, n_bins)
    return groups, output_label(model, output or 0)


def draw_calibration(
    model: GPUBoostEstimator,
    seen: Outcomes,
    ax: Axes | None,
    output: int | None = None,
    n_bins: int = 10,
) -> Axes:
    if quantiles := model._state.model.quantiles:
        shown = np.argsort(quantiles) if output is None else [output]
        expected = np.array(quantiles)[shown]
        actual = np.average(seen.targets <= seen.predicted, 0, seen.weights)[shown]
        labels, top = ("Quantile", "Share of targets at or below the prediction"), 1.0
    else:
        (_, _, actual, expected), name = _probability_groups(model, seen, output, n_bins)
        labels = f"Predicted probability of {name}", "Observed share"
        top = min(1.1 * max(actual.max(), expected.max()), 1.0) or 1.0
    ax = open_axes(ax, 5.6, 4.6)
    handles = ax.plot(expected, actual, marker="o", color=BLUE, clip_on=False, zorder=3)
    handles += ax.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1)
    add_legend(ax, handles, ["model", "perfect"], loc="upper left")
    ax.set(xlabel=labels[0], ylabel=labels[1], xlim=(0, top), ylim=(0, top))
    return ax


def plot_calibration(
    model: GPUBoostEstimator,
    X: Any,
    y: Any = None,
    *,
    output: object = None,
    sample_weight: Any = None,
    base_margin: Any = None,
    n_bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Observed shares against predicted probabilities, or against a model's quantiles.

    With no `output`, several classes are judged by the likeliest, and several labels together.
    """
    check_count("n_bins", n_bins)
    if model._state.classes is None and not model._state.model.quantiles:
        raise ValueError(
            "Calibration needs a model of classes or quantiles. For means, use "
            "plot_actual_vs_expected."
        )
    chosen = None if output is None else find_output(model, output)
    seen = observe(model, X, Given(y, sample_weight, None, base_margin))
    return draw_calibration(model, seen, ax, chosen, n_bins)


def _draw_sizes(ax: Axes, groups: Groups, name: str) -> None:
    """Bars behind the lines, on a scale of their own."""
    behind = ax.twinx()
    behind.bar(groups.numbers, groups.sizes, color=PALE)
    behind.set_ylim(0, 4 * groups.sizes.max())
    behind.set_ylabel(f"{name} (bars)", color=GREY)
    behind.tick_params(colors=GREY)
    behind.spines["top"].set_visible(False)
    ax.set_zorder(behind.get_zorder() + 1)
    ax.patch.set_visible(False)


def draw_actual_vs_expected(
    model: GPUBoostEstimator, seen: Outcomes, ax: Axes | None, output: int = 0, n_bins: int = 10
) -> Axes:
    """A ranker's scores are no estimate of relevance, so only the actual line is drawn for it."""
    actual, expected = _one_output(model, seen, output)
    exposure = 1.0 if seen.exposure is None else seen.exposure
    groups = group(actual / exposure, expected / exposure, seen.weights * exposure, n_bins)
    objective, is_weighted = model._state.objective, bool((seen.weights != 1).any())

    ax = open_axes(ax)
    handles = ax.plot(groups.numbers, groups.actual, marker="o", color=ORANGE)
    if objective.gives_means:
        handles += ax.plot(groups.numbers, groups.expected, "s--", markersize=4, color=BLUE)
        add_legend(ax, handles, ["actual", "expected"], loc="upper left")
    if seen.exposure is not None:
        quantity, size = "Total over exposure", "Weighted exposure" if is_weighted else "Exposure"
    else:
        quantity = objective.mean_noun
        size = "Weight" if is_weighted else "Rows"
    if objective.classes is not None or seen.predicted.shape[1] > 1:
        quantity += f" of {output_label(model, output)}"
    _draw_sizes(ax, groups, size)
    if n_bins <= 20:
        ax.set_xticks(range(1, n_bins + 1))
    ax.set_xlabel(f"{'Decile' if n_bins == 10 else 'Group'} of the prediction, lowest first")
    ax.set_ylabel(quantity)
    return ax


def plot_actual_vs_expected(
    model: GPUBoostEstimator,
    X: Any,
    y: Any = None,
    *,
    output: object = None,
    sample_weight: Any = None,
    exposure: Any = None,
    base_margin: Any = None,
    n_bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Actual and expected means by decile of the prediction, for the first output by default.

    With `exposure`, rows are ordered by predicted rate, the groups hold about equal exposure, and
    the lines are totals over exposure.
    """
    check_count("n_bins", n_bins)
    if not model._state.objective.gives_means:
        raise ValueError(
            "A model of ranks or quantiles gives no expected values. For quantiles, use "
            "plot_calibration."
        )
    chosen = 0 if output is None else find_output(model, output)
    seen = observe(model, X, Given(y, sample_weight, exposure, base_margin))
    return draw_actual_vs_expected(model, seen, ax, chosen, n_bins)
