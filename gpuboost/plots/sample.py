"""Some rows of any table, on the host and in training's order of columns."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow
import scipy.sparse

from ..arrays import to_host
from ..backend import choose_device
from ..columns.base import FIRST_CODE, MISSING_CODE
from ..columns.kinds import read_features
from ..columns.values import Values, take
from ..data.dataset import Dataset
from ..data.examples import Given
from ..data.tables import ColumnTable, SparseTable, Table, open_table
from ..data.targets import read_margin
from ..data.texts import read_like_training
from ..data.weights import read_weights
from ..estimators.base import GPUBoostEstimator
from .canvas import check_count
from .labels import number

BATCH_ROWS = 1 << 16


def open_raw(X: Any) -> Table:
    if isinstance(X, Dataset):
        raise ValueError(
            "This plot shows raw values, which a Dataset lacks. Pass the table itself."
        )
    return open_table(X)


def _gather(table: Table, positions: Sequence[int], rows: np.ndarray) -> list[Values]:
    batches, first = [], 0
    for batch in table.batches(positions, BATCH_ROWS):
        end = first + len(batch[0])
        wanted = rows[(first <= rows) & (rows < end)] - first
        batches.append([take(values, wanted) for values in batch])
        first = end
    return [
        pyarrow.concat_arrays(pieces)
        if isinstance(pieces[0], pyarrow.Array)
        else np.concatenate([to_host(piece) for piece in pieces])
        for pieces in zip(*batches, strict=True)
    ]


class ShownRows:
    weights: np.ndarray | None = None
    margin: np.ndarray | None = None  # (rows, outputs)

    def __init__(self, model: GPUBoostEstimator, table: Table, rows: np.ndarray) -> None:
        """`rows` are in rising order."""
        self.schema, self.rows = model._state.model.schema, rows
        positions = table.match(self.schema, type(model).__name__)
        table = read_like_training(table, self.schema)
        self._sparse = table.matrix[rows].tocsc() if isinstance(table, SparseTable) else None
        self._columns = _gather(table, positions, rows) if self._sparse is None else []

    @classmethod
    def draw(cls, model: GPUBoostEstimator, X: Any, max_rows: int, given: Given) -> Self:
        """The rows that have weight or, if they are too many, the same random ones every time."""
        check_count("max_rows", max_rows)
        table, n_outputs = open_raw(X), model._state.model.n_outputs
        with choose_device("cpu", model.n_jobs, 0, None) as device:
            weights = read_weights(given.sample_weight, table.n_rows, device)
            margin = read_margin(given.base_margin, table.n_rows, n_outputs, device)
        rows = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
        rows = np.random.default_rng(0).choice(rows, min(max_rows, len(rows)), replace=False)
        sample = cls(model, table, np.sort(rows))
        sample.weights = None if weights is None else weights[sample.rows]
        sample.margin = None if margin is None else margin.T[sample.rows]
        return sample

    def _as_table(self, columns: list[Values]) -> Table:
        return ColumnTable(len(self.rows), len(columns), self.schema.names, columns.__getitem__)

    @property
    def table(self) -> Any:
        return self._as_table(self._columns) if self._sparse is None else self._sparse

    def _values(self, position: int) -> Values:
        if self._sparse is None:
            return self._columns[position]
        return self._sparse[:, [position]].toarray()[:, 0]

    def with_constant(self, position: int, row: int) -> Any:
        """The table with one row's value all down a column, whatever that column's type."""
        constant = take(self._values(position), np.full(len(self.rows), row))
        if self._sparse is None:
            columns = self._columns
            return self._as_table([*columns[:position], constant, *columns[position + 1 :]])
        middle = scipy.sparse.csc_array(constant[:, None])
        before, after = self._sparse[:, :position], self._sparse[:, position + 1 :]
        return scipy.sparse.hstack([before, middle, after])

    def numbers(self, position: int) -> np.ndarray:
        """A column as numbers, seconds or level codes, with NaN where it is missing."""
        column, name = self.schema.column(position), self.schema.labels[position]
        (own, *_), codes = read_features(self._values(position), column, name, 0)
        if codes is not None:
            return np.where(codes == MISSING_CODE, np.nan, codes)
        return np.asarray(own, np.float64) + column.origin

    def level_name(self, position: int, code: float) -> str:
        if np.isnan(code):
            return "(missing)"
        levels = self.schema.column(position).levels
        return str(levels[int(code) - FIRST_CODE]) if code >= FIRST_CODE else "(unseen levels)"

    def text(self, position: int, row: int) -> str:
        values = self._values(position)[row : row + 1]
        [value] = values.to_pylist() if isinstance(values, pyarrow.Array) else values.tolist()
        if value is None or value != value:
            return "(missing)"
        return number(value, 6) if isinstance(value, float) else str(value)
