"""Axes, colours and legends that all the plots share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .labels import LONGEST, fit_all

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = BLUE, ORANGE, *_ = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
GREY, PALE = "#707070", "#e4e4e4"
MARKERS = "osD^vP"

WIDTH, HEIGHT, ROW_HEIGHT = 6.4, 4.0, 0.3  # inches


class ElasticFigure(Figure):
    """A figure that pyplot does not track, and that takes the size its plot asks for."""


def open_axes(ax: Axes | None, width: float = WIDTH, height: float = HEIGHT) -> Axes:
    """The caller's axes as they are, or new ones of this size."""
    if ax is None:
        from matplotlib import pyplot  # importing it starts global state that a report never needs

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    elif isinstance(ax.figure, ElasticFigure):
        ax.figure.set_size_inches(width, height)
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def open_list(
    ax: Axes | None,
    names: Sequence[object],
    width: float = WIDTH,
    extra_height: float = 0.0,
    limit: int = LONGEST,
) -> Axes:
    """Axes with a named row at each of 0, 1, ..., from the top down."""
    labels = fit_all(names, limit)
    room = max(0.08 * max(map(len, labels)) - 1.5, 0)
    ax = open_axes(ax, width + room, max(1.3 + ROW_HEIGHT * len(labels), 2.6) + extra_height)
    ax.set_yticks(range(len(labels)), labels, fontsize=9)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return ax


def add_legend(
    ax: Axes, handles: Sequence[Artist], names: Sequence[object], **options: Any
) -> None:
    """Names are filled in afterwards, since Matplotlib may hide those that start with `_`."""
    legend = ax.legend(handles, ["name"] * len(names), frameon=False, fontsize=9, **options)
    for text, label in zip(legend.get_texts(), fit_all(names), strict=True):
        text.set_text(label)


def check_count(name: str, value: object) -> None:
    if not (isinstance(value, Integral) and int(value) >= 1):
        raise ValueError(f"{name} is {value!r}, but must be a whole number, 1 or more.")


def check_index(name: str, value: object, limit: int) -> None:
    if not (isinstance(value, Integral) and 0 <= int(value) < limit):
        raise ValueError(f"{name} is {value!r}, but must be a whole number from 0 to {limit - 1}.")
