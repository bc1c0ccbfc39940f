"""A worker's partitions, as its share of one table."""

from collections.abc import Iterator, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from ..arrays import as_array, to_host
from ..backend import Device
from ..columns import values as reading
from ..columns.values import Values
from ..data.examples import Given
from ..data.numbering import Numbering
from ..data.tables import Table, open_table
from ..kernels.peers import Peers


class Partition(NamedTuple):
    X: Any
    given: Given


def make_partition(X: Any, *fields: Any) -> Partition:
    given = Given(*(np.full(len(X), v) if isinstance(v, Number) else v for v in fields))
    for name, values in given._asdict().items():
        if values is not None and len(values) != len(X):
            raise ValueError(
                f"A partition of X has {len(X):,} rows, but that of {name} has {len(values):,}. "
                "Partition them alike."
            )
    return Partition(X, given)


def count_rows(partition: Partition) -> int:
    return len(partition.X)


class PartitionedTable(Table):
    """`firsts` has each partition's first row number, in ascending order."""

    may_be_empty = True

    def __init__(self, parts: list[Table], firsts: list[int], total: int, peers: Peers) -> None:
        self._tables, self._firsts, self._total, self._peers = (
            list(map(open_table, parts)),
            firsts,
            total,
            peers,
        )
        shapes = [(table.n_columns, table.names) for table in self._tables]
        first, *others = (shape for own in peers.gather(shapes) for shape in own)
        if any(shape != first for shape in others):
            raise ValueError("The partitions of X do not all have the same columns.")
        super().__init__(sum(table.n_rows for table in self._tables), *first)
        self.home = self._tables[0].home if self._tables else None

    def numbering(self, device: Device) -> Numbering:
        stretches = (
            device.xp.arange(first, first + t.n_rows)
            for first, t in zip(self._firsts, self._tables, strict=True)
        )
        return Numbering(self._total, device.xp.concatenate([device.xp.arange(0), *stretches]))

    def openings(self, positions: Sequence[int]) -> list[Values]:
        """From the first partition in which each column has a type."""
        own = [
            (first, [reading.detached(values) for values in table.openings(positions)])
            for first, table in zip(self._firsts, self._tables, strict=True)
        ]
        by_partition = sorted(
            (each for part in self._peers.gather(own) for each in part), key=lambda each: each[0]
        )
        columns = zip(*(openings for _, openings in by_partition), strict=True)
        return [next((v for v in column if reading.has_type(v)), column[0]) for column in columns]

    def batches(self, positions: Sequence[int], size: int) -> Iterator[list[Values]]:
        for table in self._tables:
            yield from table.batches(positions, size)


def joined(parts: list[Given], peers: Peers) -> Given:
    """The targets, weights and the like of a worker's partitions, end to end."""
    columns = [
        [as_array(part[at]) for part in parts if part[at] is not None]
        for at in range(len(Given._fields))
    ]
    own = [np.concatenate(column) if column else None for column in columns]
    # A worker with no partition of this table takes the types from another.
    empty = [None if values is None else to_host(values[:0]) for values in own]
    types = next(each for each in peers.gather(empty) if each[0] is not None)
    return Given(*(own if parts else types))
