"""The queries of a set of rows on a device: LambdaRank's derivatives, and NDCG."""

from ..backend import Array, Device
from ..data.cutting import shuffled_rows
from ..data.examples import Examples
from ..data.targets import refuse
from ..elementary import exp, log
from ..errors import DataError
from ..kernels.formulas.random import QUERY_ORDER
from ..kernels.layout import Pairs, Rows
from ..kernels.portable import ranking

LARGEST_QUERY = 20_000


class Ranking:
    def __init__(self, device: Device, examples: Examples) -> None:
        self._device, xp, n_rows = device, device.xp, examples.cells.n_rows
        numbers: Array = examples.queries
        # Rows of equal score rank in a shuffled order, so that the file's order cannot flatter.
        rows = xp.argsort(numbers * n_rows + shuffled_rows(device, n_rows, n_rows, 0, QUERY_ORDER))
        self.n_queries = int(numbers.max()) + 1
        query = numbers[rows]
        starts = xp.searchsorted(query, xp.arange(self.n_queries + 1))
        self._longest = int((starts[1:] - starts[:-1]).max())
        if self._longest > LARGEST_QUERY:
            fault = f"A query has {self._longest:,} rows. The limit is {LARGEST_QUERY:,}."
            raise DataError(fault, argument="qid")
        self.weights = xp.ones(self.n_queries)
        if examples.weights is not None:
            self.weights = examples.weights[rows[starts[:-1]]]
            unequal = examples.weights != self.weights[numbers]
            refuse(unequal, numbers, "Query", "Its rows have different weights; a query has one.")
        gain = exp(examples.targets[rows] * log(2.0)) - 1.0
        rank, by_rank = xp.empty((2, n_rows), "int64")
        discount = xp.empty(self._longest)
        device.over_items(ranking.find_discounts, self._longest, discount, self._longest)
        self._queries = ranking.Queries(
            self.n_queries, starts, rows, query, gain, discount, rank, by_rank
        )
        self._values = xp.empty(n_rows)
        self._ideal = self.ideal_dcg(LARGEST_QUERY)

    def _rank(self, values: Array) -> None:
        cost = len(values) // self.n_queries
        self._device.over_items(
            ranking.rank_positions, len(values), self._queries, values, cost=cost
        )

    def _rank_by_score(self, rows: Rows) -> None:
        arguments = self._queries, rows.scores, self._values
        self._device.over_items(ranking.gather_positions, rows.n_rows, *arguments)
        self._rank(self._values)

    def _dcg(self, cutoff: int, out: Array) -> None:
        self._device.over_items(
            ranking.find_dcg, self.n_queries, self._queries, cutoff, out, cost=20
        )

    def ideal_dcg(self, cutoff: int) -> Array:
        ideal = self._device.xp.empty(self.n_queries)
        self._rank(self._queries.gain)
        self._dcg(cutoff, ideal)
        return ideal

    def find_derivatives(self, rows: Rows) -> None:
        self._rank_by_score(rows)
        self._device.over_items(ranking.exponentiate, rows.n_rows, self._values, rows.n_rows)
        arguments = self._queries, self._values, self._ideal, rows
        self._device.over_items(ranking.find_lambdas, rows.n_rows, *arguments, cost=100)

    def find_ndcg(self, rows: Rows, cutoff: int, ideal: Array, pairs: Pairs) -> None:
        """Write each query's weighted NDCG beside its weight."""
        self._rank_by_score(rows)
        self._dcg(cutoff, pairs.first)
        self._device.over_items(ranking.find_ndcg, self.n_queries, self._queries, ideal, pairs)
