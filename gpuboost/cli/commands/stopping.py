"""Stopping a fit at the end of a round, when a signal asks, with a checkpoint to resume from."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import FrameType

from ...estimators.base import GPUBoostEstimator
from ...estimators.checkpoint import Checkpoint
from ...training.monitor import Round
from ..failures import exit_by_signal, handling
from ..results import say


class SignalCheckpoint(Checkpoint):
    """`annotate` is called on each model before it is saved, so that it can predict from files."""

    def __init__(
        self, path: Path, seconds: float, annotate: Callable[[GPUBoostEstimator], None]
    ) -> None:
        super().__init__(path, seconds)
        self._annotate = annotate
        self._signal: int | None = None

    @contextmanager
    def listening(self) -> Iterator[None]:
        with handling(signal.SIGTERM, self._note), handling(signal.SIGINT, self._note):
            yield

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self._signal == number == signal.SIGINT:  # a second Ctrl-C does not wait
            exit_by_signal(number)
        self._signal = number

    def save(self, report: Round) -> None:
        if report.model is not None:
            model = report.model()
            self._annotate(model)
            super().save(replace(report, model=lambda: model))

    def __call__(self, report: Round) -> None:
        if self._signal is None:
            super().__call__(report)
            return
        self.save(report)
        if report.model is None:
            say("Stopped while choosing the number of rounds. The same command starts that again.")
        else:
            say(
                f"Stopped after round {report.index + 1}. The same command resumes from "
                f"{os.fspath(self.path)}."
            )
        exit_by_signal(self._signal)
