"""A schema and its statistics as JSON and arrays, checked on the way back in."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..kernels.layout import MAX_BINS
from .cuts import Cuts
from .schema import (
    CALENDAR_PARTS,
    CODE,
    DENSE,
    FIRST_CODE,
    KINDS,
    LAYOUTS,
    TEXT,
    Column,
    Schema,
    Statistics,
)
from .shapes import COUNT, LABEL, REAL, STRING, OrNull, Scalar, check_shape
from .validation import require

_NAME = Scalar("a column's name", lambda v: isinstance(v, (str, int)))
_COLUMN = {
    "position": COUNT,
    "kind": STRING,
    "origin": REAL,
    "zone": OrNull(STRING),
    "levels": [LABEL],
    "counts": OrNull([COUNT]),
}
SCHEMA_SHAPE = {
    "n_columns": COUNT,
    "names": OrNull([_NAME]),
    "special": [_COLUMN],
    "statistic_outputs": [COUNT],
}


def describe_schema(schema: Schema, statistics: Statistics) -> dict[str, Any]:
    special = [
        {
            "position": position,
            "kind": column.kind,
            "origin": column.origin,
            "zone": column.zone,
            "levels": column.levels.tolist(),
            "counts": None if column.counts is None else column.counts.tolist(),
        }
        for position, column in schema.special.items()
    ]
    return {
        "n_columns": schema.n_columns,
        "names": schema.names,
        "special": special,
        "statistic_outputs": statistics.outputs,
        "layout": schema.layout,
        "blurred": sorted(schema.blurred),
    }


def _read_column(entry: dict[str, Any]) -> Column:
    kind, zone, levels = entry["kind"], entry["zone"], entry["levels"]
    require(kind in KINDS, "a column is of an unknown kind")
    level_type = {TEXT: str, CODE: int | float}.get(kind, ())
    require(all(isinstance(level, level_type) for level in levels), "a level has a wrong type")
    counts = None if entry["counts"] is None else np.array(entry["counts"], np.int64)
    column = Column(
        kind,
        float(entry["origin"]),
        zone,
        np.array(levels, object if kind == TEXT else None),
        counts,
    )
    require(np.isfinite(column.origin), "a column's origin is not finite")
    if kind == CODE:  # they are found by a binary search
        numbers = column.levels
        require(numbers.dtype.kind in "biuf", "a level is too large")
        ascending = (numbers[1:] > numbers[:-1]).all() and not np.isnan(numbers).any()
        require(ascending, "a column's levels are out of order")
    else:
        require(len(set(levels)) == len(levels), "a column has a level twice")
    counted = counts is None or (column.has_levels and counts.shape == (len(levels) + FIRST_CODE,))
    require(counted, "a column's levels and counts differ in number")
    return column


def read_schema(entry: dict[str, Any], cuts: Cuts, values: np.ndarray) -> tuple[Schema, Statistics]:
    """`entry` has `SCHEMA_SHAPE`."""
    n_columns, names = entry["n_columns"], entry["names"]
    require(0 < n_columns <= len(cuts.counts), "its columns are miscounted")
    if names is not None:
        require(len(set(names)) == len(names) == n_columns, "its column names are miscounted")
    special = {each["position"]: _read_column(each) for each in entry["special"]}
    require(all(at < n_columns for at in special), "it describes a column that it lacks")
    layout, blurred = entry.get("layout", DENSE), entry.get("blurred", [])
    require(layout in LAYOUTS, "its table's layout is unknown")
    check_shape(blurred, [REAL], "blurred")
    special = dict(sorted(special.items()))
    schema = Schema(n_columns, names, special, cuts, layout, frozenset(map(float, blurred)))

    n_fixed = n_columns + len(CALENDAR_PARTS) * len(schema.timestamps)
    outputs = entry["statistic_outputs"]
    require(bool(outputs) == bool(schema.many_levels), "its target statistics are miscounted")
    n_features = n_fixed + len(outputs) * len(schema.many_levels)
    require(n_features == len(cuts.counts), "its features are miscounted")
    for at in schema.few_levels:
        require(cuts.counts[at] == len(special[at].levels) < MAX_BINS, "its levels are miscounted")
    sizes = [len(special[at].levels) + FIRST_CODE for at in schema.many_levels] * len(outputs)
    require(sum(sizes) == len(values), "its target statistics are miscounted")
    tables = np.split(values, np.cumsum(sizes))[:-1] if sizes else []
    schema = replace(schema, cuts=cuts.part(0, n_fixed))
    return schema, Statistics(outputs, tables, cuts.part(n_fixed, n_features))
