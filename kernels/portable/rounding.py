"""Turning a tree's gradients into the root's entries."""

from ..formulas.fixed_point import (
    LOGS,
    MASS,
    MASS_BITS,
    entry_gradient,
    entry_hessian,
    entry_row,
    extra_bits,
    make_entry,
    round_pair,
    rounding_scales,
    scale_for,
)
from ..formulas.gain import scale_penalties
from ..formulas.random import ROUNDING, mix, row_number, tree_key
from ..layout import N_SAMPLED, OUTPUT, Growth, Loss, Pairs, Penalties
from ..scalars import Floats, Ints, bits_float, int64, quotient
from ..team import Team, add_total, atomic_add, is_leader, my_items, read_input, write_output
from .gradients import pair_at


def _least_mass(largest: Ints, which: int, n_rows: int) -> int:
    """A float is a convex function of its bits, so that of the mean bits is below the mean."""
    below_mean = bits_float(quotient(largest[LOGS + which], max(n_rows, 1)) << 32)
    return int64(below_mean * scale_for(largest[which], MASS_BITS)) * n_rows


def weigh_gradients(team: Team, pairs: Pairs, loss: Loss | None, clock: Ints, n_rows: int) -> None:
    """Total the magnitudes, rounding up, unless lower bounds already leave no extra bits."""
    largest, output = pairs.largest, clock[OUTPUT]
    first, second = _least_mass(largest, 0, n_rows), _least_mass(largest, 1, n_rows)
    if extra_bits(largest, min(first, second)) == 0:
        if team.block == 0 and is_leader():
            largest[MASS], largest[MASS + 1] = first, second
        return
    first_scale, second_scale = scale_for(largest[0], MASS_BITS), scale_for(largest[1], MASS_BITS)
    first = second = 0
    for row in my_items(team, n_rows):
        gradient, hessian = pair_at(pairs, loss, row, output)
        first += int64(abs(gradient) * first_scale) + 1
        second += int64(hessian * second_scale) + 1
    add_total(largest, MASS, first)
    add_total(largest, MASS + 1, second)


def _rounded(pair: tuple[float, float], scales: tuple[float, float], noise: int) -> tuple[int, int]:
    return round_pair(pair[0] * scales[0], pair[1] * scales[1], noise)


def round_gradients(
    team: Team,
    pairs: Pairs,
    kept: Floats | None,
    loss: Loss | None,
    listed: Ints | None,
    numbers: Ints | None,
    seed: int,
    clock: Ints,
    growth: Growth,
    penalties: tuple[Penalties, Floats],
) -> None:
    """Make the root's entries from the sampled rows, and total them. Further pieces go last.

    It also clears the root's slot, and scales the penalties as it does the gradients. `kept` is
    `pairs.first`, since Numba drops a dead branch only for an argument that is None.
    """
    for at in my_items(team, growth.slot_size):
        growth.histograms[at] = 0
    if team.block == 0 and is_leader():
        scale_penalties(penalties[0], pairs.largest, penalties[1])
    output = clock[OUTPUT]
    key, scales = tree_key(seed, ROUNDING, clock), rounding_scales(pairs.largest)
    total_gradient = total_hessian = left_over = 0
    for index in my_items(team, clock[N_SAMPLED]):
        row = index if listed is None else int64(read_input(listed, index))
        if kept is not None:
            pair = read_input(kept, row), read_input(pairs.second, row)
        else:
            pair = pair_at(pairs, loss, row, output)
        gradient, hessian = _rounded(pair, scales, mix(key, row_number(numbers, row)))
        entry = make_entry(row, gradient, hessian)
        write_output(growth.entries, index, entry)
        total_gradient += gradient
        total_hessian += hessian
        left_over |= (gradient - entry_gradient(entry)) | (hessian - entry_hessian(entry))
    for index in my_items(team, clock[N_SAMPLED] if left_over else 0):
        entry = growth.entries[index]
        row = entry_row(entry)
        pair = pair_at(pairs, loss, row, output)
        gradient, hessian = _rounded(pair, scales, mix(key, row_number(numbers, row)))
        while gradient != entry_gradient(entry) or hessian != entry_hessian(entry):
            gradient, hessian = gradient - entry_gradient(entry), hessian - entry_hessian(entry)
            entry = make_entry(row, gradient, hessian)
            growth.entries[atomic_add(growth.nodes.end, 0, 1)] = entry
    add_total(growth.nodes.gradient, 0, total_gradient)
    add_total(growth.nodes.hessian, 0, total_hessian)
