"""Floats as integers, whose sums do not depend on the order of addition.

Scales are powers of two, so scaling is exact. Split search uses 16 bits, rounded at random so
that sums are unbiased. Leaves, starting scores and metrics use 58 bits, in two limbs of 29 that
leave room for 2^34 rows.

One huge gradient would leave no bits for the rest. So when the largest is far above the mean,
the 16-bit scale is raised, and a row that no longer fits becomes several entries, each a piece.
"""

from ..scalars import Ints, float64, float_bits, int64
from .elementary import power_of_two
from .random import unit_fraction

GRADIENT_BITS = 15  # and a sign
HESSIAN_BITS = 16
MOST_EXTRA_BITS = 10
ROWS_PER_SPARE_ENTRY = 64

# A tree's `Pairs.largest` goes on with each value's total magnitude, in units of 2^-20 of the
# largest; the total of the top 32 bits of its magnitudes; that of its rounded gradients' squares;
# and the spare entries that it may use.
MASS, LOGS, SQUARES, SPARE_ENTRIES, MAGNITUDES_SIZE = 2, 4, 6, 7, 8
MASS_BITS = 20

LIMB_BITS = 29
LIMB_MASK = (1 << LIMB_BITS) - 1
EXACT_BITS = 2 * LIMB_BITS
SUM_SIZE = 4  # a group's sums: the high and low limbs of the first value, then of the second


def magnitude(value: float) -> int:
    return float_bits(value) & 0x7FFFFFFFFFFFFFFF


def _capped_scale(largest_bits: int, n_bits: int, most_bits: int) -> float:
    return power_of_two(min(n_bits - 1 - ((largest_bits >> 52) - 1023), most_bits))


def scale_for(largest_bits: int, n_bits: int) -> float:
    """The largest power of two that keeps the largest magnitude below `2^n_bits`."""
    return _capped_scale(largest_bits, n_bits, 1000)


def extra_bits(largest: Ints, mass: int) -> int:
    """As many as keep the extra pieces within the spare entries."""
    room = float64(largest[SPARE_ENTRIES] << MASS_BITS) / float64(mass + 1)
    return min(max((float_bits(room) >> 52) - 1023, 0), MOST_EXTRA_BITS)


def _rounding_scale(largest: Ints, which: int, n_bits: int) -> float:
    """Capped so that its square is finite."""
    return _capped_scale(largest[which], n_bits + extra_bits(largest, largest[MASS + which]), 500)


def rounding_scales(largest: Ints) -> tuple[float, float]:
    """What gradients and hessians are multiplied by before they are rounded."""
    return _rounding_scale(largest, 0, GRADIENT_BITS), _rounding_scale(largest, 1, HESSIAN_BITS)


def round_pair(gradient: float, hessian: float, noise: int) -> tuple[int, int]:
    """Round a scaled gradient and hessian at random, to what their share of entries can hold."""
    n_pieces = 1 + max(int64(abs(gradient)) >> GRADIENT_BITS, int64(hessian) >> HESSIAN_BITS)
    lift = 1 << (GRADIENT_BITS + MOST_EXTRA_BITS)  # so that truncating rounds down
    rounded_gradient = int64(gradient + float64(lift) + unit_fraction(noise)) - lift
    rounded_hessian = int64(hessian + unit_fraction(noise >> 32))
    return min(rounded_gradient, 32767 * n_pieces), min(rounded_hessian, 65535 * n_pieces)


def make_entry(row: int, gradient: int, hessian: int) -> int:
    """Pack a row's number with as much of its rounded gradient and hessian as fits."""
    return (min(max(gradient, -32768), 32767) << 48) | (min(hessian, 65535) << 32) | row


def entry_row(entry: int) -> int:
    return entry & 0xFFFFFFFF


def entry_gradient(entry: int) -> int:
    return entry >> 48


def entry_hessian(entry: int) -> int:
    return (entry >> 32) & 0xFFFF


def pack_pair(gradient: int, hessian: int) -> int:
    """Two sums that one addition serves, over up to `LONGEST_RUN` entries."""
    return (gradient << 32) + hessian


def unpack_pair(pair: int) -> tuple[int, int]:
    return pair >> 32, pair & 0xFFFFFFFF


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
