"""A fitted model: all that is needed to turn a row into scores."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..columns.base import FIRST_CODE
from .cuts import Cuts
from .forest import Forest
from .schema import Schema, Statistics, by_statistic


@dataclass(frozen=True, eq=False)
class Model:
    objective: str
    start: np.ndarray  # each output's score before any tree
    schema: Schema
    statistics: Statistics
    forest: Forest  # each tree adds to the next `forest.width` outputs, in turn
    n_parallel: int = 1  # trees for each output in a round
    quantiles: tuple[float, ...] = ()  # for each output, if it is one
    correction: float = 0.0  # added last, so that predicted and observed training totals agree

    @property
    def n_outputs(self) -> int:
        return len(self.start)

    @property
    def n_rounds(self) -> int:
        return len(self.forest.sizes) // self.trees_per_round

    @property
    def trees_per_round(self) -> int:
        return self.n_parallel * self.n_outputs // self.forest.width

    def first(self, n_rounds: int) -> "Model":
        return replace(self, forest=self.forest.first(n_rounds * self.trees_per_round))

    @cached_property
    def cuts(self) -> Cuts:
        """Of every feature."""
        return Cuts.join([self.schema.cuts, self.statistics.cuts])

    @property
    def sources(self) -> np.ndarray:
        """For each feature, the position of the column that it comes from."""
        return self.schema.sources(len(self.statistics.outputs))

    @property
    def parts(self) -> list[str | None]:
        """For each feature, what it takes from its column; None for the value itself."""
        schema, many = self.schema, self.schema.many_levels
        own = ["count" if at in many else None for at in range(schema.n_columns)]
        return [*own, *(part for _, part in schema.derived(self.statistics.outputs))]

    @property
    def thresholds(self) -> np.ndarray:
        """For each node, the largest value that goes left; NaN in a leaf or a set split."""
        forest = self.forest
        edges = self.cuts.upper_edges(forest.column, forest.rule // 2)
        return np.where(forest.is_split & ~forest.is_set_split, edges, np.nan)

    @cached_property
    def used_columns(self) -> list[int]:
        return np.unique(self.sources[self.forest.column[self.forest.is_split]]).tolist()

    def without_unused_levels(self) -> "Model":
        """A column of many levels that no tree splits on, such as an ID, forgets them."""
        schema, statistics, many = self.schema, self.statistics, self.schema.many_levels
        unused = set(many).difference(self.used_columns) if many else set()
        owners = by_statistic(statistics.outputs, many)
        tables = [
            table[:FIRST_CODE].copy() if at in unused else table
            for (_, at), table in zip(owners, statistics.tables, strict=True)
        ]
        schema = schema.with_columns({at: many[at].forgotten() for at in unused})
        return replace(self, schema=schema, statistics=replace(statistics, tables=tables))

    def fingerprint(self) -> str:
        """A hash of the function computed. Names, gains, covers and unused cuts play no part."""
        forest, splits, schema = self.forest, self.forest.is_split, self.schema
        columns = [schema.column_digest(at) for at in self.used_columns if at in schema.special]
        digest = hashlib.sha256(f"{self.objective} {schema.n_columns} {columns}".encode())
        for part in (
            self.start,
            np.array([self.correction, *self.quantiles]),
            forest.sizes,
            forest.column,
            self.thresholds[splits & ~forest.is_set_split],
            forest.rule[splits] % 2,
            forest.sets,
            forest.value[~splits],
            *(table[1:] for table in self.statistics.tables),
        ):
            digest.update(len(part).to_bytes(8, "little") + part.astype("<f8").tobytes())
        return digest.hexdigest()
