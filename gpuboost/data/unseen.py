"""Warning when a column's levels are nearly all new, as after a change in how they are written."""

import warnings
from collections.abc import Iterable

import numpy as np

from ..backend import Device
from ..columns.base import MISSING_CODE, UNSEEN_CODE
from ..kernels.layout import Cells
from ..model.schema import Schema
from .binning import Codes

FEWEST_VALUES, ROWS_TRIED = 20, 1000  # a few new levels are nothing unusual
NEARLY_ALL = 0.9


class UnseenLevelsWarning(UserWarning):
    pass


def warn_of_unseen(
    schema: Schema, positions: Iterable[int], cells: Cells, codes: Codes, device: Device
) -> None:
    """Look at some columns of binned rows."""
    watched = [at for at in positions if len(schema.column(at).levels)] if schema.special else []
    if not watched or cells.n_rows < FEWEST_VALUES:
        return
    spread = np.random.default_rng(0).choice(cells.n_rows, min(cells.n_rows, ROWS_TRIED), False)
    rows, many = device.put(spread), dict(zip(schema.many_levels, codes, strict=True))
    own = [many[at][0] if at in many else cells.values[:, at] for at in watched]
    found = device.get(device.xp.stack([values[rows].astype("int32") for values in own]))
    for at, values in zip(watched, found, strict=True):
        column, values = schema.column(at), values[values != MISSING_CODE]
        # The share of training's rows that were alone in their level is the share of new to expect.
        expected = 0 if column.counts is None else np.sum(column.counts == 1) / column.counts.sum()
        is_strange = len(values) >= FEWEST_VALUES and np.mean(values == UNSEEN_CODE) >= NEARLY_ALL
        if is_strange and expected < 0.75:
            warnings.warn(
                f"Column {schema.labels[at]!r} holds almost only levels that training never saw, "
                f"so it tells the model nothing. Training had {column.levels[:3].tolist()} and "
                "the like; check that they are written in the same way.",
                UnseenLevelsWarning,
                stacklevel=2,
            )
