"""A file's columns as a table, with its targets, weights and the like."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow
import scipy.sparse
from pyarrow import compute

from ..columns.values import Values, decoded
from ..errors import DataError
from ..kernels.peers import Peers
from ..model.schema import Schema
from ..reading.cells import NUMBER, TEXT, TIMESTAMP, Reading
from ..reading.evidence import ANYTHING, CATEGORIES, Want
from ..reading.libsvm import LABEL, QUERY, SparseSource
from ..reading.parquet import ParquetSource
from ..reading.sources import Batch, Source
from ..reading.streams import spool, typed_batches
from ..reading.texts import find_names, is_text, missing_among, without
from .examples import Given
from .survey import Declared, declared_positions
from .tables import SparseTable, Table
from .texts import BATCH_ROWS, read_texts, want_of


class Roles(NamedTuple):
    """The columns that are not features, in the order of `Given`."""

    target: Sequence[str] = ()
    weight: Sequence[str] = ()
    exposure: Sequence[str] = ()
    base_margin: Sequence[str] = ()
    group: Sequence[str] = ()
    holdout_groups: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [name for names in self for name in names]

    def found_in(self, source: Source, takes_queries: bool = True) -> Self:
        """As the file spells them. A LIBSVM file brings its own."""
        roles = self
        if isinstance(source, SparseSource):
            group = self.group or [QUERY] * (takes_queries and QUERY in source.names)
            roles = self._replace(target=self.target or [LABEL], group=group)
        flags = ("--" + role.replace("_", "-") for role in self._fields)
        return type(self)(
            *map(
                source.listed, roles, flags if source.options.caller == "command" else self._fields
            )
        )


class Plan(NamedTuple):
    """What to read from a file, and as what."""

    features: dict[str, Want]
    roles: Roles
    target: Want
    n_columns: int | None = None  # of the model that the rows are for
    classes: np.ndarray | None = None

    def declare(self, categorical: Declared, source: Source) -> list[int]:
        """Want some features as categories, and give their positions."""
        items = (
            [categorical]
            if isinstance(categorical, str)
            else []
            if categorical is None
            else list(categorical)
        )
        why, names = "which categorical_features names", list(self.features)
        items = [source.find([item], why)[0] if isinstance(item, str) else item for item in items]
        positions = sorted(declared_positions(items, names))
        self.features.update({names[at]: Want(CATEGORIES) for at in positions})
        return positions

    @property
    def role_wants(self) -> dict[str, Want]:
        wants = dict.fromkeys(self.roles.names, Want(NUMBER))
        return (
            wants
            | dict.fromkeys([*self.roles.group, *self.roles.holdout_groups], Want(TEXT))
            | dict.fromkeys(self.roles.target, self.target)
        )


def training_plan(
    source: Source,
    roles: Roles,
    left_out: Sequence[str],
    declared: Mapping[str, str],
    target: str,
) -> Plan:
    """`declared` columns are wanted as `CATEGORIES` or `NUMBER`, and the target as `target`."""
    unwanted = {*roles.names, *left_out, *source.unwanted}
    features = {n: Want(declared.get(n, ANYTHING)) for n in source.names if n not in unwanted}
    if not (features or isinstance(source, SparseSource)):
        raise ValueError(f"{source.title} has no column left to learn from.")
    return Plan(features, roles, Want(target if len(roles.target) == 1 else NUMBER))


def model_plan(
    source: Source,
    roles: Roles,
    left_out: Sequence[str],
    schema: Schema,
    classes: np.ndarray | None,
) -> Plan:
    """For rows that are read like training's. Those of an unnamed table go by position."""
    if isinstance(source, SparseSource):
        names = []
    elif schema.names is not None:
        names = source.find(list(map(str, schema.names)), "which the model needs")
    else:
        unwanted = {*roles.names, *left_out, *source.unwanted}
        names = [name for name in source.names if name not in unwanted]
        if len(names) != schema.n_columns:
            raise ValueError(
                f"The model's {schema.n_columns} columns have no names, so they go by position, "
                f"but {source.title} has {len(names)} besides those that options name."
            )
    kind = NUMBER
    if classes is not None and len(roles.target) == 1:
        kind = (
            TEXT
            if isinstance(classes[0], str)
            else TIMESTAMP
            if classes.dtype.kind == "M"
            else NUMBER
        )
    wants = {name: want_of(schema, at) for at, name in enumerate(names)}
    return Plan(wants, roles, Want(kind), schema.n_columns, classes if kind == TEXT else None)


class _StoredTable(Table):
    def __init__(self, source: ParquetSource, names: Sequence[str]) -> None:
        super().__init__(source.n_rows, len(names), names)
        self._source, self._names, self.options = source, names, source.options

    def batches(self, positions: Sequence[int], size: int) -> Iterator[list[Values]]:
        names = [self._names[at] for at in positions]
        return (list(map(batch.get, names)) for batch in self._source.batches(names, size=size))


