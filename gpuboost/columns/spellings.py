"""Patterns for the ways in which people write dates and amounts."""

ISO_DATE = r"^\d{4}-\d\d-\d\d"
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
