"""A model's nodes in the terms that other runtimes share: values and levels, not bins.

A *threshold split* sends `value <= threshold` left. A *set split* sends its *members* right and
every other level left, so an unseen level needs no code of its own.
"""

from dataclasses import dataclass

import numpy as np

from ..kernels.layout import MISSING_BIN, RULE
from ..model.model import Model
from ..model.schema import FIRST_CODE, MISSING_CODE, UNSEEN_CODE


@dataclass(frozen=True)
class PlainNodes:
    """One element a node, tree after tree, as in `Forest`. A right child follows its sibling."""

    feature: np.ndarray  # -1 in a leaf; in a set split, the column itself
    left: np.ndarray  # among all nodes
    threshold: np.ndarray  # infinity in a set split, which is right for one with no members
    missing_right: np.ndarray
    members: np.ndarray  # in a set split, an array of places among the levels; otherwise None
    value: np.ndarray
    gain: np.ndarray
    cover: np.ndarray


def used_features(model: Model) -> list[int]:
    return np.unique(model.forest.column[model.forest.is_split]).tolist()


def values_by_code(model: Model, feature: int) -> np.ndarray:
    """What a feature of a column of many levels holds for each code: a count or a statistic."""
    n_fixed = len(model.schema.cuts.counts)
    if feature >= n_fixed:
        return model.statistics.tables[feature - n_fixed]
    values = np.array(model.schema.column(feature).counts, np.float64)
    values[MISSING_CODE] = np.nan
    return values


def _bins_by_code(model: Model, feature: int) -> np.ndarray:
    column = model.schema.column(model.sources[feature])
    if column.counts is None:
        return np.arange(FIRST_CODE + len(column.levels))
    values, cuts = values_by_code(model, feature), model.cuts.part(feature, feature + 1).values
    return np.where(np.isnan(values), MISSING_BIN, 1 + np.searchsorted(cuts, values))


def read_nodes(model: Model, set_columns: list[int]) -> PlainNodes:
    """Every split on one of `set_columns`, or on a statistic of one, becomes a set split."""
    forest, sources = model.forest, model.sources
    feature, left, threshold = forest.column.copy(), forest.left, model.thresholds
    missing_right, members = forest.rule % 2 == 1, np.full(len(feature), None)
    order = np.arange(len(feature))
    for own in np.intersect1d(np.flatnonzero(np.isin(sources, set_columns)), feature).tolist():
        splits = np.flatnonzero(forest.column == own)
        rules = forest.rules[forest.links[splits, RULE]].view(np.uint8)
        goes_right = np.unpackbits(rules, axis=1, bitorder="little")[:, _bins_by_code(model, own)]
        # Where unseen levels go right, the children change places.
        mirrored = goes_right[:, UNSEEN_CODE] == 1
        goes_right[mirrored] ^= 1
        order[left[splits[mirrored]]] += 1
        order[left[splits[mirrored]] + 1] -= 1
        feature[splits], threshold[splits] = sources[own], np.inf
        missing_right[splits] = goes_right[:, MISSING_CODE]
        for split, sides in zip(splits, goes_right, strict=True):
            members[split] = np.flatnonzero(sides[FIRST_CODE:])
    tests = feature, left, threshold, missing_right, members
    return PlainNodes(*(each[order] for each in (*tests, forest.value, forest.gain, forest.cover)))
