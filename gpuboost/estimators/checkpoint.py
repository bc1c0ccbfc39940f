"""Saving a fit as it goes, so that running it again picks up where it stopped."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..errors import UsageError
from ..kernels.files import remove_dead_drafts
from ..model.file import Path, blaming, check_model_name
from ..model.validation import require
from ..training.job import Job
from ..training.monitor import Round
from .job_identity import JobIdentity
from .state import Fitted, read_state


class Checkpoint:
    """A callback that saves the fit to `path` every so many `seconds`, or every so many `rounds`.

    If the file is there when `fit` starts, the fit resumes from it and ends in the same model as
    if it had never stopped. The file is an ordinary model file, and is replaced atomically.
    A save that fails draws a warning, and training goes on.
    """

    def __init__(self, path: Path, seconds: float = 60.0, rounds: int | None = None) -> None:
        if not seconds >= 0 or not (rounds is None or rounds >= 1):
            raise ValueError("Checkpoint needs seconds of 0 or more, and rounds of 1 or more.")
        check_model_name(path)
        self.path, self.seconds, self.rounds = path, seconds, rounds
        self._last_saved, self._has_failed = 0.0, False
        self._identity: JobIdentity | None = None

    def __repr__(self) -> str:
        return f"Checkpoint({os.fspath(self.path)!r})"

    def read(self) -> Fitted | None:
        return read_state(self.path) if os.path.exists(os.path.expanduser(self.path)) else None

    @contextmanager
    def watching(self, job: Job, saved: Fitted | None) -> Iterator[None]:
        """Refuse a file from another job, and a place that cannot be written, before any work."""
        identity = JobIdentity(job)
        if saved and not identity.matches(saved):
            raise UsageError(
                "{path} is not a checkpoint of this fit: its data or settings differ. Delete it, "
                "or give another {checkpoint}.",
                path=os.fspath(self.path),
                checkpoint="path to Checkpoint",
            )
        if saved:
            with blaming(self.path):
                _check_resumable(saved, job)
        if not os.access(os.path.dirname(os.path.abspath(os.path.expanduser(self.path))), os.W_OK):
            raise OSError(f"The folder of the checkpoint {os.fspath(self.path)} cannot be written.")
        remove_dead_drafts(self.path)
        self._last_saved, self._has_failed, self._identity = time.monotonic(), False, identity
        try:
            yield
        finally:
            self._identity = None  # it holds the table

    def __call__(self, report: Round) -> None:
        if self.rounds:
            due = (report.index + 1) % self.rounds == 0
        else:
            due = time.monotonic() - self._last_saved >= self.seconds
        if not due:
            return
        try:
            self.save(report)
        except (OSError, ValueError) as error:
            if not self._has_failed:
                warnings.warn(
                    f"Training goes on, but the checkpoint {os.fspath(self.path)} could not be "
                    f"written: {error}",
                    stacklevel=2,
                )
            self._last_saved, self._has_failed = time.monotonic(), True

    def save(self, report: Round) -> None:
        if report.model is not None:
            estimator = report.model()
            if identity := self._identity:
                marks = {"job_digest": identity.digest, "loss_trace": identity.loss_trace}
                estimator._fitted = estimator._fitted._replace(**marks)
            estimator.save_model(self.path)
            self._last_saved, self._has_failed = time.monotonic(), False


def _check_resumable(saved: Fitted, job: Job) -> None:
    """The digest says which job a file claims to be of. Its trees then walk that job's rows."""
    model, settings = saved.model, job.settings
    found = model.objective, model.n_outputs, model.forest.width, model.n_parallel
    width = settings.leaf_width(job.objective.n_outputs)
    wanted = job.objective.name, job.objective.n_outputs, width, settings.num_parallel_tree
    same_bins = job.schema.bins_like(replace(model.schema, names=job.schema.names))
    require(found == wanted and same_bins, "its trees are of another fit")
    if not saved.planned:  # after a trial, the history is partly the trial's
        n_added = model.n_rounds - (job.initial.model.n_rounds if job.initial else 0)
        lengths = {len(each) for metrics in saved.history.values() for each in metrics.values()}
        require(lengths <= {n_added}, "its metrics do not match its rounds")
