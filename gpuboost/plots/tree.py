"""One tree, with its root on the left so that long names have room."""

import math
import textwrap
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ..columns.base import Column
from ..estimators.base import GPUBoostEstimator
from ..inference.description import node_table
from ..model.schema import OF_COLUMN, OF_HALF
from .canvas import BLUE, GREY, ORANGE, check_count, check_index, open_axes
from .contributions import largest
from .labels import column_names, literal, number, output_names, score_name, shorten_all

LINE = 26  # characters across a box
MOST_LEVELS, MOST_VALUES = 5, 3  # listed in a box
MOST_BOXES = 512


class Box(NamedTuple):
    lines: list[str]
    depth: int
    height: float  # in leaves from the top
    edge: str  # the outline's colour
    children: list[tuple["Box", str]]  # each with the answer that leads to it


def _listing(levels: list[object], column: Column) -> str:
    every = column.levels.tolist()
    names = dict(zip(every, shorten_all(every, LINE - 2), strict=True))
    shown = levels if len(levels) <= MOST_LEVELS else levels[: MOST_LEVELS - 1]
    text = ", ".join(names[level] for level in shown)
    return text if shown is levels else f"{text} or {len(levels) - len(shown)} more"


class Placement:
    """A tree's boxes. Those that end a branch are one unit apart, and parents lie midway."""

    def __init__(self, estimator: GPUBoostEstimator, tree: int, max_depth: int) -> None:
        self._model = model = estimator._state.model
        table = node_table(model.first(tree // model.trees_per_round + 1))
        self.nodes = {name: values[table["tree"] == tree] for name, values in table.items()}
        own = slice(*model.forest.starts[tree : tree + 2])
        self._features, self._values = model.forest.column[own], model.forest.value[own]
        self._columns = shorten_all(column_names(estimator), 2 * LINE)
        self._outputs = shorten_all(output_names(estimator), LINE)
        self._max_depth = max_depth
        if (self.nodes["depth"] <= max_depth).sum() > MOST_BOXES:
            raise ValueError(
                f"Down to depth {max_depth} the tree has over {MOST_BOXES} nodes, which are too "
                "many to read. Lower max_depth."
            )
        self.boxes: list[Box] = []
        self.n_ends = 0
        self._place(0)

    def _statistic(self, topic: int) -> str:
        if topic >= OF_COLUMN:
            return f"its usual {self._columns[topic - OF_COLUMN]}"
        if topic >= OF_HALF:
            return "statistic for half of the classes"
        return f"statistic for {self._outputs[topic]}" if len(self._outputs) > 1 else "statistic"

    def _question(self, node: int) -> tuple[str, str, bool]:
        """The subject, what is asked of it, and whether "yes" leads to the left child."""
        position = self._model.sources[self._features[node]]
        name, column = self._columns[position], self._model.schema.column(position)
        part, left = self.nodes["part"][node], self.nodes["left_levels"][node]
        threshold = self.nodes["threshold"][node]
        if left is not None:
            right = [level for level in column.levels.tolist() if level not in left]
            if not (left and right):
                return name, "is not missing", bool(left)
            return (
                name,
                f"is {_listing(min(left, right, key=len), column)}",
                len(left) <= len(right),
            )
        if part and part.startswith("statistic"):
            name += f" ({self._statistic(int(part.split()[1]))})"
        elif part:
            name += f" ({column.part_title(part)})"
        if threshold == math.inf:
            return name, "is not missing", True
        is_plain = part or not math.isfinite(threshold)
        digits = partial(number, digits=6)
        text = digits(threshold) if is_plain else column.threshold_text(threshold, digits)
        return name, f"≤ {text}", True

    def _leaf(self, node: int) -> tuple[list[str], str]:
        values = self._values[node]
        if len(values) == 1:
            return [number(values[0], sign="+")], ORANGE if values[0] > 0 else BLUE
        return [
            f"{self._outputs[at]}: {number(values[at], sign='+')}"
            for at in largest(abs(values), MOST_VALUES)
        ], GREY

    def _count_leaves(self, node: int) -> int:
        count, level = 0, np.array([node])
        while len(level):
            parents = level[self.nodes["left"][level] >= 0]
            count += len(level) - len(parents)
            level = np.concatenate([self.nodes["left"][parents], self.nodes["right"][parents]])
        return count

    def _place(self, node: int) -> Box:
        depth, left, right, missing = (
            int(self.nodes[key][node]) for key in ("depth", "left", "right", "missing")
        )
        if left < 0 or depth == self._max_depth:
            lines, edge = (
                self._leaf(node) if left < 0 else ([f"… {self._count_leaves(node):,} leaves"], GREY)
            )
            box = Box(lines, depth, self.n_ends, edge, [])
            self.n_ends += 1
        else:
            subject, question, yes_is_left = self._question(node)
            if str(self.nodes["part"][node]).startswith("statistic"):
                missing = -1  # a missing level has a statistic of its own, like any other
            answers = zip(
                (left, right) if yes_is_left else (right, left), ("yes", "no"), strict=True
            )
            children = [
                (self._place(child), answer + ", missing" * (child == missing))
                for child, answer in answers
            ]
            lines = textwrap.wrap(subject, LINE) + textwrap.wrap(question, LINE)
            height = sum(child.height for child, _ in children) / 2
            box = Box(lines, depth, height, "black", children)
        self.boxes.append(box)
        return box


def _draw_box(ax: Axes, box: Box) -> None:
    """A box's left edge is at its depth. Its branches leave from behind it, down and up."""
    style = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": box.edge, "lw": 0.9}
    text = literal("\n".join(box.lines))
    ax.text(box.depth, box.height, text, va="center", fontsize=8, bbox=style, zorder=3)
    for child, answer in box.children:
        stem = box.depth + 0.1
        path = [stem, stem, child.depth], [box.height, child.height, child.height]
        ax.plot(*path, color=GREY, linewidth=0.9)
        is_above = child.height < box.height
        ax.annotate(
            answer,
            (stem, child.height),
            (4, 2 if is_above else -3),
            textcoords="offset points",
            va="bottom" if is_above else "top",
            fontsize=7.5,
            color=GREY,
        )


def plot_tree(
    model: GPUBoostEstimator, tree: int = 0, *, max_depth: int = 4, ax: Axes | None = None
) -> Axes:
    """The tree that `trees_to_dataframe` numbers `tree`, with `max_depth` levels of questions.

    A leaf shows what it adds to the raw score, or its three largest values if it has several.
    """
    fitted = model._state.model
    check_index("tree", tree, len(fitted.forest.sizes))
    check_count("max_depth", max_depth)
    layout = Placement(model, tree, max_depth)
    depth = max(box.depth for box in layout.boxes)
    # Inches between ends: enough for the tallest box to fit between its own two branches.
    rooms = [
        (0.135 * len(box.lines) + 0.2) / (2 * (box.children[1][0].height - box.height))
        if box.children
        else 0.135 * len(box.lines) + 0.22
        for box in layout.boxes
    ]
    last = 0.5 if fitted.forest.width == 1 else 1.25
    ax = open_axes(ax, max(1.85 * (depth + last) + 0.3, 5), 0.7 + max(rooms) * layout.n_ends)
    for box in layout.boxes:
        _draw_box(ax, box)
    ax.set(xlim=(-0.05, depth + last), ylim=(layout.n_ends - 0.4, -0.6))
    ax.set_axis_off()
    output = int(layout.nodes["output"][0])
    subject = score_name(model, output) if fitted.forest.width == 1 else "scores"
    ax.set_title(f"Tree {tree}, which adds to the {subject}", fontsize=10)
    return ax
