"""Choosing how a column is read from its evidence, or saying why that cannot be done."""

import re
import warnings
from collections.abc import Collection, Mapping
from typing import TypeVar

import pyarrow

from ..errors import DataError
from .cells import NUMBER, TEXT, TIME, TIMESTAMP, WHOLE, Cell, Reading, parse
from .evidence import ANYTHING, CATEGORIES, FEW_VALUES, FEW_WORDS, LABELS, LIKENESS, Evidence
from .times import ISO_DATE

Key = TypeVar("Key")
Shown = Collection[tuple[str, str]]  # of some columns: the convention in training, and that now


def _error(
    column: Evidence, fault: str, cell: Cell | None, *offers: str, **facts: object
) -> DataError:
    """`offers` are options that would settle it, where the caller takes any."""
    options, (row, value) = column.options, cell or (None, None)
    ways = [f"Pass {', or '.join(offers)}"] if offers and options.caller else []
    if not ways and TIMESTAMP in (column.want.kind, *(each.kind for each in column.open)):
        ways = ["Write it as in ISO 8601, such as '2026-01-31T14:30:00', or as None if missing"]
    ways = ways or ["Correct it, or convert the column yourself"]
    if column.want.kind == ANYTHING:
        ways.append(f"pass {options.spell('categorical', [column.name])} to read it as categories")
    facts |= {"column": column.name, "row": row, "value": value, "advice": "; or ".join(ways)}
    return DataError(f"Column {{column!r}} {fault}. {{advice}}.", **facts)


def _refusal(column: Evidence, verb: str, kind: str) -> DataError:
    cell, spell = column.refused.get(kind, column.first), column.options.spell
    assert cell is not None
    fault = "{verb} {kind}, but row {row:,} holds {value!r:.60}"
    offers = [f"{spell('missing', [cell.text[:60]])} if it means no value, or drop the row"]
    if re.match(LIKENESS.get(kind, "$^"), cell.text):
        fault, offers = fault + ", which is impossible or not written like the rest", []
        if kind == TIMESTAMP and re.match(ISO_DATE + ".", cell.text):
            fault += ". Where some times have a zone, here or in training, give all a zone or none"
    elif kind in (TIMESTAMP, TIME) and re.search(r"\d", cell.text):
        offers = [f"its format, such as {spell('date_format', '%d/%m/%Y')}"]
    return _error(column, fault, cell, *offers, verb=verb, kind=kind)


def _ambiguity(column: Evidence, cell: Cell) -> DataError:
    rivals, spell = column.rivals, column.options.spell
    offers = [" or ".join(spell("date_format", each.form) for each in rivals)]
    doubt = "could have its day, month and year in more than one order"
    if rivals[0].kind == NUMBER:
        mark = "," if "," in cell.text else "."
        small, large = sorted(
            (parse(pyarrow.array([cell.text]), r)[0].as_py() for r in rivals), key=abs
        )
        ways = {"decimal": small, "thousands": large}
        offers = [f"{spell(name, mark)} if it is {value:.15g}" for name, value in ways.items()]
        doubt = f"could be {small:.15g} or {large:.15g}"
    return _error(
        column, "holds {value!r} in row {row:,}, which {doubt}", cell, *offers, doubt=doubt
    )


def _trained(column: Evidence) -> str:
    return column.want.earlier.convention if column.want.earlier else ""


def _likeliest(column: Evidence, shown: Shown) -> Reading:
    """Of rivals, the one that other columns suggest, or training, or the separator and digits.

    First come the columns that were written like this one in training.
    """
    rivals, trained = column.rivals, _trained(column)
    for known in (
        {now for was, now in shown if was == trained},
        {trained},
        {now for _, now in shown},
    ):
        if len(found := {each.convention for each in rivals}.intersection(known)) == 1:
            return next(each for each in rivals if each.convention in found)
    if column.doubt is None or len(rivals) == 1:
        return rivals[0]
    # Every mark has three digits after it. Beside numbers such as 850, it parts thousands.
    is_comma = ("," in column.doubt.text) != ("hundreds" in column.signs)
    if rivals[0].kind == NUMBER and is_comma == (column.options.separator == ";"):
        return rivals[is_comma]
    raise _ambiguity(column, column.doubt)


