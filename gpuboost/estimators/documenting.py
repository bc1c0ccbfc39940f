"""Completing an estimator's docstring from the definitions of its parameters and attributes."""

import inspect
import textwrap
from dataclasses import fields
from typing import TypeVar

from ..training.parameters import Parameters

_Class = TypeVar("_Class", bound=type)


def _section(title: str, entries: list[tuple[str, str]]) -> str:
    lines = [title, "-" * len(title)]
    for head, text in entries:
        lines += head, textwrap.fill(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 4)
    return "\n".join(lines) + "\n\n"


def documented(kind: _Class) -> _Class:
    """Put NumPy-style sections before the examples."""
    parameters = [
        (
            f"{each.name} : {each.metadata['allowed'].wording}, default={each.default!r}",
            each.metadata["meaning"],
        )
        for each in fields(Parameters)
    ]
    attributes = [
        (name, member.__doc__ or "")
        for name, member in inspect.getmembers_static(kind)
        if isinstance(member, property) and name.endswith("_") and not name.startswith("_")
    ]
    summary, title, examples = (inspect.getdoc(kind) or "").partition("Examples\n")
    sections = _section("Parameters", parameters) + _section("Attributes", attributes)
    kind.__doc__ = summary + sections + title + examples
    return kind
