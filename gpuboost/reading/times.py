"""Dates, times of day and durations as people write them. A *form* is as for `strptime`."""

import re

import pyarrow
from pyarrow import compute

from .texts import Texts, Values, cast_or_none, matches, only

ISO_DATE = r"^\d{4}-\d\d-\d\d($|[Tt ])"
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember|t)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_WEEKDAY = "((mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)"
_ORDINAL = r"(\d)(?:st|nd|rd|th)\b"
_DAY = r"\d\d?(st|nd|rd|th)?"
LIKE_A_DATE = (
    rf"(?i)^({_WEEKDAY},? )?(\d{{4}}[-/.](\d\d?|{_MONTH})[-/.]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|{_DAY}[-/. ]+{_MONTH}[-/. ,]+(\d\d){{1,2}}|\d\d{_MONTH}\d{{4}}"
    rf"|{_MONTH}[-. ]+({_DAY}[-, ]+)?\d{{4}})($|T\d|[ ,:]+\d\d?[:.])"
)
LIKE_A_TIME = r"(?i)^([01]?\d|2[0-3])(:[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?)$"
_DOTTED_TIME = r"^([01]\d|2[0-3])\.[0-5]\d\.[0-5]\d$"
LIKE_A_DURATION = r"^-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?$"

_CLOCK = r"(?i)(:\d\d|\d[T ]\d{2,6})(\.\d+)?( ?[ap]m)? ?"
NO_ZONE, UTC, ANY_ZONE = "", "UTC", "any"
ZONES = {UTC: _CLOCK + r"(Z|UTC|[-+]00(:?00)?)$", ANY_ZONE: _CLOCK + r"(Z|UTC|[-+]\d\d(:?\d\d)?)$"}

_DATE_AND_CLOCK = re.compile(
    r"(?i)(?P<date>[^%]*?\d[ T,:]+|[^%:]*$)(?P<hour>\d\d?(?P<mark>[:.])\d\d"
    r"(?P<second>(?P=mark)\d\d(?P<part>\.\d+)?)?"
    r"(?P<half> ?[ap]m)?(?P<zone> ?(Z|UTC|[-+]\d\d(:?\d\d)?))?)?"
)
# The ways to fill a date's short numbers, by how many there are.
_ORDERS = {0: [""], 1: ["d"], 2: ["dm", "md"], 3: ["dmy", "mdy", "ymd"]}


def _clock_form(found: re.Match[str]) -> str:
    if not found["hour"]:
        return ""
    form = f"{'%I' if found['half'] else '%H'}{found['mark']}%M"
    form += f"{found['mark']}%S" * bool(found["second"]) + ".%f" * bool(found["part"])
    form += re.sub(r"\w+", "%p", found["half"] or "")
    return form + re.sub(r"(?i)Z|[-+].*", "%z", found["zone"] or "")


def date_forms(cell: str) -> list[str]:
    """Those that a cell could have, with "" for ISO 8601.

    pandas can guess a form too, but only one, and none of '27-JAN-2026' or '27.01.26'.
    """
    if re.match(ISO_DATE, cell):
        return [""]
    found = _DATE_AND_CLOCK.fullmatch(re.sub(f"(?i){_ORDINAL}", r"\1", cell))
    if found is None or not re.match(LIKE_A_DATE, cell):
        return []
    date = re.sub(r"\d{4}", "%Y", found["date"])
    date = re.sub(f"(?i)^{_WEEKDAY}", lambda day: "%a" if len(day[0]) == 3 else "%A", date)
    date, n_numbers = re.subn(r"\d\d?", "%{}", re.sub(f"(?i){_MONTH}", "%b", date))
    orders = _ORDERS.get(n_numbers, [])
    if n_numbers == 2 and "%b" in date:
        orders = ["dy"]
    elif n_numbers == 2 and date.find("%Y") < date.find("%{}"):
        orders = ["md"]
    forms = [date.format(*order) + _clock_form(found) for order in orders]
    # "May" is both a month's name and its short form.
    return list(dict.fromkeys(each for form in forms for each in (form, form.replace("%b", "%B"))))


def time_forms(cell: str) -> list[str]:
    if re.match(_DOTTED_TIME, cell):
        return ["%H.%M.%S"]
    return [""] if re.match(LIKE_A_TIME, cell) else []


def has_date(form: str) -> bool:
    return bool(re.search("%[dmbByYjFDxc]", form))


def _by_form(texts: Texts, form: str, zone: str | None) -> Values:
    from pandas import to_datetime

    times = to_datetime(texts.to_pandas(), format=form, errors="coerce", utc=True)
    return pyarrow.array(times).cast(pyarrow.timestamp("us", zone), safe=False)


def parse_timestamps(texts: Texts, form: str, zones: str) -> Values:
    """ISO 8601 cannot be misread, so it is taken whatever the form. Offsets are put in UTC."""
    zone = "UTC" if zones else None
    if zones != UTC and (times := cast_or_none(texts, pyarrow.timestamp("us", zone))) is not None:
        return times
    is_zoned = matches(texts, ZONES[zones or ANY_ZONE])
    texts = only(texts, is_zoned if zones else compute.invert(is_zoned))
    iso = compute.ascii_upper(only(texts, matches(texts, ISO_DATE)))
    iso = compute.replace_substring(iso, "UTC", "Z")
    if (times := cast_or_none(iso, pyarrow.timestamp("us", zone))) is None:
        times = _by_form(iso, "ISO8601", zone)
    if not form:
        return times
    texts = compute.replace_substring_regex(texts, f"(?i){_ORDINAL}", r"\1")
    texts = compute.replace_substring_regex(texts, r"(?i)\bsept\b", "sep")
    return compute.coalesce(times, _by_form(texts, form, zone))


def parse_times_of_day(texts: Texts, form: str) -> Values:
    if form:
        return _by_form(texts, form, None).cast(pyarrow.time64("us"))
    texts = compute.ascii_lower(only(texts, matches(texts, LIKE_A_TIME)))
    is_late = compute.ends_with(texts, "pm")
    clocks = compute.replace_substring_regex(texts, r"^12(.*m)$", r"00\1")
    clocks = compute.replace_substring_regex(compute.ascii_rtrim(clocks, " apm"), r"^(\d:)", r"0\1")
    clocks = compute.binary_join_element_wise("1970-01-01", clocks.cast(pyarrow.string()), "T")
    ticks = compute.utf8_slice_codeunits(clocks, 0, 26).cast(pyarrow.timestamp("us")).view("int64")
    ticks = compute.add(ticks, compute.if_else(is_late, 12 * 3600 * 10**6, 0))
    return only(ticks, compute.less(ticks, 24 * 3600 * 10**6)).view(pyarrow.time64("us"))


def parse_durations(texts: Texts) -> Values:
    from pandas import to_timedelta

    texts = only(texts, matches(texts, "(?i)[a-df-z:]"))  # a plain number has no unit
    spans = to_timedelta(texts.to_pandas(), errors="coerce")
    return pyarrow.array(spans).cast(pyarrow.duration("us"), safe=False)
