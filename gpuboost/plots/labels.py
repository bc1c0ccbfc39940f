"""Names and numbers as short text that Matplotlib draws literally."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from matplotlib import rcParams

from ..estimators.base import GPUBoostEstimator
from ..objectives.losses import BINARY, MULTICLASS, MULTILABEL, OBJECTIVES

LONGEST = 44  # characters


def shorten(name: Any, limit: int = LONGEST) -> str:
    """One printable line. A long name loses its middle, since names often differ at their ends."""
    text = "".join(each if each.isprintable() else " " for each in str(name))
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 3
    return f"{text[: limit - 1 - tail]}…{text[-tail:]}"


def literal(text: str) -> str:
    """Keep a pair of dollar signs from becoming a formula."""
    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def fit(name: Any, limit: int = LONGEST) -> str:
    return literal(shorten(name, limit))


def fit_all(names: Sequence[Any], limit: int = LONGEST) -> list[str]:
    """Names that would look alike if shortened get three times the room."""
    short = [fit(name, limit) for name in names]
    counts = Counter(short)
    return [
        text if counts[text] == 1 else fit(name, 3 * limit)
        for name, text in zip(names, short, strict=True)
    ]


def number(value: float, digits: int = 3, sign: str = "-") -> str:
    """At least `digits` significant digits, and no exponent for ordinary large numbers."""
    is_large = 10 ** (digits - 1) <= abs(value) < 1e15
    return f"{value:{sign},.0f}" if is_large else f"{value:{sign},.{digits}g}"


def task_of(model: GPUBoostEstimator) -> str:
    return OBJECTIVES[model._state.model.objective].task


def column_names(model: GPUBoostEstimator) -> list[str]:
    named = model._state.model.schema.names is not None
    return [str(label) if named else f"column {label}" for label in model.columns_]


def output_keys(model: GPUBoostEstimator) -> list[Any]:
    """For each of the model's scores, what `output=` calls it: a class, quantile or position."""
    state = model._state
    if state.classes is None:
        return list(state.model.quantiles or range(state.model.n_outputs))
    return list(state.classes[-state.model.n_outputs :])


def output_names(model: GPUBoostEstimator) -> list[str]:
    task = task_of(model)
    if task in (BINARY, MULTICLASS):
        return [str(key) for key in output_keys(model)]
    word = "quantile" if model._state.model.quantiles else "output"
    return [f"{'label' if task == MULTILABEL else word} {key}" for key in output_keys(model)]


def find_output(model: GPUBoostEstimator, output: Any) -> int:
    keys = output_keys(model)
    if output not in keys:
        shown = map(str, keys[:20])
        raise ValueError(f"output is {output!r}, but the model has scores for {', '.join(shown)}.")
    return keys.index(output)


def score_name(model: GPUBoostEstimator, output: int) -> str:
    """What a raw score means, for an axis."""
    fitted, task = model._state.model, task_of(model)
    name = fit(output_names(model)[output])
    if task in (BINARY, MULTILABEL):
        return f"{'half the ' * (fitted.objective == 'exponential')}log odds of {name}"
    if OBJECTIVES[fitted.objective].has_log_link:
        return "log of the prediction"
    return f"score for {name}" if fitted.n_outputs > 1 or fitted.quantiles else "score"
