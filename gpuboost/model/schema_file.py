"""A schema and its statistics as JSON and arrays, checked on the way back in."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..columns.base import FIRST_CODE, Column
from ..columns.kinds import KINDS
from ..kernels.layout import MAX_BINS
from ..reading.cells import Reading
from .cuts import Cuts
from .schema import DENSE, LAYOUTS, Schema, Statistics, by_statistic
from .shapes import COUNT, LABEL, REAL, STRING, OrNull, Scalar, check_shape
from .validation import Damage, require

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


def describe_schema(schema: Schema, statistics: Statistics) -> dict[str, object]:
    return {
        "n_columns": schema.n_columns,
        "names": schema.names,
        "special": [
            {"position": at, **column.saved(), "spellings": column.spellings}
            for at, column in schema.special.items()
        ],
        "readings": [{"position": at, **each._asdict()} for at, each in schema.readings.items()],
        "statistic_outputs": statistics.outputs,
        "layout": schema.layout,
        "blurred": sorted(schema.blurred),
    }


def _read_column(entry: dict[str, Any]) -> Column:
    kind = next((each for each in KINDS if each.kind == entry["kind"]), None)
    if kind is None:
        raise Damage("a column is of an unknown kind")
    are_typed = all(isinstance(level, kind.level_types) for level in entry["levels"])
    require(are_typed, "a level has a wrong type")
    check_shape(spellings := entry.get("spellings", []), [STRING], "spellings")
    require(str in kind.level_types or not spellings, "a column of no text has spellings")
    column = replace(kind.restore(entry), spellings=tuple(spellings))
    if fault := next(column.faults(), None):
        raise Damage(fault)
    return column


def _read_readings(entries: Any, n_columns: int) -> dict[int, Reading]:
    check_shape(
        entries, [{"position": COUNT, **dict.fromkeys(Reading._fields, STRING)}], "readings"
    )
    readings = {each["position"]: Reading(*map(each.get, Reading._fields)) for each in entries}
    require(
        all(at < n_columns and r.is_valid for at, r in readings.items()), "a reading is unknown"
    )
    return readings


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
    readings = _read_readings(entry.get("readings", []), n_columns)
    special = dict(sorted(special.items()))
    schema = Schema(n_columns, names, special, cuts, layout, frozenset(map(float, blurred)))

    n_fixed, outputs = n_columns + len(schema.derived()), entry["statistic_outputs"]
    require(bool(outputs) == bool(schema.many_levels), "its target statistics are miscounted")
    n_features = n_fixed + len(outputs) * len(schema.many_levels)
    require(n_features == len(cuts.counts), "its features are miscounted")
    for at in schema.few_levels:
        require(cuts.counts[at] == len(special[at].levels) < MAX_BINS, "its levels are miscounted")
    sizes = [
        len(c.levels) + FIRST_CODE for _, c in by_statistic(outputs, schema.many_levels.values())
    ]
    require(sum(sizes) == len(values), "its target statistics are miscounted")
    tables = np.split(values, np.cumsum(sizes))[:-1] if sizes else []
    schema = replace(schema, cuts=cuts.part(0, n_fixed), readings=readings)
    return schema, Statistics(outputs, tables, cuts.part(n_fixed, n_features))
