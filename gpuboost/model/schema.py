"""How a user's columns become the numeric *features* that trees split on.

Feature `j` is column `j` itself. Then come the calendar parts of each timestamp column, and then
the target statistics of each column of many levels, whose own feature is its level's row count.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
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

CALENDAR_PARTS = ("hour", "weekday", "day", "month")

# A level's code. In a column of few levels it is also the bin.
MISSING_CODE, UNSEEN_CODE, FIRST_CODE = range(3)

Name = str | int


def position_of(item: Any, labels: Sequence[Name], subject: str) -> int:
    """A column by name or, failing that, by position."""
    if item in labels:
        return labels.index(item)
    if isinstance(item, Integral) and 0 <= int(item) < len(labels):
        return int(item)
    raise ValueError(f"{subject} names the column {item!r}, which the table does not have.")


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
        def facts(schema: Schema) -> Any:
            columns = {at: schema.column_digest(at) for at in schema.special}
            return schema.names, columns, schema.cuts.values.tobytes(), schema.cuts.counts.tobytes()

        return self is other or facts(self) == facts(other)


@dataclass(frozen=True)
class Statistics:
    """Features are output by output, and within an output by column of many levels."""

    outputs: list[int]
    tables: list[np.ndarray]  # for each feature, a value for each code
    cuts: Cuts

    def then(self, more: "Statistics") -> "Statistics":
        return Statistics(
            self.outputs + more.outputs,
            self.tables + more.tables,
            Cuts.join([self.cuts, more.cuts]),
        )

    def ends_with(self, other: "Statistics") -> bool:
        first = len(self.tables) - len(other.tables)
        pairs = zip(self.tables[first:], other.tables, strict=True)
        same_cuts = np.array_equal(
            self.cuts.part(first, len(self.tables)).values, other.cuts.values
        )
        return same_cuts and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


NO_STATISTICS = Statistics([], [], Cuts.join([]))
