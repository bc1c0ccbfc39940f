"""A `range` whose loops compare and add. Numba's own divides, to count its turns beforehand."""

from typing import Any

from numba import types

from ..linking import Function, Variant
from .workarounds import cgutils, extending, imputils, intrinsic


class _Cursor(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("gpuboost_cursor", types.int64)


class _Range(types.SimpleIterableType):
    def __init__(self) -> None:
        super().__init__("gpuboost_range", _Cursor())


def _lay_out(kind: type, start: Any) -> None:
    @extending.register_model(kind)
    class Model(extending.core_models.StructModel):
        def __init__(self, manager: Any, own: Any) -> None:
            members = [("start", start), ("stop", types.int64), ("step", types.int64)]
            super().__init__(manager, own, members)


_lay_out(_Range, types.int64)
_lay_out(_Cursor, types.EphemeralPointer(types.int64))
for _name in "start", "stop", "step":
    extending.make_attribute_wrapper(_Range, _name, _name)


@extending.lower_builtin("getiter", _Range)
def _begin(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start, stop, step = cgutils.unpack_tuple(builder, args[0], 3)
    return cgutils.make_anonymous_struct(
        builder, [cgutils.alloca_once_value(builder, start), stop, step]
    )


@extending.lower_builtin("iternext", _Cursor)
@imputils.iternext_impl(imputils.RefType.BORROWED)
def _advance(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    place, stop, step = cgutils.unpack_tuple(builder, args[0], 3)
    index = builder.load(place)
    above, below = (builder.icmp_signed(test, index, stop) for test in "><")
    result.set_valid(builder.select(builder.icmp_signed("<", step, step.type(0)), above, below))
    result.yield_(index)
    builder.store(builder.add(index, step, flags=["nsw"]), place)


@intrinsic
def _range(typing: Any, *bounds: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = cgutils.unpack_tuple(builder, args[0])
        values = [
            context.cast(builder, value, kind, types.int64)
            for value, kind in zip(values, signature.args[0], strict=True)
        ]
        zero, one = (context.get_constant(types.int64, number) for number in range(2))
        whole = [zero, *values, one] if len(values) == 1 else [*values, one][:3]
        return cgutils.make_anonymous_struct(builder, whole)

    return _Range()(types.StarArgTuple.from_types(bounds)), generate


def with_plain_ranges(function: Function) -> Function:
    """Change a linker's copy of one of our functions. Numba lets no global be called `range`."""
    if Variant(function).is_built_in:
        names = ("_range" if name == "range" else name for name in function.__code__.co_names)
        function.__code__ = function.__code__.replace(co_names=tuple(names))
        function.__globals__["_range"] = _range
    return function
