"""Thresholds for a runtime that rounds its input to float32 and sends `value < bound` left.

A threshold is a value from the training table, so its bound is the float32 after its own. Values
up to the threshold then go left, as they should. So do larger ones that round to the same
float32, and a column is refused if its cuts show that the table has such values.
"""

import numpy as np

from ..model.model import Model
from .nodes import Nodes

LARGEST = np.finfo(np.float32).max
SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)
MOST_ROWS_IN_DOUBT = 1e-3
CUTS_THAT_PROVE = 32  # so many do not all have short digits by chance


def to_single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32)


def _is_round(value: np.ndarray) -> bool:
    is_short = abs(value) > SMALLEST_NORMAL and float(f"{value:.12g}") == value
    return bool(is_short or to_single(value) == value)


def _is_just_below_round(cuts: np.ndarray) -> bool:
    return not _is_round(cuts[0]) and _is_round(np.nextafter(cuts[0], np.inf))


def _has_fence(cuts: np.ndarray) -> bool:
    """Whether the first cut is no value of the table, but the float64 just below its lowest.

    Large tables get such a cut. Models do not mark it, and a value such as -3 * 0.1 looks like
    one, so the other cuts must bear it out.
    """
    if _is_round(cuts[0]):
        return False
    above, others = np.nextafter(cuts[0], np.inf), cuts[1:]
    if above in others[:1]:
        return len(np.unique(to_single(others))) == len(others)
    are_round = len(others) >= CUTS_THAT_PROVE and all(map(_is_round, others))
    return bool(above == 0 or (are_round and _is_round(above)))


def _blurred_by_rounding(cuts: np.ndarray, used: np.ndarray) -> float | None:
    """A threshold whose float32 is probably shared by a larger value that is not a cut."""
    are_single = (to_single(cuts) == cuts).all()
    if are_single and len(cuts) >= CUTS_THAT_PROVE:
        return None
    decimals = next((d for d in range(10) if (np.round(cuts, d) == cuts).all()), None)
    if decimals is not None:
        blurred = used[to_single(used + 10.0**-decimals) == to_single(used)]
        if len(blurred) == 0 or decimals == 0:
            return float(blurred[0]) if len(blurred) else None
    if are_single or len(cuts) < 2:
        return None
    # Bins hold about equal numbers of rows, and half a float32 step of each is in doubt.
    in_doubt = np.spacing(to_single(abs(cuts[:-1]))) / 2 / np.diff(cuts)
    return float(used[0]) if np.median(in_doubt) > MOST_ROWS_IN_DOUBT else None


def _inseparable(cuts: np.ndarray, used: np.ndarray) -> float | None:
    """One of the used cuts that float32 cannot tell from the values above it, if there is any."""
    used = used[np.isfinite(used)]
    following = np.append(cuts, np.inf)[np.searchsorted(cuts, used, "right")]
    too_small = (used != 0) & (abs(used) < SMALLEST_NORMAL)
    lost = too_small | (abs(used) >= LARGEST) | (to_single(used) == to_single(following))
    if lost.any():
        return float(used[lost][0])
    return _blurred_by_rounding(cuts[abs(cuts) < LARGEST], used) if len(used) else None


def _refusal(model: Model, feature: int, threshold: float) -> ValueError:
    return ValueError(
        f"Column {model.schema.labels[feature]!r} has the threshold {threshold!r}, which "
        "XGBoost's float32 cannot tell from the values just above it. Use format='onnx' "
        "or 'treelite', or train on the column centred, rescaled, rounded or as float32."
    )


def strict_bounds(model: Model, nodes: Nodes) -> np.ndarray:
    """For each split, the smallest float32 that goes right."""
    with np.errstate(over="ignore"):
        bounds = np.nextafter(to_single(nodes.threshold), LARGEST)
    splits = np.flatnonzero((nodes.feature >= 0) & (nodes.threshold < np.inf))
    splits = splits[np.argsort(nodes.feature[splits], kind="stable")]
    features, firsts = np.unique(nodes.feature[splits], return_index=True)
    for feature, own in zip(features.tolist(), np.split(splits, firsts)[1:], strict=True):
        cuts, used = model.cuts.part(feature, feature + 1).values, nodes.threshold[own]
        if _has_fence(cuts):
            bounds[own[used == cuts[0]]] = max(to_single(np.nextafter(cuts[0], np.inf)), -LARGEST)
            cuts, used = cuts[1:], used[used != cuts[0]]
        elif _is_just_below_round(cuts) and cuts[0] in used:
            raise _refusal(model, feature, float(cuts[0]))  # it may be a fence or a value
        if (threshold := _inseparable(cuts, used)) is not None:
            raise _refusal(model, feature, threshold)
    return bounds
