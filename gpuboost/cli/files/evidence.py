"""Deciding what each column of a CSV file holds, from all of its rows."""

import re
from contextlib import suppress

from pyarrow import compute

from ...columns.base import NUMBER, TEXT, TIME, TIMESTAMP, WHOLE
from ...columns.spellings import ISO_DATE, LIKE_A_DATE, LIKE_A_NUMBER
from ...columns.values import Values
from . import cells
from .cells import FLAG, Reading, Spelling, Stretch, Texts, matches
from .dates import date_formats

FIRST_CELLS = 100


def _date_readings(cell: str, spelling: Spelling) -> list[Reading]:
    zoned = bool(re.search(cells.ZONED, cell))
    if spelling.date_format or re.match(ISO_DATE, cell):
        return [Reading(TIMESTAMP, spelling.date_format, zoned)]
    readings = [Reading(TIMESTAMP, form, zoned) for form in date_formats(cell)]
    return readings or [Reading(TIMESTAMP, None, zoned)]


class Evidence:
    """Keeps the readings that every cell so far allows, and what speaks against plain text.

    Meanwhile cells are read by a guess from the first of them, so most files are read only once.
    """

    def __init__(self, name: str, spelling: Spelling, is_categorical: bool, is_label: bool) -> None:
        self._name, self._spelling = name, spelling
        self._is_categorical, self._is_label = is_categorical, is_label
        self._guess, self._has_misread = Reading(TEXT), False
        self._open = [Reading(kind) for kind in (WHOLE, NUMBER, FLAG, TIME)]
        if re.fullmatch("(%[a-zA-Z])+", spelling.date_format or ""):  # such dates are numbers too
            self._open.append(Reading(TIMESTAMP, spelling.date_format))
        self._refused: dict[str, tuple[int, str]] = {}  # by kind: the row and cell that ended it
        self._alike = dict.fromkeys((TIMESTAMP, TIME, NUMBER), 0)  # cells that look so
        self._words: set[str] = set()  # a few of the cells that are like no number
        self._n_rows = self._n_cells = 0
        self._first_date: str | None = None
        self._is_padded = False

    def add(self, column: Texts) -> Values:
        """Returns the cells as the guess reads them, with null where it cannot."""
        if not self._n_rows:  # a few cells rule out most readings
            head = Stretch(column[:FIRST_CELLS], repeat=False)
            self._try(head, cells.cleaned(head.texts, self._spelling), self._open)
        stretch = Stretch(column, repeat=self._open[:1] != [Reading(NUMBER)])
        texts, parsed = cells.cleaned(stretch.texts, self._spelling), {}
        if n_cells := stretch.count(texts.is_valid()):
            parsed = self._try(stretch, texts, self._open)
            if NUMBER in self._refused:
                self._weigh_likeness(stretch, texts)
            else:
                self._alike[NUMBER] += n_cells
            if WHOLE not in self._refused:
                self._is_padded |= matches(texts, r"^0\d+$").true_count > 0
        self._n_cells += n_cells
        if not self._n_rows:
            self._guess = next(iter(self._open), self._guess)
            with suppress(ValueError):  # later cells may settle the doubt
                self._guess = self.verdict()
        self._n_rows += len(column)
        if self._guess not in parsed:
            parsed[self._guess] = cells.parse(texts, self._guess, self._spelling)
        self._has_misread |= parsed[self._guess].null_count > texts.null_count
        return stretch.by_row(parsed[self._guess])

    def has_read_rightly(self) -> bool:
        return not self._has_misread and self._guess == self.verdict()

    def _try(
        self, stretch: Stretch, texts: Texts, readings: list[Reading]
    ) -> dict[Reading, Values]:
        parsed = {reading: cells.parse(texts, reading, self._spelling) for reading in readings}
        failures = []
        for reading, values in parsed.items():
            if refused := stretch.first_refused(texts, values):
                self._open.remove(reading)
                failures.append((*refused, reading.kind))
        for row, cell, kind in sorted(failures):  # the date format that lasts longest is meant
            self._refused[kind] = self._n_rows + row, cell
        return parsed

    def _weigh_likeness(self, stretch: Stretch, texts: Texts) -> None:
        is_date = matches(texts, LIKE_A_DATE)
        if self._spelling.date_format:
            own = cells.parse(texts, Reading(TIMESTAMP, self._spelling.date_format), self._spelling)
            is_date = compute.or_(is_date, own.is_valid())
        is_number = compute.and_not(matches(texts, LIKE_A_NUMBER), is_date)
        self._alike[TIMESTAMP] += stretch.count(is_date)
        self._alike[TIME] += stretch.count(matches(texts, cells.TIME_OF_DAY))
        self._alike[NUMBER] += stretch.count(is_number)
        if len(self._words) < 2:
            self._words.update(texts.filter(compute.invert(is_number)).unique()[:2].to_pylist())
        if self._first_date is None and is_date.true_count:
            self._first_date = texts.filter(is_date)[0].as_py()
            readings = _date_readings(self._first_date, self._spelling)
            self._open += [reading for reading in readings if reading not in self._open]
            self._try(stretch, texts, readings)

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

    def verdict(self) -> Reading:
        reading = self._likeliest()
        is_fit = not self._is_label or reading.kind in (NUMBER, WHOLE, FLAG)
        return reading if is_fit else Reading(TEXT)

    def _likeliest(self) -> Reading:
        kinds = [reading.kind for reading in self._open]
        if self._n_cells == 0:
            return Reading(TEXT)  # with no levels, which any later value suits
        if TIMESTAMP in kinds and not self._is_categorical:
            return self._only_date_reading()
        if self._is_padded and WHOLE in kinds:  # such as postcodes
            return Reading(TEXT)
        if self._is_categorical:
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
