"""LambdaRank and NDCG. A *position* is a row's place once rows are grouped by query."""

from typing import NamedTuple

from ..formulas.elementary import log
from ..formulas.losses import exponentiated
from ..layout import Pairs, Rows
from ..scalars import Floats, Ints, float64
from ..team import Team, my_items

TOP_RANKS = 32  # a pair counts when one of its rows ranks this high


class Queries(NamedTuple):
    n_queries: int
    starts: Ints  # for each query, its first position; then the total
    row: Ints  # for each position
    query: Ints
    gain: Floats
    discount: Floats  # for each rank, from 0
    rank: Ints  # for each position
    by_rank: Ints  # each query's positions, best first


def find_discounts(team: Team, discount: Floats, size: int) -> None:
    for rank in my_items(team, size):
        discount[rank] = log(2.0) / log(float64(rank + 2))


def gather_positions(team: Team, queries: Queries, by_row: Floats, out: Floats) -> None:
    for position in my_items(team, queries.starts[queries.n_queries]):
        out[position] = by_row[queries.row[position]]


def rank_positions(team: Team, queries: Queries, values: Floats) -> None:
    """Rank by counting, highest value first. Of equal values, the earlier position leads."""
    for position in my_items(team, queries.starts[queries.n_queries]):
        begin, end = (
            queries.starts[queries.query[position]],
            queries.starts[queries.query[position] + 1],
        )
        value, rank = values[position], 0
        for other in range(begin, end):
            rank += (values[other] > value) | ((values[other] == value) & (other < position))
        queries.rank[position], queries.by_rank[begin + rank] = rank, position


def find_dcg(team: Team, queries: Queries, cutoff: int, out: Floats) -> None:
    for query in my_items(team, queries.n_queries):
        begin, total = queries.starts[query], 0.0
        for rank in range(min(queries.starts[query + 1] - begin, cutoff)):
            total += queries.gain[queries.by_rank[begin + rank]] * queries.discount[rank]
        out[query] = total


def find_ndcg(team: Team, queries: Queries, ideal: Floats, pairs: Pairs) -> None:
    """From each query's DCG and weight. A query with nothing relevant scores 1, as in XGBoost."""
    for query in my_items(team, queries.n_queries):
        ratio = pairs.first[query] / ideal[query] if ideal[query] > 0.0 else 1.0
        pairs.first[query] = ratio * pairs.second[query]


def exponentiate(team: Team, values: Floats, size: int) -> None:
    for index in my_items(team, size):
        values[index] = exponentiated(values[index])


def find_lambdas(team: Team, queries: Queries, strength: Floats, ideal: Floats, rows: Rows) -> None:
    """Each row's derivatives of the pairwise log loss, weighted by the NDCG that a swap changes.

    `strength` is the exponential of the score. A lane takes a row and adds its pairs by rank.
    """
    for position in my_items(team, rows.n_rows):
        query, rank = queries.query[position], queries.rank[position]
        begin, size = queries.starts[query], queries.starts[query + 1] - queries.starts[query]
        gradient = hessian = 0.0
        for other_rank in range(size if rank < TOP_RANKS else TOP_RANKS):
            other = queries.by_rank[begin + other_rank]
            lead = queries.gain[position] - queries.gain[other]
            change = abs(lead * (queries.discount[rank] - queries.discount[other_rank]))
            wins = strength[position] / (strength[position] + strength[other])
            gradient += change * (wins - (1.0 if lead > 0.0 else 0.0))
            hessian += change * wins * (1.0 - wins)
        scale, row = 1.0 / ideal[query] if ideal[query] > 0.0 else 0.0, queries.row[position]
        rows.scratch[row], rows.scratch[rows.n_rows + row] = gradient * scale, hessian * scale
