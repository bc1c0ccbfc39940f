"""Gradients, metrics and probabilities: a loop over rows around a formula from `losses`."""

from ..formulas import losses
from ..formulas.fixed_point import (
    GRADIENT_BITS,
    HESSIAN_BITS,
    entry_gradient,
    entry_hessian,
    make_entry,
    scale_for,
)
from ..formulas.losses import log_sum_exp
from ..formulas.random import ROUNDING, mix, tree_key
from ..layout import N_SAMPLED, OUTPUT, Growth, Pairs, Rows
from ..scalars import Floats, Ints
from ..team import Team, atomic_add, lane, my_items, warp_prefix
from .sampling import listed_row
from .sums import magnitude, report_largest

# The callees that a `Variant` swaps for another loss's.
derivatives = losses.squared_error_derivatives
metric = losses.squared_error
probability = losses.binary_probability


def _weight_of(weights: Floats | None, row: int) -> float:
    return 1.0 if weights is None else weights[row]


def find_normalisers(team: Team, rows: Rows) -> None:
    """Fix the softmax denominators, so that all of a round's trees see the same probabilities."""
    for row in my_items(team, rows.n_rows):
        rows.normalisers[row] = log_sum_exp(rows, row)


def compute_gradients(
    team: Team, rows: Rows, weights: Floats | None, newton: int, clock: Ints, pairs: Pairs
) -> None:
    """Weighted derivatives for the clock's output. Without `newton`, every hessian is 1."""
    output = clock[OUTPUT]
    largest_gradient = largest_hessian = 0
    for row in my_items(team, rows.n_rows):
        gradient, hessian = derivatives(rows, row, output)
        gradient *= _weight_of(weights, row)
        hessian = (hessian if newton else 1.0) * _weight_of(weights, row)
        pairs.first[row], pairs.second[row] = gradient, hessian
        largest_gradient = max(largest_gradient, magnitude(gradient))
        largest_hessian = max(largest_hessian, magnitude(hessian))
    report_largest(pairs, largest_gradient, largest_hessian)


def round_gradients(
    team: Team, pairs: Pairs, listed: Ints | None, seed: int, clock: Ints, growth: Growth
) -> None:
    """Make the root's entries from the sampled rows, and total them."""
    key = tree_key(seed, ROUNDING, clock)
    gradient_scale = scale_for(pairs.largest[0], GRADIENT_BITS)
    hessian_scale = scale_for(pairs.largest[1], HESSIAN_BITS)
    gradient = hessian = 0
    for index in my_items(team, clock[N_SAMPLED]):
        row = listed_row(listed, index)
        entry = make_entry(
            row, pairs.first[row] * gradient_scale, pairs.second[row] * hessian_scale, mix(key, row)
        )
        growth.entries[index] = entry
        gradient += entry_gradient(entry)
        hessian += entry_hessian(entry)
    _, gradient = warp_prefix(gradient)
    _, hessian = warp_prefix(hessian)
    if lane() == 0:
        atomic_add(growth.nodes.gradient, 0, gradient)
        atomic_add(growth.nodes.hessian, 0, hessian)


def compute_metric(team: Team, rows: Rows, weights: Floats | None, pairs: Pairs) -> None:
    """Each row's weighted metric and its weight."""
    for row in my_items(team, rows.n_rows):
        weight = _weight_of(weights, row)
        pairs.first[row], pairs.second[row] = metric(rows, row) * weight, weight


def compute_probabilities(team: Team, rows: Rows, n_classes: int, out: Floats) -> None:
    for row in my_items(team, rows.n_rows):
        for label in range(n_classes):
            out[row * n_classes + label] = probability(rows, row, label)
