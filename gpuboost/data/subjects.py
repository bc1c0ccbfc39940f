"""Rows that belong together: those of a given group, copies, and near copies.

Each row's *subject* is the number of the first row that it belongs with, among those of all peers.
"""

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
N_TRIALS = 40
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


def _twins(columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each row that equals an earlier one in these columns, and that one."""
    keys = _keys(columns)
    order = np.argsort(keys, kind="stable")
    at = np.flatnonzero(np.diff(keys[order]) == 0)
    return order[at + 1], order[at]


def _steady_columns(sample: np.ndarray, n_rows: int) -> list[int]:
    """Columns in which many rows are equal that would not be by chance, most varied first.

    Random sets of columns are tried, each just varied enough that twins are rare by chance. The
    twins of a set that lies among a subject's steady columns show which the others are.
    """
    size = sample.shape[1]
    counts = [np.unique(column, return_counts=True)[1].tolist() for column in sample]
    # In whole eighths of a bit, so that sums are exact: how unlikely two rows are to be equal.
    bits = np.array(
        [((size * size) ** 8 // sum(c * c for c in own) ** 8).bit_length() - 1 for own in counts]
    )
    varied = [at for at in np.argsort(-bits, kind="stable")[:MOST_COLUMNS].tolist() if bits[at]]
    wanted = max(REPEATED_SHARE * size * size / n_rows, 30)
    for_trial, for_table = (
        8 * int(x).bit_length() for x in (2 * size * size / wanted, n_rows / CHANCE)
    )
    best, most, rng = [], wanted, np.random.RandomState(0)
    for trial in range(N_TRIALS if bits[varied].sum() >= for_table else 0):
        tried = rng.permutation(varied).tolist() if trial else varied
        tried = tried[: 1 + np.searchsorted(bits[tried].cumsum(), for_trial)] if trial else tried
        rows, earlier = _twins(list(sample[tried]))
        if len(rows) < wanted:
            continue
        steady = [at for at in varied if np.mean(sample[at, rows] == sample[at, earlier]) > 0.75]
        n_twins = len(_twins(list(sample[steady]))[0])
        if bits[steady].sum() >= for_table and most <= n_twins <= size - FEWEST_SUBJECTS:
            best, most = steady, n_twins
    return best[: 1 + np.searchsorted(bits[best].cumsum(), 8 * 64)]


def find_subjects(rows: Examples, device: Device) -> Array | None:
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
    numbers = picked if numbering.numbers is None else numbering.numbers[picked]
    own = (
        device.get(numbers),
        np.array([device.get(column[picked]) for column in columns], np.int32),
    )
    numbers, sample = (
        np.concatenate(part, axis=-1) for part in zip(*device.peers.gather(own), strict=True)
    )
    steady = _steady_columns(sample[:, np.argsort(numbers)], numbering.total)
    if not steady:
        return None
    return first_rows(device.get(_keys([columns[at] for at in steady])), numbering, device)
