"""Telling which cells are dates, and the formats that one of them could be written in."""

import re

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember|t)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_WEEKDAY = "((mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)"
_DAY = r"\d\d?(st|nd|rd|th)?"
LIKE_A_DATE = (
    rf"(?i)^({_WEEKDAY},? )?(\d{{4}}[-/.](\d\d?|{_MONTH})[-/.]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    rf"|{_DAY}[-/. ]+{_MONTH}[-/. ,]+(\d\d){{1,2}}|\d\d{_MONTH}\d{{4}}"
    rf"|{_MONTH}[-. ]+{_DAY}[-, ]+\d{{4}})($|[ T,:]+\d\d?:)"
)
_DATE_AND_CLOCK = re.compile(
    r"(?i)(?P<date>[^%]*?\d[ T,:]+|[^%:]*$)(?P<hour>\d\d?:\d\d(?P<second>:\d\d(?P<part>\.\d+)?)?"
    r"(?P<half> ?[ap]m)?(?P<zone> ?(Z|UTC|[-+]\d\d(:?\d\d)?))?)?"
)
# The ways to fill a date's short numbers, by how many there are.
_ORDERS = {1: ["d"], 2: ["dm", "md"], 3: ["dmy", "mdy", "ymd"]}


def _clock_format(found: re.Match[str]) -> str:
    if not found["hour"]:
        return ""
    form = ("%I" if found["half"] else "%H") + ":%M"
    form += ":%S" * bool(found["second"]) + ".%f" * bool(found["part"])
    form += re.sub(r"\w+", "%p", found["half"] or "")
    return form + re.sub(r"(?i)Z|[-+].*", "%z", found["zone"] or "")


def date_formats(cell: str) -> list[str]:
    """pandas can guess a format too, but not of '27-JAN-2026', '27.01.26' or '12:00 AM'."""
    found = _DATE_AND_CLOCK.fullmatch(cell)
    if found is None:
        return []
    date = re.sub(r"\d{4}", "%Y", found["date"])
    date = re.sub(f"(?i)^{_WEEKDAY}", lambda day: "%a" if len(day[0]) == 3 else "%A", date)
    date, n_numbers = re.subn(r"\d\d?", "%{}", re.sub(f"(?i){_MONTH}", "%b", date))
    orders = _ORDERS.get(n_numbers, [])
    if n_numbers == 2 and "%b" in date:
        orders = ["dy"]
    elif n_numbers == 2 and date.find("%Y") < date.find("%{}"):
        orders = ["md"]
    forms = [date.format(*order) + _clock_format(found) for order in orders]
    # "May" is both a month's name and its short form.
    return sorted({each for form in forms for each in (form, form.replace("%b", "%B"))})
