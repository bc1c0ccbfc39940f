"""How much each column matters: to the trees, to many rows, and to one row."""

from numbers import Number
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from scipy.stats import rankdata

from ..data.examples import Given
from ..data.targets import read_column
from ..estimators.base import GPUBoostEstimator
from .canvas import BLUE, GREY, ORANGE, WIDTH, check_count, check_index, open_list
from .labels import (
    column_names,
    find_output,
    fit_all,
    number,
    output_names,
    score_name,
    shorten,
    shorten_all,
)
from .sample import ShownRows, open_raw

MOST_OUTPUTS = 40  # in one picture
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("values", [BLUE, "#b48ead", ORANGE])
_NO_ORDER = "#a8a8a8"
_TOTALS = {"gain": "Total gain", "cover": "Total cover", "count": "Number of splits"}


def largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest sizes, largest first. Of equals, the earlier comes first."""
    return np.argsort(-sizes, kind="stable")[:count]


def _note_cut(label: str, n_shown: int, n_columns: int) -> str:
    return label if n_shown == n_columns else f"{label} (top {n_shown} of {n_columns:,} columns)"


def plot_importance(
    model: GPUBoostEstimator, *, kind: str = "gain", max_columns: int = 20, ax: Axes | None = None
) -> Axes:
    """Bars of each column's total "gain", "cover" or "count" of splits, with its share."""
    check_count("max_columns", max_columns)
    totals, names = np.asarray(model.importance(kind=kind)), column_names(model)
    shown = largest(totals, max_columns)
    ax = open_list(ax, [names[at] for at in shown])
    bars = ax.barh(range(len(shown)), totals[shown], 0.7, color=BLUE)
    shares = totals[shown] / (totals.sum() or 1)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3, fontsize=8)
    ax.set_xlim(0, 1.12 * totals.max() or 1)
    ax.set_xlabel(_note_cut(_TOTALS[kind], len(shown), len(names)))
    return ax


def _shap_values(model: GPUBoostEstimator, sample: ShownRows, margin: Any) -> np.ndarray:
    """(rows, columns + 1, outputs)."""
    return np.atleast_3d(model.shap_values(sample.table, base_margin=margin))


def _spread(values: np.ndarray, span: float) -> np.ndarray:
    """Offsets that pile up the dots of like value on both sides of their row."""
    bins = np.round(100 * values / (span or 1))
    order = np.random.default_rng(0).permutation(len(values))  # or a sorted table would show bands
    place = np.empty(len(values))
    place[order] = rankdata(bins[order], "ordinal") - rankdata(bins[order], "min")
    offsets = np.ceil(place / 2) * (-1) ** place
    return 0.38 * offsets / max(abs(offsets).max(), 4)


def _draw_swarms(ax: Axes, sample: ShownRows, values: np.ndarray, shown: np.ndarray) -> None:
    colours = _LOW_TO_HIGH.with_extremes(bad=_NO_ORDER)
    span = float(np.ptp(values[:, shown]))
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    for row, position in enumerate(shown):
        numbers = sample.numbers(position)
        if sample.schema.column(position).has_levels:
            numbers = np.full(len(numbers), np.nan)
        ranks = (rankdata(numbers, nan_policy="omit") - 0.5) / max((~np.isnan(numbers)).sum(), 1)
        heights = row + _spread(values[:, position], span)
        ax.scatter(values[:, position], heights, 9, colours(ranks), linewidths=0, rasterized=True)
    bar = ax.figure.colorbar(ScalarMappable(cmap=colours), ax=ax, aspect=40)
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.set_label("Value (grey: a level, or missing)", fontsize=9, labelpad=-12)


def _draw_grid(ax: Axes, sizes: np.ndarray, names: list[str]) -> None:
    image = ax.imshow(sizes, colormaps["Blues"], aspect="auto", vmin=0)
    ax.set_xticks(range(len(names)), fit_all(names), fontsize=9, rotation=90)
    ax.figure.colorbar(image, ax=ax, aspect=30).set_label("Mean absolute SHAP value", fontsize=9)


