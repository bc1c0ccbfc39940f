"""The search over one column's thresholds, arranged so that it vectorises."""

from ..formulas.gain import split_score
from ..layout import MAX_BINS, Penalties
from ..portable.split import Cut, Histogram, has_missing
from ..scalars import bits_float, float_bits
from ..team import local_ints


def scan_vectorised(histogram: Histogram, penalties: Penalties) -> Cut:
    """Take running sums first, then score every threshold with no branch."""
    sums, start, n_bins = histogram.sums, histogram.start, histogram.n_bins
    gradients, hessians, scores = local_ints(MAX_BINS), local_ints(MAX_BINS), local_ints(MAX_BINS)
    gradient = hessian = 0
    for cell in range(1, n_bins):
        gradient += sums[start + 2 * cell]
        hessian += sums[start + 2 * cell + 1]
        gradients[cell - 1], hessians[cell - 1] = gradient, hessian
    # Repeat the last sums up to a whole number of vectors; a repeat never wins a tie.
    size = (n_bins + 14) & ~15
    for index in range(n_bins - 1, size):
        gradients[index], hessians[index] = gradient, hessian

    best = Cut(0.0, 0, 0, 0)
    for missing_right in range(0 if has_missing(histogram) else 1, 2):
        extra_gradient = 0 if missing_right else sums[start]
        extra_hessian = 0 if missing_right else sums[start + 1]
        top = 0
        for index in range(size):
            gradient, hessian = gradients[index] + extra_gradient, hessians[index] + extra_hessian
            score = split_score(gradient, hessian, histogram.gradient, histogram.hessian, penalties)
            scores[index] = float_bits(score)
            top = max(top, float_bits(score))
        winner = size
        for index in range(size):
            winner = min(winner, index if scores[index] == top else size)
        score, rule = bits_float(top), 2 * (winner + 1) + missing_right
        if score > best.score or (score == best.score and rule < best.rule):
            best = Cut(
                score, rule, gradients[winner] + extra_gradient, hessians[winner] + extra_hessian
            )
    return best
