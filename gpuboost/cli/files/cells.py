"""Turning a column of text into numbers, times or levels, and refusing a cell that is neither."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas
import pyarrow
from pyarrow import compute

from ...backend import count_threads
from ...columns.base import DURATION, NUMBER, TEXT, TIME, TIMESTAMP, WHOLE
from ...columns.spellings import ISO_DATE
from ...columns.values import Values
from ..arguments import FileArguments

FLAG = "true or false"

MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
TIME_OF_DAY = r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?$"
ZONED = r"(?i):\d\d(\.\d+)?( ?[ap]m)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$"
PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_SPACES = " \u00a0\u202f"

Texts = Values  # an Arrow array of strings


@dataclass(frozen=True)
class Spelling:
    """How a file writes its values. A model keeps that of its training file."""

    decimal: str = "."
    thousands: str = ""
    date_format: str | None = None
    missing: tuple[str, ...] = MISSING_WORDS

    def overridden(self, given: FileArguments) -> Self:
        decimal, thousands = given.decimal or self.decimal, given.thousands
        if thousands is None:
            thousands = self.thousands if decimal == self.decimal else ""
        if thousands == "." and not given.decimal:
            decimal = ","
        if thousands == decimal or len(thousands) > 1 or thousands.isalnum():
            raise ValueError(
                f"--thousands is {thousands!r}, but must be one mark, and not the decimal mark."
            )
        words = dict.fromkeys([*self.missing, *given.missing])
        missing = tuple(word for word in words if word not in given.not_missing)
        return type(self)(decimal, thousands, given.date_format or self.date_format, missing)


class Reading(NamedTuple):
    """How one column of text is read."""

    kind: str
    date_format: str | None = None  # for dates that are not ISO 8601
    zoned: bool = False
    verbatim: tuple[str, ...] = ()  # a model's levels that cleaning would change
    is_cleaned: bool = False  # text is, even if it comes from Parquet


class Stretch:
    """Consecutive cells of a column. If they are likely to repeat, `texts` has each only once."""

    def __init__(self, cells: Texts, repeat: bool) -> None:
        self.texts, self._places = cells.cast(pyarrow.string()), None
        if repeat:
            coded = self.texts.dictionary_encode(null_encoding="encode")
            self.texts, self._places = coded.dictionary, coded.indices

    def by_row(self, values: Values) -> Values:
        return values if self._places is None else values.take(self._places)

    def count(self, flags: Values) -> int:
        return int(self.by_row(flags).true_count)

    def first_refused(self, texts: Texts, values: Values) -> tuple[int, str] | None:
        """The first row, from 1, and its cell, where cleaned `texts` gave no value."""
        if values.null_count == texts.null_count:
            return None
        is_refused = compute.and_(values.is_null(), texts.is_valid())
        row = compute.index(self.by_row(is_refused), True).as_py()
        return row + 1, texts.filter(is_refused)[0].as_py()


def column_threads() -> ThreadPoolExecutor:
    """To parse a batch's columns side by side, since Arrow lets go of the interpreter."""
    return ThreadPoolExecutor(count_threads(None))


def matches(texts: Texts, pattern: str) -> Values:
    return compute.match_substring_regex(texts, pattern)


def only(texts: Texts, kept: Values) -> Texts:
    return compute.if_else(kept, texts, None)


def cleaned(texts: Texts, spelling: Spelling) -> Texts:
    """Without spaces around them, with accents in one form, and null where they are missing."""
    texts = compute.utf8_trim_whitespace(texts.cast(pyarrow.string()))
    if compute.string_is_ascii(texts).false_count:
        texts = pyarrow.array(texts.to_pandas().str.normalize("NFC"), pyarrow.string())
    missing = compute.is_in(texts, pyarrow.array(["", *spelling.missing]))
    return only(texts, compute.invert(missing))


def text_reading(levels: Sequence[str], spelling: Spelling, is_cleaned: bool) -> Reading:
    """A model from Parquet or Python may have levels such as "NA", which must still match."""
    texts = pyarrow.array(levels, pyarrow.string())
    is_changed = compute.not_equal(texts, cleaned(texts, spelling)).fill_null(True)
    verbatim = tuple(filter(None, texts.filter(is_changed).to_pylist()))
    return Reading(TEXT, verbatim=verbatim, is_cleaned=is_cleaned)


def _in_plain_digits(texts: Texts, spelling: Spelling) -> Texts:
    """With a decimal point and no groups. A mark that is out of place stays, or gives null."""
    if spelling.thousands:
        mark = f"[{_SPACES}]" if spelling.thousands in _SPACES else re.escape(spelling.thousands)
        grouped = rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}}([{spelling.decimal}]\d*)?$"
        joined = compute.replace_substring_regex(texts, mark, "")
        texts = compute.if_else(matches(texts, grouped), joined, texts)
    if spelling.decimal == ",":
        texts = only(texts, compute.invert(compute.match_substring(texts, ".")))
        texts = compute.replace_substring(texts, ",", ".")
    return texts


def _numbers(texts: Texts, spelling: Spelling) -> Values:
    texts = _in_plain_digits(texts, spelling)
    with suppress(pyarrow.ArrowInvalid):
        return texts.cast(pyarrow.float64())
    texts = compute.replace_substring(texts, "\u2212", "-")
    return only(texts, matches(texts, PLAIN_NUMBER)).cast(pyarrow.float64())


