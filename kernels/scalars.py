"""The types and casts that kernels are written in.

Kernels see raw pointers, not arrays. Numba sign-extends a narrow index, so an index read from
memory goes through `int64`. Signed overflow is undefined, so hashing is done in `uint64`.
"""

import math
import struct
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np

# An array on the host's side of a launch, and the address of its first element inside.
Ints: TypeAlias = Any
Floats: TypeAlias = Any

int32 = cast("Callable[[Any], int]", np.int32)
int64 = cast("Callable[[Any], int]", np.int64)
uint8 = cast("Callable[[Any], int]", np.uint8)
uint32 = cast("Callable[[Any], int]", np.uint32)
uint64 = cast("Callable[[Any], int]", np.uint64)
float32 = cast("Callable[[Any], float]", np.float32)
float64 = cast("Callable[[Any], float]", np.float64)


def float_bits(value: float) -> int:
    """The bits of a float64. Non-negative floats sort as their bits do."""
    return int(struct.unpack("q", struct.pack("d", value))[0])


def bits_float(bits: int) -> float:
    """The float64 that has these bits."""
    return float(struct.unpack("d", struct.pack("q", bits))[0])


def either(condition: bool, if_true: int, if_false: int) -> int:
    """A choice that cannot be predicted, and so is never compiled to a branch."""
    return if_true if condition else if_false


def call_guarded(
    function: Callable[[float, float], tuple[float, float]], first: float, second: float
) -> tuple[float, float]:
    """Two floats, which are NaN if the function raises. A kernel itself must never do that."""
    try:
        return function(first, second)
    except Exception:
        return math.nan, math.nan


def quotient(count: int, size: int) -> int:
    """`count // size` for numbers that are not negative, which takes fewer instructions."""
    return int64(uint64(count) // uint64(size))


def divide_up(count: int, size: int) -> int:
    """How many groups of `size` hold `count` things."""
    return (count + size - 1) // size
