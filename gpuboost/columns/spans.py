"""Durations and times of day, whose feature is their seconds."""

import math
from collections.abc import Callable

from pyarrow import types

from ..reading.cells import DURATION, TIME
from .base import Column, Features
from .values import Name, Values, read_seconds, stored_type


class Durations(Column):
    kind = holds = DURATION
    unit = "seconds"

    @classmethod
    def accepts(cls, values: Values) -> bool:
        return types.is_duration(stored_type(values))

    def read(self, values: Values, name: Name) -> Features:
        return [read_seconds(values)], None

    def threshold_text(self, value: float, number: Callable[[float], str]) -> str:
        return super().threshold_text(value, number) + " s"


class TimesOfDay(Durations):
    kind = holds = TIME
    unit = "seconds since midnight"

    @classmethod
    def accepts(cls, values: Values) -> bool:
        return types.is_time(stored_type(values))

    def threshold_text(self, value: float, number: Callable[[float], str]) -> str:
        minutes, seconds = divmod(math.floor(value), 60)
        return f"{minutes // 60 % 24:02}:{minutes % 60:02}:{seconds:02}"
