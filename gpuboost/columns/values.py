"""Converting a stretch of one column, whatever its kind.

Values are a NumPy or CuPy array of numbers, or an Arrow array of anything.
"""

from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..arrays import array_module, beside, to_host
from ..backend import Array
from ..errors import DataError, DataTypeError

Name = str | int
Values = Any

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TIME_TYPES = date, timedelta, time, np.datetime64, np.timedelta64
_ARRAY_TYPE = pyarrow.float64()
NUMBER_TYPES = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_])


def _is_arrow(values: Values) -> bool:
    return isinstance(values, (pyarrow.Array, pyarrow.ChunkedArray))


def _numpy_kind(column: Any) -> str | None:
    return column.dtype.kind if isinstance(getattr(column, "dtype", None), np.dtype) else None


def from_python(column: Any, name: Name) -> Values:
    """A whole column from a list, an array or a pandas series. None, NaN, NA and NaT are null."""
    if _is_arrow(column):
        return column
    are_objects = isinstance(column, (list, tuple)) or _numpy_kind(column) == "O"
    if are_objects and not isinstance(next(iter(column), ""), str):
        column = _with_times_alike(column, name)
    kind = _numpy_kind(column)
    if kind and kind in "biuf" and not np.ma.isMaskedArray(column):
        return column.to_numpy() if hasattr(column, "to_numpy") else column
    if kind and kind in "SmM" and isinstance(column, np.ndarray):
        coarse = kind != "S" and np.datetime_data(column.dtype)[0] not in PER_SECOND
        column = column.astype("U" if kind == "S" else f"{kind}8[s]" if coarse else column.dtype)
    try:
        values = pyarrow.array(column, from_pandas=True)
        if types.is_date(values.type) or types.is_timestamp(values.type):
            return _checked_times(column, values, name) if are_objects and kind != "M" else values
        if not (kind in ("O", None) and types.is_binary(values.type)):
            return values
        return values.cast(pyarrow.string())
    except (pyarrow.ArrowException, OverflowError, TypeError) as error:
        return _mixed_numbers(list(column), name, error)


def _with_times_alike(cells: Any, name: Name) -> Any:
    """Arrow would take a number among times for a time, and can crash on NumPy's among others."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({np.datetime64}, {np.timedelta64}):
        return np.array(list(cells), kinds.pop())
    if len(kinds) == 1 or not any(issubclass(kind, _TIME_TYPES) for kind in kinds):
        return cells
    from pandas import Timedelta, Timestamp, isna

    plain: dict[type, Any] = {np.datetime64: Timestamp, np.timedelta64: Timedelta}
    cells = [
        None if isna(c) is True else plain[type(c)](c) if type(c) in plain else c for c in cells
    ]
    first = next((cell for cell in cells if isinstance(cell, _TIME_TYPES)), None)
    for row, cell in enumerate(cells if first is not None else ()):
        if cell is not None and not any(
            isinstance(cell, f) and isinstance(first, f) for f in _TIME_TYPES
        ):
            raise DataError(
                "Column {column!r} mixes times such as {first} with other values: row {row:,} "
                "holds {value!r:.60}. Convert the column to one kind.",
                column=name,
                row=row,
                value=cell,
                first=first,
            )
    return cells


def _checked_times(cells: Any, values: Values, name: Name) -> Values:
    """Arrow reads Python's dates and times all like the first, dropping a time of day or a zone."""
    moments = [cell for cell in cells if isinstance(cell, datetime) and cell == cell]
    if len({moment.tzinfo is None for moment in moments}) > 1:
        raise DataError(
            "Column {column!r} mixes times that have a zone with times that have none.", column=name
        )
    if types.is_timestamp(values.type):
        # A first time in UTC would hide another's offset.
        shifted = next((moment for moment in moments if moment.utcoffset()), None)
        zone = pyarrow.scalar(shifted).type.tz if shifted else values.type.tz
        return values.view(pyarrow.timestamp(values.type.unit, zone))
    if not moments:
        return values
    promoted = [datetime.combine(c, time()) if type(c) is date else c for c in cells]
    return from_python(promoted, name)


