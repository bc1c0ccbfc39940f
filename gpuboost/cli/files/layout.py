"""What a model remembers of its training file, so that later files are read in the same way."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ...columns.base import NUMBER, TIMESTAMP, WHOLE, Column
from ...data.roles import RoleNames
from ...estimators.base import GPUBoostEstimator
from ...model.file import Path, blaming
from ...model.schema import Schema
from ...model.shapes import BOOLEAN, STRING, Keyed, OrNull, check_shape
from ...model.validation import require
from ..arguments import FileArguments
from .cells import FLAG, Reading, Spelling, text_reading
from .sources import Source

KEY = "command_line"  # in the estimator's `metadata_`


class Roles(NamedTuple):
    """The columns that are not features, in the order of `Given`. Each is named for its option."""

    target: Sequence[str] = ()
    weight: Sequence[str] = ()
    exposure: Sequence[str] = ()
    base_margin: Sequence[str] = ()
    group: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [name for names in self for name in names]

    def overridden(self, given: FileArguments) -> Self:
        named = {role: names for role in self._fields if (names := getattr(given, role))}
        return self._replace(**{k: [v] if isinstance(v, str) else v for k, v in named.items()})

    def found_in(self, source: Source) -> Self:
        options = ("--" + role.replace("_", "-") for role in self._fields)
        return type(self)(*map(source.listed, self, options))


_SHAPE = {
    "roles": {role: [STRING] for role in Roles._fields},
    "spelling": {
        "decimal": STRING,
        "thousands": STRING,
        "date_format": OrNull(STRING),
        "missing": [STRING],
    },
    "date_formats": Keyed(STRING),
    "is_from_csv": BOOLEAN,
    "labels": OrNull([STRING]),
}


@dataclass(frozen=True)
class Layout:
    roles: Roles = field(default_factory=Roles)
    spelling: Spelling = field(default_factory=Spelling)
    date_formats: dict[str, str] = field(default_factory=dict)  # by column
    is_from_csv: bool = False
    labels: list[str] | None = None  # each class as the file spelled it

    def store(self, model: GPUBoostEstimator) -> None:
        model.metadata_[KEY] = asdict(self) | {"roles": self.roles._asdict()}
        model._fitted = model._state.with_names(
            RoleNames.of(self.roles.target, self.roles.exposure)
        )

    @classmethod
    def of(cls, model: GPUBoostEstimator, path: Path, given: FileArguments) -> Self:
        """A model's layout under the options given now. One trained from Python has none."""
        layout = cls()
        if KEY in model.metadata_:
            saved, classes = model.metadata_[KEY], model._state.classes
            with blaming(path):
                check_shape(saved, _SHAPE, f"metadata_[{KEY!r}]")
                roles, spelling = Roles(**saved["roles"]), Spelling(**saved["spelling"])
                layout = cls(**saved | {"roles": roles, "spelling": spelling})
                n_classes = 0 if classes is None else len(classes)
                require(len(layout.labels or ()) in (0, n_classes), "its labels are miscounted")
        roles = layout.roles.overridden(given)
        if model._state.has_exposure and not (roles.exposure or given.per_unit):
            rates = ", or pass --per-unit to predict for an exposure of 1"
            raise ValueError(
                f"The model was trained with exposure. Name that column with --exposure"
                f"{rates * (given.per_unit is not None)}."
            )
        if model._state.has_margin and not roles.base_margin:
            raise ValueError(
                "The model was trained with a base margin. Name its columns with --base-margin."
            )
        return replace(
            layout,
            roles=roles,
            spelling=layout.spelling.overridden(given),
            date_formats={} if given.date_format else layout.date_formats,
        )

    def found_in(self, source: Source, targets: Sequence[str]) -> Self:
        """Targets that have the names of the model's `targets` take their places."""
        roles = self.roles.found_in(source)
        others = [name for name in roles.target if name not in targets]
        if len(roles.target) == len(targets):
            placed = [name if name in roles.target else others.pop(0) for name in targets]
            roles = roles._replace(target=placed)
        return replace(self, roles=roles)

    def reading_of(self, name: str, column: Column) -> Reading:
        if (names := column.level_names) is not None:
            return text_reading(names, self.spelling, self.is_from_csv)
        form = self.date_formats.get(name, self.spelling.date_format) if column.is_dated else None
        return Reading(column.written_as, form, column.zone is not None)

    def features(self, schema: Schema, source: Source, others: Sequence[str]) -> dict[str, Reading]:
        """How to read each of a model's columns. Those of an unnamed table go by position."""
        if schema.names is not None:
            names = list(map(str, schema.names))
            source.require(names, "which the model needs")
        else:
            names = [name for name in source.names if name not in (*self.roles.names, *others)]
            _check_unnamed(names, schema, source)
        return {name: self.reading_of(name, schema.column(at)) for at, name in enumerate(names)}


def _check_unnamed(names: list[str], schema: Schema, source: Source) -> None:
    if len(names) != schema.n_columns:
        raise ValueError(
            f"The model's {schema.n_columns} columns have no names, so they go by position, but "
            f"{source.title} has {len(names)} besides those that options name."
        )
    are_numbers = all(name.lstrip("-").replace(".", "", 1).isdigit() for name in names)
    if are_numbers and names != list(map(str, range(len(names)))):
        raise ValueError(f"{source.title} opens with a row of numbers. Add a row of names.")


def expected_names(schema: Schema) -> list[str]:
    return list(map(str, schema.names or ()))


def label_reading(classes: np.ndarray, layout: Layout) -> Reading:
    """How to read labels, so that they compare equal to a model's classes."""
    labels = classes.tolist()
    if isinstance(labels[0], str):
        return text_reading(labels, layout.spelling, layout.is_from_csv)
    kind = np.array(labels).dtype.kind if classes.dtype == object else classes.dtype.kind
    return Reading({"b": FLAG, "i": WHOLE, "u": WHOLE, "M": TIMESTAMP}.get(kind, NUMBER))
