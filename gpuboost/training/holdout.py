"""Holding out rows, or whole queries, to choose the number of rounds."""

from dataclasses import replace

from ..backend import Array
from ..data.cutting import shuffled_rows
from ..kernels.formulas.random import HOLDOUT
from ..objectives.losses import BINARY, MULTICLASS
from .defaults import plan_folds
from .job import Job

FEWEST_UNITS = 10


def fold_job(job: Job, training: Array, held_out: Array, name: str) -> Job:
    validation = {name: job.training.take(held_out)}
    return replace(job, training=job.training.take(training), validation=validation)


def trial_jobs(job: Job) -> list[Job]:
    """Jobs that each hold out another part of the rows that have weight; none if they are too few.

    Parts are spread evenly over the classes.
    """
    xp, training = job.device.xp, job.training
    weights, queries = training.weights, training.queries
    rows = xp.arange(training.cells.n_rows) if weights is None else xp.flatnonzero(weights)
    units = xp.arange(len(rows))
    if queries is not None:
        units = xp.searchsorted(xp.unique(queries[rows]), queries[rows])
    n_units = int(units.max()) + 1
    if n_units < FEWEST_UNITS:
        return []
    order = shuffled_rows(job.device, n_units, n_units, job.seed, HOLDOUT)
    if job.objective.task in (BINARY, MULTICLASS):
        order = xp.argsort(training.targets[rows].astype("int64") * n_units + order)
    place = xp.empty(n_units, "int64")
    place[order] = xp.arange(n_units)

    n_folds, share = plan_folds(job.parameters, len(rows))
    size = min(max(round(share * n_units), 1), n_units - 1)
    phase = place[units] * size % n_units  # each stretch of `size` phases holds `size` units
    folds = ((phase >= fold * size) & (phase < (fold + 1) * size) for fold in range(n_folds))
    return [fold_job(job, rows[~held], rows[held], "holdout") for held in folds if bool(held.any())]
