"""Checking arrays from a file before anything indexes with them."""

import numpy as np

from ..kernels.layout import LEAF_RULE, MAX_BINS
from .cuts import Cuts
from .forest import Forest


class Damage(ValueError):
    """What is wrong with a file, as a clause."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Damage(fault)


def checked_cuts(packed: np.ndarray, counts: np.ndarray) -> Cuts:
    require(len(counts) > 0, "it has no columns")
    require(((counts >= 0) & (counts <= MAX_BINS - 2)).all(), "a column has too many cuts")
    require(counts.sum() == len(packed), "its cuts do not match their counts")
    cuts = Cuts(packed, counts)
    ascending = np.append(True, packed[1:] >= packed[:-1])[: len(packed)]
    ascending[cuts.starts[:-1][counts > 0]] = True
    require((ascending & ~np.isnan(packed)).all(), "its cuts are out of order")
    return cuts


def check_forest(forest: Forest, cuts: Cuts, few_levels: list[int], per_round: int) -> None:
    """After this, every walk ends in a leaf of its own tree and reads only real columns."""
    n_nodes, sizes = len(forest.column), forest.sizes
    per_node = forest.rule, forest.value, forest.gain, forest.cover
    require(all(len(values) == n_nodes for values in per_node), "its node arrays differ in length")
    require(per_round > 0 and len(sizes) % per_round == 0, "it ends in the middle of a round")
    require(len(sizes) > 0, "it has no trees")
    require(((sizes > 0) & (sizes <= n_nodes)).all(), "a tree has an impossible size")
    require(sizes.sum() == n_nodes, "its trees do not add up to its nodes")
    splits = forest.is_split
    n_splits = np.add.reduceat(splits, forest.starts[:-1], dtype=np.int64)
    require((sizes == 2 * n_splits + 1).all(), "a tree has a split with no children")
    require((forest.left[splits] > np.flatnonzero(splits)).all(), "a tree has a loop")
    in_range = (forest.column >= -1) & (forest.column < len(cuts.counts))
    require(in_range.all(), "a split names a column that does not exist")
    require(forest.is_set_split.sum() == len(forest.sets), "its set splits are miscounted")
    set_columns = forest.column[forest.is_set_split]
    require(np.isin(set_columns, few_levels).all(), "a set split names a column with no levels")
    by_threshold = splits & ~forest.is_set_split
    last_left = forest.rule[by_threshold] // 2
    in_range = (last_left >= 1) & (last_left < cuts.n_bins[forest.column[by_threshold]])
    require(in_range.all(), "a split names a threshold that does not exist")
    require((forest.rule[~splits] == LEAF_RULE).all(), "a leaf has a threshold")
    require(np.isfinite(forest.value).all(), "a leaf's value is not finite")
    require(not forest.value[splits].any(), "a split has a leaf's value")
    require(not np.isnan(forest.gain).any(), "a gain is not a number")
    require(((forest.cover >= 0) & (forest.cover < np.inf)).all(), "a node's cover is impossible")
