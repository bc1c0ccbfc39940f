"""Finding cut points from a keyed sample of rows."""

from typing import Any

import numpy as np
import scipy.sparse

from ..arrays import as_float64, place
from ..backend import Array, Device
from ..kernels.formulas.random import BIN_SAMPLE
from ..kernels.layout import MAX_BINS
from ..kernels.portable import cuts, sampling
from ..model.cuts import Cuts
from .numbering import Numbering
from .weights import as_copies

SAMPLE_SIZE = 1 << 17
BLOCK_CELLS = 1 << 22  # the most raw values that are held as floats at a time
COLUMNS_AT_ONCE = 1 << 13


def as_floats(array: Array, device: Device) -> Array:
    if array.dtype not in (np.float32, np.float64):
        array = as_float64(array)
    return place(array, device)


def shuffled_rows(
    device: Device, size: int, n_rows: int, seed: int, purpose: int, numbers: Array | None = None
) -> Array:
    """Where a shuffle, the same on every device, sends `size` row numbers: by default the first."""
    rows = device.xp.empty(size, "int64")
    device.over_items(
        sampling.shuffle_rows, size, rows, size, n_rows, numbers, seed, purpose, cost=5
    )
    return rows


class CutFinder:
    """Cuts features into bins of about equal weight, by the ascending `rows` of a sample.

    It is a sample of a table in which each row is repeated according to its weight. It does not
    depend on `random_state`, so bins belong to the table and not to a fit. `blurred` gathers the
    cuts that float32 cannot tell from a larger sampled value.
    """

    def __init__(
        self, device: Device, numbering: Numbering, weights: Array | None, max_bin: int
    ) -> None:
        self.device, self._max_cuts = device, max_bin - 2
        self.blurred: set[float] = set()
        xp, total = device.xp, numbering.total
        if weights is not None:
            copies = as_copies(weights, device)
            ends, total = numbering.running_totals(copies, device)
        self.size, self._partial = min(total, SAMPLE_SIZE), total > SAMPLE_SIZE
        if self._partial:
            wanted = xp.sort(shuffled_rows(device, SAMPLE_SIZE, total, 0, BIN_SAMPLE))
        else:
            wanted = xp.arange(self.size)
        if weights is None:
            self.rows = numbering.local(wanted, device)
        else:
            rows = xp.searchsorted(ends, wanted, "right")
            self.rows = rows[xp.searchsorted(ends - copies, wanted, "right") > rows]

    def pooled(self, sample: Array) -> Array:
        """A row for each feature, with every process's sampled values."""
        device = self.device
        if device.peers.size == 1:
            return sample
        return device.put(np.concatenate(device.peers.gather(device.get(sample)), axis=1))

    def cut(self, sample: Array) -> Cuts:
        """`sample` is pooled, and is sorted in place."""
        sample.sort(axis=1)
        return self._cut_sorted(sample, np.arange(len(sample) + 1) * self.size)

    def cut_sparse(self, matrix: Any) -> Cuts:
        """The same cuts as the dense table would get."""
        picked = self.device.get(self.rows)
        sample = matrix if np.array_equal(picked, np.arange(matrix.shape[0])) else matrix[picked]
        order = np.argsort(sample.data)
        # With each value in a row of its own, in order, changing to columns sorts every column.
        rows = np.arange(sample.nnz + 1, dtype=sample.indices.dtype)
        parts = sample.data[order].astype(np.float64), sample.indices[order], rows
        columns = scipy.sparse.csr_array(parts, shape=(sample.nnz, matrix.shape[1])).tocsc()
        return self._cut_sorted(self.device.put(columns.data), columns.indptr.astype(np.int64))

    def _cut_sorted(self, values: Array, starts: np.ndarray) -> Cuts:
        device, parts = self.device, []
        for first in range(0, len(starts) - 1, COLUMNS_AT_ONCE):
            bounds = device.put(starts[first : first + COLUMNS_AT_ONCE + 1])
            width = len(bounds) - 1
            found = device.xp.empty((width, MAX_BINS), "float64"), device.xp.empty(width, "int64")
            sample = values, bounds, width, self.size, self._max_cuts, self._partial
            device.over_warps(cuts.choose_cuts, width, *sample, *found, cost=20_000)
            padded, counts = map(device.get, found)
            are_cuts = np.arange(MAX_BINS) < counts[:, None]
            parts.append(Cuts(padded[are_cuts], counts))
            if values.dtype == np.float64:
                flags = device.xp.empty((width, MAX_BINS), "uint8")
                device.over_warps(cuts.mark_blurred, width, *sample[:3], *found, flags, cost=5000)
                self.blurred.update(parts[-1].values[device.get(flags)[are_cuts] == 1].tolist())
        return Cuts.join(parts)


def find_origins(sample: Array, device: Device) -> dict[int, float]:
    """For each sorted feature that needs one, the value to subtract before it becomes a float64.

    That is so when it lies beyond 2^53, in a range that spans under a million floats.
    """
    origins, lowest = {}, device.get(sample[:, 0]).astype(np.float64)
    for at in np.flatnonzero((abs(lowest) >= 2**53) & (abs(lowest) <= 2**64)).tolist():
        highest = float(sample[at][~np.isnan(sample[at])][-1])
        if highest - lowest[at] <= abs(lowest[at]) * 2.0**-32:
            origins[at] = float(lowest[at])
    return origins
