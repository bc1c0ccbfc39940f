"""What each metric averages over rows and outputs."""

import math

from ..layout import FIRST_QUANTILE, POWER, SLOPE, Rows
from ..scalars import int64
from .elementary import clip, exp, log
from .losses import exponentiated, mean, score_of, target_of, top_output

LARGEST_LOG_LOSS = 36.0  # about -log of the float64 epsilon
TINY, EPSILON = 1e-130, 2.0**-52


def _error(rows: Rows, row: int, output: int) -> float:
    return mean(rows, row, output) - target_of(rows, row, output)


def _log(value: float) -> float:
    return log(value if value > TINY else TINY)


def squared_error(rows: Rows, row: int, output: int) -> float:
    return _error(rows, row, output) * _error(rows, row, output)


def absolute_error(rows: Rows, row: int, output: int) -> float:
    return abs(_error(rows, row, output))


def relative_error(rows: Rows, row: int, output: int) -> float:
    size = abs(target_of(rows, row, output))
    return absolute_error(rows, row, output) / (size if size > EPSILON else EPSILON)


def squared_log_error(rows: Rows, row: int, output: int) -> float:
    """Of 1 plus each. A prediction of -1 or less has no such log, and counts as just above."""
    predicted = clip(1.0 + mean(rows, row, output), 1e-6, math.inf)
    error = log(predicted) - _log(1.0 + target_of(rows, row, output))
    return error * error


def cross_entropy(rows: Rows, row: int, output: int) -> float:
    """Log loss for a target between 0 and 1."""
    share = clip(mean(rows, row, output), EPSILON, 1.0 - EPSILON)
    target = target_of(rows, row, output)
    return -target * log(share) - (1.0 - target) * log(1.0 - share)


def pinball_loss(rows: Rows, row: int, output: int) -> float:
    error, alpha = _error(rows, row, output), rows.settings[FIRST_QUANTILE + output]
    return (1.0 - alpha) * error if error > 0.0 else -alpha * error


def huber_loss(rows: Rows, row: int, output: int) -> float:
    size, slope = absolute_error(rows, row, output), rows.settings[SLOPE]
    return slope * (size - 0.5 * slope) if size > slope else 0.5 * size * size


def pseudo_huber_loss(rows: Rows, row: int, output: int) -> float:
    square, slope = squared_error(rows, row, output), rows.settings[SLOPE]
    return slope * square / (slope + math.sqrt(slope * slope + square))


def _tweedie_nll(target: float, log_mean: float, power: float) -> float:
    """Up to terms of the target alone."""
    if power == 1.0:
        return exp(log_mean) - target * log_mean
    if power == 2.0:
        return target * exp(-log_mean) + log_mean
    below, above = 1.0 - power, 2.0 - power
    return exp(above * log_mean) / above - target * exp(below * log_mean) / below


def tweedie_nll(rows: Rows, row: int, output: int) -> float:
    log_mean = _log(mean(rows, row, output))
    return _tweedie_nll(target_of(rows, row, output), log_mean, rows.settings[POWER])


def tweedie_deviance(rows: Rows, row: int, output: int) -> float:
    target = target_of(rows, row, output)
    best = _tweedie_nll(target, _log(target), rows.settings[POWER])
    return 2.0 * (tweedie_nll(rows, row, output) - (best if target > 0.0 else 0.0))


def _log_factorial(value: float) -> float:
    """Stirling's series, taken eight steps further up where it is accurate."""
    product, x = 1.0, value + 9.0
    for step in range(1, 9):
        product *= (value + step) / x
    series = (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x
    return (x - 8.5) * log(x) - x + 0.9189385332046727 + series - log(product)


def poisson_nll(rows: Rows, row: int, output: int) -> float:
    return tweedie_nll(rows, row, output) + _log_factorial(abs(target_of(rows, row, output)))


def _against(rows: Rows, row: int, output: int) -> float:
    """The log odds of the wrong label."""
    log_odds = mean(rows, row, output)
    return -log_odds if target_of(rows, row, output) == 1.0 else log_odds


def binary_log_loss(rows: Rows, row: int, output: int) -> float:
    return clip(log(1.0 + exp(_against(rows, row, output))), 0.0, LARGEST_LOG_LOSS)


def exponential_loss(rows: Rows, row: int, output: int) -> float:
    return exponentiated(0.5 * _against(rows, row, output))


def binary_error(rows: Rows, row: int, output: int) -> float:
    hit = (score_of(rows, row, output) > 0.0) == (target_of(rows, row, output) == 1.0)
    return 0.0 if hit else 1.0


def softmax_log_loss(rows: Rows, row: int, output: int) -> float:
    """The rows' normalisers must be up to date."""
    loss = rows.scratch[row] - score_of(rows, row, int64(rows.targets[row]))
    return clip(loss, 0.0, LARGEST_LOG_LOSS)


def softmax_error(rows: Rows, row: int, output: int) -> float:
    return 0.0 if top_output(rows, row) == int64(rows.targets[row]) else 1.0
