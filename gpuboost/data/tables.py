"""The containers that users pass, behind one interface that never copies them whole."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
import pyarrow
import scipy.sparse

from ..arrays import as_array, from_cudf, gpu_of, is_cudf
from ..backend import Array, Device
from ..columns.values import Name, Values, from_python
from ..errors import DataError, DataTypeError
from ..model.schema import Schema
from ..reading.cells import Reading
from ..reading.options import Options
from ..reading.texts import find_names
from .numbering import Numbering

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 1 << 22


class Table(ABC):
    home: int | None = None  # the card that holds it
    may_be_empty = False
    options = Options()  # that its text is read with
    is_from_sheet = False  # a text file or a workbook, which writes null as a word
    readings: dict[int, Reading] | None = None  # of its text, once that has been read
    first_row = 0  # its place in the table that it was cut from

    def __init__(self, n_rows: int, n_columns: int, names: Sequence[object] | None = None) -> None:
        self.n_rows, self.n_columns, self.n_cells = n_rows, n_columns, n_rows * n_columns
        if (n_rows == 0 and not self.may_be_empty) or n_columns == 0:
            raise DataError(
                f"X is empty: it has 0 {'sample' if n_columns else 'feature'}(s) "
                f"(shape=({n_rows}, {n_columns})) while a minimum of 1 is required.",
                argument="X",
            )
        if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
            raise DataError(
                f"X is too large: it has {n_rows:,} rows and {n_columns:,} columns. The limits "
                f"are {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns.",
                argument="X",
            )
        self.names = None if names is None else _checked_names(names)

    def numbering(self, device: Device) -> Numbering:
        return Numbering(self.n_rows)

    def openings(self, positions: Sequence[int]) -> list[Values]:
        """A first value of each of some columns, to tell their kinds by."""
        return next(self.batches(positions, 1))

    def label(self, position: int) -> Name:
        return position if self.names is None else self.names[position]

    def match(self, schema: Schema, owner: str = "the model") -> Sequence[int]:
        """Where each of training's columns is: by name if both tables have names."""
        if schema.names is None or self.names is None or schema.names == self.names:
            if self.n_columns != schema.n_columns:
                raise DataError(
                    "X has {found} features, but {owner} is expecting {wanted} features as input.",
                    argument="X",
                    found=self.n_columns,
                    owner=owner,
                    wanted=schema.n_columns,
                )
            return range(self.n_columns)
        places = find_names(map(str, schema.names), list(map(str, self.names)))
        if missing := [name for name, at in zip(schema.names, places, strict=True) if at is None]:
            raise DataError(
                "X lacks the column(s) {missing}, which training had. Where a value is not known, "
                "give the column with None.",
                column=missing[0],
                missing=missing[:20],
            )
        return [at for at in places if at is not None]

    def rows(self, part: slice) -> "Table | None":
        """A stretch of rows, or None if the table can only be read from its start."""
        return None

    @abstractmethod
    def batches(self, positions: Sequence[int], size: int) -> Iterator[list[Values]]:
        """Some columns, in stretches of at most `size` rows."""


def _checked_names(names: Sequence[object]) -> list[Name]:
    plain: list[Name] = [int(name) if isinstance(name, Integral) else str(name) for name in names]
    repeated = [name for name, count in Counter(map(str, plain)).items() if count > 1]
    if repeated:
        fault = "X has duplicate column names: {names}. Rename or drop them."
        raise DataError(fault, column=repeated[0], names=repeated[:5])
    return plain


