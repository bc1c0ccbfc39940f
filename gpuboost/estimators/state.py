"""All that a fit leaves on an estimator, and its form in a model file."""

import hashlib
import json
from typing import Any, NamedTuple

import numpy as np

from ..model.file import Contents
from ..model.model import Model
from ..model.validation import require
from ..training.monitor import History
from ..training.sampler import RowSample


class Fitted(NamedTuple):
    model: Model
    history: History
    sample: RowSample
    classes: np.ndarray | None
    device: str

    def fingerprint(self) -> str:
        labels = None if self.classes is None else list(map(str, self.classes.tolist()))
        return hashlib.sha256(json.dumps([self.model.fingerprint(), labels]).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """A parameter or label as JSON holds it. A function cannot be saved, and becomes None."""
    if isinstance(value, (list, tuple, np.ndarray)):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else None if callable(value) else value


def _write_classes(classes: np.ndarray) -> dict[str, Any]:
    kind = classes.dtype.kind
    if kind == "S":
        return {"type": "S", "values": [label.hex() for label in classes]}
    values = _plain(classes.view(np.int64) if kind in "mM" else classes)
    for label in values:
        if not isinstance(label, (str, int, float)):
            raise ValueError(
                f"The label {label!r} cannot be saved in a model file. Train on labels that are "
                "text, numbers, booleans or NumPy dates."
            )
    return {"type": "U" if kind == "U" else classes.dtype.str, "values": values}


def _read_classes(entry: dict[str, Any]) -> np.ndarray:
    kind = np.dtype(entry["type"])
    require(kind.kind in "biufmMOSU" and kind.itemsize <= 8, "its labels have an unknown type")
    values = map(bytes.fromhex, entry["values"]) if kind.kind == "S" else entry["values"]
    classes = np.array(list(values), kind)
    require(classes.ndim == 1, "its labels are not a list")
    return classes


def to_contents(fitted: Fitted, estimator: str, parameters: dict[str, Any]) -> Contents:
    sample = fitted.sample
    details = {
        "estimator": estimator,
        "parameters": {
            name: _plain(value) for name, value in parameters.items() if not callable(value)
        },
        "classes": None if fitted.classes is None else _write_classes(fitted.classes),
        "device": fitted.device,
        "history": fitted.history,
        "sample": [sample.n_rows, sample.size, sample.seed],
    }
    return Contents(fitted.model, details, sample.masks)


def from_contents(contents: Contents) -> Fitted:
    model, details, masks = contents
    n_rows, size, seed = map(int, details["sample"])
    require(0 < size <= n_rows < 2**31 and 0 <= seed < 2**63, "its row sample is impossible")
    if masks.size:
        masks = masks.reshape(model.n_rounds, (n_rows + 7) // 8)
    classes = None if details["classes"] is None else _read_classes(details["classes"])
    sample = RowSample(n_rows, size, seed, masks)
    return Fitted(model, details["history"], sample, classes, details["device"])
