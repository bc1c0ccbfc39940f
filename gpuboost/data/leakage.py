"""Finding a target that was left among the features."""

from collections.abc import Sequence
from typing import Any

from ..arrays import to_host
from ..columns.values import Name, Values
from ..errors import DataError
from .tables import ColumnTable, column_names, open_table

_BATCH_ROWS = 1 << 16


def named_frame(y: Any) -> Any:
    """The targets as a frame, or None if they have no names."""
    if hasattr(y, "to_frame"):
        return None if y.name is None else y.to_frame()
    return y if column_names(y) else None


def _are_equal(first: Values, second: Values) -> bool:
    a, b = to_host(first), to_host(second)
    return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())


def copied_targets(X: Any, y: Any) -> list[Name]:
    """The columns of y that X has too, under the same name and with the same values."""
    if not isinstance(X, ColumnTable) or X.names is None or (frame := named_frame(y)) is None:
        return []
    targets, copied = open_table(frame), []
    for at, name in enumerate(targets.names or ()):
        if name in X.names:
            features = X.batches([X.names.index(name)], _BATCH_ROWS)
            pairs = zip(features, targets.batches([at], _BATCH_ROWS), strict=False)
            if all(_are_equal(a, b) for [a], [b] in pairs):
                copied.append(name)
    return copied


def refuse_copies(names: Sequence[Name]) -> None:
    if names:
        raise DataError(
            "Column {column!r} is the target, but X has it too, so the model would only learn to "
            "copy it. Drop it from X, as in X.drop(columns={names}).",
            column=names[0],
            names=list(names),
        )
