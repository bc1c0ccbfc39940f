"""Reading a stretch of one column as numbers, level codes or calendar parts.

Values are a NumPy or CuPy array of numbers, or an Arrow array of anything.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..arrays import array_module, as_float64, beside, gpu_of, to_host
from ..backend import Array
from ..model.schema import (
    CODE,
    DURATION,
    FIRST_CODE,
    MISSING_CODE,
    NUMBER,
    TEXT,
    TIME,
    TIMESTAMP,
    UNSEEN_CODE,
    Column,
    Name,
)

Values = Any

ISO_DATE = r"^\d{4}-\d\d-\d\d"

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TIME_TYPES = date, timedelta, time, np.datetime64, np.timedelta64
_YEAR_2038 = 2_145_916_800
_KINDS = {
    TEXT: (types.is_string, types.is_large_string, types.is_string_view, types.is_null),
    NUMBER: (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal),
    TIMESTAMP: (types.is_timestamp, types.is_date),
    DURATION: (types.is_duration,),
    TIME: (types.is_time,),
}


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
        coarse = kind != "S" and np.datetime_data(column.dtype)[0] not in _PER_SECOND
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
            raise ValueError(
                f"Column {name!r} mixes times such as {first} with other values: row {row:,} holds "
                f"{cell!r:.60}. Convert the column to one kind."
            )
    return cells


def _checked_times(cells: Any, values: Values, name: Name) -> Values:
    """Arrow reads Python's dates and times all like the first, dropping a time of day or a zone."""
    moments = [cell for cell in cells if isinstance(cell, datetime) and cell == cell]
    if len({moment.tzinfo is None for moment in moments}) > 1:
        raise ValueError(f"Column {name!r} mixes times that have a zone with times that have none.")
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
            raise ValueError(
                f"Column {name!r} mixes text with other values: row {row:,} holds the text "
                f"{cell!r}. Convert the column to all numbers or all text."
            ) from cause
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            numbers[row] = np.nan if isna(cell) is True else float(cell)
        except (TypeError, OverflowError) as error:
            raise TypeError(
                f"Column {name!r} cannot be read: row {row:,} is {cell!r:.60}, and {error}."
            ) from error
    return numbers


def _decoded(values: Values) -> Values:
    if _is_arrow(values) and types.is_dictionary(values.type):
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
    plain = pyarrow.concat_arrays([_decoded(values)])
    return plain.dictionary_encode() if types.is_dictionary(values.type) else plain


def is_float32(values: Values) -> bool:
    return bool(types.is_float32(values.type) if _is_arrow(values) else values.dtype == np.float32)


def has_type(values: Values) -> bool:
    return not (_is_arrow(values) and types.is_null(values.type))


def kind_of(values: Values, name: Name) -> str:
    if not _is_arrow(values):
        return NUMBER
    is_category = types.is_dictionary(values.type)
    value_type = values.type.value_type if is_category else values.type
    for kind, tests in _KINDS.items():
        if any(test(value_type) for test in tests):
            return CODE if is_category and kind == NUMBER else kind
    raise TypeError(
        f"Column {name!r} has the type {values.type}, which cannot be a feature. Drop it, or "
        "convert it to numbers, text or times."
    )


def is_all_missing(values: Values) -> bool:
    if _is_arrow(values):
        return bool(compute.all(_decoded(values).is_null(nan_is_null=True)).as_py())
    return values.dtype.kind == "f" and bool(np.isnan(values).all())


def suits(values: Values, column: Column, name: Name, first_row: int) -> bool:
    """True if the values can be read as the column, False if they tell nothing, else an error."""
    found = kind_of(values, name)
    if found == column.kind or {found, column.kind} == {NUMBER, CODE}:
        return True
    if is_all_missing(values) or (column.has_levels and len(column.levels) == 0):
        return False
    cells = _decoded(values).to_pylist() if _is_arrow(values) else to_host(values).tolist()
    rows = [row for row, cell in enumerate(cells) if cell is not None and cell == cell]
    # Of numbers stored as text, the one that is no number is the likely cause.
    row = next((r for r in rows if not str(cells[r]).replace(".", "", 1).isdigit()), rows[0])
    raise ValueError(
        f"Column {name!r} held {column.kind} in training, but now holds {found}: row "
        f"{first_row + row:,} is {cells[row]!r}. Convert the column to "
        f"{NUMBER if column.kind == CODE else column.kind}."
    )


