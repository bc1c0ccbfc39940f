"""Holding out rows, or whole subjects or queries, to choose the number of rounds."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..backend import Array
from ..data.cutting import shuffled_rows
from ..data.weights import class_totals
from ..kernels.formulas.random import HOLDOUT
from ..kernels.peers import SUM
from .defaults import plan_folds
from .job import Job

FEWEST_UNITS = 10
MOST_UNITS_TO_STRATIFY = 1 << 20  # above this, chance alone spreads the classes well enough


def fold_job(job: Job, training: Array, held_out: Array, name: str) -> Job:
    validation = {name: job.observed.take(held_out, job.device)}
    return replace(job, training=job.training.take(training, job.device), validation=validation)


def _units(job: Job, rows: Array) -> tuple[Array | None, int]:
    """What is held out whole, numbered for each of these rows; None if they are those numbers."""
    device, xp, training = job.device, job.device.xp, job.training
    keys = training.queries if training.subjects is None else training.subjects
    if keys is None:
        numbering = training.numbering.subset(rows, device)
        return numbering.numbers, numbering.total
    distinct = xp.unique(keys[rows])
    if device.peers.size > 1:
        distinct = device.put(np.unique(np.concatenate(device.peers.gather(device.get(distinct)))))
    return xp.searchsorted(distinct, keys[rows]), len(distinct)


def _spread_places(job: Job, rows: Array, units: Array | None, n_units: int) -> Array:
    """A shuffled place for every unit, class by class. A unit's class is its rows' mean one."""
    device, xp = job.device, job.device.xp
    order = shuffled_rows(device, n_units, n_units, job.seed, HOLDOUT)
    if job.objective.one_class_each:
        classes = job.training.targets[rows]
        if units is not None:
            sums = (
                xp.stack([xp.bincount(units, w, n_units) for w in (classes, None)])
                if len(rows)
                else xp.zeros((2, n_units))
            )
            sums = sums.astype("int64")
            device.peers.combine(sums, SUM)
            classes = (2 * sums[0] + sums[1]) // (2 * sums[1])
        order = xp.argsort(classes.astype("int64") * n_units + order)
    place = xp.empty(n_units, "int64")
    place[order] = xp.arange(n_units)
    return place


def _folds(job: Job, rows: Array, n_rows: int) -> Iterator[Array]:
    """For each part, which of these rows it holds."""
    (units, n_units), device = _units(job, rows), job.device
    if n_rows < FEWEST_UNITS or n_units < (FEWEST_UNITS if job.training.subjects is None else 2):
        return
    n_folds, share = plan_folds(job.settings, n_rows, n_units)
    size = min(max(round(share * n_units), 1), n_units - 1)
    if job.settings.holdout == "last":
        yield (device.xp.arange(n_units) if units is None else units) >= n_units - size
        return
    if n_units > MOST_UNITS_TO_STRATIFY:
        phase = shuffled_rows(device, len(rows), n_units, job.seed, HOLDOUT, units)
    else:
        place = _spread_places(job, rows, units, n_units)
        phase = (place if units is None else place[units]) * size % n_units
    for fold in range(n_folds):  # each stretch of `size` phases holds `size` units
        yield (phase >= fold * size) & (phase < (fold + 1) * size)


def trial_jobs(job: Job) -> list[Job]:
    """Jobs that each hold out another part of the rows that have weight; none if they are few."""
    device, xp, training = job.device, job.device.xp, job.training
    weights, trials = training.weights, []
    rows = xp.arange(training.cells.n_rows) if weights is None else xp.flatnonzero(weights)
    n_rows = device.peers.total(len(rows))
    for held in _folds(job, rows, n_rows):
        if weights is not None:  # a row that outweighs a whole part would choose the rounds alone
            share = plan_folds(job.settings, n_rows, n_rows)[1]
            held &= weights[rows] <= max(share * n_rows, FEWEST_UNITS)
        if job.objective.one_class_each:  # and so would one of a class that the rest lack
            classes, n_classes = training.targets[rows], job.objective.n_predicted
            is_known = class_totals(classes, xp.where(held, 0.0, 1.0), n_classes, device) > 0
            held &= device.put(is_known)[classes.astype("int64")]
        if device.peers.total(held.sum()):
            trials.append(fold_job(job, rows[~held], rows[held], "holdout"))
    return trials
