"""Rows that belong together: those of a given group, copies, and near copies.

Each row's *subject* is the number of the first row that it belongs with, among those of all peers.
"""

import math
from typing import Any

import numpy as np

from ..arrays import to_host
from ..backend import Array, Device
from ..errors import DataError
from ..kernels.formulas.random import HOLDOUT
from .cutting import shuffled_rows
from .examples import Examples
from .numbering import Numbering
from .targets import read_labels

SAMPLE_ROWS = 1 << 15
MOST_COLUMNS = 64  # the most varied, which are searched
N_TRIALS, MOST_CHECKS = 200, 16
FEWEST_TWINS = 30
TWINS_SPREAD = 0.15  # at most, of their targets, over that of any two rows
REPEATED_SHARE = 0.1  # of the rows, that must repeat an earlier one
CHANCE = 0.01  # at most, that a row would have a twin if the columns were independent
FEWEST_SUBJECTS = 100  # fewer are more likely the cells of a table that new rows fall into too
_MULTIPLIER = 0x2545F4914F6CDD1D


def first_rows(keys: np.ndarray, numbering: Numbering, device: Device) -> Array:
    """The subjects of rows that belong together when their keys are equal."""
    import pandas

    places, distinct = pandas.factorize(keys)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1))
    if numbering.numbers is not None:
        own = pandas.Series(device.get(numbering.numbers)[firsts], distinct)
        pooled = pandas.concat([each for each in device.peers.gather(own) if len(each)])
        firsts = pooled.groupby(level=0, sort=False).min()[distinct].to_numpy()
    return device.put(firsts[places].astype(np.int64))


def read_groups(groups: Any, numbering: Numbering, n_rows: int, device: Device) -> Array:
    subjects = first_rows(to_host(read_labels(groups, n_rows, device, "groups")), numbering, device)
    if not device.peers.total(subjects.sum()):
        raise DataError(
            "{argument} holds only one group, so none can be held out.", argument="groups"
        )
    return subjects


def _keys(columns: list[Array]) -> Array:
    keys = columns[0].astype("int64")
    for column in columns[1:]:
        keys = (keys ^ (keys >> 29)) * _MULTIPLIER + column
    return keys


def _eighths(odds: float) -> int:
    """Of a bit, as a whole number, so that every machine finds the same."""
    top, bottom = odds.as_integer_ratio()
    return (top**8 // bottom**8).bit_length() - 1


def _twins(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row whose key an earlier one has, and the first that has it."""
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    rows = np.flatnonzero(firsts[places] != np.arange(len(keys)))
    return rows, firsts[places[rows]]


def _share_targets(
    targets: np.ndarray, twins: tuple[np.ndarray, np.ndarray], are_classes: bool
) -> bool:
    """Only then can trees learn a row's noise from its twin."""

    def spread(rows: np.ndarray, others: np.ndarray) -> float:
        gaps = abs(targets[:, rows] - targets[:, others])
        return math.fsum((gaps > 0 if are_classes else gaps).ravel().tolist())

    strangers = np.random.RandomState(0).randint(targets.shape[1], size=len(twins[0]))
    return spread(*twins) < TWINS_SPREAD * spread(twins[0], strangers)


def _steady_columns(
    sample: np.ndarray, targets: np.ndarray, are_classes: bool, n_rows: int
) -> list[int]:
    """Columns in which many rows are equal that would not be by chance, most varied first.

    Random sets of columns are tried, each just varied enough that twins are rare by chance. The
    twins of a set that lies among a subject's steady columns show which the others are.
    """
    size = sample.shape[1]
    counts = (np.unique(column, return_counts=True)[1].tolist() for column in sample)
    bits = np.array([_eighths(size * size / sum(count * count for count in own)) for own in counts])
    varied = [at for at in np.argsort(-bits, kind="stable")[:MOST_COLUMNS].tolist() if bits[at]]
    wanted = max(REPEATED_SHARE * size * size / n_rows, FEWEST_TWINS)
    for_trial, for_table = _eighths(size * size / wanted), _eighths(n_rows / CHANCE)
    best, most, n_checked, rng = [], wanted, 0, np.random.RandomState(0)
    for trial in range(N_TRIALS if bits[varied].sum() >= for_table else 0):
        tried = rng.permutation(varied).tolist() if trial else varied
        tried = tried[: 1 + np.searchsorted(bits[tried].cumsum(), for_trial)] if trial else tried
        keys = _keys([sample[at] for at in tried])
        if np.count_nonzero(np.diff(np.sort(keys)) == 0) < wanted:
            continue
        rows, earlier = _twins(keys)
        steady = [at for at in varied if np.mean(sample[at, rows] == sample[at, earlier]) > 0.75]
        if bits[steady].sum() >= for_table:
            twins = _twins(_keys([sample[at] for at in steady]))
            if most <= len(twins[0]) <= size - FEWEST_SUBJECTS and _share_targets(
                targets, twins, are_classes
            ):
                best, most = steady, len(twins[0])
        if (n_checked := n_checked + 1) == MOST_CHECKS:
            break
    return best[: 1 + np.searchsorted(bits[best].cumsum(), _eighths(2.0**64))]


def find_subjects(rows: Examples, are_classes: bool, device: Device) -> Array | None:
    """Untold, from the bins of a sample. None if the rows seem to have nothing in common."""
    cells, numbering, xp = rows.cells, rows.numbering, device.xp
    if cells.sparsity is None:
        columns = [cells.values[:, at] for at in range(cells.n_columns)]
    else:  # only whole rows are compared, by the bytes of a hash
        places = cells.values.astype("int64")
        totals = xp.concatenate([xp.zeros(1, "int64"), _keys([places] * 3).cumsum()])
        keys = totals[cells.sparsity.row_end] - totals[cells.sparsity.row_begin]
        columns = [(keys >> (8 * part)) & 255 for part in range(1, 8)]
    columns += [codes for codes, _ in rows.codes]
    size = min(numbering.total, SAMPLE_ROWS)
    picked = numbering.local(
        xp.sort(shuffled_rows(device, size, numbering.total, 0, HOLDOUT)), device
    )
    step = max(len(columns) // (4 * MOST_COLUMNS), 1)
    columns = columns[::-step][::-1]
    own = (
        device.get(picked if numbering.numbers is None else numbering.numbers[picked]),
        np.array([device.get(column[picked]) for column in columns], np.int32),
        np.nan_to_num(np.atleast_2d(device.get(np.take(rows.targets, picked, axis=-1)))),
    )
    numbers, *parts = (
        np.concatenate(each, -1) for each in zip(*device.peers.gather(own), strict=True)
    )
    sample, targets = (np.take(part, np.argsort(numbers), axis=1) for part in parts)
    steady = _steady_columns(sample, targets, are_classes, numbering.total)
    if not steady:
        return None
    return first_rows(device.get(_keys([columns[at] for at in steady])), numbering, device)
