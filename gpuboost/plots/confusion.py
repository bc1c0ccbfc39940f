"""Which classes are taken for which."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import confusion_matrix

from ..data.examples import Given
from ..estimators.base import GPUBoostEstimator
from .canvas import check_count, open_axes
from .contributions import MOST_OUTPUTS, largest
from .labels import fit_all, number, output_names
from .outcomes import Outcomes, observe

_VERDICTS = ["true negative", "false positive", "false negative", "true positive"]


def _by_class(model: GPUBoostEstimator, seen: Outcomes, limit: int) -> tuple[np.ndarray, list[str]]:
    """Total weights by actual and predicted class. Past the limit, the rarest are pooled."""
    assert model._state.classes is not None
    names = [str(label) for label in model._state.classes]
    actual = seen.targets[:, 0].astype(np.int64)
    if seen.predicted.shape[1] == 1:
        predicted = (seen.predicted[:, 0] > 0.5).astype(np.int64)
    else:
        predicted = seen.predicted.argmax(axis=1)
    if len(names) > limit:
        kept = np.sort(largest(np.bincount(actual, seen.weights, len(names)), limit - 1))
        places = np.full(len(names), len(kept))
        places[kept] = np.arange(len(kept))
        actual, predicted = places[actual], places[predicted]
        names = [*(names[at] for at in kept), f"({len(names) - len(kept)} others)"]
    labels = np.arange(len(names))
    return confusion_matrix(actual, predicted, labels=labels, sample_weight=seen.weights), names


def _by_label(model: GPUBoostEstimator, seen: Outcomes, limit: int) -> tuple[np.ndarray, list[str]]:
    """Total weights by label and verdict, for the commonest labels. A missing cell has none."""
    verdicts = 2 * seen.targets + (seen.predicted > 0.5)
    totals = np.stack([seen.weights @ (verdicts == each) for each in range(4)], axis=1)
    kept, names = np.sort(largest(totals[:, 2:].sum(axis=1), limit)), output_names(model)
    return totals[kept], [names[at] for at in kept]


def _brief(total: float) -> str:
    """At most four characters for any likely total, to fit a small cell."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if total >= 0.9995 * size:
            return f"{total / size:.{int(total < 9.95 * size)}f}{suffix}"
    return f"{total:.0f}" if total >= 10 else f"{total:.2g}" if total >= 0.1 else "<0.1"


def draw_confusion(
    model: GPUBoostEstimator, seen: Outcomes, ax: Axes | None, max_classes: int = MOST_OUTPUTS
) -> Axes:
    is_multilabel = not model._state.objective.one_class_each
    totals, names = (_by_label if is_multilabel else _by_class)(model, seen, max_classes)
    rows = fit_all(names)
    columns = _VERDICTS if is_multilabel else rows
    row_sums = totals.sum(axis=1, keepdims=True)
    shares = totals / np.where(row_sums > 0, row_sums, 1)

    is_dense = len(columns) > 8
    cell_width = 0.29 if is_dense else max(3.2 / len(columns), 0.7)
    cell_height = 0.24 if len(rows) > 8 else max(2.6 / len(rows), 0.45)
    row_room, column_room = (0.075 * max(map(len, each)) for each in (rows, columns))
    is_upright = column_room > cell_width
    width = 1.9 + row_room + cell_width * len(columns)
    ax = open_axes(ax, width, 1 + is_upright * column_room + cell_height * len(rows))
    image = ax.imshow(shares, "Blues", aspect="auto", vmin=0, vmax=1)
    for row, column in np.argwhere(totals > 0) if is_dense else np.ndindex(totals.shape):
        total, colour = totals[row, column], "white" if shares[row, column] > 0.55 else "black"
        text, size = (_brief(total), 7) if is_dense else (number(total), 9)
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    ax.set_xticks(range(len(columns)), columns, fontsize=9, rotation=90 * is_upright)
    ax.set_yticks(range(len(rows)), rows, fontsize=9)
    ax.set_xticks(np.arange(1, len(columns)) - 0.5, minor=True)
    ax.set_yticks(np.arange(1, len(rows)) - 0.5, minor=True)
    ax.grid(which="minor", color="#dde3ea", linewidth=0.5)
    ax.grid(False, which="major")
    ax.tick_params(which="both", length=0)
    if not is_multilabel:
        ax.set(xlabel="Predicted", ylabel="Actual")
    bar = ax.figure.colorbar(image, ax=ax, aspect=max(20, 1.5 * len(rows)), pad=0.02)
    bar.set_label("Share of the row", fontsize=9)
    return ax


def plot_confusion_matrix(
    model: GPUBoostEstimator,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    base_margin: Any = None,
    max_classes: int = MOST_OUTPUTS,
    ax: Axes | None = None,
) -> Axes:
    """Rows, or their total weight, by actual and predicted class, shaded by share of the actual.

    A multi-label model gets a row of true and false negatives and positives for each label.
    """
    check_count("max_classes", max_classes)
    if model._state.classes is None:
        raise ValueError("A confusion matrix needs a classifier, but this model has no classes.")
    seen = observe(model, X, Given(y, sample_weight, None, base_margin))
    return draw_confusion(model, seen, ax, max_classes)
