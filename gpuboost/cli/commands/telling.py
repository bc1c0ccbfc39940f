"""Saying how `train` read each column."""

import textwrap
from collections.abc import Iterable

from ...data.dataset import Dataset
from ...data.files import Plan
from ...reading.sources import Source
from ..results import say

_MOST_NAMES_SHOWN = 200


def warn_of_twins(name: str, levels: Iterable[object]) -> None:
    """Levels or labels that differ only in letter case stay apart, since they may be meant to."""
    seen: dict[str, str] = {}
    for level in levels:
        if isinstance(level, str) and (first := seen.setdefault(level.casefold(), level)) != level:
            say(
                f"Warning: Column {name!r} holds both {first!r} and {level!r}, which are kept "
                "apart. If they are one, spell them alike."
            )
            return


def tell_columns(source: Source, plan: Plan, dataset: Dataset) -> None:
    groups = {role.replace("_", " "): list(names) for role, names in plan.roles._asdict().items()}
    schema, used = dataset.schema, {*plan.features, *plan.roles.names}
    for at, name in enumerate(plan.features):
        column, reading = schema.column(at), schema.readings.get(at)
        form = (
            {".": "", ",": "decimal comma"}.get(reading.form[:1], reading.form) if reading else ""
        )
        notes = ", ".join(filter(None, (form, reading and reading.unit)))
        label = f"{name} ({len(column.levels):,})" if len(column.levels) else name
        groups.setdefault(f"{column.title} ({notes})" if notes else column.title, []).append(label)
    groups["sparse numbers"] = [f"{schema.n_columns:,} columns"] * (not plan.features)
    groups["ignored"] = [name for name in source.names if name not in used]
    groups["ignored"] += [f"{source.n_unnamed} with no name"] * (source.n_unnamed > 0)
    say(f"Read {dataset.n_rows:,} rows of {source.title}:")
    for title, names in groups.items():
        more = len(names) - _MOST_NAMES_SHOWN
        line = ", ".join(names[:_MOST_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
        if names:
            say(textwrap.fill(f"  {title}: {line}", 100, subsequent_indent="    "))
    for at, name in enumerate(plan.features):
        warn_of_twins(name, schema.column(at).levels.tolist())
