"""Randomness as a pure function of a key. There is no generator state."""

from typing import NamedTuple

from ..layout import OUTPUT, ROUND
from ..scalars import Ints, bits_float, float64, float_bits, int64, uint64

# What a key is for.
ROW_SAMPLE, ROUNDING, TREE_COLUMNS, LEVEL_COLUMNS, NODE_COLUMNS, BIN_SAMPLE, HOLDOUT = range(7)
FOLDS, SKETCH, QUERY_ORDER = range(7, 10)

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
GOLDEN = uint64(0x9E3779B97F4A7C15)
FIRST_MULTIPLIER = uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = uint64(0x94D049BB133111EB)

SMALL_PERMUTATION = 1 << 16


def mix(key: int, number: int) -> int:
    """A new key, or 64 random bits, from a key and a number."""
    bits = uint64(key) + (uint64(number) + uint64(1)) * GOLDEN
    bits = (bits ^ (bits >> uint64(30))) * FIRST_MULTIPLIER
    bits = (bits ^ (bits >> uint64(27))) * SECOND_MULTIPLIER
    return int64(bits ^ (bits >> uint64(31)))


def round_key(seed: int, purpose: int, round_index: int) -> int:
    return mix(mix(mix(0, seed), purpose), round_index)


def tree_key(seed: int, purpose: int, clock: Ints) -> int:
    return mix(round_key(seed, purpose, clock[ROUND]), clock[OUTPUT])


def row_number(numbers: Ints | None, row: int) -> int:
    """A row's number among the rows of all processes."""
    return row if numbers is None else numbers[row]


class Permutation(NamedTuple):
    """A keyed shuffle of `range(size)`: a Feistel network on a grid just large enough.

    A number is a high part below `n_high` and a low part of `low_bits` bits. Results that land
    in the grid beyond `size` are shuffled again (cycle walking).
    """

    key: int
    size: int
    low_bits: int
    n_high: int


def permutation(key: int, size: int) -> Permutation:
    # The grid is at least 8 by 8, since a Feistel network on fewer cells is far from uniform.
    low_bits = max(3, ((float_bits(float64(size)) >> 52) - 1023) >> 1)
    return Permutation(key, size, low_bits, max(8, ((size - 1) >> low_bits) + 1))


def _scramble(key: int, stage: int, part: int) -> int:
    """32 random bits."""
    bits = (uint64(part) + (uint64(key) + uint64(stage) * GOLDEN)) * FIRST_MULTIPLIER
    return int64(((bits ^ (bits >> uint64(32))) * SECOND_MULTIPLIER) >> uint64(32))


def _four_rounds(shuffle: Permutation, first_stage: int, number: int) -> int:
    low_mask = (1 << shuffle.low_bits) - 1
    high, low = number >> shuffle.low_bits, number & low_mask
    for stage in range(2):
        high += (_scramble(shuffle.key, first_stage + 2 * stage, low) * shuffle.n_high) >> 32
        high = high - shuffle.n_high if high >= shuffle.n_high else high
        low ^= _scramble(shuffle.key, first_stage + 2 * stage + 1, high) & low_mask
    return (high << shuffle.low_bits) | low


def permute_grid(shuffle: Permutation, number: int) -> int:
    """One pass through the network. Small grids mix slowly and get twelve rounds."""
    number = _four_rounds(shuffle, 0, number)
    if shuffle.size < SMALL_PERMUTATION:
        number = _four_rounds(shuffle, 8, _four_rounds(shuffle, 4, number))
    return number


def permute(shuffle: Permutation, number: int) -> int:
    """Where the shuffle sends a number."""
    while True:
        number = permute_grid(shuffle, number)
        if number < shuffle.size:
            return number


def unit_fraction(bits: int) -> float:
    """A float in [0, 1) from the low 32 of some random bits."""
    return bits_float((1023 << 52) | ((bits & 0xFFFFFFFF) << 20)) - 1.0
