"""`gpuboost evaluate` and `gpuboost report`: a model against rows whose targets are known."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..data.examples import Given
from ..data.tables import Table
from ..estimators.evaluation import evaluate
from ..estimators.loading import load_model
from ..model.schema import NUMBER
from .cells import Reading
from .layout import Layout, expected_names, label_reading
from .results import check_output
from .rows import Reader, in_users_words, open_rows, role_readings
from .sources import open_source


@contextmanager
def _labelled_rows(given: dict[str, Any]) -> Iterator[tuple[Any, Table, Given]]:
    model = load_model(given["model"])
    layout, schema = Layout.of(model, given), model._state.model.schema
    if not layout.roles.target:
        raise ValueError(f"{given['model']} does not record its target's name. Pass --target.")
    source = open_source(given["data"], [*expected_names(schema), *layout.roles.target], given)
    if given.get("output"):
        check_output(given["output"], [given["model"], *source.paths])
    roles = layout.roles.found_in(source)
    features = replace(layout, roles=roles).features(schema, source, ())
    has_labels = hasattr(model, "classes_") and len(roles.target) == 1
    target = label_reading(model.classes_, layout) if has_labels else Reading(NUMBER)
    reader = Reader(source, role_readings(roles, target) | features, layout.spelling)
    with open_rows(reader, list(features), roles) as (table, values), in_users_words(roles):
        yield model, table, values


def run_evaluate(given: dict[str, Any]) -> dict[str, float]:
    with _labelled_rows(given) as (model, table, values):
        return evaluate(model, table, **values._asdict())


def run_report(given: dict[str, Any]) -> None:
    from ..plots import write_report

    with _labelled_rows(given) as (model, table, values):
        write_report(model, table, path=given["output"], **values._asdict())
