"""What the cells of a column of text show of its kind and form. `verdict` decides by it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow
from pyarrow import compute

from . import numbers, times
from .cells import (
    DURATION,
    FLAG,
    NUMBER,
    TEXT,
    TIME,
    TIMESTAMP,
    WHOLE,
    Cell,
    Reading,
    Stretch,
    parse,
)
from .options import Options
from .texts import TRIED_FIRST, Texts, Values, matches

# Besides the kinds that a model fixes, what a column may be wanted as.
ANYTHING, LABELS, CATEGORIES = "anything", "labels", "categories"

FEW_WORDS, FEW_VALUES = 3, 16
SPREAD_CELLS = 500  # that can show a column to be plain text
LAST_NEAR_YEAR = 2040  # a year of two digits from 41 to 68 is more likely of the last century
_BARE = r"^(-?\d+(\.\d+)?|nan|None|<NA>)$"  # as Python turns a number into text
LIKENESS = {TIMESTAMP: times.LIKE_A_DATE, TIME: times.LIKE_A_TIME, NUMBER: numbers.LIKE_A_NUMBER}


class Want(NamedTuple):
    kind: str = ANYTHING
    earlier: Reading | None = None  # training's, which settles what the cells leave open
    zones: str = times.ANY_ZONE  # that its times may have
    absent: Sequence[str] = ()  # words that mean no value in a sheet, being no levels of a model


def _as_in_training(want: Want, name: str | int, options: Options) -> Want:
    """Where training's cells showed no form, the options that they were read with may give one."""
    training, earlier = options.training, want.earlier or Reading(want.kind)
    if training is None or earlier.form:
        return want
    forms = [training.number_form] if want.kind == NUMBER else training.formats_for(name)
    is_given = want.kind in (NUMBER, TIMESTAMP) and forms and forms[0]
    return want._replace(earlier=earlier._replace(form=forms[0] or "")) if is_given else want


