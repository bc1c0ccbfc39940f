"""Turning a tree's gradients into the root's entries."""

from ..formulas.fixed_point import (
    MASS,
    MASS_BITS,
    entry_gradient,
    entry_hessian,
    entry_row,
    make_entry,
    round_pair,
    rounding_scales,
    scale_for,
)
from ..formulas.random import ROUNDING, mix, row_number, tree_key
from ..layout import N_SAMPLED, Growth, Pairs
from ..scalars import Ints, int64
from ..team import Team, atomic_add, lane, my_items, read_input, warp_prefix, write_output


def add_totals(first: Ints, second: Ints, index: int, step: int, totals: tuple[int, int]) -> None:
    _, first_total = warp_prefix(totals[0])
    _, second_total = warp_prefix(totals[1])
    if lane() == 0:
        atomic_add(first, index, first_total)
        atomic_add(second, index + step, second_total)


def weigh_gradients(team: Team, pairs: Pairs, n_rows: int) -> None:
    """Total the magnitudes, rounding up."""
    largest = pairs.largest
    first_scale, second_scale = scale_for(largest[0], MASS_BITS), scale_for(largest[1], MASS_BITS)
    first = second = 0
    for row in my_items(team, n_rows):
        first += int64(abs(pairs.first[row]) * first_scale) + 1
        second += int64(pairs.second[row] * second_scale) + 1
    add_totals(largest, largest, MASS, 1, (first, second))


def _rounded(pair: tuple[float, float], scales: tuple[float, float], noise: int) -> tuple[int, int]:
    return round_pair(pair[0] * scales[0], pair[1] * scales[1], noise)


def round_gradients(
    team: Team,
    pairs: Pairs,
    listed: Ints | None,
    numbers: Ints | None,
    seed: int,
    clock: Ints,
    growth: Growth,
) -> None:
    """Make the root's entries from the sampled rows, and total them. Further pieces go last."""
    key, scales = tree_key(seed, ROUNDING, clock), rounding_scales(pairs.largest)
    total_gradient = total_hessian = left_over = 0
    for index in my_items(team, clock[N_SAMPLED]):
        row = index if listed is None else int64(read_input(listed, index))
        pair = read_input(pairs.first, row), read_input(pairs.second, row)
        gradient, hessian = _rounded(pair, scales, mix(key, row_number(numbers, row)))
        entry = make_entry(row, gradient, hessian)
        write_output(growth.entries, index, entry)
        total_gradient += gradient
        total_hessian += hessian
        left_over |= (gradient - entry_gradient(entry)) | (hessian - entry_hessian(entry))
    for index in my_items(team, clock[N_SAMPLED] if left_over else 0):
        entry = growth.entries[index]
        row = entry_row(entry)
        pair = pairs.first[row], pairs.second[row]
        gradient, hessian = _rounded(pair, scales, mix(key, row_number(numbers, row)))
        while gradient != entry_gradient(entry) or hessian != entry_hessian(entry):
            gradient, hessian = gradient - entry_gradient(entry), hessian - entry_hessian(entry)
            entry = make_entry(row, gradient, hessian)
            growth.entries[atomic_add(growth.nodes.end, 0, 1)] = entry
    add_totals(growth.nodes.gradient, growth.nodes.hessian, 0, 0, (total_gradient, total_hessian))
