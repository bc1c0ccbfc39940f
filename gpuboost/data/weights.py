"""Rows' weights: reading them, and scaling them for training."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from ..backend import Array, Device
from ..errors import DataError
from .sums import sum_pairs
from .targets import read_numbers, refuse

# A *typical* weight is the one that a tenth of the rows reach. Below this, it is lifted to about 1.
LEAST_TYPICAL = 0.25
# Split search rounds to 16 bits, so other rows would vanish beside any that raise the mean further.
LARGEST_MEAN = 1024.0
LARGEST_TOTAL = 2.0**37  # that quantiles can sum
LARGEST_ORDINARY = 16.0


def read_weights(values: Any, n_rows: int, device: Device) -> Array | None:
    """Weights scaled so that the positive ones have mean 1."""
    if values is None:
        return None
    weights = read_numbers(values, n_rows, "sample_weight", device)
    refuse(weights < 0, weights, "sample_weight", "Weights cannot be negative.")
    return normalise_weights(weights, device)


def _count(flags: Array, device: Device) -> int:
    return device.peers.total(device.xp.count_nonzero(flags))


def normalise_weights(weights: Array, device: Device) -> Array:
    largest = max(device.peers.gather(float(weights.max()) if len(weights) else 0.0))
    if largest == 0:
        fault = "Every sample_weight is zero. At least one weight must be positive."
        raise DataError(fault, argument="sample_weight")
    weights = weights / largest
    [(total, _)] = sum_pairs(device, weights, weights)
    return weights * (_count(weights, device) / total)


def times(weights: Array | None, factors: Array | None, device: Device) -> Array | None:
    """Weights multiplied by a class's weight or an exposure, at mean 1 again."""
    if factors is None:
        return weights
    return normalise_weights(factors if weights is None else weights * factors, device)


def class_totals(codes: Array, weights: Array | None, n_classes: int, device: Device) -> np.ndarray:
    weights = device.xp.ones(len(codes)) if weights is None else weights
    return np.array(sum_pairs(device, weights, weights, codes.astype("int32"), n_classes))[:, 0]


def for_trees(weights: Array | None, device: Device) -> Array | None:
    """From weights of mean 1, those that penalties and `min_child_weight` are set against.

    When a few rows hold nearly all the weight, the rest would be too light to fill any child.
    """
    if weights is None:
        return None
    n_rows = _count(weights, device)

    def typical_reaches(weight: float) -> bool:
        return 10 * _count(weights >= weight, device) >= n_rows

    if typical_reaches(LEAST_TYPICAL):
        return weights
    doublings = bisect_left(range(960), True, key=lambda n: typical_reaches(math.ldexp(0.7, -n)))
    lift = math.ldexp(1.0, doublings)
    most = min(LARGEST_MEAN, LARGEST_TOTAL / n_rows)
    if lift <= most:
        return weights * lift
    ordinary = device.xp.where(weights * lift < LARGEST_ORDINARY, weights * lift, LARGEST_ORDINARY)
    return device.xp.where(weights * most > ordinary, weights * most, ordinary)


def as_copies(weights: Array, device: Device) -> Array:
    """For each row, how many rows it stands for when cuts are found: about 8 at most on average.

    Every row that has weight stands for one at least.
    """
    xp = device.xp
    least = float(xp.where(weights > 0, weights, math.inf).min()) if len(weights) else math.inf
    [(total, _)] = sum_pairs(device, weights, weights)
    unit = max(min(device.peers.gather(least)), total / (8 * _count(weights, device)))
    copies = (weights / unit + 0.500001).astype("int64")  # so that no rounding error moves a half
    return copies + ((copies == 0) & (weights > 0))
