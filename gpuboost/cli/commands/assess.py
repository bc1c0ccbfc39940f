"""`gpuboost evaluate` and `gpuboost report`: a model against rows whose targets are known."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...data.examples import Given
from ...data.tables import Table
from ...estimators.evaluation import evaluate
from ...estimators.loading import Estimator, load_model
from ..arguments import ModelArguments
from ..files.layout import Layout, expected_names
from ..files.rows import in_users_words, open_rows, reader_like_training
from ..files.sources import open_source
from ..results import check_output


@contextmanager
def _labelled_rows(given: ModelArguments) -> Iterator[tuple[Estimator, Table, Given]]:
    model = load_model(given.model)
    layout, schema = Layout.of(model, given.model, given), model._state.model.schema
    if not layout.roles.target:
        raise ValueError(f"{given.model} does not record its target's name. Pass --target.")
    source = open_source(given.data, [*expected_names(schema), *layout.roles.target], given)
    if given.output:
        check_output(given.output, [given.model, *source.paths])
    layout = layout.found_in(source, model._state.target_names)
    roles, classes = layout.roles, model._state.classes
    reader, features = reader_like_training(source, layout, schema, classes)
    with open_rows(reader, features, roles) as (table, values), in_users_words(roles):
        yield model, table, values


def run_evaluate(given: ModelArguments) -> dict[str, float]:
    with _labelled_rows(given) as (model, table, values):
        return evaluate(model, table, **values._asdict())


def run_report(given: ModelArguments, path: Path) -> None:
    from ...plots import write_report

    with _labelled_rows(given) as (model, table, values):
        write_report(model, table, path=path, **values._asdict())
