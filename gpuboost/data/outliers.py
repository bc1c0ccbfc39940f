"""Taming the one or two targets that would decide a squared error alone."""

import warnings

import numpy as np

from ..backend import Array, Device
from .examples import Examples

MOST_OUTLIERS = 3  # more could share a cause that trees can learn
FEWEST_ROWS, GAP = 200, 10


def _range_of_the_rest(values: Array, device: Device) -> tuple[float, float] | None:
    """If a few values lie many times its width beyond it."""
    ordered, size = device.xp.sort(values), MOST_OUTLIERS + 1
    own = device.get(
        ordered
        if len(ordered) <= 2 * size
        else device.xp.concatenate([ordered[:size], ordered[-size:]])
    )
    ends = np.sort(np.concatenate(device.peers.gather(own))).tolist()
    for n_outliers in (
        range(MOST_OUTLIERS, 0, -1) if device.peers.total(len(values)) >= FEWEST_ROWS else ()
    ):
        for n_low in range(n_outliers + 1):
            below, (low, *_, high) = ends[:n_low], ends[n_low : len(ends) - n_outliers + n_low]
            gaps = [low - each for each in below] + [
                each - high for each in ends[len(ends) - n_outliers + n_low :]
            ]
            if min(gaps) > GAP * (high - low) > 0:
                return low, high
    return None


def without_outliers(rows: Examples, device: Device) -> Examples:
    """Trees would spread such a target over the rows near it, and no round would seem to help."""
    targets, columns = rows.targets, []
    for values in targets if targets.ndim == 2 else [targets]:
        counts = ~device.xp.isnan(values)
        counted = values[counts if rows.weights is None else counts & (rows.weights > 0)]
        if bounds := _range_of_the_rest(counted, device):
            warnings.warn(
                f"All targets lie from {bounds[0]:g} to {bounds[1]:g}, but for up to "
                f"{MOST_OUTLIERS} far beyond, which are trained on as if at the end of that range. "
                "To keep them as they are, set n_estimators.",
                stacklevel=2,
            )
            values = device.xp.where(values < bounds[0], bounds[0], values)
            values = device.xp.where(values > bounds[1], bounds[1], values)
        columns.append(values)
    return rows._replace(targets=device.xp.stack(columns) if targets.ndim == 2 else columns[0])