class Evidence:
    """Keeps the readings that every cell so far allows, and what speaks against plain text."""

    def __init__(self, name: str | int, want: Want, options: Options) -> None:
        self.name, self.want, self.options = name, _as_in_training(want, name, options), options
        self.is_judged = want.kind in (ANYTHING, LABELS, CATEGORIES)
        self.first: Cell | None = None
        self.open: list[Reading] = []
        self.refused: dict[str, Cell] = {}  # by kind: the cell that ended its last reading
        self.doubt: Cell | None = None  # the first on which open readings of a kind differ
        self.units: dict[str, str] = {}
        self.signs: set[object] = set()  # such as "fraction", that some cell shows
        self.counts: Counter[str] = Counter()  # of the cells, and those that look like each kind
        self.words: set[str] = set()  # a few of the cells that look like no kind
        self.numbers: set[object] = set()  # and a few numbers
        self._n_rows, self.is_text = 0, want.kind == TEXT  # whatever the later cells are

    def _candidates(self, cell: str) -> list[Reading]:
        """Those of the wanted kind that a first cell could have."""
        kind, earlier, zones, _ = self.want
        stated = self.options.number_form
        commas = [earlier.form] if earlier and earlier.form and kind == NUMBER else []
        marks = [stated] if stated else {form[0]: form for form in (".", ",", *commas)}.values()
        found = [Reading(FLAG)]
        if stated or commas or re.match(numbers.LIKE_A_NUMBER, cell):
            found = [Reading(NUMBER, form) for form in marks] + found
        if kind in (NUMBER, LABELS, CATEGORIES):
            return found
        zones = zones if re.search(times.ZONES[times.ANY_ZONE], cell) else times.NO_ZONE
        given = [
            Reading(TIMESTAMP, form, zones=zones) if times.has_date(form) else Reading(TIME, form)
            for form in self.options.formats_for(self.name)
        ]
        own = [Reading(TIMESTAMP, form, zones=zones) for form in times.date_forms(cell)]
        own += [Reading(TIME, form) for form in times.time_forms(cell)]
        own += [Reading(DURATION)] * (
            kind == DURATION or bool(re.match(times.LIKE_A_DURATION, cell))
        )
        if earlier and earlier.kind in (TIMESTAMP, TIME) and not given:
            own.append(earlier._replace(zones=zones if earlier.kind == TIMESTAMP else ""))
        given = [each for each in given if parse(pyarrow.array([cell]), each)[0].is_valid]
        own = list(dict.fromkeys(given or own))
        return own + found if kind == ANYTHING else [each for each in own if each.kind == kind]

    def add(self, cells: Texts) -> Stretch:
        stretch = Stretch(cells, self.options, self._n_rows)
        first_row, self._n_rows = self._n_rows, self._n_rows + len(cells)
        if self.is_text:
            return stretch
        if self.first is None:  # a few cells rule out most readings
            head = stretch
            if len(cells) > TRIED_FIRST and cells[:TRIED_FIRST].null_count < TRIED_FIRST:
                head = Stretch(cells[:TRIED_FIRST], self.options, first_row)
            self.first = head.first(head.texts.is_valid()) or stretch.first(
                stretch.texts.is_valid()
            )
            if self.first is None:
                return stretch
            self.open = self._candidates(self.first.text)
            self._narrow(head)
            if not self.open and self.want.kind == ANYTHING and len(cells) > 2 * SPREAD_CELLS:
                spread = stretch.cells.take(np.arange(0, len(cells), len(cells) // SPREAD_CELLS))
                self._note_likeness(Stretch(spread, self.options))
                self.counts.clear()
                if self.is_text:
                    return stretch
        self._narrow(stretch)
        self._note(stretch)
        return stretch

    @property
    def knows_plain(self) -> bool:
        """Whether more numbers as a program writes them could show nothing new."""
        is_point = self.open == [Reading(NUMBER, ".")] and not self.options.missing
        return is_point and "fraction" in self.signs and len(self.numbers) > FEW_VALUES

    def add_plain(self, n_rows: int) -> None:
        self._n_rows += n_rows
        self.counts.update(dict.fromkeys((TEXT, NUMBER), n_rows))

    def _narrow(self, stretch: Stretch) -> None:
        refusals = [(cell, each) for each in self.open if (cell := stretch.refused(each))]
        for cell, reading in sorted(refusals):  # the form that lasts longest is the one meant
            self.open.remove(reading)
            self.refused[reading.kind] = cell

    def _note(self, stretch: Stretch) -> None:
        rivals = self.rivals
        if self.doubt is None and len(rivals) > 1 and not all(map(stretch.is_plain, rivals)):
            first, *others = map(stretch.parsed, rivals)
            doubts = (stretch.first(compute.not_equal(first, other)) for other in others)
            self.doubt = min(filter(None, doubts), default=None)
        for reading in rivals if rivals and rivals[0].kind == TIMESTAMP else ():
            years = compute.year(stretch.parsed(reading)) if "%y" in reading.form else None
            if years is not None and compute.greater(years, LAST_NEAR_YEAR).true_count:
                self.signs.add(reading)
        if rivals and rivals[0].kind == NUMBER:
            self._note_numbers(stretch, stretch.values(rivals[0]))
        elif self.want.kind == ANYTHING:
            self._note_likeness(stretch)
        else:
            self.is_text = not rivals

    def _note_numbers(self, stretch: Stretch, values: Values) -> None:
        self.counts.update(dict.fromkeys((TEXT, NUMBER), len(values) - values.null_count))
        is_plain = stretch.plain is not None
        self.units = ({"": "1"} if is_plain else numbers.units_in(stretch.texts)) | self.units
        if not (is_plain or "dressed" in self.signs) and matches(stretch.cells, _BARE).false_count:
            self.signs.add("dressed")
        if len(self.rivals) > 1 and "hundreds" not in self.signs:
            texts = stretch.cells if is_plain else stretch.texts
            if matches(texts, r"^\D*[1-9]\d\d\D*$").true_count:
                self.signs.add("hundreds")
        if len(self.numbers) <= FEW_VALUES:
            self.numbers.update(values.drop_null().unique()[: FEW_VALUES + 1].to_pylist())
        if "fraction" in self.signs:
            return
        if compute.not_equal(values, compute.floor(values)).true_count:
            self.signs.add("fraction")
            return
        if (compute.max(compute.abs(values)).as_py() or 0) >= 2**53:
            is_whole = stretch.refused(self.rivals[0]._replace(kind=WHOLE)) is None
            self.signs.add("huge" if is_whole else "fraction")
        texts = stretch.cells if is_plain else stretch.texts
        if self.is_judged and matches(texts, r"^0\d+$|^\d{20,}$").true_count:
            self.signs.add("code")  # such as a postcode or an account's number

    def _note_likeness(self, stretch: Stretch) -> None:
        texts = stretch.texts
        self.counts[TEXT] += stretch.count(texts.is_valid())
        is_word = texts.is_valid()
        own = self._candidates(self.first.text) if self.first else []
        for kind, pattern in LIKENESS.items() if matches(texts, r"\d").true_count else ():
            is_alike = compute.and_(is_word, matches(texts, pattern)).fill_null(False)
            for reading in own:
                if reading.kind == kind != NUMBER:
                    is_alike = compute.or_(is_alike, stretch.parsed(reading).is_valid())
            self.counts[kind] += stretch.count(is_alike)
            is_word = compute.and_not(is_word, is_alike)
            if kind == NUMBER and len(self.numbers) <= FEW_VALUES:
                self.numbers.update(texts.filter(is_alike)[: FEW_VALUES + 1].to_pylist())
                self.signs.update(["code"] * bool(matches(texts, r"^0\d+$").true_count))
        self.words.update(texts.filter(is_word)[: FEW_WORDS + 1].to_pylist())
        n_alike = sum(self.counts[kind] for kind in LIKENESS)
        self.is_text = (
            len(self.words) > FEW_WORDS and 4 * n_alike < self.counts[TEXT] > SPREAD_CELLS // 4
        )

    def absorb(self, other: "Evidence") -> None:
        """Take in what another process found in its own rows."""
        if self.first is None:
            vars(self).update(vars(other))
        elif other.first is not None:
            lost = {each.kind: other.first for each in self.open if each not in other.open}
            self.open = [each for each in self.open if each in other.open]
            self.refused = lost | other.refused | self.refused
            self.doubt, self.units = self.doubt or other.doubt, other.units | self.units
            self.signs, self.words = self.signs | other.signs, self.words | other.words
            self.counts, self.numbers = self.counts + other.counts, self.numbers | other.numbers
            self.is_text |= other.is_text

    @property
    def rivals(self) -> list[Reading]:
        """The open readings of the likeliest kind."""
        return [each for each in self.open if each.kind == self.open[0].kind]

    @property
    def is_in_doubt(self) -> bool:
        return self.doubt is not None and len(self.rivals) > 1
