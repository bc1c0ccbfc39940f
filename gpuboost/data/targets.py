"""Checking targets and weights, and putting them on the device as float64."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from ..backend import Array, Device, as_array, gpu_of, place, to_host
from .sums import sum_pairs

LARGEST_TARGET = 1e100
MAX_CLASSES = 1000


def read_column(values: Any, n_rows: int, name: str, several: bool = False) -> Array:
    """One value a row, or perhaps `several`, left where it is."""
    if values is None:
        raise ValueError(f"Training requires {name} to be passed, but the target {name} is None.")
    column = as_array(values)
    if column.dtype.kind in "US" and isinstance(values, (list, tuple)):
        # NumPy would turn the other values of a mixed list, NaN among them, into text.
        mixed = np.asarray(values, object)
        column = column if all(isinstance(value, (str, bytes)) for value in mixed.flat) else mixed
    if column.ndim == 2 and column.shape[1] == 1:
        message = f"A column-vector {name} was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        column = column[:, 0]
    if column.ndim != 1 and not (several and column.ndim == 2):
        raise ValueError(f"{name} should be a 1d array, but its shape is {column.shape}.")
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but {name} has {len(column):,}.")
    return column


def _refuse(bad: Array, values: Array, name: str, reason: str) -> None:
    if bool(bad.any()):
        row = int(bad.argmax())
        value = to_host(values[row : row + 1]).tolist()[0]
        raise ValueError(f"{name} holds {value!r} in row {row:,}. {reason}")


def read_numbers(values: Any, n_rows: int, name: str, device: Device) -> Array:
    column = read_column(values, n_rows, name)
    if column.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, but its type is {column.dtype}.")
    try:
        numbers = place(column.astype(np.float64, copy=False), device)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, none missing: {error}.") from error
    _refuse(~device.xp.isfinite(numbers), numbers, name, "NaN and infinity are not allowed.")
    return numbers


def read_targets(values: Any, n_rows: int, device: Device) -> Array:
    targets = read_numbers(values, n_rows, "y", device)
    _refuse(abs(targets) > LARGEST_TARGET, targets, "y", f"The limit is {LARGEST_TARGET}.")
    return targets


def read_weights(values: Any, n_rows: int, device: Device) -> Array | None:
    """Weights scaled so that the positive ones have mean 1."""
    if values is None:
        return None
    weights = read_numbers(values, n_rows, "sample_weight", device)
    _refuse(weights < 0, weights, "sample_weight", "Weights cannot be negative.")
    largest = float(weights.max())
    if largest == 0:
        raise ValueError("Every sample_weight is zero. At least one weight must be positive.")
    weights = weights / largest
    [(total, _)] = sum_pairs(device, weights, weights)
    return weights * (int(device.xp.count_nonzero(weights)) / total)


def _is_missing(label: Any) -> bool:
    """None, and whatever does not plainly equal itself: NaN, NaT and pandas' NA."""
    same = label == label
    return label is None or not (isinstance(same, (bool, np.bool_)) and same)


def read_labels(values: Any, n_rows: int) -> Array:
    labels = read_column(values, n_rows, "y")
    reason = "Every row needs a label; NaN and infinity are not labels."
    if labels.dtype.kind == "O":
        if any(map(_is_missing, set(labels))):
            _refuse(np.fromiter(map(_is_missing, labels), bool), labels, "y", reason)
    elif labels.dtype.kind in "fmM":
        _refuse(~np.isfinite(labels), labels, "y", reason)
    return labels


def find_classes(labels: Array, weights: Array | None, device: Device) -> np.ndarray:
    """The distinct labels of the rows that have weight, in order."""
    if weights is not None:
        counted = weights > 0
        labels = labels[device.get(counted) if gpu_of(labels) is None else as_array(counted)]
    try:
        distinct = np.array(list(set(labels)), object) if labels.dtype.kind == "O" else labels
        classes = to_host(np.unique(distinct))
    except TypeError as error:
        raise ValueError(f"y mixes labels of types that cannot be ordered: {error}.") from error
    fractions = [c for c in classes[: MAX_CLASSES + 1].tolist() if isinstance(c, float) and c % 1]
    if len(classes) > MAX_CLASSES or (fractions and len(classes) > 2):
        raise ValueError(
            f"Unknown label type: y has {len(classes):,} distinct values and looks continuous. "
            f"Use GPUBoostRegressor for quantities. Labels are at most {MAX_CLASSES:,} classes, "
            "not named by fractions."
        )
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. Two or more are needed.")
    return classes


def encode_labels(
    labels: Array, classes: np.ndarray, weights: Array | None, device: Device
) -> Array:
    """Each label's place among the classes. A weightless row may hold any label."""
    if gpu_of(labels) is not None and classes.dtype.kind in "biuf":
        labels, known = place(labels, device), device.put(classes)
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
    _refuse(unknown if weights is None else unknown & (weights > 0), labels, "y", reason)
    return place(codes, device).astype(np.float64)
