"""Describing a model's trees: one row a node, and importance by column."""

import numpy as np

from ..columns.base import FIRST_CODE, MISSING_CODE
from ..model.model import Model


def _set_splits(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the levels that go left in a set split, and whether missing goes right."""
    forest = model.forest
    left_levels, missing_right = np.full(len(forest.column), None), forest.rule % 2
    goes_right = np.unpackbits(forest.sets.view(np.uint8), axis=1, bitorder="little")
    for node, sides in zip(np.flatnonzero(forest.is_set_split), goes_right, strict=True):
        levels = model.schema.column(forest.column[node]).levels
        left_levels[node] = levels[sides[FIRST_CODE : FIRST_CODE + len(levels)] == 0].tolist()
        missing_right[node] = sides[MISSING_CODE]
    return left_levels, missing_right


def node_table(model: Model) -> dict[str, np.ndarray]:
    forest, splits = model.forest, model.forest.is_split
    tree, left = forest.tree, forest.left
    roots = forest.starts[tree]
    depth = np.zeros(len(tree), np.int64)
    for index, level in enumerate(forest.levels):
        depth[level] = index
    left_levels, missing_right = _set_splits(model)
    origins = np.zeros(len(model.sources))
    for position, column in model.schema.special.items():
        origins[position] = column.origin
    names = np.array(model.schema.labels, object)[model.sources]
    values = ["value"] if forest.width == 1 else [f"value_{k}" for k in range(forest.width)]
    return {
        "tree": tree,
        "round": tree // model.trees_per_round,
        "output": tree % (model.n_outputs // forest.width),
        "node": np.arange(len(tree)) - roots,
        "depth": depth,
        "feature": np.append(names, [None])[forest.column],
        "part": np.array([*model.parts, None], object)[forest.column],
        "threshold": model.thresholds + origins[forest.column],
        "left_levels": left_levels,
        "left": np.where(splits, left - roots, -1),
        "right": np.where(splits, left + 1 - roots, -1),
        "missing": np.where(splits, left + missing_right - roots, -1),
        "gain": np.where(splits, forest.gain, np.nan),
        "cover": forest.cover,
        **{
            name: np.where(splits, np.nan, v)
            for name, v in zip(values, forest.value.T, strict=True)
        },
    }


def importance(model: Model, kind: str) -> np.ndarray:
    """For each column, the total gain, cover or count of the splits on it."""
    forest, splits = model.forest, model.forest.is_split
    amounts = {"gain": forest.gain, "cover": forest.cover, "count": splits}
    if kind not in amounts:
        raise ValueError(f"kind is {kind!r}, but must be one of {list(amounts)}.")
    columns = model.sources[forest.column[splits]]
    return np.bincount(columns, amounts[kind][splits], model.schema.n_columns).astype(np.float64)
