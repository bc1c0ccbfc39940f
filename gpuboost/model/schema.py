"""How a user's columns become the numeric *features* that trees split on.

Feature `j` is column `j` itself. Then come the calendar parts of each timestamp column, and then
the target statistics of each column of many levels, whose own feature is its level's row count.
"""

import hashlib
import json
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow

from .cuts import Cuts

# Kinds of column, as error messages name them.
NUMBER = "numbers"
TEXT = "text"
CODE = "numeric categories"
TIMESTAMP = "timestamps"
DURATION = "durations"
TIME = "times of day"
KINDS = (NUMBER, TEXT, CODE, TIMESTAMP, DURATION, TIME)

# How the training table was stored, which other runtimes read differently.
LAYOUTS = DENSE, SPARSE, SPARSE_WITH_NAN = "dense", "sparse", "sparse with NaN"

CALENDAR_PARTS = ("hour", "weekday", "day", "month")

# A level's code. In a column of few levels it is also the bin.
MISSING_CODE, UNSEEN_CODE, FIRST_CODE = range(3)

Name = str | int


def positions_of(items: Iterable[Any], labels: Sequence[Name], subject: str) -> list[int]:
    """Columns by name or, failing that, by position."""
    by_name, positions = {label: at for at, label in enumerate(labels)}, []
    for item in items:
        if isinstance(item, Hashable) and item in by_name:
            positions.append(by_name[item])
        elif isinstance(item, Integral) and 0 <= int(item) < len(labels):
            positions.append(int(item))
        else:
            raise ValueError(f"{subject} names the column {item!r}, which the table does not have.")
    return positions


@dataclass(frozen=True, eq=False)
class Column:
    kind: str = NUMBER
    origin: float = 0.0  # subtracted first, from integers too large for a float64 to tell apart
    zone: str | None = None
    levels: np.ndarray = field(default_factory=lambda: np.empty(0))  # in order
    counts: np.ndarray | None = None  # each code's rows, if the levels are too many for set splits

    @property
    def has_levels(self) -> bool:
        return self.kind in (TEXT, CODE)

    @property
    def n_features(self) -> int:
        """Not counting target statistics."""
        return 1 + len(CALENDAR_PARTS) * (self.kind == TIMESTAMP)

    def forgotten(self) -> "Column":
        """A column of many levels without them. It keeps its features."""
        return replace(self, levels=self.levels[:0].copy(), counts=np.zeros(FIRST_CODE, np.int64))

    @cached_property
    def code_of(self) -> dict[Any, int]:
        codes = {level: code for code, level in enumerate(self.levels.tolist(), FIRST_CODE)}
        return {**codes, None: MISSING_CODE}

    @cached_property
    def arrow_levels(self) -> Any:
        return pyarrow.array(self.levels, pyarrow.large_string())


PLAIN = Column()


@dataclass(frozen=True, eq=False)
class Schema:
    n_columns: int
    names: list[Name] | None
    special: dict[int, Column]  # by position, in order: the columns that are not plain numbers
    cuts: Cuts  # of the columns and the calendar parts
    layout: str = DENSE
    blurred: frozenset[float] = frozenset()  # cuts whose float32 a larger value in training shared

    def column(self, position: int) -> Column:
        return self.special.get(position, PLAIN)

    @property
    def labels(self) -> Sequence[Name]:
        return self.names or range(self.n_columns)

    @property
    def timestamps(self) -> list[int]:
        return [at for at, column in self.special.items() if column.kind == TIMESTAMP]

    @property
    def few_levels(self) -> list[int]:
        return [at for at, c in self.special.items() if c.has_levels and c.counts is None]

    @property
    def many_levels(self) -> list[int]:
        return [at for at, column in self.special.items() if column.counts is not None]

    @property
    def forgotten(self) -> list[int]:
        return [at for at in self.many_levels if len(self.special[at].levels) == 0]

    def with_columns(self, columns: dict[int, Column]) -> "Schema":
        return replace(self, special=self.special | columns) if columns else self

    def sources(self, n_statistic_outputs: int) -> np.ndarray:
        """For each feature, the position of the column that it comes from."""
        calendar = np.repeat(self.timestamps, len(CALENDAR_PARTS))
        parts = np.arange(self.n_columns), calendar, self.many_levels * n_statistic_outputs
        return np.concatenate(parts).astype(np.int64)

    def column_digest(self, position: int) -> str:
        """A hash of how one column is read."""
        column = self.column(position)
        counts = None if column.counts is None else column.counts.tolist()
        facts = column.kind, column.origin, column.zone, column.levels.tolist(), counts
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def bins_like(self, other: "Schema") -> bool:
        """Apart from the levels that `other` has forgotten."""

        def facts(schema: Schema) -> Any:
            columns = {at: schema.column_digest(at) for at in {*schema.special} - unknown}
            cuts = schema.cuts.values.tobytes(), schema.cuts.counts.tobytes()
            return schema.names, schema.many_levels, columns, cuts

        unknown = set(other.forgotten)
        return self is other or facts(self) == facts(other)


@dataclass(frozen=True)
class Statistics:
    """Features are output by output, and within an output by column of many levels."""

    outputs: list[int]
    tables: list[np.ndarray]  # for each feature, a value for each code
    cuts: Cuts

    def followed_by(self, new: "Statistics") -> "Statistics":
        """These and then the new ones, unless these end with them. Forgotten levels come back."""
        if not new.tables:
            return self
        first = len(self.tables) - len(new.tables)
        sizes = cycle(map(len, new.tables))
        tables = [np.pad(table, (0, next(sizes) - len(table))) for table in self.tables]
        is_repeat = np.array_equal(
            self.cuts.part(first, len(tables)).values, new.cuts.values
        ) and all(
            len(old) == FIRST_CODE or np.array_equal(old, table, equal_nan=True)
            for old, table in zip(self.tables[first:], new.tables, strict=True)
        )
        if is_repeat:
            return replace(self, tables=tables[:first] + new.tables)
        cuts = Cuts.join([self.cuts, new.cuts])
        return Statistics(self.outputs + new.outputs, tables + new.tables, cuts)


NO_STATISTICS = Statistics([], [], Cuts.join([]))