def _unit(column: Evidence) -> str:
    """The one sign that the numbers have. A currency may be left off, but not a percent."""
    earlier, units = column.want.earlier, dict(column.units)
    if earlier:
        units[earlier.unit] = f"{earlier.unit or 'no sign'} in training"
    if "%" not in units or (earlier and earlier.unit):
        units.pop("", None)
    if len(units) > 1:
        first, second, *_ = units.values()
        fault = "has numbers in different units, such as {first!r} and {second!r}"
        raise _error(column, fault, None, first=first, second=second)
    return next(iter(units), "")


def _as_text(column: Evidence, warns: bool) -> Reading:
    """Unless it is plainly of another kind, with a stray cell."""
    counts, n_words = column.counts, len(column.words)
    kind = max(LIKENESS, key=counts.__getitem__)
    share = counts[kind] / max(counts[TEXT], 1)
    if column.is_text or share == 0 or (kind == NUMBER and "code" in column.signs):
        return Reading(TEXT)
    is_varied = kind != NUMBER or len(column.numbers) > FEW_VALUES or n_words == 0
    has_strays = n_words <= FEW_WORDS and (share >= 0.5 or kind == NUMBER)
    if is_varied and (share >= 0.99 or has_strays):
        raise _refusal(column, "looks like", kind)
    if warns and (share >= 0.5 or n_words == 1):
        warnings.warn(
            f"Column {column.name!r} holds both {kind} and words such as {min(column.words)!r}, so "
            f"it is read as categories. Pass {column.options.spell('categorical', [column.name])} "
            "if that is meant.",
            stacklevel=2,
        )
    return Reading(TEXT)


def _check_century(column: Evidence, reading: Reading) -> None:
    earlier = column.want.earlier
    is_given = column.options.formats_for(column.name) or (earlier and earlier.form == reading.form)
    if reading in column.signs and not is_given:
        offer = column.options.spell("date_format", reading.form)
        fault = "holds dates such as {value!r}, whose century is not given"
        raise _error(
            column, fault, column.first, f"{offer} to take 69 to 99 as 19xx, and the rest as 20xx"
        )


def verdict(column: Evidence, shown: Shown = (), warns: bool = False) -> Reading:
    kind, signs = column.want.kind, column.signs
    if column.first is None:  # text with no levels suits any later value
        return Reading(TEXT) if column.is_judged else Reading(kind, "." * (kind == NUMBER))
    late = column.refused.get(TIMESTAMP)
    is_undated = all(each.kind != TIMESTAMP for each in column.open)
    if is_undated and late and late.row >= FEW_VALUES and column.options.formats_for(column.name):
        raise _refusal(column, "is read as", TIMESTAMP)  # dates of digits alone are numbers too
    if not column.open:
        if not column.is_judged:
            raise _refusal(column, "is read as", kind)
        return _as_text(column, warns)
    is_number = column.open[0].kind == NUMBER
    is_whole = is_number and "fraction" not in signs
    if (is_whole and "code" in signs) or (is_number and kind == CATEGORIES and not is_whole):
        return Reading(TEXT)
    reading = _likeliest(column, shown)
    if not is_number:
        _check_century(column, reading)
        return reading
    is_exact = is_whole and ("huge" in signs or kind in (LABELS, CATEGORIES))
    return Reading(WHOLE if is_exact else NUMBER, reading.form, _unit(column))


def guess(column: Evidence) -> Reading:
    """The verdict so far, or if there is none yet, any reading."""
    try:
        return verdict(column)
    except DataError:
        if not (column.open or column.is_judged):
            raise
        return next(iter(column.open), Reading(TEXT))


def settle(columns: Mapping[Key, Evidence], warns: bool = False) -> dict[Key, Reading]:
    """A column whose own cells prove a convention shows it to the others."""
    own = ((each, {rival.convention for rival in each.rivals}) for each in columns.values())
    shown = {(_trained(each), found.pop()) for each, found in own if len(found) == 1}
    return {key: verdict(column, shown, warns) for key, column in columns.items()}


def telling(columns: Mapping[Key, Evidence], readings: Mapping[Key, Reading]) -> dict[Key, Reading]:
    """The readings that say how a column's later cells are written, and so are remembered."""
    return {
        key: reading
        for key, reading in readings.items()
        if reading.kind != TEXT
        and (
            reading.kind != NUMBER
            or reading.unit
            or columns[key].doubt
            or len(columns[key].rivals) == 1
        )
    }
