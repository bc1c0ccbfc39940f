"""What every kind of column answers. `docs/adding-a-column.md` has the recipe for another."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from ..backend import Array
from ..errors import DataError
from ..kernels.peers import Peers
from ..reading.cells import NUMBER
from ..reading.options import Options
from .values import Name, Values

# A level's code. In a column of few levels it is also the bin.
MISSING_CODE, UNSEEN_CODE, FIRST_CODE = range(3)

MISSING_INTEGER = -(2**63)  # in ONNX, whose integers have no null

# A column's own feature and then its parts, and its codes if it has many levels.
Features = tuple[list[Array], Array | None]


class Scan(NamedTuple):
    """A column of the training table, for a kind to learn from."""

    name: Name
    opening: Values  # its first value, which has its type
    is_declared: bool  # `categorical_features` names it
    # This process's stretches that suit a column, each with the rows that count, or None for all.
    batches: Callable[["Column"], Iterator[tuple[Values, Array | None]]]
    peers: Peers
    options: Options | None  # of a file with no types, where words such as NA stand for null


class _Tensor(Protocol):
    """A tensor in an ONNX graph that is being built."""

    def apply(self, operator: str, *others: object, **attributes: Any) -> Self: ...
    def cast(self, dtype: type) -> Self: ...
    def __add__(self, other: Self | float) -> Self: ...
    def __sub__(self, other: Self | float) -> Self: ...
    def __mul__(self, other: float) -> Self: ...
    def __floordiv__(self, divisor: float) -> Self: ...
    def __mod__(self, divisor: float) -> Self: ...


Tensor = TypeVar("Tensor", bound=_Tensor)


@dataclass(frozen=True, eq=False)
class Column(ABC):
    """What training learned of a column. The defaults are those of one ordered quantity."""

    kind: ClassVar[str]  # in messages and model files
    holds: ClassVar[str]
    parts: ClassVar[tuple[str, ...]] = ()  # its features besides its own
    has_levels: ClassVar[bool] = False  # its own feature is a code, or that code's row count
    is_ordered: ClassVar[bool] = True  # a monotone constraint makes sense
    is_dated: ClassVar[bool] = False  # a plot's axis shows its seconds as dates
    level_types: ClassVar[tuple[type, ...]] = ()

    origin: float = 0.0  # subtracted first, from integers too large for a float64 to tell apart
    zone: str | None = None
    levels: np.ndarray = field(default_factory=lambda: np.empty(0))  # in order
    counts: np.ndarray | None = None  # each code's rows, if the levels are too many for set splits

    # Levels as training's rows wrote them, where that was not only in their tidy form. It has no
    # part in a fingerprint, and serves exports, which match text exactly.
    spellings: tuple[str, ...] = ()

    # Training

    @classmethod
    @abstractmethod
    def accepts(cls, values: Values) -> bool:
        """Whether values of this type can be read as this kind."""

    @classmethod
    def claims(cls, values: Values, is_declared: bool) -> bool:
        """Whether a training column of this type may be of this kind."""
        return cls.accepts(values)

    @classmethod
    def survey(cls, scan: Scan) -> "Column | None":
        """Learn a column that it claims, or give None to leave it to the next kind that does."""
        if scan.is_declared:
            raise DataError(
                "categorical_features names {column!r}, which holds {kind}. Convert it to text to "
                "treat its values as levels.",
                column=scan.name,
                kind=cls.kind,
            )
        return cls()

    # Features

    @abstractmethod
    def read(self, values: Values, name: Name) -> Features:
        """The features of values that it accepts, with NaN where one is missing."""

    def read_cells(self, cells: list[Any]) -> Features | None:
        """A quicker `read` for a few Python values, or None if there is none for these."""
        return None

    # The model file

    def saved(self) -> dict[str, object]:
        """As JSON. It is also what fingerprints hash."""
        return {
            "kind": self.kind,
            "origin": self.origin,
            "zone": self.zone,
            "levels": self.levels.tolist(),
            "counts": None if self.counts is None else self.counts.tolist(),
        }

    @classmethod
    def restore(cls, entry: dict[str, Any]) -> Self:
        """Only the entries that every kind saves are known to be there, and of the right form."""
        levels = np.array(entry["levels"], object if str in cls.level_types else None)
        counts = None if entry["counts"] is None else np.array(entry["counts"], np.int64)
        return cls(float(entry["origin"]), entry["zone"], levels, counts)

    def faults(self) -> Iterator[str]:
        """What is wrong with a restored column, as clauses."""
        if not math.isfinite(self.origin):
            yield "a column's origin is not finite"
        n_codes = len(self.levels) + FIRST_CODE if self.has_levels else None
        if self.counts is not None and len(self.counts) != n_codes:
            yield "a column's levels and counts differ in number"

    # Description

    @property
    def title(self) -> str:
        return self.kind

    @property
    def level_names(self) -> list[str] | None:
        """Its levels, if they are names."""
        return None

    @property
    def unit(self) -> str:
        """Of its own feature, on a plot's axis."""
        return ""

    def part_title(self, part: str) -> str:
        return part

    def threshold_text(self, value: float, number: Callable[[float], str]) -> str:
        # Rounding up could pass an integer.
        return number(math.floor(value) if abs(value) >= 1e5 else value)

    # ONNX

    @property
    def onnx_type(self) -> type:
        return np.float64

    @property
    def onnx_extras(self) -> Sequence[str]:
        """The endings of the names of other inputs, of float64, that `onnx_parts` needs."""
        return ()

    @property
    def joins_onnx_matrix(self) -> bool:
        return self.holds == NUMBER and self.onnx_type is np.float64

    def onnx_own(self, values: Tensor, name: Name) -> Tensor:
        """Its own feature, or its codes if it has levels."""
        return values

    def onnx_parts(self, values: Tensor, *extras: Tensor) -> dict[str, Tensor]:
        return {}

    # The formats that take one matrix of numbers

    @property
    def categories(self) -> np.ndarray | None:
        """Each level's number in the matrix, or None if the column is no category there."""
        return None

    def matrix_obstacle(self, part: str | None) -> tuple[str, str] | None:
        """What a matrix cannot hold of a feature, and what to train on instead."""
        return None