class ColumnTable(Table):
    """Columns in memory, each converted when it is first wanted."""

    def __init__(
        self,
        n_rows: int,
        n_columns: int,
        names: Sequence[object] | None,
        read: Callable[[int], Any],
    ) -> None:
        super().__init__(n_rows, n_columns, names)
        self._read = read
        self._columns: dict[int, Any] = {}

    def _column(self, position: int) -> Any:
        if position not in self._columns:
            self._columns[position] = from_python(self._read(position), self.label(position))
        return self._columns[position]

    def rows(self, part: slice) -> Table:
        size = len(range(self.n_rows)[part])
        table = ColumnTable(size, self.n_columns, self.names, lambda at: self._column(at)[part])
        table.first_row = part.start
        return table

    def batches(self, positions: Sequence[int], size: int) -> Iterator[list[Values]]:
        columns = [self._column(position) for position in positions]
        for first in range(0, self.n_rows, size):
            pieces = [column[first : first + size] for column in columns]
            yield [_in_one_piece(p) if isinstance(p, pyarrow.ChunkedArray) else p for p in pieces]


def _in_one_piece(chunks: Any) -> Values:
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


class ArrayTable(ColumnTable):
    """A two-dimensional array of numbers, on the host or on a GPU."""

    def __init__(self, array: Array) -> None:
        super().__init__(array.shape[0], array.shape[1], None, array.T.__getitem__)
        self.array, self.home = array, gpu_of(array)

    def rows(self, part: slice) -> Table:
        return ArrayTable(self.array[part])


class SparseTable(Table):
    def __init__(self, matrix: Any) -> None:
        _check_array(matrix)
        super().__init__(*matrix.shape)
        self.matrix = matrix.tocsr()
        columns, starts = self.matrix.indices, self.matrix.indptr  # SciPy does not check them
        in_range = len(columns) == 0 or 0 <= columns.min() <= columns.max() < self.n_columns
        if not in_range or (np.diff(starts) < 0).any():
            raise DataError(
                f"X is a sparse matrix whose indices do not fit its shape {matrix.shape}.",
                argument="X",
            )
        self.n_cells = self.matrix.nnz
        if not self.matrix.has_canonical_format:
            self.matrix = self.matrix.copy()
            self.matrix.sum_duplicates()

    def rows(self, part: slice) -> Table:
        return SparseTable(self.matrix[part])

    def batches(self, positions: Sequence[int], size: int) -> Iterator[list[Values]]:
        raise DataError(
            "X is sparse, so all its columns must be plain numbers, but some are categories or "
            "times. Pass a dense table, or one-hot encode the categories.",
            argument="X",
        )


def _check_array(array: Any) -> None:
    if array.shape == (0,):
        raise DataError("X is empty: it has no rows.", argument="X")
    if array.ndim != 2:
        raise DataError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row. Of a pandas frame, "
            "take frame[[name]] or frame.iloc[[row]].",
            argument="X",
        )
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported: X must hold real numbers.", argument="X")


def _from_pandas(series: Any) -> Any:
    """Periods are their starts, and intervals, such as `pandas.cut` makes, are levels by name."""
    if series.dtype.name == "category" and series.cat.categories.dtype.name.startswith(
        ("interval", "period")
    ):
        return series.cat.rename_categories(str)
    return series.dt.to_timestamp() if series.dtype.name.startswith("period") else series


def _frame_table(frame: Any) -> Table:
    names = frame.columns

    def read(position: int) -> Any:
        series = frame.get_column(names[position])
        native = series.to_native()
        # Columns that NumPy holds, strided or of objects, are not turned to Arrow's layout whole.
        if frame.implementation.is_pandas():
            return _from_pandas(native)
        try:
            return pyarrow.chunked_array(series)
        except OSError:  # older Polars cannot stream dates, times or categories
            return series.to_arrow()
        except pyarrow.ArrowException as error:
            fault = "Column {column!r} has the type {type}, which cannot be read."
            raise DataTypeError(fault, column=names[position], type=str(series.dtype)) from error

    return ColumnTable(len(frame), len(names), names, read)


def _cudf_table(frame: Any) -> Table:
    names = list(frame.columns)
    table = ColumnTable(len(frame), len(names), names, lambda at: from_cudf(frame[names[at]]))
    numeric = (at for at, kind in enumerate(frame.dtypes) if getattr(kind, "kind", "O") in "biuf")
    homes = (gpu_of(table._column(at)) for at in numeric)
    table.home = next((home for home in homes if home is not None), None)
    return table


