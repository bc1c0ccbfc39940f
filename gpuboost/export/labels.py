"""What a caller needs beside the trees, which every format carries as metadata."""

import numpy as np

from ..model.model import Model


def plain_classes(classes: np.ndarray) -> np.ndarray:
    """Labels as booleans, int64, float64 or, failing those, text."""
    if classes.dtype.kind == "O":
        classes = np.array(classes.tolist())
    for plain in (np.bool_, np.int64):
        if np.can_cast(classes.dtype, plain):
            return classes.astype(plain)
    if classes.dtype.kind == "u" and classes.max() < 2**63:
        return classes.astype(np.int64)
    if classes.dtype.kind == "S":
        return np.strings.decode(classes, errors="backslashreplace")
    return classes.astype(np.float64 if classes.dtype.kind == "f" else str)


def describe(model: Model, classes: np.ndarray | None) -> dict[str, object]:
    return {
        "objective": model.objective,
        "columns": list(map(str, model.schema.labels)),
        "classes": None if classes is None else plain_classes(classes).tolist(),
        "quantiles": list(model.quantiles),
    }


def text_levels(model: Model) -> dict[str, list[str]]:
    schema = model.schema
    names = {str(schema.labels[at]): column.level_names for at, column in schema.special.items()}
    return {label: own for label, own in names.items() if own is not None}
