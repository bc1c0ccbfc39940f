"""`gpuboost train --scheduler`: each worker reads its own row groups of some Parquet files."""

from collections.abc import Sequence

import numpy as np
import pyarrow

from ...dask.coordination import fit_on_cluster
from ...dask.estimators import check_distributable
from ...dask.partitions import Partition, make_partition
from ...data.examples import Given
from ...data.files import Roles, given_in
from ...estimators.loading import Estimator
from ...reading.parquet import ParquetSource
from ...reading.sources import Source
from .tasks import MOST_INFERRED_CLASSES, Guess, task_from_target


def _read(
    source: ParquetSource, group: tuple[int, int], features: list[str], roles: Roles
) -> Partition:
    names = [*features, *roles.names]
    batches = map(pyarrow.record_batch, source.read(*group, names, source.n_rows))
    table = pyarrow.Table.from_batches(batches, pyarrow.schema({n: source.types[n] for n in names}))
    return make_partition(table.select(features), *given_in(table, roles))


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

        files = [source for source in sources if isinstance(source, ParquetSource)]
        if len(files) < len(sources):
            raise ValueError(
                "--scheduler needs Parquet files, at paths that every worker can read."
            )
        self.n_rows, self._roles = files[0].n_rows, roles
        self.client, self._later = distributed.Client(address), dask.delayed
        read = dask.delayed(_read, traverse=False)
        self._tables = []
        for source in files:
            shared = dask.delayed(source, traverse=False)
            own = [source.find(names, "which training has") for names in (features, *roles)]
            groups = [
                (n, group) for n, count in enumerate(source.n_groups) for group in range(count)
            ]
            parts = [read(shared, group, own[0], Roles(*own[1:])) for group in groups]
            self._tables.append(self.client.persist(parts))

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