def _whole_numbers(texts: Texts, spelling: Spelling) -> Values:
    texts = _in_plain_digits(texts, spelling)
    texts = only(texts, matches(texts, r"^[-+]?\d{1,19}(\.0*)?$"))
    digits = compute.replace_substring_regex(texts, r"^\+|\.0*$", "")
    wide = digits.cast(pyarrow.decimal128(19))
    fits = compute.less(compute.abs(wide), pyarrow.scalar(2**63, pyarrow.decimal128(19)))
    return only(wide, fits).cast(pyarrow.int64())


def _flags(texts: Texts) -> Values:
    places = compute.index_in(compute.ascii_lower(texts), pyarrow.array(["false", "true"]))
    return places.cast(pyarrow.bool_())


def _timestamps(texts: Texts, reading: Reading) -> Values:
    """ISO 8601 cannot be misread, so it is taken whatever the format."""
    texts = only(texts, compute.equal(matches(texts, ZONED), reading.zoned))
    is_iso = matches(texts, ISO_DATE)
    kind = pyarrow.timestamp("us", "UTC" if reading.zoned else None)

    def parsed(cells: Texts, form: str) -> Values:
        times = pandas.to_datetime(cells.to_pandas(), format=form, errors="coerce", utc=True)
        return pyarrow.array(times).cast(kind, safe=False)

    iso = compute.replace_substring(compute.ascii_upper(only(texts, is_iso)), "UTC", "Z")
    times = parsed(iso, "ISO8601")
    if reading.date_format is None:
        return times
    return compute.coalesce(parsed(texts, reading.date_format), times)


def _durations(texts: Texts) -> Values:
    texts = only(texts, compute.invert(matches(texts, PLAIN_NUMBER)))  # those have no unit
    spans = pandas.to_timedelta(texts.to_pandas(), errors="coerce")
    return pyarrow.array(spans).cast(pyarrow.duration("us"), safe=False)


def _times_of_day(texts: Texts) -> Values:
    texts = only(texts, matches(texts, TIME_OF_DAY))
    spans = _durations(compute.replace_substring_regex(texts, r"^(\d+:\d+)$", r"\1:00"))
    return spans.view(pyarrow.time64("us"))


def parse(texts: Texts, reading: Reading, spelling: Spelling) -> Values:
    """Cleaned texts as values of one kind, and null where they are not of that kind."""
    if reading.kind == NUMBER:
        return _numbers(texts, spelling)
    if reading.kind == WHOLE:
        return _whole_numbers(texts, spelling)
    if reading.kind == TIMESTAMP:
        return _timestamps(texts, reading)
    others = {FLAG: _flags, DURATION: _durations, TIME: _times_of_day}
    return texts if reading.kind == TEXT else others[reading.kind](texts)


_NUMBER_SPELLINGS = {
    "--decimal .": Spelling(),
    "--decimal ,": Spelling(","),
    "--thousands ,": Spelling(".", ","),
    "--decimal , --thousands .": Spelling(",", "."),
    "--thousands ' '": Spelling(".", " "),
    "--decimal , --thousands ' '": Spelling(",", " "),
    '--thousands "\'"': Spelling(".", "'"),
}


def remedy(cell: str, kind: str) -> str:
    """The options under which a cell that was refused has a meaning."""
    if kind in (NUMBER, WHOLE):
        ways: dict[float, str] = {}
        for option, spelling in _NUMBER_SPELLINGS.items():
            ways.setdefault(_numbers(pyarrow.array([cell]), spelling)[0].as_py(), option)
        offers = [f"`{way}` if it is {n:.15g}" for n, way in ways.items() if n is not None]
        if offers and (kind == NUMBER or not re.fullmatch(PLAIN_NUMBER, cell)):
            return f"Pass {', or '.join(offers)}"
        if re.search(r"\d", cell) and re.search(r"[$€£¥%(]|\d-$", cell):
            return "Save it as plain numbers, such as -12.5, with no currency or percent sign"
    if kind == TIMESTAMP and re.search(r"\d", cell):
        if re.match(ISO_DATE, cell):
            return "Check the date, and give all of the column's times a zone or none of them"
        return "Correct it, or pass the column's format, such as `--date-format %d/%m/%Y`"
    return f"Correct it or drop the row, or pass `--missing {cell!r}` if it means no value"


def read_cells(texts: Texts, reading: Reading, spelling: Spelling, name: str, first: int) -> Values:
    """A stretch of the column `name`, which has `first` rows before it."""
    stretch = Stretch(texts, repeat=reading.kind != NUMBER)
    raw, texts = stretch.texts, cleaned(stretch.texts, spelling)
    if reading.verbatim:
        texts = compute.if_else(compute.is_in(raw, pyarrow.array(reading.verbatim)), raw, texts)
    values = parse(texts, reading, spelling)
    if reading.kind in (NUMBER, FLAG) and values.null_count > texts.null_count:
        # A model takes true and false for 1 and 0, so a file may hold either.
        ones = only(texts, matches(texts, "^[01]$")).cast(pyarrow.bool_())
        values = compute.coalesce(values, compute.coalesce(_flags(texts), ones).cast(values.type))
    if refused := stretch.first_refused(texts, values):
        row, cell = refused
        raise ValueError(
            f"Column {name!r} is read as {reading.kind}, but row {first + row:,} holds "
            f"{cell!r}. {remedy(cell, reading.kind)}."
        )
    return stretch.by_row(values)
