"""Thresholds for a runtime that rounds its input to float32 and sends `value < bound` left.

A threshold is a value from the training table, so its bound is the float32 after its own. Values
up to the threshold then go left, as they should. So do larger ones that round to the same
float32, and a column is refused if training saw such a value or its cuts show them to be common.
"""

import numpy as np

from .nodes import PlainNodes
from .request import Request

LARGEST = np.finfo(np.float32).max
SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)
MOST_ROWS_IN_DOUBT = 1e-4
CUTS_AROUND = 4  # on each side of a threshold, to tell how crowded the values are there
CUTS_THAT_PROVE = 32  # so many do not all have short digits by chance


def to_single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32)


def _blurred_by_rounding(cuts: np.ndarray, used: np.ndarray) -> float | None:
    """A threshold whose float32 is probably shared by a larger value that is not a cut."""
    are_single = (to_single(cuts) == cuts).all()
    if are_single and len(cuts) >= CUTS_THAT_PROVE:
        return None
    # The first cut of a large table may be a float32 fence below its values, and not one of them.
    values = cuts[1:] if len(cuts) > 1 and to_single(cuts[0]) == cuts[0] else cuts
    decimals = next((d for d in range(10) if (np.round(values, d) == values).all()), None)
    if decimals is not None:
        blurred = used[to_single(used + 10.0**-decimals) == to_single(used)]
        if len(blurred) == 0 or decimals == 0:
            return float(blurred[0]) if len(blurred) else None
    if are_single or len(cuts) < 2:
        return None
    # Bins hold about equal numbers of rows, and half a float32 step at each threshold is in doubt.
    places = np.searchsorted(cuts, used)
    low, high = np.maximum(places - CUTS_AROUND, 0), np.minimum(places + CUTS_AROUND, len(cuts) - 1)
    density = (high - low) / (len(cuts) + 1) / (cuts[high] - cuts[low])
    in_doubt = density * np.spacing(to_single(abs(used))) / 2
    return float(used[in_doubt.argmax()]) if in_doubt.sum() > MOST_ROWS_IN_DOUBT else None


def _inseparable(cuts: np.ndarray, used: np.ndarray, blurred: frozenset[float]) -> float | None:
    """One of the used cuts that float32 cannot tell from the values above it, if there is any."""
    used = np.unique(used[np.isfinite(used)])
    following = np.append(cuts, np.inf)[np.searchsorted(cuts, used, "right")]
    too_small = (used != 0) & (abs(used) < SMALLEST_NORMAL)
    lost = too_small | (abs(used) >= LARGEST) | (to_single(used) == to_single(following))
    lost |= np.array([threshold in blurred for threshold in used.tolist()], bool)
    if lost.any():
        return float(used[lost][0])
    return _blurred_by_rounding(cuts[abs(cuts) < LARGEST], used) if len(used) else None


def check_thresholds(request: Request, nodes: PlainNodes) -> None:
    model = request.model
    splits = np.flatnonzero((nodes.feature >= 0) & (nodes.threshold < np.inf))
    splits = splits[np.argsort(nodes.feature[splits], kind="stable")]
    features, firsts = np.unique(nodes.feature[splits], return_index=True)
    for feature, own in zip(features.tolist(), np.split(splits, firsts)[1:], strict=True):
        cuts, used = model.cuts.part(feature, feature + 1).values, nodes.threshold[own]
        if (threshold := _inseparable(cuts, used, model.schema.blurred)) is not None:
            request.refuse_unless_forced(
                f"Column {model.schema.labels[feature]!r} has the threshold {threshold!r}, which "
                "XGBoost's float32 cannot tell from the values just above it. Use format='onnx' "
                "or 'treelite', or train on the column centred, rescaled, rounded or as float32.",
                "those values go the wrong way",
            )


def strict_bounds(nodes: PlainNodes) -> np.ndarray:
    """For each split, the smallest float32 that goes right."""
    with np.errstate(over="ignore"):
        return np.nextafter(to_single(nodes.threshold), LARGEST)
