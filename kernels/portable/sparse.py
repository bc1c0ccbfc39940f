"""Histograms of a sparse table: the stored cells are summed, and the zero bins get the rest."""

from ..formulas.fixed_point import entry_gradient, entry_hessian, entry_row
from ..formulas.walk import fetch_ahead, first_at_least
from ..formulas.work import column_bins, count_runs, find_run
from ..layout import N_FRESH, Cells, Growth, Sparsity
from ..scalars import Ints, int64
from ..team import Team, add_in_turn, lane, my_items, my_warp_items, n_lanes


def sum_stored_cells(
    team: Team, growth: Growth, cells: Cells, sparsity: Sparsity, tiles: Ints, n_tiles: int
) -> None:
    """A warp adds one tile of places of a run to a cleared slot, a row at a time."""
    places = cells.values
    for item in my_warp_items(team, count_runs(growth) * n_tiles):
        tile = item // count_runs(growth)
        run = find_run(growth, item - tile * count_runs(growth))
        for index in range(run.begin, run.end):
            fetch_ahead(cells, growth.entries, index, run.end, 0)
            entry = growth.entries[index]
            begin, end = sparsity.row_begin[entry_row(entry)], sparsity.row_end[entry_row(entry)]
            if tile > 0:
                begin = first_at_least(places, begin, end, tiles[tile])
            if tile < n_tiles - 1:
                end = first_at_least(places, begin, end, tiles[tile + 1])
            for stored in range(begin + lane(), end, n_lanes()):
                at = run.slot_start + 2 * int64(places[stored])
                add_in_turn(growth.histograms, at, entry_gradient(entry))
                add_in_turn(growth.histograms, at + 1, entry_hessian(entry))


def fill_zero_bins(team: Team, growth: Growth, sparsity: Sparsity, n_columns: int) -> None:
    """A lane takes one column of each node that was summed."""
    nodes, frontier, sums = growth.nodes, growth.frontier, growth.histograms
    for index in range(frontier.counts[N_FRESH]):
        if frontier.first_run[index] < frontier.first_run[index + 1]:
            node = frontier.fresh[index]
            for column in my_items(team, n_columns):
                start, n_bins = column_bins(growth, None, column)
                start += nodes.slot[node] * growth.slot_size
                gradient, hessian = nodes.gradient[node], nodes.hessian[node]
                for cell in range(n_bins):
                    gradient -= sums[start + 2 * cell]
                    hessian -= sums[start + 2 * cell + 1]
                sums[start + 2 * sparsity.zero_bin[column]] += gradient
                sums[start + 2 * sparsity.zero_bin[column] + 1] += hessian
