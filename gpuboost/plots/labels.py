"""Names and numbers as short text that Matplotlib draws literally."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from matplotlib import rcParams

from ..estimators.base import GPUBoostEstimator

LONGEST = 44  # characters


def shorten(name: object, limit: int = LONGEST) -> str:
    """One printable line. A long name loses its middle, since names often differ at their ends."""
    text = "".join(each if each.isprintable() else " " for each in str(name))
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 3
    return f"{text[: limit - 1 - tail]}…{text[-tail:]}"


def literal(text: str) -> str:
    """Keep a pair of dollar signs from becoming a formula."""
    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def fit(name: object, limit: int = LONGEST) -> str:
    return literal(shorten(name, limit))


def _from_difference(text: str, n_shared: int, limit: int) -> str:
    """Drop most of a start that other names share, and go on from the word where they part."""
    head = limit // 5
    if len(text) <= limit or n_shared < limit // 2:
        return shorten(text, limit)
    word = len(re.split(r"[\W_]", text[:n_shared])[-1])
    start = min(n_shared - min(word, head), len(text) - (limit - head - 1))
    return shorten(f"{text[:head]}…{text[start:]}", limit)


def shorten_all(names: Sequence[object], limit: int = LONGEST) -> list[str]:
    """Short names that keep what tells them apart. Any that still look alike get more room."""
    texts = [str(name) for name in names]
    shared = dict.fromkeys(texts, 0)
    for pair in pairwise(sorted(shared)):
        differences = (at for at, (a, b) in enumerate(zip(*pair, strict=False)) if a != b)
        n_shared = next(differences, len(pair[0]))
        for text in pair:
            shared[text] = max(shared[text], n_shared)
    short = [_from_difference(text, shared[text], limit) for text in texts]
    counts = Counter(short)
    return [
        brief if counts[brief] == 1 else shorten(text, 3 * limit)
        for text, brief in zip(texts, short, strict=True)
    ]


def fit_all(names: Sequence[object], limit: int = LONGEST) -> list[str]:
    return [literal(text) for text in shorten_all(names, limit)]


def number(value: float, digits: int = 3, sign: str = "-") -> str:
    """At least `digits` significant digits, and no exponent for ordinary large numbers."""
    is_large = 10 ** (digits - 1) <= abs(value) < 1e15
    return f"{value:{sign},.0f}" if is_large else f"{value:{sign},.{digits}g}"


def column_names(model: GPUBoostEstimator) -> list[str]:
    named = model._state.model.schema.names is not None
    return [str(label) if named else f"column {label}" for label in model.columns_]


def output_names(model: GPUBoostEstimator) -> list[str]:
    objective = model._state.objective
    if objective.one_class_each:
        return [str(key) for key in objective.output_keys]
    numbered = (f"{objective.output_noun} {key}" for key in objective.output_keys)
    return list(model._state.target_names or numbered)


def output_label(model: GPUBoostEstimator, output: int) -> str:
    return fit_all(output_names(model), 34)[output]


def find_output(model: GPUBoostEstimator, output: object) -> int:
    keys = model._state.objective.output_keys
    if output not in keys:
        shown = map(str, keys[:20])
        raise ValueError(f"output is {output!r}, but the model has scores for {', '.join(shown)}.")
    return keys.index(output)


def score_name(model: GPUBoostEstimator, output: int) -> str:
    """What a raw score means, for an axis."""
    return model._state.objective.score_name(output_label(model, output))
