"""Telling text that looks like dates or numbers, and warning when it is taken for categories."""

import warnings
from collections.abc import Collection

import numpy as np
from pyarrow import compute

from ..model.schema import TEXT, Schema

MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember|t)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
WEEKDAY = "((mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)"
_DAY = r"\d\d?(st|nd|rd|th)?"
LIKE_A_DATE = (
    rf"(?i)^({WEEKDAY},? )?(\d{{4}}[-/.](\d\d?|{MONTH})[-/.]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    rf"|{_DAY}[-/. ]+{MONTH}[-/. ,]+(\d\d){{1,2}}|\d\d{MONTH}\d{{4}}"
    rf"|{MONTH}[-. ]+{_DAY}[-, ]+\d{{4}})($|[ T,:]+\d\d?:)"
)
# In any country's spelling, perhaps with a currency, a percent sign or an accountant's minus.
LIKE_A_NUMBER = (
    "^[-+\u2212(]?[$€£¥]?\\s?[-\u2212]?"
    "(\\d+([.,'\u2019 \u00a0\u202f]\\d{2,3})*([.,]\\d*)?|[.,]\\d+)"
    "([eE][-+]?\\d+)?[ \u00a0]?[$€£¥%)-]?$"
)

# Whole numbers, zero-padded ones, and those in several parts, such as IP addresses.
_LIKE_A_CODE = r"^\+?[\d ]+$|^0\d|\.\d+\.\d+$"

_LEVELS_TRIED = 500
_NEARLY_ALL = 0.8


def _likeness(levels: np.ndarray) -> tuple[str, str, str] | None:
    """What nearly all the levels look like, one that does, and how to convert them."""
    texts = compute.utf8_trim_whitespace(levels[:: len(levels) // _LEVELS_TRIED + 1])
    is_date, is_number, is_code = (
        compute.match_substring_regex(texts, pattern)
        for pattern in (LIKE_A_DATE, LIKE_A_NUMBER, _LIKE_A_CODE)
    )
    for kind, alike, conversion in (
        ("dates", is_date, "pandas.to_datetime, or read_csv's parse_dates="),
        (
            "amounts",
            compute.and_not(is_number, is_code),
            "pandas.to_numeric, less any currency sign, or read_csv's decimal=, thousands= and "
            "na_values=",
        ),
    ):
        if alike.true_count >= _NEARLY_ALL * len(texts):
            return kind, texts.filter(alike)[0].as_py(), conversion
    return None


def warn_of_lookalikes(schema: Schema, declared: Collection[int]) -> None:
    """`declared` has the positions of the columns that the user says are categories."""
    for at in schema.many_levels:
        column = schema.column(at)
        if column.kind == TEXT and at not in declared and (found := _likeness(column.levels)):
            kind, example, conversion = found
            warnings.warn(
                f"Column {schema.labels[at]!r} looks like {kind}, such as {example!r}, but is "
                f"text, so it is read as {len(column.levels):,} categories in no order. Convert "
                f"it with {conversion}; or name it in categorical_features to keep it so.",
                stacklevel=2,
            )
