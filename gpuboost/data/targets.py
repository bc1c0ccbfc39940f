"""Checking targets and weights, and putting them on the device as float64."""

from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse

from ..arrays import as_array, as_float64, gpu_of, place, to_host
from ..backend import Array, Device
from ..errors import DataError, UsageError

LARGEST_TARGET, SMALLEST_SCALE = 1e100, 1e-100
MAX_CLASSES = 1000


def read_column(values: Any, n_rows: int, name: str, several: bool = False) -> Array:
    """One value a row, or perhaps `several`, left where it is."""
    if values is None:
        fault = "Training requires {argument} to be passed, but the target {argument} is None."
        raise DataError(fault, argument=name)
    if isinstance(values, str):
        raise DataError(
            "{argument} is the text {value!r}, but needs a value for each row. Pass the column "
            "itself, such as frame[{value!r}].",
            argument=name,
            value=values,
        )
    if name in ("exposure", "base_margin") and isinstance(values, Number):  # for all the rows
        values = np.full(n_rows, values)
    if scipy.sparse.issparse(values):
        values = values.toarray()
    if np.ma.is_masked(values):
        values = values.astype(float if values.dtype.kind in "biuf" else object).filled(np.nan)
    column = as_array(values)
    if column.dtype.kind in "US" and isinstance(values, (list, tuple)):
        # NumPy would turn the other values of a mixed list, NaN among them, into text.
        mixed = np.asarray(values, object)
        column = column if all(isinstance(value, (str, bytes)) for value in mixed.flat) else mixed
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1 and not (several and column.ndim == 2):
        fault = "{argument} should be a 1d array, but its shape is {shape}."
        raise DataError(fault, argument=name, shape=column.shape)
    if len(column) != n_rows:
        fault = "X has {wanted:,} rows, but {argument} has {found:,}."
        raise DataError(fault, argument=name, wanted=n_rows, found=len(column))
    return column


def refuse(bad: Array, values: Array, name: str, reason: str) -> None:
    """Name the first bad value. Rows are the last axis."""
    if bool(bad.any()):
        place = int(bad.argmax())
        value = to_host(values.ravel()[place : place + 1]).tolist()[0]
        row, count = place % values.shape[-1], int(bad.sum())
        others = f" It is the first of {count:,} such values." * (count > 1)
        fault = "{argument} holds {value!r} in row {row:,}. {reason}"
        raise DataError(fault, argument=name, row=row, value=value, reason=reason + others)


def count_columns(values: Any, n_rows: int) -> int:
    column = read_column(values, n_rows, "y", several=True)
    return 1 if column.ndim == 1 else int(column.shape[1])


def read_numbers(
    values: Any, n_rows: int, name: str, device: Device, several: bool = False, gaps: bool = False
) -> Array:
    """Float64 on the device, as (columns, rows) if there are `several`. Only `gaps` allows NaN."""
    column = read_column(values, n_rows, name, several)
    if column.dtype.kind not in "biufO":
        fault = "{argument} must hold real numbers, but its type is {type}."
        raise DataError(fault, argument=name, type=str(column.dtype))
    if column.dtype.kind == "O":
        from pandas import isna

        column = np.where(isna(column), np.nan, column)
    try:
        numbers = place(as_float64(column.T), device)
    except (TypeError, ValueError) as error:
        fault = "{argument} must hold numbers: {why}."
        raise DataError(fault, argument=name, why=str(error)) from error
    if not gaps:
        refuse(~device.xp.isfinite(numbers), numbers, name, "NaN and infinity are not allowed.")
    return numbers


def read_targets(values: Any, n_rows: int, device: Device, name: str = "y") -> Array:
    """A `y` of several columns may have missing cells."""
    column = read_column(values, n_rows, name, several=True)
    gaps = name == "y" and column.ndim == 2
    targets = read_numbers(column, n_rows, name, device, several=True, gaps=gaps)
    refuse(abs(targets) > LARGEST_TARGET, targets, name, f"The limit is {LARGEST_TARGET}.")
    if targets.ndim == 2 and not 0 < len(targets) <= MAX_CLASSES:
        fault = "{argument} has {found:,} columns, but may have 1 to {most:,}."
        raise DataError(fault, argument=name, found=len(targets), most=MAX_CLASSES)
    return targets


def check_learnable(targets: Array, weights: Array | None, device: Device) -> bool:
    """Refuse quantities that training could learn nothing from, and say if any are missing."""
    xp, has_gaps = device.xp, False
    for at, column in enumerate(targets if targets.ndim == 2 else [targets]):
        name = f"y's column {at}" if targets.ndim == 2 else "{argument}"
        if targets.ndim == 2:
            known = ~xp.isnan(column)
            has_gaps |= device.peers.total((~known).sum()) > 0
            column = column[known if weights is None else known & (weights > 0)]
            if not device.peers.total(len(column)):
                fault = f"{name} is missing in every row that has weight. Leave it out."
                raise DataError(fault, argument="y")
        size = max(float(column.max()), -float(column.min())) if len(column) else 0.0
        if 0 < (size := max(device.peers.gather(size))) < SMALLEST_SCALE:
            raise DataError(
                f"{name} is at most {size:g} in size, and the least that can be fitted is "
                f"{SMALLEST_SCALE}. Multiply it by a constant.",
                argument="y",
            )
    return has_gaps


