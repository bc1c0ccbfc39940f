"""The names that the targets and the exposure came with, and matching later rows to them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..arrays import beside
from ..errors import DataError
from .examples import Given
from .tables import column_names
from .targets import read_column


class RoleNames(NamedTuple):
    targets: tuple[str, ...] = ()  # one target's is not kept: it outlives a change such as a log
    exposure: str | None = None

    @classmethod
    def of(cls, targets: Sequence[str], exposure: Sequence[str]) -> "RoleNames":
        return cls(tuple(targets) if len(targets) > 1 else (), next(iter(exposure), None))

    @classmethod
    def in_given(cls, given: Given) -> "RoleNames":
        name = getattr(given.exposure, "name", None) if _is_series(given.exposure) else None
        exposure = [name] if isinstance(name, str) and name else column_names(given.exposure)
        return cls.of(column_names(given.y), exposure)


def _is_series(values: Any) -> bool:
    """A Dask array has a name too, which is its task's."""
    return hasattr(values, "to_frame")


def target_order(names: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """Where training's targets are among those given now, or None if they need no moving."""
    if not names or not wanted or tuple(names) == tuple(wanted):
        return None
    if missing := [name for name in wanted if name not in names]:
        raise DataError(
            "y lacks the column(s) {missing}, which training's targets had. To match its "
            "columns {found} by position, pass it as an array.",
            argument="y",
            missing=missing[:20],
            found=list(names[:20]),
        )
    return [names.index(name) for name in wanted]


def in_order(y: Any, n_rows: int, names: Sequence[str], wanted: Sequence[str]) -> Any:
    """Targets called `names`, in the order of training's."""
    if (order := target_order(names, wanted)) is None:
        return y
    values = read_column(y, n_rows, "y", several=True)
    with beside(values):
        return values[:, order]
