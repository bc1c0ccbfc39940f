"""Histograms of a sparse table: only the stored cells are summed."""

from ..formulas.fixed_point import entry_gradient, entry_hessian, entry_row, pack_pair
from ..formulas.walk import fetch_ahead, first_at_least
from ..formulas.work import count_runs, find_run
from ..layout import Cells, Growth, Sparsity
from ..scalars import Ints, int64
from ..team import Team, add_in_turn, lane, my_warp_items, n_lanes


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
