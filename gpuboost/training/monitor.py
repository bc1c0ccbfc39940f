"""Watching validation metrics, and deciding when to stop."""

import math
from collections.abc import Mapping

from .progress import Progress
from .scores import Evaluation

History = dict[str, dict[str, list[float]]]


class Monitor:
    """The last metric of the last set decides. Of equal rounds, the first is the best."""

    def __init__(
        self, evaluations: Mapping[str, Evaluation], patience: int | None, progress: Progress
    ) -> None:
        self._evaluations, self._patience, self._progress = evaluations, patience, progress
        self.history: History = {name: {} for name in evaluations}
        self.best_round, self.best_score = 0, math.inf

    def should_stop(self, round_index: int) -> bool:
        latest = {}
        for name, evaluation in self._evaluations.items():
            for metric, score in evaluation.measure().items():
                self.history[name].setdefault(metric, []).append(score)
                latest[f"{name}-{metric}"] = score
        self._progress.show(round_index, latest)
        score = next(reversed(latest.values()), math.inf)
        if self._patience is None or score < self.best_score:
            self.best_round, self.best_score = round_index, score
        return self._patience is not None and round_index - self.best_round >= self._patience
