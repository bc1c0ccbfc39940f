"""Holding out rows, or whole queries, to choose the number of rounds."""

from dataclasses import replace

from ..backend import Array
from ..data.cutting import shuffled_rows
from ..data.numbering import Numbering
from ..kernels.formulas.random import HOLDOUT
from ..kernels.peers import SUM
from .defaults import plan_folds
from .job import Job

FEWEST_UNITS = 10
MOST_ROWS_TO_STRATIFY = 1 << 20  # above this, chance alone spreads the classes well enough


def fold_job(job: Job, training: Array, held_out: Array, name: str) -> Job:
    validation = {name: job.observed.take(held_out, job.device)}
    return replace(job, training=job.training.take(training, job.device), validation=validation)


def _spread_places(job: Job, rows: Array, numbering: Numbering, n_units: int) -> Array:
    """A shuffled place for every unit, class by class."""
    device, xp = job.device, job.device.xp
    order = shuffled_rows(device, n_units, n_units, job.seed, HOLDOUT)
    if job.objective.one_class_each:
        classes = job.training.targets[rows].astype("int64")
        if numbering.numbers is not None:
            own, classes = classes, xp.zeros(n_units, "int64")
            classes[numbering.numbers] = own
            device.peers.combine(classes, SUM)
        order = xp.argsort(classes * n_units + order)
    place = xp.empty(n_units, "int64")
    place[order] = xp.arange(n_units)
    return place


def trial_jobs(job: Job) -> list[Job]:
    """Jobs that each hold out another part of the rows that have weight; none if they are few."""
    device, xp, training = job.device, job.device.xp, job.training
    weights, queries = training.weights, training.queries
    rows = xp.arange(training.cells.n_rows) if weights is None else xp.flatnonzero(weights)
    numbering = training.numbering.subset(rows, device)
    n_units, units = numbering.total, numbering.numbers
    if queries is not None:
        units = xp.searchsorted(xp.unique(queries[rows]), queries[rows])
        n_units = int(units.max()) + 1
    if n_units < FEWEST_UNITS:
        return []
    n_folds, share = plan_folds(job.settings, numbering.total)
    size = min(max(round(share * n_units), 1), n_units - 1)
    if n_units > MOST_ROWS_TO_STRATIFY:
        phase = shuffled_rows(device, len(rows), n_units, job.seed, HOLDOUT, units)
    else:
        place = _spread_places(job, rows, numbering, n_units)
        phase = (place if units is None else place[units]) * size % n_units
    # Each stretch of `size` phases holds `size` units.
    folds = ((phase >= fold * size) & (phase < (fold + 1) * size) for fold in range(n_folds))
    if weights is not None:  # a row that outweighs a whole part would choose the rounds alone
        is_light = weights[rows] <= max(share * numbering.total, FEWEST_UNITS)
        folds = (held & is_light for held in folds)
    return [
        fold_job(job, rows[~held], rows[held], "holdout")
        for held in folds
        if device.peers.total(held.sum())
    ]
