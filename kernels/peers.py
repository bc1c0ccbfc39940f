"""The processes that train one model together, each on rows of its own."""

from typing import Any

SUM, MAX = "sum", "max"


class Peers:
    """A process alone. A cluster's subclass must be called in the same order on every peer."""

    rank = 0
    size = 1

    def gather(self, value: Any) -> list[Any]:
        """Every peer's host value, by rank."""
        return [value]

    def combine(self, array: Any, operation: str) -> None:
        """Replace a contiguous int64 device array by its `SUM` or `MAX` over the peers."""

    def add_rows(self, matrix: Any, rows: Any) -> None:
        """Replace some rows of an int64 device array by their sums over the peers."""
        packed = matrix[rows]
        self.combine(packed.ravel(), SUM)
        matrix[rows] = packed

    def total(self, count: Any) -> int:
        return sum(self.gather(int(count)))
