"""The formats that a date could be written in."""

import re

from ...columns.spellings import MONTH, WEEKDAY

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
    date = re.sub(f"(?i)^{WEEKDAY}", lambda day: "%a" if len(day[0]) == 3 else "%A", date)
    date, n_numbers = re.subn(r"\d\d?", "%{}", re.sub(f"(?i){MONTH}", "%b", date))
    orders = _ORDERS.get(n_numbers, [])
    if n_numbers == 2 and "%b" in date:
        orders = ["dy"]
    elif n_numbers == 2 and date.find("%Y") < date.find("%{}"):
        orders = ["md"]
    forms = [date.format(*order) + _clock_format(found) for order in orders]
    # "May" is both a month's name and its short form.
    return sorted({each for form in forms for each in (form, form.replace("%b", "%B"))})
