"""The value of a leaf and the gain of a split, with XGBoost's meaning of each penalty."""

from ..layout import Penalties
from ..scalars import Floats, Ints, float64
from .elementary import clip
from .fixed_point import rounding_scales

# A gain this small beside the parent's score is floating-point error.
GAIN_TOLERANCE = 2.0**-40
# A score below this share of another is lower by more than rounding can explain or undo.
CLEARLY_BELOW = 1.0 - 2.0**-30
# Scaled penalties are followed by a gain of 1, in the units of the rounded gradients.
GAIN_UNIT, SCALED_SIZE = 6, 7


def _soft_threshold(gradient: float, l1: float) -> float:
    return gradient - clip(gradient, -l1, l1)


def leaf_step(gradient: float, hessian: float, penalties: Penalties) -> float:
    """The value that minimises the penalised second-order loss of a leaf."""
    step = -_soft_threshold(gradient, penalties.l1) / (hessian + penalties.l2)
    return clip(step, penalties.lowest_step, penalties.highest_step)


def leaf_score(gradient: float, hessian: float, penalties: Penalties) -> float:
    """Twice the fall in that loss: G^2 / (H + l2) when the step is not limited."""
    step = leaf_step(gradient, hessian, penalties)
    return -step * (2.0 * _soft_threshold(gradient, penalties.l1) + (hessian + penalties.l2) * step)


def _are_heavy(left: float, right: float, penalties: Penalties) -> bool:
    return (left >= penalties.min_hessian) & (right >= penalties.min_hessian)


def may_reach(
    floor: float,
    left_gradient: int,
    left_hessian: int,
    gradient: int,
    hessian: int,
    penalties: Penalties,
) -> bool:
    """False only if `split_score` is 0 or clearly below `floor`. It needs no division.

    It takes the score with only the L2 penalty, which the others can only lower.
    """
    left, right = float64(left_hessian), float64(hessian - left_hessian)
    left_sum, right_sum = float64(left_gradient), float64(gradient - left_gradient)
    heavy = _are_heavy(left, right, penalties)
    left, right = left + penalties.l2, right + penalties.l2
    bound = left_sum * left_sum * right + right_sum * right_sum * left
    return heavy & (not bound < CLEARLY_BELOW * floor * left * right)


def split_score(
    left_gradient: int, left_hessian: int, gradient: int, hessian: int, penalties: Penalties
) -> float:
    """The two children's scores together, or 0 if either child is too light or out of order."""
    left, right = float64(left_hessian), float64(hessian - left_hessian)
    left_sum, right_sum = float64(left_gradient), float64(gradient - left_gradient)
    score = leaf_score(left_sum, left, penalties) + leaf_score(right_sum, right, penalties)
    rise = leaf_step(right_sum, right, penalties) - leaf_step(left_sum, left, penalties)
    heavy = _are_heavy(left, right, penalties)
    return score if heavy & (rise * penalties.direction >= 0.0) else 0.0


def split_gain(score: float, gradient: int, hessian: int, penalties: Penalties) -> float:
    """What a split adds to its parent's score, or 0 if that is not enough."""
    if score <= 0.0:
        return 0.0
    parent = leaf_score(float64(gradient), float64(hessian), penalties)
    gain = score - parent
    return gain if gain > penalties.min_gain and gain > parent * GAIN_TOLERANCE else 0.0


def scale_penalties(penalties: Penalties, largest: Ints, out: Floats) -> None:
    """Write the penalties for sums of rounded gradients. A child needs a unit of hessian."""
    gradient_scale, hessian_scale = rounding_scales(largest)
    min_hessian = penalties.min_hessian * hessian_scale
    out[0], out[1] = penalties.l1 * gradient_scale, penalties.l2 * hessian_scale
    out[2] = penalties.lowest_step * (gradient_scale / hessian_scale)
    out[3] = penalties.highest_step * (gradient_scale / hessian_scale)
    out[4] = min_hessian if min_hessian > 1.0 else 1.0
    out[GAIN_UNIT] = gradient_scale * gradient_scale / hessian_scale
    out[5] = penalties.min_gain * out[GAIN_UNIT]


def read_penalties(scaled: Floats) -> Penalties:
    return Penalties(scaled[0], scaled[1], scaled[2], scaled[3], scaled[4], scaled[5], 0.0)
