"""Statistics for columns of many levels, from a fit's own training rows.

A level's statistic is the shrunk mean of a *signal* over its rows. Most signals are residuals at
the starting score, so an unseen level's 0 is neutral under any loss. A training row gets the
statistic of the other folds, and so never sees its own target, or those of its subject.
"""

from collections.abc import Iterator

import numpy as np

from ..backend import Array, Device
from ..columns.base import MISSING_CODE
from ..data.binning import bin_block, widened
from ..data.cutting import CutFinder
from ..data.examples import Examples
from ..data.sums import PairSums, sum_pairs
from ..kernels.layout import CLOCK_SIZE, MISSING_BIN, OUTPUT, Loss
from ..kernels.portable.statistics import GROUPS_PER_LEVEL, N_FOLDS, assign_groups, leave_groups_out
from ..model.cuts import Cuts
from ..model.schema import NO_STATISTICS, OF_COLUMN, OF_HALF, Statistics
from ..objectives.scores import Scores
from .job import Job

SMOOTHING_ROWS = 10.0
MOST_OUTPUTS = 64  # with more classes, half as many are of the commonest, and the rest of halves
MOST_USUAL, COLUMNS_TRIED = 2, 32
FEWEST_BINS = 16
USUAL_SHARE = 0.25  # of a column's variance, that levels must predict in other folds

Signal = tuple[Array, Array, float]  # each row's weighted opposite, its weight, and the smoothing


def _groups(job: Job, codes: Array, seed: int) -> Array:
    """Each row's level and fold. For rows in time order, folds are blocks."""
    device, rows = job.device, job.training
    (total, numbers), n_rows = rows.numbering, rows.cells.n_rows
    if job.settings.holdout == "last" and rows.subjects is None:
        blocks = (device.xp.arange(n_rows) if numbers is None else numbers) * N_FOLDS // total
        return (codes * GROUPS_PER_LEVEL + blocks).astype("int32")
    groups, keys = (
        device.xp.empty(n_rows, "int32"),
        numbers if rows.subjects is None else rows.subjects,
    )
    device.over_items(assign_groups, n_rows, codes, n_rows, keys, seed, groups)
    return groups


def _means(device: Device, signal: Signal, groups: Array, n_codes: int) -> Array:
    """For each group, over the other groups of its level."""
    n_groups = n_codes * GROUPS_PER_LEVEL
    sums, values = PairSums(device, *signal[:2], groups, n_groups), device.xp.empty(n_groups)
    sums.launch()
    arguments = sums.limbs, sums.pairs.largest, n_groups, signal[2], values
    device.over_items(leave_groups_out, n_groups, *arguments, cost=10)
    return values


def _centred(device: Device, values: Array, weights: Array, smoothing: float) -> Signal:
    [(total, size)] = sum_pairs(device, values * weights, weights)
    return (total / (size or 1.0) - values) * weights, weights, smoothing


def _of_column(job: Job, position: int) -> Signal:
    """Its bins, which are like ranks."""
    bins = job.training.cells.values[:, position]
    weights = job.training.weights_or_ones(job.device) * (bins != MISSING_BIN)
    return _centred(job.device, bins.astype("float64"), weights, 0.5)


def _usual_columns(job: Job, groups: list[Array]) -> list[int]:
    """Numeric columns that levels predict. Trees can then set a value beside its level's usual."""
    device, schema, shares = job.device, job.schema, dict[int, float]()
    numeric = [at for at in range(schema.n_columns) if at not in schema.special]
    for at in [at for at in numeric if schema.cuts.counts[at] >= FEWEST_BINS][:COLUMNS_TRIED]:
        signal = _of_column(job, at)
        gaps = signal[0] / device.xp.where(signal[1] > 0, signal[1], 1.0)
        for own, (_, n_codes) in zip(groups, job.training.codes, strict=True):
            errors = gaps + _means(device, signal, own, n_codes)[own]
            [(left, whole)] = sum_pairs(device, errors * errors * signal[1], gaps * signal[0])
            if USUAL_SHARE < (share := 1 - left / whole if whole else 0.0) < 0.95:
                shares[at] = max(shares.get(at, 0.0), share)
    return sorted(sorted(shares, key=lambda at: -shares[at])[:MOST_USUAL])


def _topics(job: Job, start: np.ndarray, groups: list[Array]) -> list[int]:
    """What the statistics are of, numbered as in `Statistics`."""
    has_halves = job.objective.one_class_each and len(start) > MOST_OUTPUTS
    n_own = MOST_OUTPUTS // 2 if has_halves else MOST_OUTPUTS
    topics = sorted(np.argsort(-start, kind="stable")[:n_own].tolist())
    topics += range(OF_HALF, OF_HALF + MOST_OUTPUTS - n_own)
    if job.settings.n_estimators is None:
        topics += [OF_COLUMN + at for at in _usual_columns(job, groups)]
    return topics


def _signals(job: Job, start: np.ndarray, topics: list[int]) -> Iterator[Signal]:
    device, rows = job.device, job.training
    scores, clock = Scores(device, rows, job.objective, start), device.xp.zeros(CLOCK_SIZE, "int64")
    scores.prepare()
    pairs = scores.empty_pairs()
    for topic in topics:
        if topic >= OF_COLUMN:
            yield _of_column(job, topic - OF_COLUMN)
        elif topic >= OF_HALF:  # some dozens of these tell any two classes apart
            half = device.put(np.random.RandomState(topic).permutation(len(start)) % 2 * 1.0)
            yield _centred(
                device, half[rows.targets.astype("int64")], rows.weights_or_ones(device), 1.0
            )
        else:
            clock[OUTPUT] = topic
            scores.find_gradients(Loss(scores.rows, rows.weights, False, clock), pairs)
            yield pairs.first, pairs.second, SMOOTHING_ROWS


def learn_statistics(job: Job, start: np.ndarray, seed: int) -> tuple[Statistics, Examples]:
    """The statistics for new rows, and the training rows with their own added."""
    device, training = job.device, job.training
    if not training.codes:
        return NO_STATISTICS, training
    groups = [_groups(job, codes, seed) for codes, _ in training.codes]
    topics = _topics(job, start, groups)
    cells = widened(training.cells, len(topics) * len(groups), device)
    finder = CutFinder(device, training.numbering, training.weights, job.settings.max_bin)
    tables: list[np.ndarray] = []
    cuts: list[Cuts] = []
    for signal in _signals(job, start, topics):  # in the order of `by_statistic`
        for own_groups, (_, n_codes) in zip(groups, training.codes, strict=True):
            values = _means(device, signal, own_groups, n_codes)
            values.reshape(n_codes, -1)[MISSING_CODE] = np.nan
            own = values[own_groups]
            cuts.append(finder.cut(finder.pooled(own[finder.rows][None])))
            bin_block(
                device, own[:, None], cuts[-1], cells, (0, training.cells.n_columns + len(tables))
            )
            tables.append(device.get(values[N_FOLDS::GROUPS_PER_LEVEL]))
    return Statistics(topics, tables, Cuts.join(cuts)), training._replace(cells=cells)
