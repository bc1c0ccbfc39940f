"""`gpuboost train --scheduler`: each worker reads its own row groups of some Parquet files."""

from collections.abc import Sequence

import numpy as np
import pyarrow
from pyarrow.dataset import Fragment

from ...dask.coordination import fit_on_cluster
from ...dask.estimators import check_distributable
from ...dask.partitions import Partition, make_partition
from ...data.examples import Given
from ...estimators.loading import Estimator
from ..files.layout import Roles
from ..files.rows import stacked
from ..files.sources import ParquetSource, Source
from .tasks import MOST_INFERRED_CLASSES, Guess, task_from_target


def _read(group: Fragment, schema: pyarrow.Schema, features: list[str], roles: Roles) -> Partition:
    table = group.to_table(schema=schema, columns=[*features, *roles.names])
    return make_partition(table.select(features), *(stacked(table, names) for names in roles))


def _some_targets(partition: Partition) -> np.ndarray:
    """Enough distinct values to infer the task from, a fraction among them if there is one."""
    import pandas

    values = pandas.unique(partition.given.y.ravel())
    fractions = values[values % 1 > 0] if values.dtype.kind == "f" else values
    return np.concatenate([fractions[:1], values[: MOST_INFERRED_CLASSES + 2]])


class Cluster:
    """A connection to a scheduler, whose workers hold the training and validation rows."""

    def __init__(
        self, address: str, sources: Sequence[Source], features: list[str], roles: Roles
    ) -> None:
        import dask
        import distributed

        files = [source.files for source in sources if isinstance(source, ParquetSource)]
        if len(files) < len(sources):
            raise ValueError(
                "--scheduler needs Parquet files, at paths that every worker can read."
            )
        self.n_rows, self._roles = int(files[0].count_rows()), roles
        self.client, self._later = distributed.Client(address), dask.delayed
        read = dask.delayed(_read, traverse=False)
        self._tables = [
            self.client.persist(
                [
                    read(group, each.schema, features, roles)
                    for part in each.get_fragments()
                    for group in part.split_by_row_group()
                ]
            )
            for each in files
        ]

    def targets(self) -> np.ndarray:
        parts = self.client.compute(
            list(map(self._later(_some_targets), self._tables[0])), sync=True
        )
        return np.concatenate(parts)

    def infer_task(self) -> Guess:
        values, width = self.targets(), len(self._roles.target)
        size = min(self.n_rows, max(len(values), 1000))
        task = task_from_target(np.resize(values, (size, width) if width > 1 else size))
        return task._replace(reason="the target's values suggest it")

    def fit(self, model: Estimator) -> None:
        check_distributable(model, Given(qid=self._roles.group or None))
        state = fit_on_cluster(model, self._tables, None)[0].state
        assert state is not None
        model._fitted = state
