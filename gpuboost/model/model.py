"""A fitted model: all that is needed to turn a row into scores."""

import hashlib
from dataclasses import dataclass

import numpy as np

from .cuts import Cuts
from .forest import Forest


@dataclass(frozen=True)
class Model:
    objective: str
    start: np.ndarray  # each output's score before any tree
    cuts: Cuts
    forest: Forest  # tree `t` belongs to output `t % n_outputs`

    @property
    def n_outputs(self) -> int:
        return len(self.start)

    @property
    def n_columns(self) -> int:
        return len(self.cuts.counts)

    @property
    def n_rounds(self) -> int:
        return len(self.forest.sizes) // self.n_outputs

    @property
    def thresholds(self) -> np.ndarray:
        """For each node, the largest value that goes left; NaN in a leaf."""
        forest = self.forest
        cuts = self.cuts.values[forest.column, forest.rule // 2 - 1]
        return np.where(forest.is_split, cuts, np.nan)

    def fingerprint(self) -> str:
        """A hash of the function computed. Gains, covers and unused cuts play no part."""
        forest, splits = self.forest, self.forest.is_split
        digest = hashlib.sha256(f"{self.objective} {self.n_outputs} {self.n_columns}".encode())
        for part in (
            self.start,
            forest.sizes,
            forest.column,
            self.thresholds[splits],
            forest.rule[splits] % 2,
            forest.value[~splits],
        ):
            digest.update(len(part).to_bytes(8, "little") + part.astype("<f8").tobytes())
        return digest.hexdigest()
