"""All that a fit leaves on an estimator, and its form in a model file."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..model.file import Contents, Path, blaming, read_model
from ..model.model import Model
from ..model.validation import require
from ..objectives.losses import BINARY, OBJECTIVES, QUANTITY, RANKING
from ..training.job import History, Outcome
from ..training.sampler import RowSample


class Fitted(NamedTuple):
    model: Model
    history: History
    samples: list[RowSample]
    planned: int | None
    classes: np.ndarray | None
    device: str
    defaults: dict[str, Any]  # what was chosen for the parameters that were None
    metadata: dict[str, Any]
    job_digest: str = ""  # in a checkpoint

    @property
    def outcome(self) -> Outcome:
        return Outcome(*self[:4])

    def fingerprint(self) -> str:
        labels = None if self.classes is None else list(map(str, self.classes.tolist()))
        return hashlib.sha256(json.dumps([self.model.fingerprint(), labels]).encode()).hexdigest()


def plain(value: Any) -> Any:
    """A parameter or label as JSON holds it. A function cannot be saved, and becomes None."""
    if hasattr(value, "items"):
        return {"pairs": plain(list(value.items()))}  # JSON's own keys are always text
    if isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else None if callable(value) else value


def _holds_function(value: Any) -> bool:
    return callable(value) or (isinstance(value, (list, tuple)) and any(map(callable, value)))


def _write_classes(classes: np.ndarray) -> dict[str, Any]:
    kind = classes.dtype.kind
    if kind == "S":
        return {"type": "S", "values": [label.hex() for label in classes]}
    values = plain(classes.view(np.int64) if kind in "mM" else classes)
    for label in values:
        if not isinstance(label, (str, int, float)):
            raise ValueError(
                f"The label {label!r} cannot be saved in a model file. Train on labels that are "
                "text, numbers, booleans or NumPy dates."
            )
    return {"type": "U" if kind in "UT" else classes.dtype.str, "values": values}


def _read_classes(entry: dict[str, Any]) -> np.ndarray:
    kind = np.dtype(entry["type"])
    require(kind.kind in "biufmMOSU" and kind.itemsize <= 8, "its labels have an unknown type")
    values = map(bytes.fromhex, entry["values"]) if kind.kind == "S" else entry["values"]
    classes = np.array(list(values), kind)
    require(classes.ndim == 1, "its labels are not a list")
    return classes


def to_contents(fitted: Fitted, parameters: dict[str, Any]) -> Contents:
    details = {
        "parameters": {k: plain(v) for k, v in parameters.items() if not _holds_function(v)},
        "defaults": fitted.defaults,
        "classes": None if fitted.classes is None else _write_classes(fitted.classes),
        "device": fitted.device,
        "history": fitted.history,
        "samples": [[*s[:-1], None if s.masks is None else len(s.masks)] for s in fitted.samples],
        "metadata": fitted.metadata,
        "planned": fitted.planned,
        "job_digest": fitted.job_digest,
    }
    masks = [sample.masks.ravel() for sample in fitted.samples if sample.masks is not None]
    return Contents(fitted.model, details, np.concatenate([np.empty(0, np.uint8), *masks]))


def saved_parameters(contents: Contents) -> dict[str, Any]:
    saved = contents.details["parameters"].items()
    return {k: dict(v["pairs"]) if isinstance(v, dict) else v for k, v in saved}


def _read_samples(entries: list[Any], masks: np.ndarray) -> list[RowSample]:
    samples = []
    for *numbers, n_masks in entries:
        first_draw, n_rows, size, seed = map(int, numbers)
        require(0 < size <= n_rows <= 2**34 and 0 <= seed < 2**63, "a row sample is impossible")
        own = None
        if n_masks is not None:
            n_bytes = (n_rows + 7) // 8
            own, masks = (
                masks[: n_masks * n_bytes].reshape(n_masks, n_bytes),
                masks[n_masks * n_bytes :],
            )
        samples.append(RowSample(first_draw, n_rows, size, seed, own))
    require(samples and samples[0].first_draw == 0, "its row samples are missing")
    return samples


def _check_outputs(model: Model, classes: np.ndarray | None) -> None:
    require(model.objective in OBJECTIVES, "its loss is unknown")
    task, n_classes = OBJECTIVES[model.objective].task, 0 if classes is None else len(classes)
    if task in (QUANTITY, RANKING):
        suited = classes is None
    else:
        suited = (
            (n_classes, model.n_outputs) == (2, 1)
            if task == BINARY
            else n_classes == model.n_outputs > 1
        )
    require(suited, "its loss does not suit its classes")


def from_contents(contents: Contents) -> Fitted:
    model, details, masks = contents
    classes = None if details["classes"] is None else _read_classes(details["classes"])
    _check_outputs(model, classes)
    samples = _read_samples(details["samples"], masks)
    planned = None if details["planned"] is None else int(details["planned"])
    rest = (
        details["device"],
        dict(details["defaults"]),
        dict(details["metadata"]),
        details["job_digest"],
    )
    return Fitted(model, details["history"], samples, planned, classes, *rest)


def read_state(path: Path) -> Fitted:
    contents = read_model(path)
    with blaming(path):
        return from_contents(contents)
