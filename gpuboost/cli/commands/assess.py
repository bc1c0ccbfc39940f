"""`gpuboost evaluate` and `gpuboost report`: a model against rows whose targets are known."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...data.examples import Given
from ...data.files import file_rows, model_plan
from ...data.tables import Table
from ...estimators.evaluation import evaluate
from ...estimators.loading import Estimator, load_model
from ..arguments import ModelArguments
from ..layout import Layout, in_users_words
from ..results import check_output


@contextmanager
def _labelled_rows(given: ModelArguments) -> Iterator[tuple[Estimator, Table, Given]]:
    model = load_model(given.model)
    layout, schema = Layout.of(model, given.model, given), model._state.model.schema
    source = layout.open(given.data, given, schema, layout.roles.target)
    if given.output:
        check_output(given.output, [given.model, *source.paths])
    roles = layout.roles_in(source, model)
    if not roles.target:
        raise ValueError(f"{given.model} does not record its target's name. Pass --target.")
    plan = model_plan(source, roles, (), schema, model._state.classes)
    with in_users_words(roles, source.title), file_rows(source, plan) as (table, values, _):
        yield model, table, values


def run_evaluate(given: ModelArguments) -> dict[str, float]:
    with _labelled_rows(given) as (model, table, values):
        return evaluate(model, table, **values.present)


def run_report(given: ModelArguments, path: Path) -> None:
    from ...plots import write_report

    with _labelled_rows(given) as (model, table, values):
        write_report(model, table, path=path, **values.present)
