"""`exp` and `log` from `+ - * /` alone, so that every device rounds them alike."""

import math

from ..scalars import bits_float, float64, float_bits

# ln 2 in two parts. The high part ends in 21 zero bits, so multiples of it are exact.
LN2_HIGH = 0.6931471803691238
LN2_LOW = 1.9082149292705877e-10
LOG2_E = 1.4426950408889634
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
ROUNDER_BITS = float_bits(ROUNDER)
SQRT_HALF_BITS = float_bits(0.7071067811865476)


def clip(value: float, low: float, high: float) -> float:
    """Limit a value. The built-in `min` and `max` treat signed zeros differently by device."""
    raised = low if value < low else value
    return high if raised > high else raised


def ordered_bits(bits: int) -> int:
    """From a float's bits to an integer that sorts as it does, and back."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


def power_of_two(exponent: int) -> float:
    return bits_float((exponent + 1023) << 52)


def exp(x: float) -> float:
    """e to the `x`, within 2 ulp. `x` is clipped to [-708, 709], so the result is normal."""
    x = clip(x, -708.0, 709.0)
    shifted = x * LOG2_E + ROUNDER
    doublings = shifted - ROUNDER
    r = (x - doublings * LN2_HIGH) - doublings * LN2_LOW
    # The Taylor series to r^13, as odd and even halves that can be computed side by side.
    s = r * r
    even = 1 / 40320 + s * (1 / 3628800 + s * (1 / 479001600))
    even = 1 / 2 + s * (1 / 24 + s * (1 / 720 + s * even))
    odd = 1 / 362880 + s * (1 / 39916800 + s * (1 / 6227020800))
    odd = 1 / 6 + s * (1 / 120 + s * (1 / 5040 + s * odd))
    return (1.0 + (r + s * (even + r * odd))) * power_of_two(float_bits(shifted) - ROUNDER_BITS)


def log(x: float) -> float:
    """The natural logarithm of a positive normal number, within 3 ulp."""
    bits = float_bits(x)
    exponent = (bits - SQRT_HALF_BITS) >> 52
    mantissa = bits_float(bits - (exponent << 52))
    # log m = 2 artanh(z), with |z| < 0.172.
    z = (mantissa - 1.0) / (mantissa + 1.0)
    s = z * z
    series = 2 / 13 + s * (2 / 15 + s * (2 / 17 + s * (2 / 19 + s * (2 / 21))))
    series = 2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11 + s * series))))
    doublings = float64(exponent)
    return doublings * LN2_HIGH + (2.0 * z + (z * s * series + doublings * LN2_LOW))


def logarithm(value: float) -> float:
    """`log` for any value, with the usual results outside its domain."""
    if 2.2250738585072014e-308 <= value < math.inf:
        return log(value)
    if 0.0 < value < 1.0:
        return log(value * 2.0**64) - log(2.0**64)
    return -math.inf if value == 0.0 else math.nan if value < 0.0 else value
