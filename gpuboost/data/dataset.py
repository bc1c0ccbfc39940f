"""A table that is binned once and used by many fits."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from ..arrays import beside, gpu_of, place
from ..backend import Array, Device, check_device, choose_device
from ..columns.base import FIRST_CODE
from ..kernels.layout import MAX_BINS, Cells, Sparsity
from ..model.schema import Schema
from ..reading.cells import NUMBER
from ..reading.evidence import LABELS
from ..reading.opening import open_source
from ..reading.options import Options
from ..reading.sources import Paths
from .binning import Codes, bin_table, widened
from .examples import Given
from .files import Roles, file_rows, model_plan, training_plan
from .numbering import Numbering
from .roles import RoleNames, in_order
from .stages import Binned, Lesson, apply_bins, learn_bins
from .survey import Declared, recount_levels
from .tables import Table, open_table
from .targets import read_column, read_exposure
from .texts import read_like_training
from .unseen import warn_of_unseen
from .weights import read_weights, times

Names = str | Sequence[str] | None


def _listed(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _own_copy(values: Any, n_rows: int, name: str) -> Array:
    if name == "base_margin" and isinstance(values, Number):  # for any number of outputs
        return values
    column = read_column(values, n_rows, name, several=True)
    with beside(column):
        return column.copy()


class Dataset:
    """Binned columns, with their target, weights and the like. It keeps no raw values.

    Pass it as `X`, in `eval_set`, or to predict. One for validation or prediction needs the
    training dataset as its `reference`, so that both are binned alike.
    """

    _options = Options()  # that its file was read with

    def __init__(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        base_margin: Any = None,
        qid: Any = None,
        groups: Any = None,
        reference: "Dataset | None" = None,
        categorical_features: Sequence[str | int] | None = None,
        max_bin: int = MAX_BINS,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        check_device(device)
        if max_bin not in range(3, MAX_BINS + 1):
            raise ValueError(f"max_bin is {max_bin!r}, but must be a whole number from 3 to 256.")
        if not isinstance(reference, Dataset | None):
            raise TypeError("reference must be the training Dataset.")
        if reference and (categorical_features is not None or max_bin != MAX_BINS):
            raise ValueError("With a reference, max_bin and categorical_features have no effect.")
        table = open_table(X)
        self.n_rows, self.n_cells = table.n_rows, table.n_cells
        self.max_bin: int = reference.max_bin if reference else int(max_bin)
        given = Given(y, sample_weight, exposure, base_margin, qid, groups)
        self.role_names = RoleNames.in_given(given)
        self.given = Given(
            *(
                None if values is None else _own_copy(values, self.n_rows, name)
                for name, values in given._asdict().items()
            )
        )
        with choose_device(device, n_jobs, table.n_cells, table.home) as chosen:
            weights = read_weights(sample_weight, self.n_rows, chosen)
            if reference:
                table = read_like_training(table, reference.schema)
                binned = apply_bins(table, reference.schema, chosen, both_ways=False)
            else:
                periods = read_exposure(exposure, self.n_rows, chosen, zero_allowed=True)
                lesson = Lesson(y, weights, periods, categorical_features, self.max_bin)
                binned = learn_bins(table, lesson, chosen)
        self.schema: Schema = binned.schema
        self._cells, self._codes = binned.cells, binned.codes
        self.device = chosen.name
        self.home = gpu_of(self._cells.values)

    @classmethod
    def from_csv(
        cls,
        paths: Paths,
        target: Names = None,
        weight: str | None = None,
        *,
        exposure: str | None = None,
        base_margin: Names = None,
        qid: str | None = None,
        groups: str | None = None,
        ignore: Names = (),
        numeric: Names = (),
        decimal: str | None = None,
        thousands: str | None = None,
        date_format: Names | Mapping[str, str] = None,
        missing: Names = (),
        not_missing: Names = (),
        separator: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
        first_index: int | None = None,
        **options: Any,
    ) -> "Dataset":
        """Read a file, a glob or a list of files as the command line does, with its options.

        It takes separated text, Excel workbooks, LIBSVM and Parquet. `date_format` is a format,
        several, or one for each named column. `options` are those of `Dataset`.
        """
        if isinstance(date_format, Mapping):
            date_format = [f"{name}={form}" for name, form in date_format.items()]
        stated = Options(
            decimal, thousands, _listed(date_format), _listed(missing), _listed(not_missing),
            separator, encoding, header, sheet, first_index, caller="function",
        )  # fmt: skip
        roles = Roles(*map(_listed, (target, weight, exposure, base_margin, qid, groups)))
        reference, declared = options.get("reference"), options.get("categorical_features")
        if isinstance(reference, Dataset):
            stated = reference._options.for_later_file(stated)
        source = open_source(paths, roles.names, stated)
        roles, ignored = roles.found_in(source), source.listed(_listed(ignore), "ignore")
        if isinstance(reference, Dataset):
            labels = reference.given.y
            are_names = labels is not None and labels.dtype.kind in "OU"
            classes = np.array(list(set(labels.flat)), object) if are_names else None
            plan = model_plan(source, roles, ignored, reference.schema, classes)
        else:
            numbers = dict.fromkeys(source.listed(_listed(numeric), "numeric"), NUMBER)
            plan = training_plan(source, roles, ignored, numbers, LABELS)
            if declared is not None and plan.features:
                options["categorical_features"] = plan.declare(declared, source)
        with file_rows(source, plan) as (table, given, _):
            dataset = cls(table, **given._asdict(), **options)
        dataset.role_names, dataset._options = (
            RoleNames.of(roles.target, roles.exposure),
            source.options,
        )
        return dataset

    @classmethod
    def from_parquet(
        cls, paths: Paths, target: Names = None, weight: str | None = None, **options: Any
    ) -> "Dataset":
        """Stream a file, a folder, a glob or a list of files. `options` are those of `from_csv`."""
        return cls.from_csv(paths, target, weight, **options)

    def numbering(self, device: Device) -> Numbering:
        return Numbering(self.n_rows)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.schema.n_columns

    def __repr__(self) -> str:
        return "<Dataset of {:,} rows and {:,} columns on {}>".format(*self.shape, self.device)

    def schema_for(self, max_bin: int, categorical_features: Declared) -> Schema:
        """The schema, for an estimator whose own settings must not contradict it."""
        if max_bin not in (self.max_bin, MAX_BINS) or categorical_features is not None:
            raise ValueError(
                "A Dataset is already binned, so the estimator's max_bin and categorical_features "
                "have no effect. Pass them to Dataset instead."
            )
        return self.schema


def role_names(X: Any, given: Given) -> RoleNames:
    own = RoleNames.in_given(given)
    if not isinstance(X, Dataset):
        return own
    return RoleNames(
        (X.role_names if given.y is None else own).targets,
        (X.role_names if given.exposure is None else own).exposure,
    )


def open_rows(X: Any, given: Given, targets: Sequence[str] = ()) -> tuple[Table | Dataset, Given]:
    """A dataset's own target, weights and the like stand in for those not given.

    If y has names, its columns are put in the order of `targets`.
    """
    table = X if isinstance(X, Dataset) else open_table(X)
    names = role_names(X, given).targets if targets else ()
    given = given.over(X.given) if isinstance(X, Dataset) else given
    return table, given._replace(y=in_order(given.y, table.n_rows, names, targets))


def training_bins(
    table: Table | Dataset, lesson: Lesson, earlier: Schema | None, device: Device
) -> Binned:
    """The bins for a fit.

    `earlier` is the schema of a model that it continues. Levels that were forgotten come back.
    """
    if isinstance(table, Dataset):
        if earlier is None:
            schema = table.schema_for(lesson.max_bin, lesson.categorical_features)
        else:
            schema = table.schema if table.schema.bins_like(earlier) else earlier
        binned = Binned(schema, *bins_of(table, schema, device))
    elif earlier is None:
        binned = learn_bins(table, lesson, device, both_ways=True)
    else:
        table = read_like_training(table, earlier, device.peers)
        schema = recount_levels(
            table, earlier, times(lesson.weights, lesson.exposure, device), device
        )
        binned = apply_bins(table, schema, device, both_ways=True)
    if earlier is not None:
        warn_of_unseen(binned.schema, binned.schema.special, binned.cells, binned.codes, device)
    return binned


def bins_of(table: Table | Dataset, schema: Schema, device: Device) -> tuple[Cells, Codes]:
    """A table's bins under a schema, on a device."""
    if not isinstance(table, Dataset):
        return bin_table(read_like_training(table, schema, device.peers), schema, device)
    if not table.schema.bins_like(schema):
        raise ValueError(
            "This Dataset is not binned like the training table. Build it with "
            "reference=training_dataset, or pass the raw table."
        )
    cells, codes = table._cells, [(place(values, device), size) for values, size in table._codes]
    for index in map(list(schema.many_levels).index, schema.forgotten):
        codes[index] = device.xp.zeros(table.n_rows, "int32"), FIRST_CODE
    if cells.sparsity is not None:
        sparsity = Sparsity(*(place(part, device) for part in cells.sparsity))
        return cells._replace(values=place(cells.values, device), sparsity=sparsity), codes
    return cells if table.device == device.name else widened(cells, 0, device), codes
