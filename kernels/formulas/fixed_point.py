"""Floats as integers, whose sums do not depend on the order of addition.

Scales are powers of two, so scaling is exact. Split search uses 16 bits, rounded at random so
that sums are unbiased. Leaves, starting scores and metrics use 58 bits, in two limbs of 29 that
leave room for 2^34 rows.
"""

from ..scalars import Ints, float64, int64
from .elementary import power_of_two
from .random import unit_fraction

GRADIENT_BITS = 15  # and a sign
HESSIAN_BITS = 16
LIMB_BITS = 29
LIMB_MASK = (1 << LIMB_BITS) - 1
EXACT_BITS = 2 * LIMB_BITS
SUM_SIZE = 4  # a group's sums: the high and low limbs of the first value, then of the second


def scale_for(largest_bits: int, n_bits: int) -> float:
    """The largest power of two that keeps the largest magnitude below `2^n_bits`.

    The exponent is capped so that a squared scale is finite.
    """
    return power_of_two(min(n_bits - 1 - ((largest_bits >> 52) - 1023), 500))


def make_entry(row: int, gradient: float, hessian: float, noise: int) -> int:
    """Round a scaled gradient and hessian at random, and pack them with their row number."""
    rounded_gradient = min(int64(gradient + 32768.0 + unit_fraction(noise)), 65535) - 32768
    rounded_hessian = min(int64(hessian + unit_fraction(noise >> 32)), 65535)
    return (rounded_gradient << 48) | (rounded_hessian << 32) | row


def entry_row(entry: int) -> int:
    return entry & 0xFFFFFFFF


def entry_gradient(entry: int) -> int:
    return entry >> 48


def entry_hessian(entry: int) -> int:
    return (entry >> 32) & 0xFFFF


def limbs(scaled: float) -> tuple[int, int]:
    whole = int64(scaled)
    return whole >> LIMB_BITS, whole & LIMB_MASK


def from_limbs(high: int, low: int, largest_bits: int) -> float:
    whole = float64(high + (low >> LIMB_BITS)) * (LIMB_MASK + 1.0) + float64(low & LIMB_MASK)
    return whole / scale_for(largest_bits, EXACT_BITS)


def read_sum(sums: Ints, group: int, which: int, largest: Ints) -> float:
    """A group's first (0) or second (1) sum, as a float."""
    at = SUM_SIZE * group + 2 * which
    return from_limbs(sums[at], sums[at + 1], largest[which])