def read_flags(values: Any, n_rows: int, device: Device) -> Array:
    """A multi-label target, as (labels, rows)."""
    flags = read_numbers(values, n_rows, "y", device, several=True, gaps=True)
    reason = "A target of several columns is multi-label, and holds only 0, 1 and missing."
    refuse((flags != 0) & (flags != 1) & ~device.xp.isnan(flags), flags, "y", reason)
    if len(flags) > MAX_CLASSES:
        fault = "{argument} has {found:,} labels. The limit is {most:,}."
        raise DataError(fault, argument="y", found=len(flags), most=MAX_CLASSES)
    return flags


def read_exposure(values: Any, n_rows: int, device: Device, zero_allowed: bool) -> Array | None:
    if values is None:
        return None
    exposure = read_numbers(values, n_rows, "exposure", device)
    least = 0 if zero_allowed else 1e-50
    advice = "" if zero_allowed else " In training, leave out rows with none."
    reason = f"It must be from {least} to 1e50.{advice}"
    refuse((exposure < least) | (exposure > 1e50), exposure, "exposure", reason)
    return exposure


def read_margin(values: Any, n_rows: int, n_outputs: int, device: Device) -> Array | None:
    if values is None:
        return None
    if isinstance(values, Number):
        values = np.full((n_rows, n_outputs), values)
    margin = read_targets(values, n_rows, device, "base_margin")
    margin = margin if margin.ndim == 2 else margin[None]
    if len(margin) != n_outputs:
        fault = "{argument} has {found} column(s), but the model has {wanted} output(s)."
        raise DataError(fault, argument="base_margin", found=len(margin), wanted=n_outputs)
    return margin


def read_queries(values: Any, n_rows: int, device: Device) -> Array:
    """Number the queries. A query's rows need not be next to each other."""
    if values is None:
        fault = "A ranker needs {qid}: for each row, the query that it belongs to."
        raise UsageError(fault, qid="qid")
    ids = read_labels(values, n_rows, device, "qid")
    return place(np.searchsorted(np.unique(ids), ids), device)


def _is_missing(label: object) -> bool:
    """None, and whatever does not plainly equal itself: NaN, NaT and pandas' NA."""
    same = label == label
    return label is None or not (isinstance(same, (bool, np.bool_)) and same)


def read_labels(values: Any, n_rows: int, device: Device, name: str = "y") -> Array:
    """Numbers go to the device, where they are sorted and encoded. A GPU cannot hold the rest."""
    labels = read_column(values, n_rows, name)
    if labels.dtype.kind in "biuf" and labels.dtype.itemsize <= 8:
        labels = place(labels, device)
    reason = "Every row needs a label; NaN and infinity are not labels."
    if labels.dtype.kind == "O":
        if any(map(_is_missing, set(labels))):
            refuse(np.fromiter(map(_is_missing, labels), bool), labels, name, reason)
    elif labels.dtype.kind in "fmM":
        refuse(~np.isfinite(labels), labels, name, reason)
    return labels


def find_classes(labels: Array, weights: Array | None, device: Device) -> np.ndarray:
    """The distinct labels of the rows that have weight, in order."""
    if weights is not None:
        counted = weights > 0
        labels = labels[device.get(counted) if gpu_of(labels) is None else counted]
    try:
        distinct = np.array(list(set(labels)), object) if labels.dtype.kind == "O" else labels
        own = to_host(np.unique(distinct))[: MAX_CLASSES + 1]
        classes = np.unique(
            np.concatenate([part for part in device.peers.gather(own) if len(part)])
        )
    except TypeError as error:
        fault = "{argument} mixes labels of types that cannot be ordered: {why}."
        raise DataError(fault, argument="y", why=str(error)) from error
    fractions = [c for c in classes[: MAX_CLASSES + 1].tolist() if isinstance(c, float) and c % 1]
    if len(classes) > MAX_CLASSES or (fractions and len(classes) > 2):
        raise DataError(
            "Unknown label type: {argument} has {found:,} or more distinct values and looks "
            "continuous. Use {regressor} for quantities. Labels are at most {most:,} classes, "
            "not named by fractions.",
            argument="y",
            found=len(classes),
            regressor="GPUBoostRegressor",
            most=MAX_CLASSES,
        )
    if len(classes) < 2:
        fault = "{argument} has only one class, {value!r}. Two or more are needed."
        raise DataError(fault, argument="y", value=classes.tolist()[0])
    return classes


def encode_labels(
    labels: Array, classes: np.ndarray, weights: Array | None, device: Device
) -> Array:
    """Each label's place among the classes. A weightless row may hold any label."""
    if gpu_of(labels) is not None and classes.dtype.kind in "biuf":
        known = device.put(classes)
    else:
        labels, known = to_host(labels), classes
    codes: Array
    if "O" in (labels.dtype.kind, known.dtype.kind):
        places = {label: code for code, label in enumerate(known.tolist())}
        codes = np.fromiter((places.get(label, 0) for label in labels.tolist()), np.int64)
    else:
        codes = np.searchsorted(known, labels) % len(known)
    unknown = place(known[codes] != labels, device)
    reason = "The training rows do not have that class."
    refuse(unknown if weights is None else unknown & (weights > 0), labels, "y", reason)
    return place(codes, device).astype(np.float64)
