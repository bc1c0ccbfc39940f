"""Trees as plain arrays.

Each tree's nodes are in breadth-first order, so the children of its `k`-th split are its nodes
`2k + 1` and `2k + 2`, and no links need be stored or trusted.
"""

from dataclasses import dataclass, fields
from functools import cache, cached_property

import numpy as np

from ..kernels.layout import (
    COLUMN,
    LEFT,
    LINK_SIZE,
    MAX_BINS,
    MISSING_BIN,
    RULE,
    RULE_WORDS,
    SET_RULE,
    TreeLog,
)


@cache
def threshold_rules() -> np.ndarray:
    """For each threshold rule, a bit for each bin that goes right."""
    rules = np.arange(SET_RULE)
    goes_right = np.arange(MAX_BINS) > rules[:, None] // 2
    goes_right[:, MISSING_BIN] = rules % 2
    return np.packbits(goes_right, axis=1, bitorder="little").view("<u4")


def _levels(roots: np.ndarray, left: np.ndarray) -> list[np.ndarray]:
    """The nodes at each depth, in order, with siblings side by side."""
    levels = [roots]
    while len(parents := levels[-1][left[levels[-1]] != levels[-1]]):
        levels.append((left[parents, None] + np.arange(2)).ravel())
    return levels


@dataclass(frozen=True)
class Forest:
    sizes: np.ndarray  # nodes in each tree; the next five have one element a node
    column: np.ndarray  # the feature split on; -1 in a leaf
    rule: np.ndarray  # `SET_RULE` in any set split
    value: np.ndarray  # (nodes, width): what a leaf adds to one output, or to each; 0 in a split
    gain: np.ndarray
    cover: np.ndarray  # the sampled rows' hessian
    sets: np.ndarray  # for each set split in turn, a bit for each bin that goes right

    @classmethod
    def from_log(cls, log: TreeLog) -> "Forest":
        """Renumber trees from the order of growth, which depends on the device's batches."""
        n_trees = log.starts[0]
        starts = log.starts[1 : n_trees + 2]
        sizes = np.diff(starts)
        tree = np.repeat(np.arange(n_trees), sizes)
        links = log.links[: len(tree)]
        left = links[:, LEFT] + starts[tree]
        is_split = left != np.arange(len(tree))
        levels = _levels(starts[:-1], left)
        cover = log.cover.copy()
        for level in reversed(levels):
            parents = level[is_split[level]]
            cover[parents] = cover[left[parents]] + cover[left[parents] + 1]
        order = np.concatenate(levels)
        order = order[np.argsort(tree[order], kind="stable")]
        column = np.where(is_split, links[:, COLUMN], np.int32(-1))
        per_node = column, np.minimum(links[:, RULE], SET_RULE), log.value, log.gain, cover
        sets = np.empty((0, RULE_WORDS), np.uint32)
        if log.sets is not None:
            sets = log.sets[order[links[order, RULE] >= SET_RULE]]
        return cls(*[sizes, *(values[order] for values in per_node), sets])

    @classmethod
    def join(cls, parts: "list[Forest]") -> "Forest":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def first(self, n_trees: int) -> "Forest":
        end = self.starts[n_trees]
        per_node = (getattr(self, field.name)[:end] for field in fields(self)[1:-1])
        sets = self.sets[: np.count_nonzero(self.is_set_split[:end])]
        return Forest(*[self.sizes[:n_trees], *per_node, sets])

    def select(self, trees: np.ndarray) -> "Forest":
        sizes = self.sizes[trees]
        nodes = np.repeat(self.starts[trees] - (sizes.cumsum() - sizes), sizes) + np.arange(
            sizes.sum()
        )
        per_node = (getattr(self, field.name)[nodes] for field in fields(self)[1:-1])
        rules = self.links[nodes, RULE]
        return Forest(*[sizes, *per_node, self.sets[rules[rules >= SET_RULE] - SET_RULE]])

    @property
    def levels(self) -> list[np.ndarray]:
        return _levels(self.starts[:-1], self.left)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each tree's root, then the number of nodes."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @property
    def width(self) -> int:
        return self.value.shape[1]

    @property
    def tree(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def is_split(self) -> np.ndarray:
        return self.column >= 0

    @property
    def is_set_split(self) -> np.ndarray:
        return self.rule == SET_RULE

    @cached_property
    def rules(self) -> np.ndarray:
        """The bits of every rule that `links` names."""
        return np.concatenate([threshold_rules(), self.sets.reshape(-1, RULE_WORDS)])

    @property
    def left(self) -> np.ndarray:
        """Each node's left child among all nodes, or the node itself in a leaf."""
        splits_before = np.cumsum(self.is_split) - self.is_split
        # Every earlier tree holds one node more than twice its splits.
        left = 2 * splits_before + self.tree + 1
        return np.where(self.is_split, left, np.arange(len(left)))

    @cached_property
    def links(self) -> np.ndarray:
        """The nodes as kernels walk them."""
        links = np.zeros((len(self.column), LINK_SIZE), np.int32)
        links[:, LEFT] = self.left
        links[:, COLUMN] = np.maximum(self.column, 0)
        links[:, RULE] = self.rule
        links[self.is_set_split, RULE] += np.arange(len(self.sets), dtype=np.int32)
        return links
