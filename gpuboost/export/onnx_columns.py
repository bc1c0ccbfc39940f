"""An ONNX graph's inputs, and the features that it computes from them."""

import numpy as np

from ..model.model import Model
from .nodes import values_by_code
from .onnx_graph import ROWS, Graph, Value

CODE_SHIFT = 1  # onnxruntime's small sets are masks whose first bit stands for 1


class Inputs:
    """A graph with an input for each column, or a matrix `X` if they are unnamed numbers."""

    def __init__(self, model: Model) -> None:
        self._model, schema = model, model.schema
        self._matrix: Value | None = None
        self._own: dict[int, Value] = {}
        self._parts: dict[int, dict[str, Value]] = {}
        if schema.names is None and all(c.joins_onnx_matrix for c in schema.special.values()):
            self.graph = Graph(["X"])
            self._matrix = self.graph.input("X", np.float64, [ROWS, schema.n_columns])
            return
        names = list(map(str, schema.labels))
        if "" in names or len(set(names)) < len(names):
            clash = next(name for name in names if not name or names.count(name) > 1)
            raise ValueError(
                f"Column {clash!r} cannot name an ONNX input, which needs a distinct text that is "
                "not empty. Rename the column, or use format='treelite'."
            )
        self.graph = graph = Graph(names)
        self._columns = [
            graph.input(name, schema.column(at).onnx_type, [ROWS]) for at, name in enumerate(names)
        ]
        self._extras = {
            at: [
                graph.input(graph.free_name(f"{names[at]}_{ending}"), np.float64, [ROWS])
                for ending in column.onnx_extras
            ]
            for at, column in schema.special.items()
        }

    def _column(self, at: int) -> Value:
        return self._matrix.apply("Gather", at, axis=1) if self._matrix else self._columns[at]

    def _feature(self, feature: int, at: int, part: str | None) -> Value:
        schema, values = self._model.schema, self._column(at)
        column, name = schema.column(at), schema.labels[at]
        if part in column.parts:
            if at not in self._parts:
                self._parts[at] = column.onnx_parts(values, *self._extras[at])
            return self._parts[at][part]
        if at not in self._own:
            self._own[at] = column.onnx_own(values, name)
        if not column.has_levels:
            return self._own[at]
        if column.counts is None:
            return (self._own[at] + CODE_SHIFT).cast(np.float64)
        return self.graph.apply("Gather", values_by_code(self._model, feature), self._own[at])

    def features(self, wanted: list[int]) -> Value:
        """A matrix of these features. With none, it has one column to give the number of rows."""
        if self._matrix and not self._model.schema.special:
            return self._matrix.apply("Gather", wanted or [0], axis=1)
        sources, parts = self._model.sources.tolist(), self._model.parts
        columns = [self._feature(each, sources[each], parts[each]) for each in wanted]
        if not columns:
            columns = [self._column(0).apply("Shape").apply("ConstantOfShape", value=np.zeros(1))]
        return self.graph.apply("Concat", *(c.apply("Unsqueeze", [1]) for c in columns), axis=1)
