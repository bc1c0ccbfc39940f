"""Numbers, which are their own feature."""

import numpy as np
from pyarrow import types

from ..arrays import as_float64
from ..backend import Array
from ..errors import DataError
from ..reading.cells import NUMBER
from .base import MISSING_INTEGER, Column, Features, Scan, Tensor
from .values import Name, Values, exact_numbers, stored_type, with_nulls

_TESTS = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal


def read_numbers(values: Values, origin: float = 0.0) -> Array:
    numbers, nulls = exact_numbers(values)
    if origin and numbers.dtype.kind in "iu" and numbers.dtype.itemsize == 8:
        low = numbers & 0xFFFFFFFF
        numbers = ((numbers - low).astype(np.float64) - origin) + low
    elif origin:
        numbers = as_float64(numbers) - origin
    return with_nulls(numbers, nulls)


class Numbers(Column):
    kind = holds = NUMBER

    @classmethod
    def accepts(cls, values: Values) -> bool:
        return isinstance(values, np.ndarray) or any(test(stored_type(values)) for test in _TESTS)

    @classmethod
    def survey(cls, scan: Scan) -> Column:
        return PLAIN

    def read(self, values: Values, name: Name) -> Features:
        return [read_numbers(values, self.origin)], None

    @property
    def onnx_type(self) -> type:
        return np.int64 if self.origin else np.float64

    def onnx_own(self, values: Tensor, name: Name) -> Tensor:
        """The origin is subtracted in two halves, each of which a float64 holds exactly."""
        if not self.origin:
            return values
        if abs(self.origin) >= 2**63:
            raise DataError(
                "Column {column!r} holds integers beyond the int64 that an ONNX export takes. "
                "Train on the column less {origin}.",
                column=name,
                origin=int(self.origin),
            )
        low = values.apply("Mod", 2**32)
        numbers = (values - low).cast(np.float64) - self.origin + low.cast(np.float64)
        return values.apply("Equal", MISSING_INTEGER).apply("Where", np.nan, numbers)

    def matrix_obstacle(self, part: str | None) -> tuple[str, str] | None:
        remedy = f"the column less {int(self.origin)}"
        return ("holds integers beyond 2^53", remedy) if self.origin else None


PLAIN = Numbers()  # every column that a schema does not list
