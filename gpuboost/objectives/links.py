"""Links: how a raw score stands for a mean or a probability."""

from collections.abc import Callable
from typing import NamedTuple

from ..elementary import log
from ..kernels.formulas import losses
from ..kernels.linking import Function

SMALLEST_SHARE = 1e-12
SMALLEST_MEAN = 1e-100


class Link(NamedTuple):
    inverse: str  # "identity", "exponential", "sigmoid" or "softmax", which exports write
    formula: Function  # for kernels: from a score to a mean, or to a classifier's log odds
    score_for: Callable[[float], float]  # a mean
    neutral: float  # the mean at a score of 0
    wording: str | None = None  # of a score, for an axis; {} is the output's name
    scale: float = 1.0  # of a score, before the inverse

    @property
    def is_joint(self) -> bool:
        """Whether each output's prediction depends on every output's score."""
        return self.inverse == "softmax"


def _log_odds(share: float) -> float:
    return log(max(share, SMALLEST_SHARE)) - log(max(1.0 - share, SMALLEST_SHARE))


IDENTITY = Link("identity", losses.unlinked, float, 0.0)
LOG = Link(
    "exponential",
    losses.exponentiated,
    lambda mean: log(max(mean, SMALLEST_MEAN)),
    1.0,
    "log of the prediction",
)
LOG_ODDS = Link("sigmoid", losses.unlinked, _log_odds, 0.5, "log odds of {}")
HALF_LOG_ODDS = Link(
    "sigmoid",
    losses.doubled,
    lambda share: _log_odds(share) / 2,
    0.5,
    "half the log odds of {}",
    2.0,
)
SOFTMAX = Link("softmax", losses.unlinked, lambda share: log(max(share, SMALLEST_SHARE)), 0.0)
