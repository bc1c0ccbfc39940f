"""Timestamps and dates: seconds since 1970, and calendar parts on training's clocks."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..errors import DataError
from ..reading.cells import TIMESTAMP
from .base import Column, Features, Scan, Tensor
from .numbers import read_numbers
from .values import (
    PER_SECOND,
    Name,
    Values,
    decoded,
    exact_numbers,
    read_seconds,
    stored_type,
)

_YEAR_2038 = 2_145_916_800


def _on_local_clocks(values: Values) -> Values:
    """Arrow knows only the changes of clock that a zone's file lists, which end in 2037."""
    local = compute.local_timestamp(values)
    if values.type.tz in (None, "UTC") or values.type.tz[0] in "+-":
        return local
    (ticks, nulls), per_second = exact_numbers(values), PER_SECOND[values.type.unit]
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


def _calendar(seconds: Tensor) -> dict[str, Tensor]:
    """The calendar parts of seconds since 1970 on the local clock.

    Years are counted from March, so that a leap day ends its year, its four years, and so on up
    to the 400 after which the calendar repeats.
    """
    days = seconds // 86400.0
    in_cycle = (days + 719468.0) % 146097.0
    years = (in_cycle - in_cycle // 1460.0 + in_cycle // 36524.0 - in_cycle // 146096.0) // 365.0
    in_year = in_cycle - (years * 365.0 + years // 4.0 - years // 100.0)
    months = (in_year * 5.0 + 2.0) // 153.0  # every five months from March hold 153 days
    return {
        "hour": seconds // 3600.0 % 24.0,
        "weekday": (days + 3.0) % 7.0,
        "day": in_year - (months * 153.0 + 2.0) // 5.0 + 1.0,
        "month": (months + 2.0) % 12.0 + 1.0,
    }


class Timestamps(Column):
    kind = holds = TIMESTAMP
    parts = "hour", "weekday", "day", "month"
    is_ordered, is_dated = False, True

    @classmethod
    def accepts(cls, values: Values) -> bool:
        stored = stored_type(values)
        return types.is_timestamp(stored) or types.is_date(stored)

    @classmethod
    def survey(cls, scan: Scan) -> Column:
        super().survey(scan)
        return cls(zone=getattr(stored_type(scan.opening), "tz", None))

    def read(self, values: Values, name: Name) -> Features:
        values = decoded(values)
        if types.is_date(values.type):
            values = values.cast(pyarrow.timestamp("ms"))
        unit, zone = values.type.unit, values.type.tz
        local = _on_local_clocks(values.view(pyarrow.timestamp(unit, self.zone or zone)))
        if (self.zone is None) != (zone is None) and not local.equals(values.view(local.type)):
            raise DataError(
                "Column {column!r} had the time zone {trained} in training, but now has {found}. A "
                "time with no zone could be local or UTC, so give both a zone, or neither.",
                column=name,
                trained=self.zone,
                found=zone,
            )
        parts = compute.hour, compute.day_of_week, compute.day, compute.month
        return [read_seconds(values), *(read_numbers(part(local)) for part in parts)], None

    @property
    def unit(self) -> str:
        return "UTC" if self.zone else ""

    def part_title(self, part: str) -> str:
        return "weekday, Monday 0" if part == "weekday" else part

    def threshold_text(self, value: float, number: Callable[[float], str]) -> str:
        from pandas import Timestamp

        moment = Timestamp(math.floor(value), unit="s", tz="UTC").tz_convert(self.zone)
        return f"{moment:%Y-%m-%d %H:%M:%S}"

    @property
    def onnx_extras(self) -> Sequence[str]:
        return () if self.zone in (None, "UTC") else ("utc_offset",)

    def onnx_parts(self, values: Tensor, *extras: Tensor) -> dict[str, Tensor]:
        return _calendar(values + extras[0] if extras else values)

    def matrix_obstacle(self, part: str | None) -> tuple[str, str] | None:
        remedy = "its calendar parts as columns of numbers"
        return (f"is split on by its {part}", remedy) if part else None
