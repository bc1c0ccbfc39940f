"""Rows that belong together: those of a given group, copies, and near copies.

Each row's *subject* is the number of the first row that it belongs with, among the rows of all
peers that have weight. The others have no say, and their subject is 0.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..arrays import to_host
from ..backend import Array, Device
from ..errors import DataError
from ..kernels.formulas.random import HOLDOUT
from ..kernels.layout import Cells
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


def _weighed(rows: Examples, device: Device) -> tuple[Array, Numbering]:
    if rows.weights is None:
        return device.xp.arange(rows.cells.n_rows), rows.numbering
    counted = device.xp.flatnonzero(rows.weights)
    return counted, rows.numbering.subset(counted, device)


def _first_rows(keys: np.ndarray, rows: Examples, device: Device) -> Array:
    """The subjects of rows that belong together when their keys are equal."""
    import pandas

    counted, numbering = _weighed(rows, device)
    places, distinct = pandas.factorize(keys[device.get(counted)])
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1))
    if numbering.numbers is not None:
        own = pandas.Series(device.get(numbering.numbers)[firsts], distinct)
        pooled = pandas.concat([each for each in device.peers.gather(own) if len(each)])
        firsts = pooled.groupby(level=0, sort=False).min()[distinct].to_numpy()
    subjects = device.xp.zeros(len(keys), "int64")
    subjects[counted] = device.put(firsts[places].astype(np.int64))
    return subjects


def read_groups(groups: Any, rows: Examples, device: Device) -> Array:
    labels = read_labels(groups, rows.cells.n_rows, device, "groups")
    subjects = _first_rows(to_host(labels), rows, device)
    if not device.peers.total(subjects.sum()):
        raise DataError(
            "{argument} holds only one group, so none can be held out.", argument="groups"
        )
    return subjects


def _keys(columns: Iterable[Array]) -> Array:
    rest = iter(columns)
    keys = next(rest).astype("int64")
    for column in rest:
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


def _bins(cells: Cells, wanted: list[int], picked: Array, device: Device) -> Iterator[Array]:
    """Some columns of some rows, which are the same however the table is stored."""
    xp, sparsity = device.xp, cells.sparsity
    if sparsity is None:
        yield from (cells.values[picked, at] for at in wanted)
        return
    sizes = sparsity.row_end[picked] - sparsity.row_begin[picked]
    ends = sizes.cumsum()
    stored = xp.arange(int(sizes.sum()))
    owners = xp.searchsorted(ends, stored, "right")
    places = cells.values[stored + (sparsity.row_end[picked] - ends)[owners]]
    order = xp.argsort(places)
    starts = device.get(xp.searchsorted(places[order], sparsity.first_bin))
    first_bin, zero_bin = device.get(sparsity.first_bin), device.get(sparsity.zero_bin)
    for at in wanted:
        column, own = xp.full(len(picked), int(zero_bin[at])), order[starts[at] : starts[at + 1]]
        column[owners[own]] = places[own] - int(first_bin[at])
        yield column


def _columns(rows: Examples, wanted: list[int], picked: Array, device: Device) -> Iterator[Array]:
    """The codes of columns with many levels are numbered after the bins, and come after them."""
    n_binned = rows.cells.n_columns
    yield from _bins(rows.cells, [at for at in wanted if at < n_binned], picked, device)
    yield from (rows.codes[at - n_binned][0][picked] for at in wanted if at >= n_binned)


def find_subjects(rows: Examples, are_classes: bool, device: Device) -> Array | None:
    """Untold, from the bins of a sample. None if the rows seem to have nothing in common."""
    xp, (counted, numbering) = device.xp, _weighed(rows, device)
    n_columns = rows.cells.n_columns + len(rows.codes)
    wanted = list(range(n_columns))[:: -max(n_columns // (4 * MOST_COLUMNS), 1)][::-1]
    size = min(numbering.total, SAMPLE_ROWS)
    places = numbering.local(
        xp.sort(shuffled_rows(device, size, numbering.total, 0, HOLDOUT)), device
    )
    picked = counted[places]
    own = (
        device.get(places if numbering.numbers is None else numbering.numbers[places]),
        np.array([device.get(each) for each in _columns(rows, wanted, picked, device)], np.int32),
        np.nan_to_num(np.atleast_2d(device.get(np.take(rows.targets, picked, axis=-1)))),
    )
    numbers, *parts = (
        np.concatenate(each, -1) for each in zip(*device.peers.gather(own), strict=True)
    )
    sample, targets = (np.take(part, np.argsort(numbers), axis=1) for part in parts)
    steady = [wanted[at] for at in _steady_columns(sample, targets, are_classes, numbering.total)]
    if not steady:
        return None
    keys = _keys(_columns(rows, steady, xp.arange(rows.cells.n_rows), device))
    return _first_rows(device.get(keys), rows, device)
