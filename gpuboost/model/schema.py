"""How a user's columns become the numeric *features* that trees split on.

`Schema.derived` and `by_statistic` state their order.
"""

import hashlib
import json
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, product
from numbers import Integral
from typing import TypeVar

import numpy as np

from ..columns.base import FIRST_CODE, Column
from ..columns.levels import Levels
from ..columns.numbers import PLAIN
from ..columns.values import Name
from ..reading.cells import Reading
from .cuts import Cuts

Item = TypeVar("Item")

# How the training table was stored, which other runtimes read differently.
LAYOUTS = DENSE, SPARSE, SPARSE_WITH_NAN = "dense", "sparse", "sparse with NaN"


# A statistic is of an output, by its number; or of a random half of the classes, or of a column,
# by theirs plus one of these.
OF_HALF, OF_COLUMN = 1000, 2000


def positions_of(items: Iterable[object], labels: Sequence[Name], subject: str) -> list[int]:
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


def by_statistic(outputs: Iterable[int], items: Iterable[Item]) -> list[tuple[int, Item]]:
    """For each target statistic, its output and its own of `items`: one a column of many levels."""
    return list(product(outputs, items))


@dataclass(frozen=True, eq=False)
class Schema:
    n_columns: int
    names: list[Name] | None
    special: dict[int, Column]  # by position, in order: the columns that are not plain numbers
    cuts: Cuts  # of the columns and their parts
    layout: str = DENSE
    blurred: frozenset[float] = frozenset()  # cuts whose float32 a larger value in training shared
    readings: dict[int, Reading] = field(default_factory=dict)  # how training's text was written

    def column(self, position: int) -> Column:
        return self.special.get(position, PLAIN)

    @property
    def labels(self) -> Sequence[Name]:
        return self.names or range(self.n_columns)

    @property
    def few_levels(self) -> list[int]:
        return [at for at, c in self.special.items() if c.has_levels and c.counts is None]

    @cached_property
    def many_levels(self) -> dict[int, Levels]:
        columns = self.special.items()
        return {at: c for at, c in columns if c.counts is not None and isinstance(c, Levels)}

    @property
    def forgotten(self) -> list[int]:
        return [at for at, column in self.many_levels.items() if len(column.levels) == 0]

    def with_columns(self, columns: dict[int, Column]) -> "Schema":
        return replace(self, special=self.special | columns) if columns else self

    def derived(self, outputs: Iterable[int] = ()) -> list[tuple[int, str]]:
        """Feature `j` is column `j` itself. These come next, each a column's position and a part.

        `outputs` are those that have target statistics.
        """
        parts = [(at, part) for at, column in self.special.items() for part in column.parts]
        return parts + [(at, f"statistic {k}") for k, at in by_statistic(outputs, self.many_levels)]

    @cached_property
    def places(self) -> dict[int, list[int]]:
        """For each special column, the numbers of the features that `Column.read` gives."""
        places = {at: [at] for at in self.special}
        for feature, (at, _) in enumerate(self.derived(), self.n_columns):
            places[at].append(feature)
        return places

    def sources(self, n_statistic_outputs: int) -> np.ndarray:
        """For each feature, the position of the column that it comes from."""
        derived = [at for at, _ in self.derived(range(n_statistic_outputs))]
        return np.concatenate([np.arange(self.n_columns), np.array(derived, np.int64)])

    def column_digest(self, position: int) -> str:
        """A hash of how one column is read."""
        facts = list(self.column(position).saved().values())
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def bins_like(self, other: "Schema") -> bool:
        """Apart from the levels that `other` has forgotten."""

        def facts(schema: Schema) -> object:
            columns = {at: schema.column_digest(at) for at in {*schema.special} - unknown}
            cuts = schema.cuts.values.tobytes(), schema.cuts.counts.tobytes()
            return schema.names, list(schema.many_levels), columns, cuts

        unknown = set(other.forgotten)
        return self is other or facts(self) == facts(other)


@dataclass(frozen=True)
class Statistics:
    """Features are in the order of `by_statistic`."""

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
