"""All that a fit leaves on an estimator, and its form in a model file."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ..data.examples import Given
from ..data.roles import RoleNames
from ..data.targets import MAX_CLASSES
from ..model.file import Contents, Path, blaming, read_model
from ..model.model import Model
from ..model.shapes import (
    ANYTHING,
    BOOLEAN,
    COUNT,
    LABEL,
    REAL,
    STRING,
    Keyed,
    OrNull,
    Scalar,
    check_shape,
)
from ..model.validation import Damage, require
from ..objectives.losses import OBJECTIVES, Objective, objective_of
from ..training.job import History, Outcome
from ..training.parameters import ALLOWED, GENERATORS, MAX_ROUNDS
from ..training.sampler import RowSample

_PAIR = Scalar(
    "a key and a value",
    lambda v: type(v) is list and len(v) == 2 and not isinstance(v[0], (list, dict)),
)
_DETAILS_SHAPE = {
    "parameters": Keyed(ANYTHING),
    "defaults": Keyed(LABEL),
    "classes": OrNull({"type": STRING, "values": [LABEL]}),
    "device": STRING,
    "history": Keyed(Keyed([REAL])),
    "samples": [[OrNull(COUNT)]],
    "metadata": Keyed(ANYTHING),
    "planned": OrNull(COUNT),
    "job_digest": STRING,
}
_OPTIONAL_SHAPE = {
    "has_exposure": BOOLEAN,
    "target_names": [STRING],
    "exposure_name": OrNull(STRING),
    "has_margin": BOOLEAN,
    "has_custom_loss": BOOLEAN,
    "loss_settings": Keyed(REAL),
    "higher_is_better": OrNull(BOOLEAN),
    "loss_trace": [REAL],
    "shifts": [REAL],
}
_LABEL_TYPE = re.compile(r"[SU]|\|O|\|[biu]1|[<>]([iuf][248]|[mM]8(\[\w+\])?)")
MOST_LABEL_CHARACTERS = 1 << 24  # NumPy pads every label to the longest

# A fit checks the other parameters, but these are read in prediction too.
_USED_TO_PREDICT = "device", "n_jobs"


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
    has_exposure: bool = False
    target_names: tuple[str, ...] = ()
    exposure_name: str | None = None
    has_margin: bool = False
    has_custom_loss: bool = False
    loss_settings: Mapping[str, float] = {}  # such as Tweedie's power
    higher_is_better: bool | None = None  # in the last metric of the history
    loss_trace: tuple[float, ...] = ()  # in a checkpoint, of what a custom loss computes
    shifts: tuple[float, ...] = ()  # in a checkpoint; see `Outcome`

    @property
    def outcome(self) -> Outcome:
        return Outcome(*self[:4], self.shifts)

    @property
    def objective(self) -> Objective:
        return objective_of(self.model, self.classes).with_settings(self.loss_settings)

    def with_names(self, names: RoleNames) -> Self:
        """Those that are not given stay as they are."""
        return self._replace(
            target_names=names.targets or self.target_names,
            exposure_name=names.exposure or self.exposure_name,
        )

    def require_offsets(self, given: Given, subject: str, are_judged: bool) -> None:
        """Without them, predictions look plausible and are wrong.

        Rates are a fair answer to a request, but not when they `are_judged` against counts.
        """
        if self.has_margin and given.base_margin is None:
            raise ValueError(
                f"{subject} was trained with base_margin. Pass base_margin too, or base_margin=0 "
                "for the trees' part alone."
            )
        if self.has_exposure and are_judged and given.exposure is None:
            raise ValueError(
                f"{subject} was trained with exposure. Pass exposure too, or exposure=1 if y is a "
                "rate."
            )

    def fingerprint(self) -> str:
        labels = None if self.classes is None else list(map(str, self.classes.tolist()))
        return hashlib.sha256(json.dumps([self.model.fingerprint(), labels]).encode()).hexdigest()


def plain(value: object) -> Any:
    """A parameter or label as JSON holds it. A function or generator becomes None."""
    if isinstance(value, GENERATORS):
        return None
    if hasattr(value, "items"):
        return {"pairs": plain(list(value.items()))}  # JSON's own keys are always text
    if isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else None if callable(value) else value


def _holds_function(value: object) -> bool:
    return callable(value) or (isinstance(value, (list, tuple)) and any(map(callable, value)))


def _labels_fit(values: list[object]) -> bool:
    return all(len(str(label)) * len(values) <= MOST_LABEL_CHARACTERS for label in values)


def _write_classes(classes: np.ndarray) -> dict[str, object]:
    kind = classes.dtype.kind
    if kind == "S":
        values = [label.hex() for label in classes]
    else:
        values = plain(classes.view(np.int64) if kind in "mM" else classes)
    for label in values:
        if not isinstance(label, (str, int, float)):
            raise ValueError(
                f"The label {label!r} cannot be saved in a model file. Train on labels that are "
                "text, numbers, booleans or NumPy dates."
            )
    if not _labels_fit(values):
        raise ValueError("The labels are too long to be saved in a model file. Shorten them.")
    return {"type": {"S": "S", "U": "U", "T": "U"}.get(kind, classes.dtype.str), "values": values}


def _read_classes(entry: dict[str, Any]) -> np.ndarray:
    kind, values = entry["type"], entry["values"]
    require(_LABEL_TYPE.fullmatch(kind), "its labels have an unknown type")
    require(len(values) <= MAX_CLASSES and _labels_fit(values), "its labels are too many or long")
    try:
        return np.array(list(map(bytes.fromhex, values)) if kind == "S" else values, kind)
    except (ValueError, TypeError, OverflowError):
        raise Damage(f"its labels are not of their type, {kind}") from None


def _fault_in(parameters: dict[str, object], names: Iterable[str]) -> str | None:
    for name in names:
        if name in parameters and not ALLOWED[name].test(parameters[name]):
            return f"{name} is {parameters[name]!r:.40}, but must be {ALLOWED[name].wording}"
    return None


def _check_parameters(saved: dict[str, Any], defaults: dict[str, Any]) -> None:
    """A continued fit takes the defaults as they are, and sizes its arrays by them."""
    for name in [*saved, *defaults]:
        require(name in ALLOWED, f"it has the unknown parameter {name!a:.40}")
    for name, value in saved.items():
        if isinstance(value, dict):
            check_shape(value, {"pairs": [_PAIR]}, name)
    if fault := _fault_in(saved, _USED_TO_PREDICT) or _fault_in(defaults, defaults):
        raise Damage(fault)


def to_contents(fitted: Fitted, parameters: dict[str, Any]) -> Contents:
    if fault := _fault_in(parameters, _USED_TO_PREDICT):
        raise ValueError(f"{fault}.")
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
        **{name: getattr(fitted, name) for name in _OPTIONAL_SHAPE},
    }
    masks = [sample.masks.ravel() for sample in fitted.samples if sample.masks is not None]
    return Contents(fitted.model, details, np.concatenate([np.empty(0, np.uint8), *masks]))


def saved_parameters(contents: Contents) -> dict[str, Any]:
    saved = contents.details["parameters"].items()
    return {k: dict(v["pairs"]) if isinstance(v, dict) else v for k, v in saved}


def _read_samples(entries: list[Any], masks: np.ndarray) -> list[RowSample]:
    samples = []
    for entry in entries:
        require(len(entry) == 5 and None not in entry[:4], "a row sample is incomplete")
        first_draw, n_rows, size, seed, n_masks = entry
        require(0 < size <= n_rows <= 2**34, "a row sample is impossible")
        own = None
        if n_masks is not None:
            n_bytes = (n_rows + 7) // 8
            require(n_masks * n_bytes <= len(masks), "its row masks are miscounted")
            own, masks = (
                masks[: n_masks * n_bytes].reshape(n_masks, n_bytes),
                masks[n_masks * n_bytes :],
            )
        samples.append(RowSample(first_draw, n_rows, size, seed, own))
    require(samples and samples[0].first_draw == 0, "its row samples are missing")
    return samples


def _check_outputs(model: Model, classes: np.ndarray | None) -> None:
    require(model.objective in OBJECTIVES, "its loss is unknown")
    objective = objective_of(model, classes)
    require(model.n_outputs <= objective.most_outputs, "it has too many outputs for its loss")
    has_quantiles = "quantile_alpha" in objective.default_settings
    require(bool(model.quantiles) == has_quantiles, "its loss does not suit its quantiles")
    n_classes = None if classes is None else len(classes)
    require(objective.has_outputs_for(n_classes), "its loss does not suit its classes")


def from_contents(contents: Contents) -> Fitted:
    model, details, masks = contents
    check_shape(details, _DETAILS_SHAPE, "details")
    optional = {name: details[name] for name in _OPTIONAL_SHAPE if name in details}
    check_shape(details, {name: _OPTIONAL_SHAPE[name] for name in optional}, "details")
    optional = {k: tuple(v) if isinstance(v, list) else v for k, v in optional.items()}
    names = optional.get("target_names", ())
    one_each = len(set(names)) == len(names) == model.n_outputs
    require(one_each or not names, "its target names do not suit its outputs")
    require(
        len(optional.get("shifts", ())) in (0, len(model.quantiles)), "its shifts are miscounted"
    )
    _check_parameters(details["parameters"], details["defaults"])
    classes = None if details["classes"] is None else _read_classes(details["classes"])
    _check_outputs(model, classes)
    saved = optional.get("loss_settings", details["parameters"])
    own = {name: saved[name] for name in objective_of(model).settings if name in saved}
    for name, setting in own.items():
        require(ALLOWED[name].test(setting), f"its {name} is impossible")
    optional["loss_settings"] = own
    samples = _read_samples(details["samples"], masks)
    planned = details["planned"]
    require(planned is None or planned <= MAX_ROUNDS, "it plans too many rounds")
    rest = details["device"], details["defaults"], details["metadata"], details["job_digest"]
    return Fitted(model, details["history"], samples, planned, classes, *rest, **optional)


def read_state(path: Path) -> Fitted:
    contents = read_model(path)
    with blaming(path):
        return from_contents(contents)
