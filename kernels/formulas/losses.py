"""Each loss's derivatives and link, and each metric's value, for one row."""

from ..layout import Rows
from ..scalars import float64, int64
from .elementary import clip, exp, log

SMALLEST_HESSIAN = 1e-16
LARGEST_LOG_LOSS = 36.0  # about -log of the float64 epsilon


def score_of(rows: Rows, row: int, output: int) -> float:
    return rows.scores[output * rows.n_rows + row]


def top_output(rows: Rows, row: int) -> int:
    top = 0
    for output in range(1, rows.n_outputs):
        top = output if score_of(rows, row, output) > score_of(rows, row, top) else top
    return top


def log_sum_exp(rows: Rows, row: int) -> float:
    top = score_of(rows, row, top_output(rows, row))
    total = 0.0
    for output in range(rows.n_outputs):
        total += exp(score_of(rows, row, output) - top)
    return top + log(total)


def sigmoid(score: float) -> float:
    return 1.0 / (1.0 + exp(-score))


# Links: the probability of a class.


def binary_probability(rows: Rows, row: int, label: int) -> float:
    return sigmoid(rows.scores[row] if label == 1 else -rows.scores[row])


def softmax_probability(rows: Rows, row: int, label: int) -> float:
    return exp(score_of(rows, row, label) - rows.normalisers[row])


# Derivatives: the gradient and hessian with respect to one output's score.


def squared_error_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    return rows.scores[row] - rows.targets[row], 1.0


def binary_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    p = binary_probability(rows, row, 1)
    return p - rows.targets[row], clip(p * (1.0 - p), SMALLEST_HESSIAN, 1.0)


def softmax_derivatives(rows: Rows, row: int, output: int) -> tuple[float, float]:
    """The hessian is |p - y|, as in XGBoost 3.5.

    The true one vanishes on a rare class whose gradient does not. This one keeps leaves within 1.
    """
    hit = 1.0 if rows.targets[row] == float64(output) else 0.0
    gradient = softmax_probability(rows, row, output) - hit
    return gradient, clip(abs(gradient), SMALLEST_HESSIAN, 1.0)


# Metrics: what is averaged over rows.


def squared_error(rows: Rows, row: int) -> float:
    error = rows.scores[row] - rows.targets[row]
    return error * error


def absolute_error(rows: Rows, row: int) -> float:
    return abs(rows.scores[row] - rows.targets[row])


def binary_log_loss(rows: Rows, row: int) -> float:
    against = -rows.scores[row] if rows.targets[row] == 1.0 else rows.scores[row]
    return clip(log(1.0 + exp(against)), 0.0, LARGEST_LOG_LOSS)


def binary_error(rows: Rows, row: int) -> float:
    return 0.0 if (rows.scores[row] > 0.0) == (rows.targets[row] == 1.0) else 1.0


def softmax_log_loss(rows: Rows, row: int) -> float:
    loss = log_sum_exp(rows, row) - score_of(rows, row, int64(rows.targets[row]))
    return clip(loss, 0.0, LARGEST_LOG_LOSS)


def softmax_error(rows: Rows, row: int) -> float:
    return 0.0 if top_output(rows, row) == int64(rows.targets[row]) else 1.0
