"""The ways to read a column of text, and reading a stretch of one in any of them."""

import re
from functools import cached_property
from typing import NamedTuple

import pyarrow
from pyarrow import compute

from . import numbers, times
from .options import Options
from .texts import Texts, Values, cast_or_none, tidy, without, without_gaps

# What cells hold, as messages name it.
NUMBER = "numbers"
WHOLE = "whole numbers"
FLAG = "true or false"
TEXT = "text"
TIMESTAMP = "timestamps"
DURATION = "durations"
TIME = "times of day"
KINDS = NUMBER, WHOLE, FLAG, TEXT, TIMESTAMP, DURATION, TIME


class Reading(NamedTuple):
    kind: str
    form: str = ""  # see `numbers` and `times`
    unit: str = ""  # the currency or percent sign, which is dropped
    zones: str = times.NO_ZONE

    @property
    def is_valid(self) -> bool:
        has_mark = self.kind not in (NUMBER, WHOLE) or re.fullmatch(r"[.,][\W_]?", self.form)
        return self.kind in KINDS and bool(has_mark) and self.zones in ("", *times.ZONES)

    @property
    def convention(self) -> str:
        """What the columns of one table usually share: the decimal mark, or a date's order."""
        if self.kind in (NUMBER, WHOLE):
            return self.form[:1]
        return re.split("[ T,:]*%[HI]", self.form.replace("%B", "%b"))[0]


def parse(texts: Texts, reading: Reading) -> Values:
    """Tidy texts as values of one kind, and null where they are not of that kind."""
    if reading.kind == NUMBER:
        return numbers.parse_numbers(texts, reading.form)
    if reading.kind == WHOLE:
        return numbers.parse_whole_numbers(texts, reading.form)
    if reading.kind == TIMESTAMP:
        return times.parse_timestamps(texts, reading.form, reading.zones)
    if reading.kind == TIME:
        return times.parse_times_of_day(texts, reading.form)
    return numbers.parse_flags(texts) if reading.kind == FLAG else times.parse_durations(texts)


class Cell(NamedTuple):
    row: int
    text: str


class Stretch:
    """Consecutive cells of a column. Unless they are plain numbers, each text is read only once."""

    def __init__(self, cells: Texts, options: Options, first_row: int = 0) -> None:
        self.cells, self.options, self._first_row = cells, options, first_row
        if cells.type not in (pyarrow.string(), pyarrow.large_string()):
            self.cells = cells.cast(pyarrow.large_string())
        self._parsed: dict[Reading, Values] = {}

    @cached_property
    def plain(self) -> Values | None:
        """The numbers, if they are all as a program writes them."""
        cells = without(self.cells, self.options.missing) if self.options.missing else self.cells
        found = cast_or_none(cells, pyarrow.float64())
        return None if found is None or compute.is_nan(found).true_count else found

    @cached_property
    def _coded(self) -> Values:
        return self.cells.dictionary_encode(null_encoding="encode")

    @cached_property
    def texts(self) -> Texts:
        """The distinct cells in order of appearance, tidy, and null where they mean no value."""
        return without_gaps(tidy(self._coded.dictionary), self.options)

    def count(self, flags: Values) -> int:
        """The rows whose `texts` are flagged."""
        return int(flags.take(self._coded.indices).true_count) if flags.true_count else 0

    def first(self, flags: Values) -> Cell | None:
        if not flags.true_count:
            return None
        at = compute.index(flags, True).as_py()
        row = compute.index(self._coded.indices, at).as_py()
        return Cell(self._first_row + row, self.texts[at].as_py())

    @cached_property
    def _has_point(self) -> bool:
        return bool(compute.match_substring(self.cells, ".").true_count)

    def is_plain(self, reading: Reading) -> bool:
        if reading.kind != NUMBER or self.plain is None:
            return False
        return reading.form[0] == "." or not self._has_point

    def parsed(self, reading: Reading) -> Values:
        """One value for each of `texts`."""
        if reading not in self._parsed:
            self._parsed[reading] = parse(self.texts, reading)
        return self._parsed[reading]

    def refused(self, reading: Reading) -> Cell | None:
        if self.is_plain(reading) or self.parsed(reading).null_count == self.texts.null_count:
            return None
        return self.first(compute.and_(self.parsed(reading).is_null(), self.texts.is_valid()))

    def values(self, reading: Reading) -> Values:
        """One for each row. Words such as NA stay in text, where only all rows tell their sense."""
        if reading.kind == TEXT:
            return without(tidy(self.cells), ["", *self.options.missing])
        if self.is_plain(reading):
            return self.plain
        return self.parsed(reading._replace(unit="")).take(self._coded.indices)