def _table(
    source: ParquetSource, wants: Mapping[str, Want], known: Mapping[str, Reading] | None
) -> Table:
    """Its text is judged, unless `known` says how it was read. Categories stay text."""
    table: Table = _StoredTable(source, list(wants))
    if known is not None:
        table.is_from_sheet = True
        table.readings = {at: known[name] for at, name in enumerate(wants) if name in known}
        return table
    judged = {
        at: want
        for at, (name, want) in enumerate(wants.items())
        if source.holds_text(name)
        and want.kind not in (TEXT, CATEGORIES)
        and not (want.kind == ANYTHING and pyarrow.types.is_dictionary(source.types[name]))
    }
    table, readings = read_texts(table, judged, Peers())
    table.readings = readings
    return table


def _as_array(column: Values, classes: np.ndarray | None) -> np.ndarray:
    if not is_text(column.type) or column.null_count:
        return np.asarray(column)
    coded = column.dictionary_encode()  # rows of one label share one Python object
    labels = np.asarray(coded.dictionary).copy()
    for at, label in enumerate(labels if classes is not None else ()):
        [found] = find_names([label], classes.tolist() if classes is not None else ())
        labels[at] = label if found is None or classes is None else classes[found]
    return labels[np.asarray(coded.indices)]


def _read_roles(columns: Batch, plan: Plan, source: Source) -> Given:
    arrays = {}
    for name, column in columns.items():
        classes = plan.classes if name in plan.roles.target else None
        if is_text(column.type) and not isinstance(source, ParquetSource):
            words = missing_among(column.unique(), source.options)
            column = without(column, [w for w in words if classes is None or w not in classes])
        gaps = column.is_null(nan_is_null=True)
        # Of several targets, some may be unknown.
        if gaps.true_count and not (name in plan.roles.target and len(plan.roles.target) > 1):
            role = next(role for role, names in plan.roles._asdict().items() if name in names)
            raise DataError(
                "Column {column!r} is the {role}, but row {row:,} has no value. Fill it in or drop "
                "the row; if a word such as NA is a value there, pass {option}.{others}",
                column=name,
                role=role.replace("_", " "),
                row=compute.index(gaps, True).as_py(),
                option=source.options.spell("not_missing", ["NA"]),
                others=f" {gaps.true_count:,} rows have none." * (gaps.true_count > 1),
            )
        arrays[name] = _as_array(column, classes)
    return given_in(arrays, plan.roles)


def given_in(columns: Mapping[str, Any], roles: Roles) -> Given:
    arrays = ([np.asarray(columns[name]) for name in names] for names in roles)
    return Given(
        *(np.column_stack(own) if len(own) > 1 else own[0] if own else None for own in arrays)
    )


def _joined(batches: Sequence[Batch]) -> Batch:
    return {name: pyarrow.concat_arrays([decoded(b[name]) for b in batches]) for name in batches[0]}


def _sparse_rows(source: SparseSource, plan: Plan) -> tuple[Table, Batch]:
    parts = list(source.matrices(plan.n_columns))
    columns = _joined([own for _, own in parts])
    labels = columns[LABEL]
    if (
        plan.target.kind != NUMBER
        and not compute.not_equal(labels, compute.floor(labels)).true_count
    ):
        columns[LABEL] = labels.cast(pyarrow.int64())
    return SparseTable(scipy.sparse.vstack([matrix for matrix, _ in parts], "csr")), columns


class FileRows(NamedTuple):
    table: Table
    given: Given
    readings: dict[str, Reading]  # of the columns of text, where they are worth remembering


@contextmanager
def file_rows(source: Source, plan: Plan) -> Iterator[FileRows]:
    """Training passes over a table several times, so text is parsed once, to a temporary file."""
    if isinstance(source, SparseSource):
        table, columns = _sparse_rows(source, plan)
        yield FileRows(table, _read_roles(columns, plan, source), {})
        return
    roles, stored, readings = plan.role_wants, source, dict[str, Reading]()
    with tempfile.TemporaryDirectory(prefix="gpuboost-") as folder:
        if not isinstance(stored, ParquetSource):
            path = os.path.join(folder, "rows.parquet")
            readings = spool(source, roles | plan.features, path)
            stored = ParquetSource(path, source.options)
        elif not stored.n_rows:
            raise ValueError(f"{source.title} has no rows.")
        table, batches = _table(stored, plan.features, None if stored is source else readings), []
        if roles:
            others = _table(stored, roles, None if stored is source else {})
            batches = list(others.batches(range(len(roles)), 16 * BATCH_ROWS))
        columns = _joined([dict(zip(roles, batch, strict=True)) for batch in batches or [[]]])
        yield FileRows(table, _read_roles(columns, plan, source), readings)


def file_batches(
    source: Source, plan: Plan, ids: Sequence[str]
) -> Iterator[tuple[Any, Given, Batch]]:
    """For predicting: a table, its offsets, and the columns `ids` as the file has them."""
    if isinstance(source, SparseSource):
        for matrix, own in source.matrices(plan.n_columns):
            yield matrix, Given(), {name: own[name] for name in ids}
        return
    for read, raw in typed_batches(source, plan.role_wants | plan.features, ids):
        X = pyarrow.table({name: read[name] for name in plan.features})
        yield X, given_in(read, plan.roles), {name: raw[name] for name in ids}
