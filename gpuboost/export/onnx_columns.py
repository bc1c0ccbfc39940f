"""An ONNX graph's inputs, and the features that it computes from them."""

from typing import Any

import numpy as np

from ..model.model import Model
from ..model.schema import (
    CALENDAR_PARTS,
    CODE,
    FIRST_CODE,
    MISSING_CODE,
    NUMBER,
    TEXT,
    UNSEEN_CODE,
    Column,
    Name,
    Schema,
)
from .nodes import values_by_code
from .onnx_graph import ML, ROWS, Graph, Value

# Tensors of these types have no null.
MISSING_TEXT = "<NA>"
MISSING_INTEGER = -(2**63)
# What onnxruntime makes of the other ways to leave a text out.
MISSING_OBJECTS = ("None", "nan", "NaT")

CODE_SHIFT = 1  # onnxruntime's small sets are masks whose first bit stands for 1


def _input_type(column: Column) -> Any:
    if column.kind == TEXT:
        return object
    has_huge_levels = column.levels.dtype.kind == "i" and (abs(column.levels) >= 2**53).any()
    return np.int64 if column.origin or has_huge_levels else np.float64


def _codes(values: Value, column: Column, name: Name) -> Value:
    dtype = _input_type(column)
    missing = {object: MISSING_TEXT, np.int64: MISSING_INTEGER, np.float64: np.nan}[dtype]
    if missing in column.code_of:
        raise ValueError(
            f"Column {name!r} has the level {missing!r}, which an ONNX export reads as missing. "
            "Rename that level, or make it missing in training."
        )
    others = MISSING_OBJECTS if column.kind == TEXT else ()
    absent = [missing, *(text for text in others if text not in column.code_of)]
    codes = np.append([MISSING_CODE] * len(absent), FIRST_CODE + np.arange(len(column.levels)))
    return values.apply(
        "LabelEncoder",
        domain=ML,
        keys_tensor=np.array([*absent, *column.levels], dtype),
        values_tensor=codes,
        default_tensor=np.array([UNSEEN_CODE]),
    )


def _less_origin(integers: Value, origin: float, name: Name) -> Value:
    """In two halves, each of which a float64 holds exactly."""
    if abs(origin) >= 2**63:
        raise ValueError(
            f"Column {name!r} holds integers beyond the int64 that an ONNX export takes. Train on "
            f"the column less {int(origin)}."
        )
    low = integers.apply("Mod", 2**32)
    numbers = (integers - low).cast(np.float64) - origin + low.cast(np.float64)
    return integers.apply("Equal", MISSING_INTEGER).apply("Where", np.nan, numbers)


def _calendar(seconds: Value) -> dict[str, Value]:
    """The `CALENDAR_PARTS` of seconds since 1970 on the local clock.

    Years are counted from March, so that a leap day ends its year, its four years, and so on up
    to the 400 after which the calendar repeats.
    """
    days = seconds // 86400.0
    in_cycle = (days + 719468.0) % 146097.0
    years = (in_cycle - in_cycle // 1460.0 + in_cycle // 36524.0 - in_cycle // 146096.0) // 365.0
    in_year = in_cycle - (years * 365.0 + years // 4.0 - years // 100.0)
    months = (in_year * 5.0 + 2.0) // 153.0  # every five months from March hold 153 days
    return {
        "hour": seconds // 3600.0 % 24.0,
        "weekday": (days + 3.0) % 7.0,
        "day": in_year - (months * 153.0 + 2.0) // 5.0 + 1.0,
        "month": (months + 2.0) % 12.0 + 1.0,
    }


def _takes_matrix(schema: Schema) -> bool:
    return schema.names is None and all(
        column.kind in (NUMBER, CODE) and _input_type(column) is np.float64
        for column in schema.special.values()
    )


class Inputs:
    """A graph with an input for each column, or a matrix `X` if they are unnamed numbers."""

    def __init__(self, model: Model) -> None:
        self._model, schema = model, model.schema
        self._matrix: Value | None = None
        self._codes: dict[int, Value] = {}
        self._calendars: dict[int, dict[str, Value]] = {}
        if _takes_matrix(schema):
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
            graph.input(name, _input_type(schema.column(at)), [ROWS])
            for at, name in enumerate(names)
        ]
        self._offsets = {
            at: graph.input(graph.free_name(f"{names[at]}_utc_offset"), np.float64, [ROWS])
            for at in schema.timestamps
            if schema.column(at).zone not in (None, "UTC")
        }

    def _column(self, at: int) -> Value:
        return self._matrix.apply("Gather", at, axis=1) if self._matrix else self._columns[at]

    def _feature(self, feature: int, at: int, part: str | None) -> Value:
        schema, values = self._model.schema, self._column(at)
        column, name = schema.column(at), schema.labels[at]
        if part in CALENDAR_PARTS:
            if at not in self._calendars:
                local = values + self._offsets[at] if at in self._offsets else values
                self._calendars[at] = _calendar(local)
            return self._calendars[at][part]
        if not column.has_levels:
            return _less_origin(values, column.origin, name) if column.origin else values
        if at not in self._codes:
            self._codes[at] = _codes(values, column, name)
        if column.counts is None:
            return (self._codes[at] + CODE_SHIFT).cast(np.float64)
        return self.graph.apply("Gather", values_by_code(self._model, feature), self._codes[at])

    def features(self, wanted: list[int]) -> Value:
        """A matrix of these features. With none, it has one column to give the number of rows."""
        if self._matrix and not self._model.schema.special:
            return self._matrix.apply("Gather", wanted or [0], axis=1)
        sources, parts = self._model.sources.tolist(), self._model.parts
        columns = [self._feature(each, sources[each], parts[each]) for each in wanted]
        if not columns:
            columns = [self._column(0).apply("Shape").apply("ConstantOfShape", value=np.zeros(1))]
        return self.graph.apply("Concat", *(c.apply("Unsqueeze", [1]) for c in columns), axis=1)
