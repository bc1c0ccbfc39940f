"""Describing a model's trees: one row a node, and importance by column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..model.model import Model


def node_table(model: Model, names: Sequence[Any]) -> dict[str, np.ndarray]:
    forest, splits = model.forest, model.forest.is_split
    tree, left = forest.tree, forest.left
    roots = forest.starts[tree]
    depth = np.zeros(len(tree), np.int64)
    level = forest.starts[:-1]
    while len(parents := level[splits[level]]):
        level = np.concatenate([left[parents], left[parents] + 1])
        depth[level] = depth[parents[0]] + 1
    return {
        "tree": tree,
        "round": tree // model.n_outputs,
        "output": tree % model.n_outputs,
        "node": np.arange(len(tree)) - roots,
        "depth": depth,
        "feature": np.array([*names, None], object)[forest.column],
        "threshold": model.thresholds,
        "left": np.where(splits, left - roots, -1),
        "right": np.where(splits, left + 1 - roots, -1),
        "missing": np.where(splits, left + forest.rule % 2 - roots, -1),
        "gain": np.where(splits, forest.gain, np.nan),
        "cover": forest.cover,
        "value": np.where(splits, np.nan, forest.value),
    }


def gain_shares(model: Model) -> np.ndarray:
    """Each column's share of the total gain; all zero if nothing was split."""
    splits = model.forest.is_split
    gains = np.bincount(model.forest.column[splits], model.forest.gain[splits], model.n_columns)
    return np.asarray(gains / (gains.sum() or 1.0))
