"""Binned rows with what goes with them, on a device."""

from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device
from ..kernels.layout import Cells
from .numbering import Numbering
from .weights import for_trees, times


class Given(NamedTuple):
    """What a user passes beside X, unchecked."""

    y: Any = None
    sample_weight: Any = None
    exposure: Any = None
    base_margin: Any = None
    qid: Any = None
    groups: Any = None

    @property
    def present(self) -> dict[str, Any]:
        return {name: values for name, values in self._asdict().items() if values is not None}

    def over(self, defaults: "Given") -> "Given":
        return Given(
            *(old if new is None else new for new, old in zip(self, defaults, strict=True))
        )


class Examples(NamedTuple):
    cells: Cells
    codes: list[tuple[Array, int]]  # for each column of many levels: its codes, and how many exist
    numbering: Numbering
    targets: Array  # (rows,), or (outputs, rows) when each output has its own
    weights: Array | None
    exposure: Array | None = None
    margin: Array | None = None  # (outputs, rows)
    queries: Array | None = None  # each row's query, numbered from 0 with no gaps
    subjects: Array | None = None  # as `subjects.py` numbers them
    by_column: Cells | None = None  # a copy of `cells`, if binning made one

    def weights_or_ones(self, device: Device) -> Array:
        return device.xp.ones(self.cells.n_rows) if self.weights is None else self.weights

    def count(self, device: Device) -> int:
        """The rows of all processes that have weight."""
        weights = self.weights
        return (
            self.numbering.total
            if weights is None
            else device.peers.total(device.xp.count_nonzero(weights))
        )

    def for_training(self, device: Device) -> "Examples":
        """A count over an exposure is its rate, with the exposure for a weight."""
        targets = self.targets if self.exposure is None else self.targets / self.exposure
        weights = for_trees(times(self.weights, self.exposure, device), device)
        return self._replace(targets=targets, weights=weights, exposure=None)

    def take(self, rows: Array, device: Device) -> "Examples":
        cells, sparsity = self.cells._replace(n_rows=len(rows)), self.cells.sparsity
        if sparsity is None:
            cells = cells._replace(values=cells.values[rows])
        else:
            begin, end = sparsity.row_begin[rows], sparsity.row_end[rows]
            cells = cells._replace(sparsity=sparsity._replace(row_begin=begin, row_end=end))
        codes = [(values[rows], size) for values, size in self.codes]
        *per_row, queries, subjects = (
            None if v is None else np.take(v, rows, axis=-1) for v in self[3:-1]
        )
        if queries is not None:
            queries = np.searchsorted(np.unique(queries), queries)
        return Examples._make(
            [cells, codes, self.numbering.subset(rows, device), *per_row, queries, subjects, None]
        )
