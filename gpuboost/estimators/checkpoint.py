"""Saving a fit as it goes, so that running it again picks up where it stopped."""

import hashlib
import json
import os
import time
from dataclasses import replace
from typing import Any

from ..data.sums import sum_pairs
from ..kernels.portable.sums import checksum_cells
from ..model.file import Path, blaming, check_model_name
from ..model.validation import require
from ..objectives.start import weights_of
from ..training.booster import leaf_width
from ..training.job import Job
from ..training.monitor import Round
from .state import Fitted, plain, read_state

# These change where and how a fit runs, but not its model.
_INCIDENTAL = ("device", "n_jobs", "verbose", "callbacks")


class Checkpoint:
    """A callback that saves the fit to `path` every so many `seconds`, or every so many `rounds`.

    If the file is there when `fit` starts, the fit resumes from it and ends in the same model as
    if it had never stopped. The file is an ordinary model file, and is replaced atomically.
    """

    def __init__(self, path: Path, seconds: float = 60.0, rounds: int | None = None) -> None:
        if not seconds >= 0 or not (rounds is None or rounds >= 1):
            raise ValueError("Checkpoint needs seconds of 0 or more, and rounds of 1 or more.")
        check_model_name(path)
        self.path, self.seconds, self.rounds = path, seconds, rounds
        self._last_saved, self._job_digest = 0.0, ""

    def __repr__(self) -> str:
        return f"Checkpoint({os.fspath(self.path)!r})"

    def read(self) -> Fitted | None:
        return read_state(self.path) if os.path.exists(self.path) else None

    def start(self, job: Job, saved: Fitted | None) -> None:
        """Refuse a file from another job, and a place that cannot be written, before any work."""
        self._last_saved, self._job_digest = time.monotonic(), _digest(job)
        if saved and saved.job_digest != self._job_digest:
            raise ValueError(
                f"{os.fspath(self.path)} is not a checkpoint of this fit: its data or parameters "
                "differ. Delete it, or give Checkpoint another path."
            )
        if saved:
            with blaming(self.path):
                _check_resumable(saved, job)
        if not os.access(os.path.dirname(os.path.abspath(self.path)), os.W_OK):
            raise OSError(f"The folder of the checkpoint {os.fspath(self.path)} cannot be written.")

    def __call__(self, report: Round) -> None:
        if self.rounds:
            due = (report.index + 1) % self.rounds == 0
        else:
            due = time.monotonic() - self._last_saved >= self.seconds
        if due:
            self.save(report)

    def save(self, report: Round) -> None:
        if report.model is not None:
            estimator = report.model()
            estimator._fitted = estimator._fitted._replace(job_digest=self._job_digest)
            estimator.save_model(self.path)
            self._last_saved = time.monotonic()


def _check_resumable(saved: Fitted, job: Job) -> None:
    """The digest says which job a file claims to be of. Its trees then walk that job's rows."""
    model, parameters = saved.model, job.parameters
    found = model.objective, model.n_outputs, model.forest.width, model.n_parallel
    width = leaf_width(parameters, job.n_outputs)
    wanted = job.objective.name, job.n_outputs, width, parameters.num_parallel_tree
    same_bins = replace(model.schema, names=job.schema.names).bins_like(job.schema)
    require(found == wanted and same_bins, "its trees are of another fit")
    if not saved.planned:  # after a trial, the history is partly the trial's
        n_added = model.n_rounds - (job.initial.model.n_rounds if job.initial else 0)
        lengths = {len(each) for metrics in saved.history.values() for each in metrics.values()}
        require(lengths <= {n_added}, "its metrics do not match its rounds")


def _described(value: Any) -> Any:
    """A parameter as JSON. A function goes by its code and the constants in it."""
    if isinstance(value, (list, tuple)):
        return list(map(_described, value))
    code = getattr(getattr(value, "function", value), "__code__", None)
    if code is None:
        return plain(value)
    return [
        code.co_code.hex(),
        code.co_names,
        [c for c in code.co_consts if isinstance(c, (int, float, str))],
    ]


def _digest(job: Job) -> str:
    """Of the parameters, the cuts, and checksums of the bins, targets and weights."""
    facts: list[Any] = [
        {k: _described(v) for k, v in vars(job.parameters).items() if k not in _INCIDENTAL},
        job.initial and job.initial.model.fingerprint(),
        [job.schema.column_digest(at) for at in job.schema.special],
    ]
    xp = job.device.xp
    for rows in (job.training, *job.validation.values()):
        cells, arrays = rows.cells, [codes for codes, _ in rows.codes]
        if cells.sparsity is None:
            total = xp.zeros(1, "int64")
            job.device.over_items(checksum_cells, cells.n_rows, cells, total, cost=cells.n_columns)
            facts.append(int(total[0]))
        else:
            arrays += cells.values, cells.sparsity.row_end
        arrays += (
            rows.targets,
            weights_of(job.device, rows),
            rows.exposure,
            rows.margin,
            rows.queries,
        )
        for values in arrays:
            if values is not None:
                flat = xp.nan_to_num(values.ravel().astype("float64"))
                facts.append(sum_pairs(job.device, flat, flat * xp.arange(flat.size)))
    return hashlib.sha256(json.dumps(facts).encode() + job.schema.cuts.values.tobytes()).hexdigest()
