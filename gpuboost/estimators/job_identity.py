"""Telling whether a checkpoint is of the fit at hand."""

import hashlib
import json
import warnings
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType

import numpy as np

from ..backend import Array, Device
from ..data.cutting import BLOCK_CELLS, shuffled_rows
from ..data.examples import Examples
from ..data.sums import sum_pairs
from ..kernels.formulas.random import BIN_SAMPLE
from ..objectives.scores import Scores
from ..training.job import Job
from .state import Fitted, plain

_LEFT_OUT = "verbose", "callbacks"  # they do not change the model
_DEEPEST_CALL = 4
TRACE_TOLERANCE = 1e-10  # a loss that uses NumPy's `exp` differs by machine in its last bits


def _described(value: object, depth: int = _DEEPEST_CALL) -> object:
    """A function goes by its code and the values that it reads. Lists may be logs, and do not."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind != "O":
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, _described(value.co_consts, depth)]
    if isinstance(value, tuple):
        return [_described(each, depth) for each in value]
    if depth == 0 or not callable(value):
        return None
    parts: tuple[object, ...]
    if isinstance(value, partial):
        parts = value.func, value.args, tuple(value.keywords.items())
    elif isinstance(value, FunctionType):
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
        named = tuple(map(value.__globals__.get, value.__code__.co_names))
        defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
        parts = (
            value.__code__,
            (*cells, *named, *defaults),
            getattr(value, "higher_is_better", None),
        )
    else:
        owner = getattr(value, "__self__", value)
        own = () if isinstance(owner, type) else tuple(getattr(owner, "__dict__", {}).values())
        parts = (
            getattr(value, "__name__", None),
            getattr(value, "__func__", type(value).__call__),
            own,
        )
    return _described(parts, depth - 1)


def _parameter(value: object) -> object:
    if isinstance(value, (list, tuple)):
        return list(map(_parameter, value))
    return _described(value) if callable(value) else plain(value)


def _loss_trace(job: Job) -> tuple[float, ...]:
    """Sums of a custom loss's derivatives over the rows, at scores near 0 and near the targets."""
    if not job.objective.custom:
        return ()
    device, xp, trace = job.device, job.device.xp, []
    scores = Scores(device, job.training, job.objective, np.zeros(job.objective.n_outputs))
    values, targets = scores.rows.scores, xp.nan_to_num(job.training.targets)
    places = shuffled_rows(device, values.size, values.size, 0, BIN_SAMPLE).reshape(values.shape)
    noise = (2 * places + 1) / values.size - 1
    for base, spread in (0, 1), (0, 8), (targets, targets / 32), (targets, targets):
        values[...] = base + spread * noise
        # The loss may refuse scores that training would never reach.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            for (gradients, hessians), own in zip(scores.derivatives(None), noise + 2, strict=True):
                rising, falling = (xp.where(g > 0, g * own, 0.0) for g in (gradients, -gradients))
                trace += [*sum_pairs(device, rising, falling)[0]]
                trace += [*sum_pairs(device, hessians * own, hessians)[0]]
    return tuple(trace)


def _add_array(digest: "hashlib._Hash", values: Array, device: Device) -> None:
    size = max(BLOCK_CELLS * len(values) // max(values.size, 1), 1)
    for first in range(0, len(values), size):
        block = device.get(values[first : first + size])
        block = np.where(np.isnan(block), np.nan, block) if block.dtype.kind == "f" else block
        digest.update(np.ascontiguousarray(block).data)


def _arrays(rows: Examples) -> list[Array | None]:
    cells, sparsity = rows.cells, rows.cells.sparsity
    bins = [cells.values, sparsity.row_end] if sparsity else [cells.values[:, : cells.n_columns]]
    fields = rows.targets, rows.weights, rows.exposure, rows.margin, rows.queries, rows.subjects
    return [*bins, *(codes for codes, _ in rows.codes), *fields]


class JobIdentity:
    """Functions are read before training can change their state, and rows when first needed."""

    def __init__(self, job: Job) -> None:
        self._job, self.loss_trace = job, _loss_trace(job)
        self._parameters = {
            name: _parameter(value)
            for name, value in vars(job.settings).items()
            if name not in _LEFT_OUT
        }

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the parameters and every byte of the bins, targets, weights and the like."""
        job, schema, objective = self._job, self._job.schema, self._job.objective
        arrays = [
            each for rows in (job.observed, *job.validation.values()) for each in _arrays(rows)
        ]
        facts = [
            self._parameters,
            [
                job.seed,
                objective.name,
                bool(objective.custom),
                objective.settings,
                objective.quantiles,
            ],
            job.initial and job.initial.model.fingerprint(),
            [schema.column_digest(at) for at in schema.special],
            [None if each is None else each.shape for each in arrays],
        ]
        digest = hashlib.sha256(json.dumps(facts).encode() + schema.cuts.values.tobytes())
        for values in arrays:
            if values is not None:
                _add_array(digest, values, job.device)
        return digest.hexdigest()

    def matches(self, saved: Fitted) -> bool:
        return (
            saved.job_digest == self.digest
            and len(saved.loss_trace) == len(self.loss_trace)
            and np.allclose(saved.loss_trace, self.loss_trace, TRACE_TOLERANCE, 0)
        )
