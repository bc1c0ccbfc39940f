"""Gradients, metrics and predictions: a loop over rows around a formula."""

import math

from ..formulas import losses, metrics
from ..formulas.elementary import clip, exp, log
from ..formulas.fixed_point import LOGS, magnitude
from ..formulas.losses import score_of, target_of
from ..formulas.random import SKETCH, mix, tree_key, unit_fraction
from ..layout import OUTPUT, Loss, Pairs, Rows
from ..scalars import Floats, Ints
from ..team import Team, add_total, lane, my_items, raise_largest

# The callees that a `Variant` swaps for another loss's. No other formula may call them.
derivatives = losses.squared_error_derivatives
metric = metrics.softmax_error
prediction = losses.label_probability
transform = exp

LARGEST_METRIC = 1e250


def weight_of(weights: Floats | None, row: int) -> float:
    return 1.0 if weights is None else weights[row]


def find_normalisers(team: Team, rows: Rows) -> None:
    """Put the log of each row's softmax denominator in `scratch`, which has two places a row.

    They are fixed for a round, so that all of its trees see the same probabilities.
    """
    scratch, n_rows = rows.scratch, rows.n_rows
    for row in my_items(team, n_rows):
        scratch[row], scratch[n_rows + row] = rows.scores[row], 0.0
    for output in range(1, rows.n_outputs):
        for row in my_items(team, n_rows):
            score = score_of(rows, row, output)
            scratch[row] = score if score > scratch[row] else scratch[row]
    for output in range(rows.n_outputs):
        for row in my_items(team, n_rows):
            scratch[n_rows + row] += exp(score_of(rows, row, output) - scratch[row])
    for row in my_items(team, n_rows):
        scratch[row] += log(scratch[n_rows + row])


def _weighted(loss: Loss, row: int, output: int) -> tuple[float, float]:
    gradient, hessian = derivatives(loss.rows, row, output)
    hessian = hessian if loss.newton or hessian == 0.0 else 1.0
    return gradient * weight_of(loss.weights, row), hessian * weight_of(loss.weights, row)


def _kept(values: Floats | None, row: int) -> float:
    return 0.0 if values is None else values[row]


def pair_at(pairs: Pairs, loss: Loss | None, row: int, output: int) -> tuple[float, float]:
    """Where float64 is fast, computing a pair again costs less than keeping it in memory."""
    if loss is None:
        return _kept(pairs.first, row), _kept(pairs.second, row)
    return _weighted(loss, row, output)


def _keep(values: Floats | None, row: int, value: float) -> None:
    if values is not None:
        values[row] = value


def compute_gradients(team: Team, loss: Loss, pairs: Pairs) -> None:
    """Weighted derivatives for the clock's output, their largest magnitudes and their `LOGS`."""
    output = loss.clock[OUTPUT]
    largest_gradient = largest_hessian = gradient_logs = hessian_logs = 0
    for row in my_items(team, loss.rows.n_rows):
        gradient, hessian = _weighted(loss, row, output)
        _keep(pairs.first, row, gradient)
        _keep(pairs.second, row, hessian)
        largest_gradient = max(largest_gradient, magnitude(gradient))
        largest_hessian = max(largest_hessian, magnitude(hessian))
        gradient_logs += magnitude(gradient) >> 32
        hessian_logs += magnitude(hessian) >> 32
    raise_largest(pairs.largest, 0, largest_gradient)
    raise_largest(pairs.largest, 1, largest_hessian)
    add_total(pairs.largest, LOGS, gradient_logs)
    add_total(pairs.largest, LOGS + 1, hessian_logs)


def sketch_gradients(team: Team, loss: Loss, seed: int, pairs: Pairs) -> None:
    """One pair a row for all outputs: gradients along a random direction, and hessians summed."""
    rows, key = loss.rows, tree_key(seed, SKETCH, loss.clock)
    for row in my_items(team, rows.n_rows):
        pairs.first[row] = pairs.second[row] = 0.0
    for output in range(rows.n_outputs):
        factor = (2.0 * unit_fraction(mix(key, output)) - 1.0) * math.sqrt(3.0)
        for row in my_items(team, rows.n_rows):
            gradient, hessian = _weighted(loss, row, output)
            pairs.first[row] += factor * gradient
            pairs.second[row] += hessian


def measure_gradients(team: Team, loss: Loss, sizes: Floats) -> None:
    """The length of each row's gradient over all outputs."""
    for row in my_items(team, loss.rows.n_rows):
        total = 0.0
        for output in range(loss.rows.n_outputs):
            gradient, _ = _weighted(loss, row, output)
            total += gradient * gradient
        sizes[row] = math.sqrt(clip(total, 0.0, LARGEST_METRIC))


def select_output(team: Team, clock: Ints, output: int, largest: Ints) -> None:
    if lane() == 0:
        clock[OUTPUT] = output
        largest[0] = largest[1] = largest[LOGS] = largest[LOGS + 1] = 0


def compute_metric(
    team: Team, rows: Rows, weights: Floats | None, n_cells: int, pairs: Pairs
) -> None:
    """Each row's weighted metric and its weight, totalled over the cells that have a target."""
    for row in my_items(team, rows.n_rows):
        pairs.first[row] = pairs.second[row] = 0.0
    for output in range(n_cells):
        for row in my_items(team, rows.n_rows):
            weight = 0.0 if math.isnan(target_of(rows, row, output)) else weight_of(weights, row)
            value = clip(metric(rows, row, output), -LARGEST_METRIC, LARGEST_METRIC)
            pairs.first[row] += value * weight if weight > 0.0 else 0.0
            pairs.second[row] += weight


def compute_predictions(team: Team, rows: Rows, n_columns: int, out: Floats) -> None:
    for row in my_items(team, rows.n_rows):
        for column in range(n_columns):
            out[row * n_columns + column] = prediction(rows, row, column)


def transform_values(team: Team, values: Floats, size: int, out: Floats) -> None:
    """Apply `exp`, or the function swapped for it, to an array."""
    for index in my_items(team, size):
        out[index] = transform(values[index])