def plot_shap_summary(
    model: GPUBoostEstimator,
    X: Any,
    *,
    output: object = None,
    max_columns: int = 15,
    max_rows: int = 1000,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each row and column, at its SHAP value and coloured by the rank of its value.

    With several outputs and none chosen, it is a grid of mean sizes by column and output.
    """
    check_count("max_columns", max_columns)
    chosen = None if output is None else find_output(model, output)
    sample, names = ShownRows.draw(model, X, max_rows, Given()), column_names(model)
    values = _shap_values(model, sample, 0)[:, :-1]  # a margin moves only the baseline
    sizes = abs(values).mean(axis=0)
    if chosen is None and values.shape[2] > 1:
        shown = largest(sizes.sum(axis=1), max_columns)
        outputs = np.sort(largest(sizes.sum(axis=0), MOST_OUTPUTS))
        titles = np.array(output_names(model), object)[outputs].tolist()
        room = 0.08 * max(map(len, shorten_all(titles)))
        width = max(3 + 0.24 * len(outputs), WIDTH)
        ax = open_list(ax, [names[at] for at in shown], width, room)
        _draw_grid(ax, sizes[np.ix_(shown, outputs)], titles)
        if len(outputs) < sizes.shape[1]:
            ax.set_xlabel(f"Top {len(outputs)} of {sizes.shape[1]:,} outputs")
        return ax
    chosen = chosen or 0
    shown = largest(sizes[:, chosen], max_columns)
    ax = open_list(ax, [names[at] for at in shown])
    _draw_swarms(ax, sample, values[:, :, chosen], shown)
    ax.set_xlabel(f"SHAP value: effect on the {score_name(model, chosen)}")
    return ax


def plot_shap_waterfall(
    model: GPUBoostEstimator,
    X: Any,
    row: int = 0,
    *,
    output: object = None,
    base_margin: Any = None,
    max_columns: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """The steps from the baseline to the raw score of the row at this position.

    Of several outputs it shows by default the predicted class, or else the first.
    """
    check_count("max_columns", max_columns)
    table = open_raw(X)
    check_index("row", row, table.n_rows)
    sample, names = ShownRows(model, table, np.array([row])), column_names(model)
    if base_margin is not None and not isinstance(base_margin, Number):
        base_margin = read_column(base_margin, table.n_rows, "base_margin", True)[row : row + 1]
    [values] = _shap_values(model, sample, base_margin)
    if output is not None:
        chosen = find_output(model, output)
    else:
        chosen = int(values.sum(axis=0).argmax()) if model._state.objective.link.is_joint else 0
    effects, baseline = values[:-1, chosen], values[-1, chosen]
    shown = largest(abs(effects), max_columns)
    steps = effects[shown]
    named = zip(shorten_all([names[at] for at in shown], 34), shown, strict=True)
    labels = [f"{name} = {shorten(sample.text(at, 0), 28)}" for name, at in named]
    if n_others := len(names) - len(shown):
        steps = np.append(steps, np.delete(effects, shown).sum())
        labels.append(f"{n_others:,} other column{'s' * (n_others > 1)}")
    edges = baseline + np.concatenate([[0], steps.cumsum()])

    ax = open_list(ax, labels, limit=65)
    colours = [ORANGE if step > 0 else BLUE for step in steps]
    ax.barh(range(len(steps)), steps, 0.7, left=edges[:-1], color=colours)
    for place, step in enumerate(steps):
        corner = edges[place : place + 2].max(), place
        text = number(step, sign="+")
        ax.annotate(text, corner, (3, 0), textcoords="offset points", va="center", fontsize=8)
    for edge, style in ((baseline, ":"), (edges[-1], "--")):
        ax.axvline(edge, color=GREY, linestyle=style, linewidth=1, zorder=0)
    span = np.ptp(edges) or 1
    ax.set_xlim(edges.min() - 0.05 * span, edges.max() + 0.18 * span)
    ax.set_title(f"From the baseline {number(baseline, 4)} to {number(edges[-1], 4)}", fontsize=10)
    ax.set_xlabel(f"Row {row:,}: {score_name(model, chosen)}")
    return ax
