"""Operations on whole vectors, which LLVM lowers to whatever this CPU has."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..portable.binning import FAN

INT32, INT64 = ir.IntType(32), ir.IntType(64)


def _load(builder: Any, values: Any, index: Any, element: Any, size: int) -> Any:
    kind = ir.VectorType(element, size)
    return builder.load(builder.bitcast(builder.gep(values, [index]), kind.as_pointer()), align=1)


def _spread(builder: Any, value: Any, size: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, size)(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(INT32, size)(None))


def _count(builder: Any, flags: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), INT64))


@intrinsic
def count_below(typing: Any, values: Any, start: Any, value: Any) -> Any:
    """As `portable.binning.count_below`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fan = _load(builder, args[0], args[1], ir.DoubleType(), FAN)
        return _count(builder, builder.fcmp_ordered("<", fan, _spread(builder, args[2], FAN)))

    return types.int64(values, types.int64, types.float64), generate
