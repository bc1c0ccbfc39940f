"""What a model remembers of its training file, so that later files need no option repeated."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from ..data.examples import Given
from ..data.files import Roles
from ..data.roles import RoleNames
from ..errors import Fault
from ..estimators.base import GPUBoostEstimator
from ..model.file import Path, blaming
from ..model.schema import Schema
from ..model.shapes import BOOLEAN, COUNT, STRING, Keyed, OrNull, check_shape
from ..model.validation import require
from ..reading.opening import open_source
from ..reading.options import MISSING_WORDS, FileForm, Options
from ..reading.sources import Source
from ..reading.texts import find_names
from .arguments import FileArguments

KEY = "command_line"  # in the estimator's `metadata_`

_REMEMBERED = Roles._fields[:-1]  # later files need no groups
_SHAPE = {
    "roles": {role: [STRING] for role in _REMEMBERED},
    "spelling": {
        "decimal": STRING,
        "thousands": STRING,
        "date_format": OrNull(STRING),
        "missing": [STRING],
    },
    "date_formats": Keyed(STRING),
    "labels": OrNull([STRING]),
}
_FILE_SHAPE = {
    "separator": OrNull(STRING),
    "encoding": OrNull(STRING),
    "header": OrNull(BOOLEAN),
    "sheet": OrNull(STRING),
    "first_index": OrNull(COUNT),
}


def stated_options(given: FileArguments) -> Options:
    own = {each.name: getattr(given, each.name) for each in fields(FileForm)}
    return Options(**own, caller="command")


def stated_roles(given: FileArguments, roles: Roles) -> Roles:
    named = {role: names for role in Roles._fields if (names := getattr(given, role))}
    return roles._replace(**{k: [v] if isinstance(v, str) else v for k, v in named.items()})


def _restored(saved: dict[str, Any]) -> Options:
    spelling, own = saved["spelling"], saved.get("file", dict.fromkeys(_FILE_SHAPE))
    check_shape(own, _FILE_SHAPE, f"metadata_[{KEY!r}]['file']")
    formats = [f"{name}={form}" for name, form in saved["date_formats"].items()]
    return Options(
        decimal="," if spelling["decimal"] == "," else None,
        thousands=spelling["thousands"] or None,
        date_format=[*formats, *filter(None, [spelling["date_format"]])],
        missing=[word for word in spelling["missing"] if word not in MISSING_WORDS],
        not_missing=[word for word in MISSING_WORDS if word not in spelling["missing"]],
        **{name: own[name] for name in _FILE_SHAPE},
    )


@dataclass(frozen=True)
class Layout:
    roles: Roles = field(default_factory=Roles)
    options: Options = field(default_factory=Options)  # as the training file settled them
    columns: Sequence[str] = ()  # all of that file's, in order
    labels: list[str] | None = None  # each class as the file spelled it

    def store(self, model: GPUBoostEstimator) -> None:
        options = self.options
        words = [
            word for word in (*MISSING_WORDS, *options.missing) if word not in options.not_missing
        ]
        pairs = dict(text.rpartition("=")[::2] for text in options.date_format)
        spelling = {
            "decimal": (options.number_form or ".")[0],
            "thousands": options.thousands or "",
        }
        model.metadata_[KEY] = {
            "roles": {role: getattr(self.roles, role) for role in _REMEMBERED},
            "spelling": spelling | {"date_format": pairs.pop("", None), "missing": words},
            "date_formats": pairs,
            "file": {name: getattr(options, name) for name in _FILE_SHAPE},
            "columns": list(self.columns),
            "labels": self.labels,
        }
        model._fitted = model._state.with_names(
            RoleNames.of(self.roles.target, self.roles.exposure)
        )

    @classmethod
    def of(cls, model: GPUBoostEstimator, path: Path, given: FileArguments) -> Self:
        """A model's layout, with the roles given now. One trained from Python has none."""
        layout = cls()
        if KEY in model.metadata_:
            saved, classes = model.metadata_[KEY], model._state.classes
            with blaming(path):
                check_shape(saved, _SHAPE, f"metadata_[{KEY!r}]")
                check_shape(columns := saved.get("columns", []), [STRING], "its list of columns")
                layout = cls(Roles(**saved["roles"]), _restored(saved), columns, saved["labels"])
                n_classes = 0 if classes is None else len(classes)
                require(len(layout.labels or ()) in (0, n_classes), "its labels are miscounted")
        roles = stated_roles(given, layout.roles)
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
        return replace(layout, roles=roles)

    def open(
        self, title: str, given: FileArguments, schema: Schema, needed: Sequence[str]
    ) -> Source:
        """With no header, a file has training's columns, or all but the target, or the model's."""
        features = list(map(str, schema.names or ()))
        unlabelled = [name for name in self.columns if name not in self.roles.target]
        orders = [order for order in (self.columns, unlabelled, features) if order and features]
        options = replace(self.options.for_later_file(stated_options(given)), orders=orders)
        return open_source(title, [*features, *needed], options)

    def roles_in(self, source: Source, model: GPUBoostEstimator) -> Roles:
        """Targets that have the names of the model's take their places."""
        roles, targets = (
            self.roles.found_in(source, model._state.objective.takes_queries),
            model._state.target_names,
        )
        if len(roles.target) != len(targets):
            return roles
        places = find_names(targets, roles.target)
        others = [name for at, name in enumerate(roles.target) if at not in places]
        return roles._replace(
            target=[others.pop(0) if at is None else roles.target[at] for at in places]
        )


@contextmanager
def in_users_words(roles: Roles, title: str | None = None, first_row: int = 0) -> Iterator[None]:
    """The library's errors name its arguments and count rows from 0. A file's user has neither."""
    try:
        yield
    except Fault as fault:
        names = dict(zip(Given._fields, roles, strict=True)).get(fault.argument or "")
        restated = fault.restated(
            argument=f"Column {', '.join(map(repr, names))}" if names else fault.argument,
            row=None if fault.row is None else first_row + fault.row + 1,
            file=title,
        )
        raise restated from fault
