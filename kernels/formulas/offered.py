"""The functions of `math` and NumPy that a user's scalar loss gets, the same on every device."""

import math

from ..scalars import float64
from .elementary import exp, logarithm

LOG_2, LOG_10 = 0.6931471805599453, 2.302585092994046


def square_root(x: float) -> float:
    return math.sqrt(float64(x))


def exponential(x: float) -> float:
    """With the usual results where `exp` clips."""
    x = float64(x)
    if -708.0 <= x <= 709.0:
        return exp(x)
    return exp(0.5 * x) * exp(0.5 * x) if x == x else x


def log(x: float) -> float:
    return logarithm(float64(x))


def log1p(x: float) -> float:
    """The error of rounding `1 + x` cancels between the logarithm and the divisor."""
    whole = 1.0 + x
    return float64(x) if whole == 1.0 or whole == math.inf else log(whole) * (x / (whole - 1.0))


def expm1(x: float) -> float:
    whole = exponential(x)
    if abs(x) > 0.5:
        return whole - 1.0
    return float64(x) if whole == 1.0 else (whole - 1.0) * (x / log(whole))


def log2(x: float) -> float:
    return log(x) / LOG_2


def log10(x: float) -> float:
    return log(x) / LOG_10


def tanh(x: float) -> float:
    less = expm1(-2.0 * abs(x))
    return sign(x) * (-less / (2.0 + less))


def logaddexp(a: float, b: float) -> float:
    return maximum(a, b) + (LOG_2 if a == b else log1p(exponential(-abs(a - b))))


def sign(x: float) -> float:
    return 1.0 if x > 0.0 else -1.0 if x < 0.0 else x * 0.0 + 0.0


def absolute(x: float) -> float:
    return abs(float64(x))


def square(x: float) -> float:
    return x * x


def minimum(a: float, b: float) -> float:
    return float64(a) if a < b or a != a else float64(b)


def maximum(a: float, b: float) -> float:
    return float64(a) if a > b or a != a else float64(b)


def clip(x: float, low: float, high: float) -> float:
    return minimum(maximum(x, low), high)


def where(condition: bool, a: float, b: float) -> float:
    return float64(a) if condition else float64(b)


def power(x: float, y: float) -> float:
    """As `x ** y`, whose last bits depend on the device."""
    return float64(x) ** y


BY_NAME = {
    "exp": exponential,
    "sqrt": square_root,
    "abs": absolute,
    "fabs": absolute,
    **{
        function.__name__: function
        for function in (
            *(log, log1p, expm1, log2, log10, tanh, logaddexp, sign, absolute, square),
            *(minimum, maximum, clip, where, power),
        )
    },
}
