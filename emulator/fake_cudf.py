"""What gpuboost uses of cuDF's frames and series, around pandas and an array module."""

import pandas as pd
import pyarrow


class _OnCard:
    def __init__(self, data, cupy):
        self._data, self._cupy = data, cupy

    def __getattr__(self, name):
        if name in ("columns", "dtype", "dtypes", "min", "max", "name", "ndim", "shape"):
            return getattr(self._data, name)
        raise AttributeError(name)

    def __len__(self):
        return len(self._data)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a host NumPy array is not allowed.")

    def to_arrow(self):
        return pyarrow.array(self._data, from_pandas=True)

    def to_pandas(self):
        return self._data

    def to_cupy(self, na_value=None):
        if self.null_count and na_value is None:
            raise ValueError("Column must have no nulls.")
        fill = {"na_value": na_value} if self.null_count else {}
        return self._cupy.asarray(self._data.to_numpy(self.dtype, **fill))


class Series(_OnCard):
    """Every column may hold nulls, and its type is still NumPy's."""

    dtype = property(lambda self: getattr(self._data.dtype, "numpy_dtype", self._data.dtype))
    null_count = property(lambda self: int(self._data.isna().sum()))

    def astype(self, dtype):
        return Series(self._data.astype(dtype), self._cupy)

    def to_frame(self):
        return DataFrame(pd.DataFrame(self._data), self._cupy)


class DataFrame(_OnCard):
    def __getitem__(self, name):
        return Series(self._data[name], self._cupy)