def _record_table(records: Sequence[Mapping[Any, Any]]) -> Table:
    """A key that a record lacks is missing there."""
    names = list({name: None for record in records for name in record})
    return ColumnTable(
        len(records), len(names), names, lambda at: [record.get(names[at]) for record in records]
    )


def _mapping_table(columns: Mapping[Any, Any]) -> Table:
    values = list(columns.values())
    if all(np.ndim(value) == 0 for value in values):
        return _record_table([columns])
    values = [value if np.ndim(value) else [value] for value in values]
    lengths = dict(zip(columns, map(len, values), strict=True))
    if len(set(lengths.values())) > 1:
        raise DataError("X's columns differ in length: {lengths}.", argument="X", lengths=lengths)
    return ColumnTable(len(values[0]), len(values), list(columns), values.__getitem__)


def _array_table(values: Any) -> Table:
    array = values if np.ma.isMaskedArray(values) else as_array(values)
    if isinstance(values, (list, tuple)) and array.dtype.kind not in "biuc":
        # NumPy would turn a mixed list into text, or round its large integers.
        exact = array.dtype.kind == "f" and not (abs(array) >= 2**53).any()
        array = array if exact else np.asarray(values, object)
    if array.dtype.names and array.ndim == 1:
        return _mapping_table({name: array[name] for name in array.dtype.names})
    _check_array(array)
    if array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array):
        return ArrayTable(array)
    return ColumnTable(array.shape[0], array.shape[1], None, array.T.__getitem__)


def open_table(X: Any) -> Table:
    if isinstance(X, Table):
        return X
    if isinstance(X, (str, os.PathLike)):
        raise DataTypeError(
            "X is the text or path {value!r}, but must be a table. Read a file with "
            "Dataset.from_csv or Dataset.from_parquet, and JSON with json.loads.",
            argument="X",
            value=str(X)[:60],
        )
    if scipy.sparse.issparse(X):
        return SparseTable(X)
    if is_cudf(X) and X.ndim == 2:
        return _cudf_table(X)
    if isinstance(X, Mapping):
        return _mapping_table(X)
    if isinstance(X, (list, tuple)) and X and all(isinstance(row, Mapping) for row in X):
        return _record_table(X)
    if isinstance(X, np.ndarray):
        return _array_table(X)
    if isinstance(X, pyarrow.RecordBatch):
        X = pyarrow.table(X)
    try:
        frame = narwhals.from_native(X, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        raise DataError(
            "X has duplicate column names. {why}", argument="X", why=str(error)
        ) from error
    if isinstance(frame, narwhals.LazyFrame):
        raise DataTypeError(
            "X is a lazy frame. Collect it, or use Dataset.from_parquet to stream.", argument="X"
        )
    return _frame_table(frame) if isinstance(frame, narwhals.DataFrame) else _array_table(X)


def has_column(X: Any, name: str) -> bool:
    """Whether a table of any kind has a column of this name."""
    if isinstance(X, Mapping):
        return name in X
    if isinstance(X, (list, tuple)):
        return any(isinstance(row, Mapping) and name in row for row in X)
    if isinstance(X, np.ndarray):
        return name in (X.dtype.names or ())
    if isinstance(X, (pyarrow.Table, pyarrow.RecordBatch)):
        return name in X.column_names
    return name in ((X.names or ()) if isinstance(X, Table) else getattr(X, "columns", ()))


def column_names(values: Any) -> list[str]:
    """Those of a frame whose columns each have their own name in text, else none."""
    if len(getattr(values, "shape", ())) != 2:
        return []
    is_arrow = isinstance(values, (pyarrow.Table, pyarrow.RecordBatch))
    names = list(values.column_names if is_arrow else getattr(values, "columns", ()))
    are_texts = all(isinstance(name, str) for name in names)
    return names if are_texts and len(set(names)) == len(names) else []
