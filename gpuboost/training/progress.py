"""Progress on standard error: a bar on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Mapping
from typing import Any, Self

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 5.0


class Progress:
    def __init__(self, title: str, first: int, n_rounds: int, verbose: int) -> None:
        self._first = first
        self._title, self._n_rounds, self._verbose = title, n_rounds, verbose
        self._bar = None
        if verbose and sys.stderr.isatty():
            self._bar = tqdm(desc=title, initial=first, total=n_rounds, unit="round")
        self._started = self._last_line = time.monotonic()
        self._unwritten = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        if self._bar is not None:
            self._bar.close()
        self._write()

    def show(self, round_index: int, metrics: Mapping[str, float]) -> None:
        if not self._verbose:
            return
        scores = [f"{name} {score:.6g}" for name, score in metrics.items()]
        if self._bar is not None:
            self._bar.set_postfix_str(", ".join(scores), refresh=False)
            self._bar.update()
            return
        done, now = round_index + 1, time.monotonic()
        spent = now - self._started
        left = spent / (done - self._first) * (self._n_rounds - done)
        position = f"{self._title}: round {done}/{self._n_rounds}"
        self._unwritten = ", ".join([position, f"{spent:.1f} s", f"{left:.1f} s left", *scores])
        if self._verbose > 1:
            due = done % self._verbose == 0
        else:
            due = round_index == self._first or now - self._last_line >= SECONDS_BETWEEN_LINES
        if due:
            self._write()

    def _write(self) -> None:
        if self._unwritten:
            print(self._unwritten, file=sys.stderr, flush=True)
        self._unwritten, self._last_line = "", time.monotonic()
