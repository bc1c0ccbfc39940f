"""Reading the table that a user passes, without copying it whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from ..backend import Array, Device, as_array, gpu_of, open_gpu, place
from ..kernels.layout import Cells

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 1 << 20
BLOCK_CELLS = 1 << 23


class Table:
    """A two-dimensional array of numbers, on the host or on a GPU."""

    def __init__(self, values: Any) -> None:
        if scipy.sparse.issparse(values):
            raise TypeError("X is a sparse matrix, which is not supported. Pass X.toarray().")
        names = list(getattr(values, "columns", ()))
        self.names = names if names and all(isinstance(name, str) for name in names) else None
        self._array = as_array(values)
        if self._array.ndim != 2:
            raise ValueError(
                f"X must have rows and columns, but its shape is {self._array.shape}. Reshape your "
                "data: X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
            )
        if self._array.dtype.kind not in "biufO":
            raise ValueError(f"X must hold real numbers, but its type is {self._array.dtype}.")
        self.n_rows, self.n_columns = self._array.shape
        if not (0 < self.n_rows <= MAX_ROWS and 0 < self.n_columns <= MAX_COLUMNS):
            raise ValueError(
                f"X is {'too large' if self._array.size else 'empty'}: its shape is "
                f"{self._array.shape}. It needs 1 to {MAX_ROWS:,} rows and 1 to {MAX_COLUMNS:,} "
                "columns."
            )
        self.home = gpu_of(self._array)

    def sample(self, rows: Array, columns: slice, device: Device) -> Array:
        """Some rows of some columns, as floats on the device."""
        if self.home is None:
            return _floats(self._array[device.get(rows), columns], device)
        with open_gpu(self.home) as home:
            picked = self._array[home.put(rows), columns]
        return _floats(picked, device)

    def blocks(self, device: Device) -> Iterator[tuple[int, Cells]]:
        """Each stretch of rows as floats on the device, with its first row's number."""
        size = max(BLOCK_CELLS // self.n_columns, 1)
        for first in range(0, self.n_rows, size):
            block = self._array[first : first + size]
            n_rows, n_columns = block.shape
            if abs(block.strides[0]) < abs(block.strides[1]):
                yield first, Cells(_floats(block.T, device), n_rows, n_columns, 1, n_rows)
            else:
                yield first, Cells(_floats(block, device), n_rows, n_columns, n_columns, 1)


def _floats(array: Array, device: Device) -> Array:
    if array.dtype not in (np.float32, np.float64):
        array = array.astype(np.float64)
    return place(array, device)
