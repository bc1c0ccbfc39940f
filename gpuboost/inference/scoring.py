"""Taking a user's rows through a model: choosing the device, and going a chunk at a time."""

from collections.abc import Callable, Iterator
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from ..arrays import to_host
from ..backend import ONE_THREAD, Array, Device, choose_device, gpu_if_usable
from ..data.binning import Codes, add_statistics, bin_table
from ..data.dataset import Dataset, bins_of, open_rows
from ..data.examples import Given
from ..data.tables import ArrayTable, SparseTable, Table
from ..data.targets import read_column
from ..data.texts import read_like_training
from ..data.unseen import warn_of_unseen
from ..kernels.layout import Cells
from ..model.model import Model
from ..model.schema import Schema
from ..objectives.losses import objective_of
from ..objectives.scores import read_offsets, starting_scores
from .few_rows import most_rows, score_few_rows
from .prediction import Predictor
from .row_reading import read_few_rows
from .shap import shap_values

CHUNK_BYTES = 1 << 28
# Host rows go to a GPU when rows times trees, or rows times nodes for SHAP, come to this much.
SMALLEST_GPU_WORK = 500_000_000

Reader = Callable[[Predictor, Array | None], Array]


def cells_for(model: Model, cells: Cells, codes: Codes, device: Device) -> Cells:
    """Binned rows as the model's trees read them."""
    if model.schema.special:
        warn_of_unseen(model.schema, model.used_columns, cells, codes, device)
    return add_statistics(cells, codes, model.statistics, device)


class Scoring(NamedTuple):
    """Results have a row for each row, and come back where the rows were."""

    model: Model
    request: str  # the estimator's `device`
    n_jobs: int | None
    owner: str

    def _open(self, X: Any, given: Given) -> tuple[Table | Dataset, Given]:
        table, given = open_rows(X, given)
        if isinstance(table, Table):
            table.match(self.model.schema, self.owner)
            table = read_like_training(table, self.model.schema)
        return table, given

    def _device(self, home: int | None, work: int) -> Device:
        """A card keeps the model's arrays from one call to the next."""
        device = None
        if home is None and self.request != "cpu" and work >= SMALLEST_GPU_WORK:
            device = gpu_if_usable(int(self.request.partition(":")[2] or 0))
        device = device or choose_device("auto", self.n_jobs, 0, home)
        device.keeps_constants = True
        return device

    def _offsets(self, given: Given, n_rows: int, device: Device) -> tuple[Array | None, ...]:
        model = self.model
        return read_offsets(given, n_rows, objective_of(model), model.n_outputs, device, False)

    def _start(self, table: Table | Dataset, given: Given, device: Device) -> tuple[Predictor, Any]:
        model, n_rows = self.model, table.n_rows
        exposure, margin = self._offsets(given, n_rows, device)
        if isinstance(table, Dataset):
            cells = cells_for(model, *bins_of(table, model.schema, device), device)
        else:  # whose text has been read
            cells = cells_for(model, *bin_table(table, model.schema, device), device)
        return Predictor(
            device, model, cells, starting_scores(device, model.start, n_rows, margin)
        ), exposure

    def _map(self, X: Any, given: Given, read: Reader, width: int, cost: int) -> Array:
        """`width` is about the numbers made for each row, and `cost` the work."""
        table, given = self._open(X, given)
        n_features = 0 if isinstance(table, SparseTable) else len(self.model.cuts.counts)
        size = max(
            CHUNK_BYTES // (2 * n_features + 4 * table.n_cells // table.n_rows + 32 * width), 1
        )
        with self._device(table.home, table.n_rows * cost) as device:
            out: Array = None
            for rows, chunk, own in _chunks(table, given, size):
                result = read(*self._start(chunk, own, device))
                result = to_host(result) if table.home is None else result
                if chunk is table:
                    return result
                if out is None:
                    xp = np if table.home is None else device.xp
                    out = xp.empty((table.n_rows, *result.shape[1:]), result.dtype)
                out[rows] = result
        return out

    def _replayed(self, X: Any, given: Given, raw: bool) -> np.ndarray | None:
        """The result by recorded launches, if the rows are few and plain enough."""
        model = self.model
        features = read_few_rows(X, model, most_rows(model)) if given.base_margin is None else None
        if features is None:
            return None
        n_rows = len(features)
        device = self._device(None, n_rows * len(model.forest.sizes)) if n_rows > 1 else ONE_THREAD
        if not device.replays_on_host:
            return None
        result = score_few_rows(model, features, device, raw)
        if raw or given.exposure is None:
            return result
        exposure: Array = self._offsets(given, n_rows, device)[0]
        return result * exposure[:, None]

    def _scores(self, X: Any, given: Given, raw: bool) -> Array:
        if (result := self._replayed(X, given, raw)) is not None:
            return result

        def read(predictor: Predictor, exposure: Array | None) -> Array:
            predictor.add_rounds()
            return predictor.raw_scores().T if raw else predictor.predictions(exposure)

        return self._map(X, given, read, self.model.n_outputs, len(self.model.forest.sizes))

    def raw_scores(self, X: Any, given: Given) -> Array:
        return self._scores(X, given, True)

    def predictions(self, X: Any, given: Given) -> Array:
        return self._scores(X, given, False)

    def leaves(self, X: Any) -> Array:
        n_trees = len(self.model.forest.sizes)
        return self._map(X, Given(), lambda predictor, _: predictor.leaves(), n_trees, n_trees)

    def contributions(self, X: Any, given: Given) -> Array:
        def read(predictor: Predictor, exposure: Array | None) -> Array:
            return shap_values(predictor.device, model, predictor.cells, predictor.raw_scores())

        model = self.model
        width = (model.schema.n_columns + 1) * model.n_outputs
        return self._map(X, given, read, width, model.forest.value.size)

    def stages(self, X: Any, given: Given, read: Reader) -> Iterator[Array]:
        """What `read` gives after each round. In between, the caller's own card is current."""
        table, given = self._open(X, given)
        with self._device(table.home, 0) as device:
            predictor, exposure = self._start(table, given, device)
        for _ in range(self.model.n_rounds):
            with device:
                predictor.add_rounds(1)
                result = read(predictor, exposure)
            yield result


def _chunks(table: Table | Dataset, given: Given, size: int) -> Iterator[tuple[slice, Any, Given]]:
    if table.n_rows <= size or isinstance(table, Dataset) or table.rows(slice(0, 1)) is None:
        yield slice(None), table, given
        return
    columns = {
        name: read_column(values, table.n_rows, name, several=True)
        for name, values in given._asdict().items()
        if not (values is None or isinstance(values, Number))
    }
    for first in range(0, table.n_rows, size):
        rows = slice(first, first + size)
        yield rows, table.rows(rows), given._replace(**{k: v[rows] for k, v in columns.items()})


def shown_values(X: Any, schema: Schema) -> np.ndarray | None:
    """The model's columns of a table as one host array, for display; None if it holds no values."""
    table, _ = open_rows(X, Given())
    if isinstance(table, ArrayTable):
        return to_host(table.array)
    if isinstance(table, (Dataset, SparseTable)):
        return None
    table = read_like_training(table, schema)
    batches = [
        np.column_stack([_shown(values) for values in batch])
        for batch in table.batches(table.match(schema), table.n_rows)
    ]
    return np.concatenate(batches)


def _shown(values: Any) -> np.ndarray:
    array = to_host(values)
    return (
        array.astype(np.float64)
        if array.dtype.kind in "biuf"
        else np.array(values.to_pylist(), object)
    )
