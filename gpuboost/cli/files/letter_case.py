"""Saying when texts differ only in letter case. They stay apart, since they may be meant to."""

from collections.abc import Iterable

from pyarrow import compute

from ...columns.values import Values
from ..results import say
from .sources import is_text


def warn_of_twins(name: str, levels: Iterable[object]) -> None:
    """Among the levels or labels of training."""
    seen: dict[str, str] = {}
    for level in levels:
        if isinstance(level, str) and (first := seen.setdefault(level.casefold(), level)) != level:
            say(
                f"Warning: Column {name!r} holds both {first!r} and {level!r}, which are kept "
                "apart. If they are one, spell them alike."
            )
            return


class CaseWatch:
    """Warns once for each column of a new text that only its case keeps from being a level."""

    def __init__(self, name: str, levels: Iterable[str]) -> None:
        self._name, self._levels = name, set(levels)
        self._folded = {level.casefold(): level for level in sorted(self._levels)}

    def check(self, texts: Values) -> None:
        if not (self._folded and is_text(texts.type)):
            return
        for text in compute.unique(texts).to_pylist():
            if text and text not in self._levels and text.casefold() in self._folded:
                say(
                    f"Warning: Column {self._name!r} holds {text!r}, which counts as unseen. "
                    f"Training had {self._folded[text.casefold()]!r}; if they are one, spell "
                    "them alike."
                )
                self._folded = {}
                return
