"""Partial dependence: the mean prediction when every row is given one value of a column."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D

from ..data.examples import Given
from ..data.unseen import UnseenLevelsWarning
from ..estimators.base import GPUBoostEstimator
from ..model.schema import positions_of
from .canvas import (
    COLOURS,
    GREY,
    MARKERS,
    PALE,
    WIDTH,
    add_legend,
    check_count,
    open_axes,
    open_list,
)
from .contributions import largest
from .labels import column_names, find_output, fit, output_label, output_names, shorten
from .sample import ShownRows

_FILLS = "full", "none", "left", "right", "top", "bottom"
_DASHES = "-", "--", "-."  # dots are for missing values


def _common_levels(codes: np.ndarray, count: int) -> np.ndarray:
    """A row that holds each of the commonest levels. Missing counts as one."""
    _, rows, counts = np.unique(codes, return_index=True, return_counts=True)
    return rows[largest(counts, count)]


def _spread_values(numbers: np.ndarray, count: int) -> np.ndarray:
    """Rows of rising value: one for each value, or for evenly ranked ones if they are too many.

    Ranks are among distinct values, so that a column that is mostly 0 still gets a full curve.
    """
    known = np.flatnonzero(np.isfinite(numbers))
    values, first = np.unique(numbers[known], return_index=True)
    if len(first) > count:
        low, high = np.quantile(numbers[known], [0.01, 0.99])  # outliers would squeeze the curve
        first = first[(low <= values) & (values <= high)] if low < high else first
        first = first[np.unique(np.linspace(0, len(first) - 1, count).round().astype(np.int64))]
    return known[first]


def _mean_predictions(
    model: GPUBoostEstimator, sample: ShownRows, position: int, rows: np.ndarray
) -> np.ndarray:
    """(values, outputs), for the values that these rows of the sample hold."""
    n_outputs, means = model._state.model.n_outputs, []
    predict = getattr(model, "predict_proba", None) or model.predict
    options = {"base_margin": sample.margin} | (
        {"exposure": 1} if model._state.has_exposure else {}
    )
    for row in rows:
        with warnings.catch_warnings(action="ignore", category=UnseenLevelsWarning):
            predicted = predict(sample.with_constant(position, row), **options)
        means.append(np.average(predicted, 0, sample.weights))
    return np.reshape(means, (len(rows), -1))[:, -n_outputs:]  # of two classes, the second


def _style(output: int) -> dict[str, Any]:
    """An output looks the same in every panel. Those that share a colour differ in marker."""
    lap, place = divmod(output, len(COLOURS))
    fill, shift = divmod(lap, len(MARKERS))
    return {
        "color": COLOURS[place],
        "marker": MARKERS[(place + shift) % len(MARKERS)],
        "fillstyle": _FILLS[fill % len(_FILLS)],
        "linestyle": _DASHES[lap % len(_DASHES)],
    }


def _draw_levels(ax: Axes, means: np.ndarray, outputs: np.ndarray) -> list[Line2D]:
    ax.grid(axis="y", color=PALE)
    ax.set_axisbelow(True)
    unjoined: dict[str, Any] = {"linestyle": ""}
    return [
        ax.plot(values, range(len(values)), **(_style(output) | unjoined))[0]
        for values, output in zip(means.T, outputs, strict=True)
    ]


def _draw_curves(
    ax: Axes, grid: np.ndarray, means: np.ndarray, outputs: np.ndarray, is_time: bool
) -> list[Line2D]:
    """The last of the grid may be missing, which is drawn as a level line."""
    known, lines = ~np.isnan(grid), []
    places = (grid[known] * 1e3).astype("int64").astype("M8[ms]") if is_time else grid[known]
    for values, output in zip(means.T, outputs, strict=True):
        lines += ax.plot(places, values[known], markersize=3, **_style(output))
        if not known.all():
            ax.axhline(values[-1], color=lines[-1].get_color(), linestyle=":", linewidth=1)
    if is_time:
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return lines


def _prediction_name(model: GPUBoostEstimator, outputs: np.ndarray) -> str:
    objective = model._state.objective
    noun = objective.prediction_noun
    if len(outputs) == 1 and (objective.classes is not None or objective.n_outputs > 1):
        return f"Mean {noun} of {output_label(model, outputs[0])}"
    return f"Mean {noun}"


def draw_dependence(
    model: GPUBoostEstimator,
    sample: ShownRows,
    position: int,
    ax: Axes | None,
    chosen: int | None = None,
    max_values: int | None = None,
) -> Axes:
    column, numbers = sample.schema.column(position), sample.numbers(position)
    if column.has_levels:
        rows = _common_levels(numbers, max_values or 15)
    else:
        missing = np.flatnonzero(np.isnan(numbers))[:1]
        rows = np.concatenate([_spread_values(numbers, max_values or 30), missing])
    if len(rows) == 0:
        raise ValueError(f"Column {sample.schema.labels[position]!r} holds only infinities.")
    means = _mean_predictions(model, sample, position, rows)
    moved = np.sort(largest(np.ptp(means, axis=0), len(COLOURS)))
    outputs = moved if chosen is None else np.array([chosen])
    n_outputs, means = means.shape[1], means[:, outputs]
    name, quantity = fit(column_names(model)[position], 60), _prediction_name(model, outputs)
    titles = np.array(output_names(model), object)[outputs].tolist() if len(outputs) > 1 else []
    width = WIDTH + 0.06 * max((len(shorten(title)) for title in titles), default=0)

    if column.has_levels:
        ax = open_list(ax, [sample.level_name(position, code) for code in numbers[rows]], width)
        handles = _draw_levels(ax, means, outputs)[: len(titles)]
        n_levels = len(np.unique(numbers))
        cut = f" (the {len(rows)} commonest levels)" if len(rows) < n_levels else ""
        ax.set_title(name + cut, fontsize=10)
        ax.set_xlabel(quantity)
    else:
        ax = open_axes(ax, width)
        handles = _draw_curves(ax, numbers[rows], means, outputs, column.is_dated)[: len(titles)]
        if np.isnan(numbers[rows[-1]]):
            handles += ax.plot([], [], color=GREY, linestyle=":", linewidth=1)
            titles.append("when missing")
        ax.set(xlabel=f"{name} ({column.unit})" if column.unit else name, ylabel=quantity)
    if len(outputs) > 1:
        cut = f"The {len(outputs)} that move most" if len(outputs) < n_outputs else ""
        add_legend(ax, handles, titles, loc="upper left", bbox_to_anchor=(1, 1), title=cut)
    elif titles:
        add_legend(ax, handles, titles)
    return ax


def plot_partial_dependence(
    model: GPUBoostEstimator,
    X: Any,
    column: str | int,
    *,
    output: object = None,
    sample_weight: Any = None,
    base_margin: Any = None,
    max_values: int | None = None,
    max_rows: int = 1000,
    ax: Axes | None = None,
) -> Axes:
    """The mean prediction, at an exposure of 1, as one column's value is set for all rows.

    The values are ones that `X` holds: by default up to 30 numbers or the 15 commonest levels.
    Of several outputs it shows by default the six that move most.
    """
    if max_values is not None:
        check_count("max_values", max_values)
    [position] = positions_of([column], model.columns_, "column")
    chosen = None if output is None else find_output(model, output)
    given = Given(sample_weight=sample_weight, base_margin=base_margin)
    sample = ShownRows.draw(model, X, max_rows, given)
    return draw_dependence(model, sample, position, ax, chosen, max_values)
