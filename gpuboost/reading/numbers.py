"""Numbers as people write them. A *form* is the decimal mark, and any odd mark of thousands."""

import re

import pyarrow
from pyarrow import compute

from .texts import Texts, Values, cast_or_none, matches, only

_SPACES, _MINUSES = " \u00a0\u202f", "-\u2212"
_GROUPING = _SPACES + "'\u2019"
_CURRENCY = "[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł"
_UNIT = re.compile(f"%|{_CURRENCY}")


def _marks(form: str) -> str:
    return ",."[form[0] == ","] + _GROUPING + form[1:]


def _digits(form: str) -> str:
    """Groups have three digits, or two before the last, as in India."""
    point, mark = f"[{form[0]}]", "[" + re.sub(r"([\^\]\\-])", r"\\\1", _marks(form)) + "]"
    india = r"|[1-9]\d?(,\d\d)+,\d{3}" * (form[0] == ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}({mark}\d{{3}})+{india})"
    return rf"({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?"


def _signed(digits: str) -> str:
    """With a currency or percent sign, and a minus in front or an accountant's."""
    gap, minus = f"[{_SPACES}]*", f"[{_MINUSES}]"
    sign, before, after = f"[{_MINUSES}+]?", f"({_CURRENCY}){gap}", f"{gap}(%|{_CURRENCY})"
    amount = f"({before}{digits}|{digits}({after})?)"
    negative = rf"\({amount}\)|{before}(\({digits}\)|{minus}{digits})|{amount}{minus}"
    return f"^({sign}{amount}|{negative}|{sign}(?i:inf|infinity))$"


LIKE_A_NUMBER = _signed(f"({_digits('.')}|{_digits(',')})")


def units_in(texts: Texts) -> dict[str, str]:
    """Each currency or percent sign, or "" for none, with a cell that has it. A 0 needs none."""
    texts = texts.filter(matches(texts, "[1-9]"))
    rests = compute.utf8_trim(texts, f"0123456789.,+(){_MINUSES}{_GROUPING}")
    found = {rest: rest if _UNIT.fullmatch(rest) else "" for rest in rests.unique().to_pylist()}
    return {unit: texts[compute.index(rests, rest).as_py()].as_py() for rest, unit in found.items()}


def _plain(texts: Texts, form: str) -> Texts:
    """As a program would write them, and null where they are no numbers."""
    texts = only(texts, matches(texts, _signed(_digits(form))))
    is_negative = matches(texts, rf"^[^\d]*[{_MINUSES}(]|[{_MINUSES}]$")
    digits = compute.replace_substring_regex(texts, r"^[^\d.,]+|\D+$", "")
    digits = compute.if_else(compute.equal(digits, ""), "inf", digits)
    for mark in _marks(form):
        digits = compute.replace_substring(digits, mark, "")
    digits = compute.replace_substring(digits, ",", ".")
    return compute.if_else(is_negative, compute.utf8_replace_slice(digits, 0, 0, "-"), digits)


def parse_numbers(texts: Texts, form: str) -> Values:
    simple = texts
    if form[0] == ",":
        simple = compute.replace_substring(compute.replace_substring(texts, ".", "!"), ",", ".")
    numbers = cast_or_none(simple, pyarrow.float64())
    return _plain(texts, form).cast(pyarrow.float64()) if numbers is None else numbers


def parse_whole_numbers(texts: Texts, form: str) -> Values:
    """As int64, which keeps apart the large ones that float64 would merge."""
    digits = compute.replace_substring_regex(_plain(texts, form), r"\.0*$", "")
    wide = only(digits, matches(digits, r"^-?\d{1,19}$")).cast(pyarrow.decimal128(19))
    fits = compute.less(compute.abs(wide), pyarrow.scalar(2**63, pyarrow.decimal128(19)))
    return only(wide, fits).cast(pyarrow.int64())


def parse_flags(texts: Texts) -> Values:
    words = pyarrow.array(["false", "true"], texts.type)
    return compute.index_in(compute.ascii_lower(texts), words).cast(pyarrow.bool_())
