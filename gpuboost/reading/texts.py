"""Arrow arrays of text: tidying them, and telling which of them mean no value."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow
from pyarrow import compute, types

from .options import MISSING_WORDS, Options

Values = Any  # an Arrow array
Texts = Any  # one of strings

TRIED_FIRST = 64
# Among numbers and times these mean no value too, in any letter case. Among names they are names.
GAPS = "", "?", "-", "--", ".", "none", "nat", "<na>", "n.a.", r"\n", "#div/0!", "#value!", "#num!"
_ANY_GAP = {word.lower() for word in (*GAPS, *MISSING_WORDS)}


def is_text(kind: pyarrow.DataType) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return kind in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view())


def matches(texts: Texts, pattern: str) -> Values:
    return compute.match_substring_regex(texts, pattern)


def only(values: Values, kept: Values) -> Values:
    return compute.if_else(kept, values, None)


def without(texts: Texts, words: Sequence[str], key: Texts | None = None) -> Texts:
    """With null where a text, or its `key`, is one of the words."""
    found = compute.is_in(texts if key is None else key, pyarrow.array(words, texts.type))
    return only(texts, compute.invert(found)) if found.true_count else texts


def cast_or_none(texts: Texts, kind: pyarrow.DataType) -> Values | None:
    """Arrow is slow over each cell that fails, so a few are tried first."""
    try:
        if len(texts) > TRIED_FIRST:
            texts[:TRIED_FIRST].cast(kind)
        return texts.cast(kind)
    except pyarrow.ArrowInvalid:
        return None


def tidy(texts: Texts) -> Texts:
    """Without spaces around them, and with accents in one form."""
    texts = compute.utf8_trim_whitespace(texts)
    is_wide = compute.invert(compute.string_is_ascii(texts)).fill_null(False)
    if not is_wide.true_count:
        return texts
    joined = [unicodedata.normalize("NFC", text) for text in texts.filter(is_wide).to_pylist()]
    return compute.replace_with_mask(texts, is_wide, pyarrow.array(joined, texts.type))


def tidy_one(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def folded(text: str) -> str:
    """What is left of a name whatever its letter case and outer spaces."""
    return tidy_one(text).casefold()


def find_names(wanted: Iterable[str], names: Sequence[str]) -> list[int | None]:
    """Each one's place among `names`, or else that of the only one that is folded alike."""
    wanted, places = list(wanted), {name: at for at, name in enumerate(names)}
    if all(name in places for name in wanted):
        return [places[name] for name in wanted]
    alike: dict[str, int | None] = {}
    for name in places.keys() - wanted:
        alike[folded(name)] = None if folded(name) in alike else places[name]
    return [places[name] if name in places else alike.pop(folded(name), None) for name in wanted]


def without_gaps(texts: Texts, options: Options) -> Texts:
    """Tidy texts that stand for numbers or times, with null where one means no value."""
    kept = {word.lower() for word in options.not_missing}
    words = (_ANY_GAP | {word.lower() for word in options.missing}) - kept
    return without(texts, list(words), compute.utf8_lower(texts))


def missing_among(levels: Texts, options: Options) -> list[str]:
    """The words that mean no value in a column of these tidy names.

    Among other short codes in capitals, NA is one too: Namibia, or North America.
    """
    words = [word for word in MISSING_WORDS if word not in options.not_missing]
    if "NA" in words and compute.index(levels, "NA").as_py() >= 0:
        others = without(levels, ["", *MISSING_WORDS, "NO", "YES"]).drop_null()
        are_codes = matches(others, "^[A-Z]{2,5}$").true_count >= 0.9 * len(others)
        if are_codes and any(re.fullmatch("..", each) for each in others[:1000].to_pylist()):
            words.remove("NA")
    return ["", *words, *options.missing]
