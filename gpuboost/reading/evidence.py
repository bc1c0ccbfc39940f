"""Deciding what a column of text holds, and how it is written, from all of its rows."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import pyarrow
from pyarrow import compute

from ..errors import DataError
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
LAST_NEAR_YEAR = 2040  # a year of two digits from 41 to 68 is more likely of the last century
_LIKENESS = {TIMESTAMP: times.LIKE_A_DATE, TIME: times.LIKE_A_TIME, NUMBER: numbers.LIKE_A_NUMBER}


class Want(NamedTuple):
    kind: str = ANYTHING
    earlier: Reading | None = None  # training's, which settles what the cells leave open
    zones: str = times.ANY_ZONE  # that its times may have


def _as_in_training(want: Want, name: str | int, options: Options) -> Want:
    """Where training's cells showed no form, the options that they were read with may give one."""
    if options.training is None or (want.earlier and want.earlier.form):
        return want
    forms = {NUMBER: [options.training.number_form], TIMESTAMP: options.training.formats_for(name)}
    form = next(iter(forms.get(want.kind, ())), None)
    return (
        want._replace(earlier=(want.earlier or Reading(want.kind))._replace(form=form))
        if form
        else want
    )


class Evidence:
    """Keeps the readings that every cell so far allows, and what speaks against plain text."""

    def __init__(self, name: str | int, want: Want, options: Options) -> None:
        self._name, self._want, self._options = name, _as_in_training(want, name, options), options
        self._is_judged = want.kind in (ANYTHING, LABELS, CATEGORIES)
        self._first: Cell | None = None
        self._open: list[Reading] = []
        self._refused: dict[str, Cell] = {}  # by kind: the cell that ended its last reading
        self._doubt: Cell | None = None  # the first on which open readings of a kind differ
        self._units: dict[str, str] = {}
        self._signs: set[object] = set()  # such as "fraction", that some cell shows
        self._counts: Counter[str] = Counter()  # of the cells, and those that look like each kind
        self._words: set[str] = set()  # a few of the cells that look like no kind
        self._values: set[object] = set()  # and a few numbers
        self._n_rows, self.is_text = 0, want.kind == TEXT  # whatever the later cells are

    def _candidates(self, cell: str) -> list[Reading]:
        """Those of the wanted kind that a first cell could have."""
        kind, earlier, zones = self._want
        stated = self._options.number_form
        commas = [earlier.form] if earlier and earlier.form and kind == NUMBER else []
        marks = [stated] if stated else {form[0]: form for form in (".", ",", *commas)}.values()
        found = [*(Reading(NUMBER, form) for form in marks), Reading(FLAG)]
        if kind in (NUMBER, LABELS, CATEGORIES):
            return found
        zones = zones if re.search(times.ZONES[times.ANY_ZONE], cell) else times.NO_ZONE
        given = [
            Reading(TIMESTAMP, form, zones=zones) if times.has_date(form) else Reading(TIME, form)
            for form in self._options.formats_for(self._name)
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
        stretch = Stretch(cells, self._options, self._n_rows)
        first_row, self._n_rows = self._n_rows, self._n_rows + len(cells)
        if self.is_text:
            return stretch
        if self._first is None:  # a few cells rule out most readings
            head = stretch
            if len(cells) > TRIED_FIRST and cells[:TRIED_FIRST].null_count < TRIED_FIRST:
                head = Stretch(cells[:TRIED_FIRST], self._options, first_row)
            self._first = head.first(head.texts.is_valid()) or stretch.first(
                stretch.texts.is_valid()
            )
            if self._first is None:
                return stretch
            self._open = self._candidates(self._first.text)
            self._narrow(head)
        self._narrow(stretch)
        if not (self._open or self._is_judged):
            raise self._refusal("is read as", self._want.kind)
        self._note(stretch)
        return stretch

    def _narrow(self, stretch: Stretch) -> None:
        refusals = [(cell, each) for each in self._open if (cell := stretch.refused(each))]
        for cell, reading in sorted(refusals):  # the form that lasts longest is the one meant
            self._open.remove(reading)
            self._refused[reading.kind] = cell

    def _note(self, stretch: Stretch) -> None:
        rivals = self._rivals
        if self._doubt is None and not all(map(stretch.is_plain, rivals)):
            first, *others = map(stretch.parsed, rivals)
            doubts = (stretch.first(compute.not_equal(first, other)) for other in others)
            self._doubt = min(filter(None, doubts), default=None)
        for reading in rivals if rivals and rivals[0].kind == TIMESTAMP else ():
            years = compute.year(stretch.parsed(reading)) if "%y" in reading.form else None
            if years is not None and compute.greater(years, LAST_NEAR_YEAR).true_count:
                self._signs.add(reading)
        if rivals and rivals[0].kind == NUMBER:
            self._note_numbers(stretch, stretch.values(rivals[0]))
        elif self._want.kind == ANYTHING:
            self._note_likeness(stretch)
        else:
            self.is_text = not rivals

    def _note_numbers(self, stretch: Stretch, values: Values) -> None:
        self._counts.update(dict.fromkeys((TEXT, NUMBER), len(values) - values.null_count))
        is_plain = stretch.plain is not None
        self._units = ({"": "1"} if is_plain else numbers.units_in(stretch.texts)) | self._units
        if len(self._rivals) > 1 and "hundreds" not in self._signs:
            texts = stretch.cells if is_plain else stretch.texts
            if matches(texts, r"^\D*[1-9]\d\d\D*$").true_count:
                self._signs.add("hundreds")
        if len(self._values) <= FEW_VALUES:
            self._values.update(values.drop_null().unique()[: FEW_VALUES + 1].to_pylist())
        if "fraction" in self._signs:
            return
        if compute.not_equal(values, compute.floor(values)).true_count:
            self._signs.add("fraction")
            return
        if (compute.max(compute.abs(values)).as_py() or 0) >= 2**53:
            is_whole = stretch.refused(self._rivals[0]._replace(kind=WHOLE)) is None
            self._signs.add("huge" if is_whole else "fraction")
        texts = stretch.cells if is_plain else stretch.texts
        if self._is_judged and matches(texts, r"^0\d+$|^\d{20,}$").true_count:
            self._signs.add("code")  # such as a postcode or an account's number

    def _note_likeness(self, stretch: Stretch) -> None:
        texts = stretch.texts
        self._counts[TEXT] += stretch.count(texts.is_valid())
        is_word = texts.is_valid()
        for kind, pattern in _LIKENESS.items() if matches(texts, r"\d").true_count else ():
            is_alike = compute.and_(is_word, matches(texts, pattern)).fill_null(False)
            for reading in self._candidates(self._first.text if self._first else ""):
                if reading.kind == kind != NUMBER:
                    is_alike = compute.or_(is_alike, stretch.parsed(reading).is_valid())
            self._counts[kind] += stretch.count(is_alike)
            is_word = compute.and_not(is_word, is_alike)
            if kind == NUMBER and len(self._values) <= FEW_VALUES:
                self._values.update(texts.filter(is_alike)[: FEW_VALUES + 1].to_pylist())
                self._signs.update(["code"] * bool(matches(texts, r"^0\d+$").true_count))
        self._words.update(texts.filter(is_word)[: FEW_WORDS + 1].to_pylist())
        n_alike = sum(self._counts[kind] for kind in _LIKENESS)
        self.is_text = len(self._words) > FEW_WORDS and 4 * n_alike < self._counts[TEXT] > 1000

    def absorb(self, other: "Evidence") -> None:
        """Take in what another process found in its own rows."""
        if self._first is None:
            vars(self).update(vars(other))
        elif other._first is not None:
            lost = {each.kind: other._first for each in self._open if each not in other._open}
            self._open = [each for each in self._open if each in other._open]
            self._refused = lost | other._refused | self._refused
            self._doubt, self._units = self._doubt or other._doubt, other._units | self._units
            self._signs, self._words = self._signs | other._signs, self._words | other._words
            self._counts, self._values = self._counts + other._counts, self._values | other._values
            self.is_text |= other.is_text

    @property
    def _rivals(self) -> list[Reading]:
        """The open readings of the likeliest kind."""
        return [each for each in self._open if each.kind == self._open[0].kind]

    @property
    def is_in_doubt(self) -> bool:
        return self._doubt is not None and len(self._rivals) > 1

    @property
    def is_telling(self) -> bool:
        """Whether the verdict says how this column's later cells are written."""
        return self.is_in_doubt or len({each.convention for each in self._rivals}) == 1

    @property
    def shown(self) -> set[str]:
        """The convention that its own cells prove, if any."""
        own = {each.convention for each in self._rivals}
        return own if len(own) == 1 else set()

    def _error(self, fault: str, cell: Cell | None, advice: str, **facts: object) -> DataError:
        row, value = cell or (None, None)
        facts |= {"column": self._name, "row": row, "value": value, "advice": advice}
        return DataError(f"Column {{column!r}} {fault}. {{advice}}.", **facts)

    def _advice(self, kind: str, *offers: str) -> str:
        options = self._options
        ways = [f"Pass {', or '.join(offers)}"] if offers and options.caller else []
        ways = ways or [f"Correct it, or convert the column to {kind} yourself"]
        if self._want.kind == ANYTHING:
            ways.append(
                f"pass {options.spell('categorical', [self._name])} to read it as categories"
            )
        return "; or ".join(ways)

    def _refusal(self, verb: str, kind: str) -> DataError:
        assert self._first is not None
        cell, spell = self._refused.get(kind, self._first), self._options.spell
        offers = [f"{spell('missing', [cell.text])} if it means no value, or drop the row"]
        fault = "{verb} {kind}, but row {row:,} holds {value!r:.60}"
        if re.match(_LIKENESS.get(kind, "$^"), cell.text):
            fault, offers = fault + ", which is impossible or not written like the rest", []
            if kind == TIMESTAMP and re.match(times.ISO_DATE + ".", cell.text):
                fault += ". Times must all have a zone or none, as in training"
        elif kind in (TIMESTAMP, TIME) and re.search(r"\d", cell.text):
            offers = [f"its format, such as {spell('date_format', '%d/%m/%Y')}"]
        return self._error(fault, cell, self._advice(kind, *offers), verb=verb, kind=kind)

    def _likeliest(self, shown: Collection[str]) -> Reading | None:
        """Of rivals, the one that other columns, or training, or the separator and digits suggest."""
        rivals, earlier = self._rivals, self._want.earlier
        for known in shown, [earlier.convention] if earlier else []:
            if len(found := {each.convention for each in rivals}.intersection(known)) == 1:
                return next(each for each in rivals if each.convention in found)
        if self._doubt is None or len(rivals) == 1:
            return rivals[0]
        if rivals[0].kind != NUMBER:
            return None
        # Every mark has three digits after it. Beside numbers such as 850, it parts thousands.
        is_comma = ("," in self._doubt.text) != ("hundreds" in self._signs)
        return rivals[is_comma] if is_comma == (self._options.separator == ";") else None

    def _ambiguity(self) -> DataError:
        assert self._doubt is not None
        rivals, spell = self._rivals, self._options.spell
        if rivals[0].kind == NUMBER:
            mark = "," if "," in self._doubt.text else "."
            values = sorted(
                (parse(pyarrow.array([self._doubt.text]), r)[0].as_py() for r in rivals), key=abs
            )
            ways = zip(("decimal", "thousands"), values, strict=True)
            offers = [f"{spell(name, mark)} if it is {value:.15g}" for name, value in ways]
            doubt = f"could be {values[0]:.15g} or {values[1]:.15g}"
        else:
            offers = [" or ".join(spell("date_format", each.form) for each in rivals)]
            doubt = "could have its day, month and year in more than one order"
        fault = "holds {value!r} in row {row:,}, which {doubt}"
        return self._error(fault, self._doubt, self._advice(rivals[0].kind, *offers), doubt=doubt)

    def _unit(self) -> str:
        """The one sign that the numbers have. A currency may be left off, but not a percent."""
        earlier, units = self._want.earlier, dict(self._units)
        if earlier and earlier.unit:
            units = {earlier.unit: f"{earlier.unit} in training"} | units
            units.pop("", None)
        elif self._want.kind == NUMBER and self._want.earlier:
            units = {"": "no sign in training"} | units
        if "%" not in units:
            units.pop("", None)
        if len(units) > 1:
            fault = "has numbers in different units: {first!r} and {second!r}"
            first, second, *_ = units.values()
            advice = self._advice("plain numbers")
            raise self._error(fault, None, advice, first=first, second=second)
        return next(iter(units), "")

    def _as_text(self, warns: bool) -> Reading:
        """Unless it is plainly of another kind, with a stray cell."""
        n_cells, n_words = self._counts[TEXT], len(self._words)
        kind = max(_LIKENESS, key=self._counts.__getitem__)
        share = self._counts[kind] / max(n_cells, 1)
        if (
            self.is_text
            or self._want.kind != ANYTHING
            or (kind == NUMBER and "code" in self._signs)
        ):
            return Reading(TEXT)
        is_varied = kind != NUMBER or len(self._values) > FEW_VALUES or n_words == 0
        if is_varied and (
            share >= 0.99 or (n_words <= FEW_WORDS and (share >= 0.5 or kind == NUMBER))
        ):
            raise self._refusal("looks like", kind)
        if warns and (share >= 0.5 or (share > 0 and n_words == 1)):
            warnings.warn(
                f"Column {self._name!r} holds both {kind} and words such as {min(self._words)!r}, so "
                f"it is read as categories. Pass {self._options.spell('categorical', [self._name])} "
                "if that is meant.",
                stacklevel=2,
            )
        return Reading(TEXT)

    def verdict(self, shown: Collection[str] = (), warns: bool = False) -> Reading:
        """`shown` are the conventions of the table's other columns."""
        kind = self._want.kind
        if self._first is None:  # with no levels, which any later value suits
            return Reading(TEXT) if self._is_judged else Reading(kind, "." * (kind == NUMBER))
        if not self._open:
            return self._as_text(warns)
        is_whole = self._open[0].kind == NUMBER and "fraction" not in self._signs
        if self._open[0].kind == NUMBER and (
            ("code" in self._signs and is_whole) or (kind == CATEGORIES and not is_whole)
        ):
            return Reading(TEXT)
        if (reading := self._likeliest(shown)) is None:
            raise self._ambiguity()
        earlier = self._want.earlier
        is_known = self._options.formats_for(self._name) or (
            earlier and earlier.form == reading.form
        )
        if reading in self._signs and not is_known:
            fault = "holds dates such as {value!r}, whose century is not given"
            offer = self._options.spell("date_format", reading.form)
            advice = self._advice(
                TIMESTAMP, f"{offer} to take 69 to 99 as 19xx and the rest as 20xx"
            )
            raise self._error(fault, self._first, advice)
        if reading.kind != NUMBER:
            return reading
        is_exact = is_whole and ("huge" in self._signs or kind in (LABELS, CATEGORIES))
        return Reading(WHOLE if is_exact else NUMBER, reading.form, self._unit())

    def guess(self) -> Reading:
        """The verdict so far, or if there is none yet, any reading."""
        try:
            return self.verdict()
        except DataError:
            return next(iter(self._open), Reading(TEXT))


def conventions(columns: Iterable[Evidence]) -> set[str]:
    return {convention for each in columns for convention in each.shown}