def exact_numbers(values: Values) -> tuple[Array, Array | None]:
    """Numbers in their own type, and which of them are null if that type has no NaN."""
    values = _decoded(values)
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


def level_numbers(values: Values) -> tuple[Array, Array | None]:
    """`exact_numbers` that can be compared: CuPy takes a subnormal float32 for zero."""
    numbers, nulls = exact_numbers(values)
    is_unsafe = gpu_of(numbers) is not None and numbers.dtype == np.float32
    return as_float64(numbers) if is_unsafe else numbers, nulls


def _with_nulls(numbers: Array, nulls: Array | None) -> Array:
    return numbers if nulls is None else np.where(nulls, np.nan, numbers)


def read_numbers(values: Values, origin: float = 0.0) -> Array:
    numbers, nulls = exact_numbers(values)
    if origin and numbers.dtype.kind in "iu" and numbers.dtype.itemsize == 8:
        low = numbers & 0xFFFFFFFF
        numbers = ((numbers - low).astype(np.float64) - origin) + low
    elif origin:
        numbers = as_float64(numbers) - origin
    return _with_nulls(numbers, nulls)


def read_seconds(values: Values) -> Array:
    """Timestamps, durations or times of day in seconds, the same whatever their unit."""
    values = _decoded(values)
    ticks, nulls = exact_numbers(values)
    per_second = _PER_SECOND[values.type.unit]
    seconds, rest = np.divmod(ticks.astype(np.int64), per_second)
    return _with_nulls(seconds + rest * (10**9 // per_second) / 1e9, nulls)


def zone_of(values: Values) -> str | None:
    return getattr(_decoded(values).type, "tz", None)


def _moment(text: str, name: Name, row: int) -> datetime:
    if re.match(f"{ISO_DATE}($|[Tt ])", text):  # Python alone takes 1501011200123 for a date
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    raise ValueError(
        f"Column {name!r} held timestamps in training, but row {row:,} is the text {text!r}. Write "
        "it as in ISO 8601, such as '2026-01-31' or '2026-01-31T14:30:00', or as None if missing."
    )


def with_times_parsed(values: Values, column: Column, name: Name, first_row: int) -> Values:
    """JSON has no type for times, so a column of timestamps also takes ISO 8601 text."""
    if column.kind != TIMESTAMP or kind_of(values, name) != TEXT:
        return values
    texts = enumerate(values.to_pylist(), first_row)
    moments = [None if text is None else _moment(text, name, row) for row, text in texts]
    return from_python(moments, name)


def _refuse_zone(name: Name, trained: str | None, found: str | None) -> None:
    raise ValueError(
        f"Column {name!r} had the time zone {trained} in training, but now has {found}. A time "
        "with no zone could be local or UTC, so give both a zone, or neither."
    )


def _on_local_clocks(values: Values) -> Values:
    """Arrow knows only the changes of clock that a zone's file lists, which end in 2037."""
    local = compute.local_timestamp(values)
    if values.type.tz in (None, "UTC") or values.type.tz[0] in "+-":
        return local
    (ticks, nulls), per_second = exact_numbers(values), _PER_SECOND[values.type.unit]
    late = np.flatnonzero(ticks >= _YEAR_2038 * per_second)
    if len(late) == 0:
        return local
    # Clocks change on quarters of an hour, and the calendar repeats after 400 years.
    seconds = (ticks[late] // per_second - _YEAR_2038) % (146_097 * 86_400) + _YEAR_2038
    quarters, places = np.unique(seconds // 900 * 900, return_inverse=True)
    zone, epoch = ZoneInfo(values.type.tz), datetime(1970, 1, 1, tzinfo=UTC)
    moments = (epoch + timedelta(seconds=each) for each in quarters.tolist())
    offsets = np.array([each.astimezone(zone).utcoffset() for each in moments], "m8[s]")
    clocks = exact_numbers(local)[0].copy()
    clocks[late] = ticks[late] + offsets.astype(np.int64)[places] * per_second
    return pyarrow.array(clocks, local.type, mask=nulls)


def read_timestamps(values: Values, zone: str | None, name: Name) -> list[Array]:
    """Seconds since 1970, then the `CALENDAR_PARTS` on the clocks of training's zone."""
    values = _decoded(values)
    if types.is_date(values.type):
        values = values.cast(pyarrow.timestamp("ms"))
    unit, own_zone = values.type.unit, values.type.tz
    local = _on_local_clocks(values.view(pyarrow.timestamp(unit, zone or own_zone)))
    if (zone is None) != (own_zone is None) and not local.equals(values.view(local.type)):
        _refuse_zone(name, zone, own_zone)
    parts = compute.hour, compute.day_of_week, compute.day, compute.month
    return [read_seconds(values), *(read_numbers(part(local)) for part in parts)]


def split_text(values: Values) -> tuple[Values, Any]:
    """Texts, and if the rows are coded, each one's place among them: past the end for a null."""
    if not types.is_dictionary(values.type) or len(values.dictionary) > len(values):
        return _decoded(values).cast(pyarrow.large_string()), None
    places = values.indices.cast(pyarrow.int32()).fill_null(len(values.dictionary))
    return values.dictionary.cast(pyarrow.large_string()), places.to_numpy()


def _text_codes(texts: Values, column: Column) -> np.ndarray:
    """Arrow hashes all the levels in every call, which only pays for many texts."""
    if 8 * len(texts) < len(column.levels) + 1000:
        return np.array([column.code_of.get(t, UNSEEN_CODE) for t in texts.to_pylist()], np.int32)
    places = compute.index_in(texts, column.arrow_levels).fill_null(UNSEEN_CODE - FIRST_CODE)
    codes = places.to_numpy() + FIRST_CODE
    codes[texts.is_null().to_numpy(zero_copy_only=False)] = MISSING_CODE
    return codes


def read_codes(values: Values, column: Column) -> Array:
    if column.kind == TEXT:
        texts, places = split_text(values)
        codes = _text_codes(texts, column)
        return codes if places is None else np.append(codes, np.int32(MISSING_CODE))[places]
    numbers, nulls = level_numbers(values)
    xp = array_module(numbers)
    codes = xp.full(len(numbers), UNSEEN_CODE, np.int32)
    if len(column.levels):
        levels = xp.asarray(column.levels)
        if numbers.dtype == np.uint64 and levels.dtype == np.int64:
            numbers = numbers.astype(np.int64)
        places = xp.searchsorted(levels, numbers) % len(levels)
        codes = xp.where(levels[places] == numbers, places + FIRST_CODE, codes).astype(np.int32)
    return xp.where(xp.isnan(numbers) if nulls is None else nulls, MISSING_CODE, codes)


def read_features(
    values: Values, column: Column, name: Name, first_row: int
) -> tuple[list[Array], Array | None]:
    """The column's own feature and any calendar parts, and its codes if it has many levels."""
    values = with_times_parsed(values, column, name, first_row)
    if not suits(values, column, name, first_row):
        missing = np.full(len(values), np.nan)
        codes = None if column.counts is None else np.full(len(values), MISSING_CODE, np.int32)
        return [missing] * column.n_features, codes
    if column.has_levels:
        codes = read_codes(values, column)
        xp = array_module(codes)
        own = codes if column.counts is None else xp.asarray(column.counts)[codes]
        feature = xp.where(codes == MISSING_CODE, np.nan, own)
        return [feature], None if column.counts is None else codes
    if column.kind == TIMESTAMP:
        return read_timestamps(values, column.zone, name), None
    return [
        read_numbers(values, column.origin) if column.kind == NUMBER else read_seconds(values)
    ], None
