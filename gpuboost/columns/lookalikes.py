"""Telling when levels of text look like dates or amounts."""

import numpy as np
from pyarrow import compute

from .spellings import LIKE_A_DATE, LIKE_A_NUMBER

# Whole numbers, zero-padded ones, and those in several parts, such as IP addresses.
_LIKE_A_CODE = r"^\+?[\d ]+$|^0\d|\.\d+\.\d+$"

_LEVELS_TRIED = 500
_NEARLY_ALL = 0.8


def likeness(levels: np.ndarray) -> tuple[str, str, str] | None:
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
