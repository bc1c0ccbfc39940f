"""The cut points that turn each column's values into bins."""

from dataclasses import dataclass

import numpy as np

from ..kernels.layout import MAX_BINS


@dataclass(frozen=True)
class Cuts:
    values: np.ndarray  # (columns, MAX_BINS): ascending cuts, then infinity
    counts: np.ndarray

    @classmethod
    def from_packed(cls, packed: np.ndarray, counts: np.ndarray) -> "Cuts":
        values = np.full((len(counts), MAX_BINS), np.inf)
        values[np.arange(MAX_BINS) < counts[:, None]] = packed
        return cls(values, counts)

    @property
    def packed(self) -> np.ndarray:
        """All the cuts with no padding, column after column."""
        return self.values[np.arange(MAX_BINS) < self.counts[:, None]]

    @property
    def n_bins(self) -> np.ndarray:
        """For each column, counting the bin for missing values."""
        return self.counts + 2
