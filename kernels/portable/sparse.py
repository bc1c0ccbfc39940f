"""Histograms of a sparse table: the stored cells are summed, and the zero bins get the rest."""

from ..formulas.fixed_point import entry_gradient, entry_hessian, entry_row, pack_pair
from ..formulas.walk import fetch_ahead, first_at_least
from ..formulas.work import column_bins, count_runs, find_run
from ..layout import N_FRESH, Cells, Growth, Sparsity
from ..scalars import Ints, int64
from ..team import Team, add_in_turn, lane, my_warp_items, n_lanes, sync_warp, warp_sum


def sum_stored_cells(
    team: Team, growth: Growth, cells: Cells, sparsity: Sparsity, tiles: Ints, n_tiles: int
) -> None:
    """A warp adds one tile of places of a run to a cleared slot, a row at a time."""
    places, sums = cells.values, growth.histograms
    for item in my_warp_items(team, count_runs(growth) * n_tiles):
        tile = item // count_runs(growth)
        run = find_run(growth, item - tile * count_runs(growth))
        for index in range(run.begin, run.end):
            fetch_ahead(cells, growth.entries, index, run.end, 0)
            entry = growth.entries[index]
            gradient, hessian = entry_gradient(entry), entry_hessian(entry)
            begin, end = sparsity.row_begin[entry_row(entry)], sparsity.row_end[entry_row(entry)]
            if tile > 0:
                begin = first_at_least(places, begin, end, tiles[tile])
            if tile < n_tiles - 1:
                end = first_at_least(places, begin, end, tiles[tile + 1])
            for stored in range(begin + lane(), end, n_lanes()):
                place = int64(places[stored])
                if n_lanes() > 1 and run.is_narrow:
                    add_in_turn(sums, run.slot_start + place, pack_pair(gradient, hessian))
                else:
                    add_in_turn(sums, run.slot_start + 2 * place, gradient)
                    add_in_turn(sums, run.slot_start + 2 * place + 1, hessian)


def fill_zero_bins(team: Team, growth: Growth, sparsity: Sparsity, n_columns: int) -> None:
    """A warp takes one column of each node that was summed."""
    nodes, frontier, sums = growth.nodes, growth.frontier, growth.histograms
    for index in range(frontier.counts[N_FRESH]):
        if frontier.summed[index]:
            node = frontier.fresh[index]
            for column in my_warp_items(team, n_columns):
                start, n_bins = column_bins(growth, None, column)
                start += nodes.slot[node] * growth.slot_size
                gradient = hessian = 0
                for cell in range(lane(), n_bins, n_lanes()):
                    gradient += sums[start + 2 * cell]
                    hessian += sums[start + 2 * cell + 1]
                gradient, hessian = warp_sum(gradient), warp_sum(hessian)
                sync_warp()
                if lane() == 0:
                    at = start + 2 * sparsity.zero_bin[column]
                    sums[at] += nodes.gradient[node] - gradient
                    sums[at + 1] += nodes.hessian[node] - hessian
