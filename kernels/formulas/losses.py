"""Each loss's derivatives and link for one row and output."""

import math

from ..layout import FAULT, FIRST_QUANTILE, POWER, SLOPE, Rows
from ..scalars import call_guarded, float64
from .elementary import clip, exp

SMALLEST_HESSIAN = 1e-16
LARGEST_LOG_MEAN = 300.0


def score_of(rows: Rows, row: int, output: int) -> float:
    return rows.scores[output * rows.n_rows + row]


def target_of(rows: Rows, row: int, output: int) -> float:
    return float64(rows.targets[output * rows.target_stride + row])


def residual_of(rows: Rows, row: int, output: int) -> float:
    return target_of(rows, row, output) - score_of(rows, row, output)


def top_output(rows: Rows, row: int) -> int:
    top = 0
    for output in range(1, rows.n_outputs):
        top = output if score_of(rows, row, output) > score_of(rows, row, top) else top
    return top


def sigmoid(score: float) -> float:
    return 1.0 / (1.0 + exp(-score))


# From a score to a mean, or to log odds. A `Variant` swaps the loss's own for `unlinked`.


def unlinked(score: float) -> float:
    return score


def doubled(score: float) -> float:
    return 2.0 * score


def exponentiated(score: float) -> float:
    return exp(clip(score, -LARGEST_LOG_MEAN, LARGEST_LOG_MEAN))


# What `predict` or `predict_proba` gives in one of its columns.


def mean(rows: Rows, row: int, output: int) -> float:
    return unlinked(score_of(rows, row, output))


def binary_probability(rows: Rows, row: int, label: int) -> float:
    return sigmoid(unlinked(rows.scores[row] if label == 1 else -rows.scores[row]))


def label_probability(rows: Rows, row: int, label: int) -> float:
    return sigmoid(score_of(rows, row, label))


def softmax_probability(rows: Rows, row: int, label: int) -> float:
    return exp(score_of(rows, row, label) - rows.scratch[row])


# The gradient and hessian with respect to one output's score.


def squared_error_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    return -residual_of(rows, row, output), 1.0


def _if_known(residual: float, gradient: float) -> tuple[float, float]:
    """A missing target, which only one of several outputs may have, contributes nothing."""
    return (0.0, 0.0) if math.isnan(residual) else (gradient, 1.0)


def gapped_error_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    """Squared error's where targets are missing. It is apart, since a constant hessian is fast."""
    residual = residual_of(rows, row, output)
    return _if_known(residual, -residual)


def quantile_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    """Twice the pinball loss's, which at the median is absolute error's. Leaves are quantiles."""
    residual, alpha = residual_of(rows, row, output), rows.settings[FIRST_QUANTILE + output]
    gradient = -2.0 * alpha if residual > 0.0 else 2.0 - 2.0 * alpha if residual < 0.0 else 0.0
    return _if_known(residual, gradient)


def huber_weight(residual: float, slope: float) -> float:
    """The gradient's size over the residual's."""
    return slope / (abs(residual) if abs(residual) > slope else slope)


def pseudo_huber_weight(residual: float, slope: float) -> float:
    return slope / math.sqrt(slope * slope + residual * residual)


def huber_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    """Leaves are found by iteration, so no hessian is needed."""
    residual = residual_of(rows, row, output)
    return _if_known(residual, -residual * huber_weight(residual, rows.settings[SLOPE]))


def tweedie_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    """Of half the deviance, with a log link. Power 1 is Poisson, and power 2 is Gamma."""
    score, power = score_of(rows, row, output), rows.settings[POWER]
    observed = target_of(rows, row, output) * exponentiated((1.0 - power) * score)
    expected = exponentiated((2.0 - power) * score)
    return expected - observed, (2.0 - power) * expected + (power - 1.0) * observed


def binary_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    """A missing label, which only a multi-label target may have, contributes nothing."""
    p, target = label_probability(rows, row, output), target_of(rows, row, output)
    if math.isnan(target):
        return 0.0, 0.0
    return p - target, clip(p * (1.0 - p), SMALLEST_HESSIAN, 1.0)


def exponential_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    sign = 2.0 * rows.targets[row] - 1.0
    loss = exponentiated(-sign * rows.scores[row])
    return -sign * loss, loss


def softmax_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    """The hessian is |p - y|, as in XGBoost 3.5.

    The true one vanishes on a rare class whose gradient does not. This one keeps leaves within 1.
    """
    hit = 1.0 if rows.targets[row] == float64(output) else 0.0
    gradient = softmax_probability(rows, row, output) - hit
    return gradient, clip(abs(gradient), SMALLEST_HESSIAN, 1.0)


def _checked(rows: Rows, row: int, output: int, pair: tuple[float, float]) -> tuple[float, float]:
    """Derivatives from outside. Any that would corrupt the sums are noted and dropped."""
    if math.isnan(target_of(rows, row, output)):
        return 0.0, 0.0
    if not (abs(pair[0]) < 1e140 and 0.0 <= pair[1] < 1e140):
        rows.settings[FAULT] = 1.0
        return 0.0, 0.0
    return pair


def given_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    """Those that were left in `scratch` at the start of the round: gradients, then hessians."""
    at, size = output * rows.n_rows + row, rows.n_outputs * rows.n_rows
    return _checked(rows, row, output, (rows.scratch[at], rows.scratch[size + at]))


def user_loss(target: float, score: float) -> tuple[float, float]:
    """The callee that a `Variant` swaps for the user's function."""
    return score - target, 1.0


def user_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    pair = call_guarded(user_loss, target_of(rows, row, output), score_of(rows, row, output))
    return _checked(rows, row, output, pair)