def _mixed_numbers(cells: list[Any], name: Name, cause: Exception) -> Values:
    """Arrow refuses some mixtures of numbers, such as booleans with floats."""
    from pandas import isna

    for row, cell in enumerate(cells):
        if isinstance(cell, (str, bytes)):
            raise DataError(
                "Column {column!r} mixes text with other values: row {row:,} holds the text "
                "{value!r}. Convert the column to all numbers or all text.",
                column=name,
                row=row,
                value=cell,
            ) from cause
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            numbers[row] = np.nan if isna(cell) is True else float(cell)
        except (TypeError, OverflowError) as error:
            fault = "Column {column!r} cannot be read: row {row:,} is {value!r:.60}, and {why}."
            raise DataTypeError(fault, column=name, row=row, value=cell, why=str(error)) from error
    return numbers


def decoded(values: Values) -> Values:
    if is_category(values):
        return _plain_text(values.dictionary).take(values.indices)
    return _plain_text(values) if _is_arrow(values) else values


def _plain_text(values: Values) -> Values:
    return values.cast(pyarrow.large_string()) if types.is_string_view(values.type) else values


def take(values: Values, rows: Array) -> Values:
    if _is_arrow(values):
        return _plain_text(values).take(rows)
    with beside(values):
        return values[array_module(values).asarray(rows)]


def detached(values: Values) -> Values:
    """A host copy that does not hold on to the column that it was cut from."""
    if not _is_arrow(values):
        return to_host(values).copy()
    plain = pyarrow.concat_arrays([decoded(values)])
    return plain.dictionary_encode() if types.is_dictionary(values.type) else plain


def is_float32(values: Values) -> bool:
    return bool(types.is_float32(values.type) if _is_arrow(values) else values.dtype == np.float32)


def has_type(values: Values) -> bool:
    return not (_is_arrow(values) and types.is_null(values.type))


def stored_type(values: Values) -> pyarrow.DataType:
    """Arrow's type for the values, or for the levels of a category. Arrays hold numbers."""
    if not _is_arrow(values):
        return _ARRAY_TYPE
    stored = values.type
    return stored.value_type if types.is_dictionary(stored) else stored


def is_category(values: Values) -> bool:
    return _is_arrow(values) and types.is_dictionary(values.type)


def is_plain_number(cell: Any) -> bool:
    """A large integer needs its column's type."""
    return type(cell) in NUMBER_TYPES and not abs(cell) >= 2**53


def as_list(values: Values) -> list[Any]:
    return decoded(values).to_pylist() if _is_arrow(values) else to_host(values).tolist()


def is_all_missing(values: Values) -> bool:
    if _is_arrow(values):
        return bool(compute.all(decoded(values).is_null(nan_is_null=True)).as_py())
    return values.dtype.kind == "f" and bool(np.isnan(values).all())


def exact_numbers(values: Values) -> tuple[Array, Array | None]:
    """Numbers in their own type, and which of them are null if that type has no NaN."""
    values = decoded(values)
    if not _is_arrow(values):
        return values, None
    if types.is_decimal(values.type):  # by way of text, which rounds correctly at any scale
        values = values.cast(pyarrow.string()).cast(pyarrow.float64())
    elif types.is_boolean(values.type):
        values = values.cast(pyarrow.int8())
    elif types.is_temporal(values.type):
        values = values.view(f"int{values.type.bit_width}")
    if values.null_count == 0 or types.is_floating(values.type):
        return values.to_numpy(zero_copy_only=False), None
    return values.fill_null(0).to_numpy(), values.is_null().to_numpy(zero_copy_only=False)


def with_nulls(numbers: Array, nulls: Array | None) -> Array:
    return numbers if nulls is None else np.where(nulls, np.nan, numbers)


def read_seconds(values: Values) -> Array:
    """Timestamps, durations or times of day in seconds, the same whatever their unit."""
    values = decoded(values)
    ticks, nulls = exact_numbers(values)
    per_second = PER_SECOND[values.type.unit]
    seconds, rest = np.divmod(ticks.astype(np.int64), per_second)
    return with_nulls(seconds + rest * (10**9 // per_second) / 1e9, nulls)
