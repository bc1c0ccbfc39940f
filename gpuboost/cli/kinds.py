"""Deciding what each column of a CSV file holds, from all of its rows."""

import re
from collections.abc import Collection, Sequence

from pyarrow import compute

from ..data.spellings import LIKE_A_DATE, LIKE_A_NUMBER
from ..data.values import ISO_DATE
from ..model.schema import NUMBER, TEXT, TIME, TIMESTAMP
from . import cells
from .cells import FLAG, WHOLE, Reading, Spelling, Texts, matches
from .dates import date_formats
from .sources import Source


def _date_readings(cell: str, spelling: Spelling) -> list[Reading]:
    zoned = bool(re.search(cells.ZONED, cell))
    if spelling.date_format or re.match(ISO_DATE, cell):
        return [Reading(TIMESTAMP, spelling.date_format, zoned)]
    readings = [Reading(TIMESTAMP, form, zoned) for form in date_formats(cell)]
    return readings or [Reading(TIMESTAMP, None, zoned)]


class _Evidence:
    """Keeps the readings that every cell so far allows, and what speaks against plain text."""

    def __init__(self, name: str, spelling: Spelling) -> None:
        self._name, self._spelling = name, spelling
        self._open = [Reading(kind) for kind in (WHOLE, NUMBER, FLAG, TIME)]
        if re.fullmatch("(%[a-zA-Z])+", spelling.date_format or ""):  # such dates are numbers too
            self._open.append(Reading(TIMESTAMP, spelling.date_format))
        self._refused: dict[str, tuple[int, str]] = {}  # by kind: the row and cell that ended it
        self._alike = dict.fromkeys((TIMESTAMP, TIME, NUMBER), 0)  # cells that look so
        self._words: set[str] = set()  # a few of the cells that are like no number
        self._n_rows = self._n_cells = 0
        self._first_date: str | None = None
        self._is_padded = False

    def add(self, texts: Texts) -> None:
        texts = cells.cleaned(texts, self._spelling)
        n_cells = len(texts) - texts.null_count
        if n_cells:
            self._try(texts, self._open)
            if NUMBER in self._refused:
                self._weigh_likeness(texts)
            else:
                self._alike[NUMBER] += n_cells
            if WHOLE not in self._refused:
                self._is_padded |= matches(texts, r"^0\d+$").true_count > 0
        self._n_rows, self._n_cells = self._n_rows + len(texts), self._n_cells + n_cells

    def _try(self, texts: Texts, readings: list[Reading]) -> None:
        failures = []
        for reading in list(readings):
            row = cells.first_refused(texts, cells.parse(texts, reading, self._spelling))
            if row is not None:
                self._open.remove(reading)
                failures.append((row, reading.kind))
        for row, kind in sorted(failures):  # the date format that lasts longest is the one meant
            self._refused[kind] = self._n_rows + row + 1, texts[row].as_py()

    def _weigh_likeness(self, texts: Texts) -> None:
        is_date = matches(texts, LIKE_A_DATE)
        if self._spelling.date_format:
            own = cells.parse(texts, Reading(TIMESTAMP, self._spelling.date_format), self._spelling)
            is_date = compute.or_(is_date, own.is_valid())
        is_number = compute.and_not(matches(texts, LIKE_A_NUMBER), is_date)
        self._alike[TIMESTAMP] += is_date.true_count
        self._alike[TIME] += matches(texts, cells.TIME_OF_DAY).true_count
        self._alike[NUMBER] += is_number.true_count
        if len(self._words) < 2:
            self._words.update(texts.filter(compute.invert(is_number)).unique()[:2].to_pylist())
        if self._first_date is None and is_date.true_count:
            self._first_date = texts.filter(is_date)[0].as_py()
            readings = _date_readings(self._first_date, self._spelling)
            self._open += readings
            self._try(texts, readings)

    def _only_date_reading(self) -> Reading:
        readings = [reading for reading in self._open if reading.kind == TIMESTAMP]
        forms = [reading.date_format or "" for reading in readings]
        if "%y" in forms[0] and not self._spelling.date_format:
            doubt = "whose century is not given; %y takes 69 to 99 as 19xx and the rest as 20xx"
        elif len({form.lower() for form in forms}) > 1:
            doubt = "where the day or the month may come first"
        else:
            return readings[0]
        options = " or ".join(f"`--date-format '{form}'`" for form in forms)
        raise ValueError(
            f"Column {self._name!r} holds dates such as {self._first_date!r}, {doubt}. "
            f"Pass {options}."
        )

    def verdict(self, is_categorical: bool) -> Reading:
        kinds = [reading.kind for reading in self._open]
        if self._n_cells == 0:
            return Reading(TEXT)  # with no levels, which any later value suits
        if TIMESTAMP in kinds and not is_categorical:
            return self._only_date_reading()
        if self._is_padded and WHOLE in kinds:  # such as postcodes
            return Reading(TEXT)
        if is_categorical:
            return Reading(kinds[0] if kinds[:1] in ([WHOLE], [FLAG]) else TEXT)
        if kinds:
            return self._open[0]
        for kind, count in self._alike.items():
            one_stray_word = kind == NUMBER and count and len(self._words) == 1
            if 2 * count >= self._n_cells or one_stray_word:
                row, cell = self._refused[kind]
                raise ValueError(
                    f"Column {self._name!r} looks like {kind}, but row {row:,} holds {cell!r}. "
                    f"{cells.remedy(cell, kind)}; or pass `--categorical {self._name!r}` to read "
                    "the column as categories."
                )
        return Reading(TEXT)


def find_readings(
    source: Source, names: Sequence[str], categorical: Collection[str], spelling: Spelling
) -> dict[str, Reading]:
    evidence = {name: _Evidence(name, spelling) for name in names}
    with cells.column_threads() as threads:
        for batch in source.batches(names) if names else ():
            list(threads.map(_Evidence.add, map(evidence.__getitem__, batch), batch.values()))
    return {name: each.verdict(name in categorical) for name, each in evidence.items()}
