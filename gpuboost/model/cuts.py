"""The cut points that turn each feature's values into bins."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Cuts:
    values: np.ndarray  # each feature's ascending cuts, feature after feature
    counts: np.ndarray

    @classmethod
    def join(cls, parts: "Iterable[Cuts]") -> "Cuts":
        parts = [cls(np.empty(0), np.empty(0, np.int64)), *parts]
        values = np.concatenate([part.values for part in parts])
        return cls(values, np.concatenate([part.counts for part in parts]))

    @cached_property
    def starts(self) -> np.ndarray:
        """Each feature's first cut, then the number of cuts."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @cached_property
    def singles(self) -> np.ndarray:
        """The cuts rounded down to float32, which parts float32 values as they do."""
        with np.errstate(over="ignore", under="ignore"):
            near = self.values.astype(np.float32)
            return np.where(near > self.values, np.nextafter(near, np.float32(-np.inf)), near)

    @property
    def n_bins(self) -> np.ndarray:
        """For each feature, counting the bin for missing values."""
        return self.counts + 2

    def part(self, first: int, last: int) -> "Cuts":
        return Cuts(self.values[self.starts[first] : self.starts[last]], self.counts[first:last])

    def upper_edges(self, features: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """The largest value in each of some bins; infinity in a feature's last."""
        places = np.where(bins <= self.counts[features], self.starts[features] + bins - 1, -1)
        return np.append(self.values, np.inf)[places]
