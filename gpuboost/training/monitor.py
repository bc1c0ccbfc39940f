"""Watching validation metrics, and deciding when to stop."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .job import History
from .session import OUT_OF_BAG

TIE = 0.001


@dataclass(frozen=True)
class Round:
    """What a callback is told after a round."""

    index: int
    metrics: dict[tuple[str, str], float]  # by set and metric
    is_trial: bool  # the number of rounds is being chosen on held-out rows
    model: Callable[[], Any] | None  # gives a fitted estimator; None while several folds run


class Monitor:
    """The last metric of the last set decides, and of equal rounds the first is the best.

    With a `tie_breaker`, that loss decides among the rounds within `TIE` of the best score.
    """

    def __init__(
        self,
        first_round: int,
        patience: int | None,
        higher_is_better: bool,
        tie_breaker: str | None,
    ) -> None:
        self._patience, self._sign = patience, -1.0 if higher_is_better else 1.0
        self._tie_breaker, self._tie = tie_breaker, TIE if tie_breaker else 0.0
        self.history: History = {}
        self.n_done = self.n_kept = first_round
        self._best_score = math.inf
        self._kept: tuple[float, float] | None = None  # the kept round's score and loss

    def add(self, metrics: dict[tuple[str, str], float]) -> None:
        for (name, label), score in metrics.items():
            self.history.setdefault(name, {}).setdefault(label, []).append(score)
        score = self._sign * next(reversed(metrics.values()), 0.0)
        if self._patience and math.isnan(score):
            raise ValueError(f"Early stopping cannot go by a metric that is NaN: {metrics}.")
        self.n_done += 1
        *_, loss = 0.0, *(v for (_, label), v in metrics.items() if label == self._tie_breaker)
        self._best_score = min(self._best_score, score)
        if (
            self._patience is None
            or self._kept is None
            or score < self._kept[0] - self._tie
            or (score <= self._best_score + self._tie and loss < self._kept[1])
        ):
            self.n_kept, self._kept = self.n_done, (score, loss)

    def catch_up(self, history: History, n_done: int) -> None:
        """Go through the rounds that a checkpoint holds."""
        if self._patience is None:
            self.history, self.n_done, self.n_kept = copy.deepcopy(history), n_done, n_done
            return
        keys = [(name, label) for name, scores in history.items() for label in scores]
        keys.sort(key=lambda key: key != OUT_OF_BAG)
        for index in range(n_done - self.n_done):
            self.add({(name, label): history[name][label][index] for name, label in keys})

    @property
    def is_out_of_patience(self) -> bool:
        return self._patience is not None and self.n_done - self.n_kept >= self._patience
