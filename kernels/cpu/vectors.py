"""Operations on whole vectors, which LLVM lowers to whatever this CPU has."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .processor import has

FAN = 16  # cuts that are compared at once; a column has fewer than FAN * FAN
LANES = 8  # of int64
N_MARKED = 256  # rows whose marks are changed together
TABLE_BYTES = 16  # what a byte shuffle looks up in
SHUFFLES = {"avx512bw": (64, "avx512.pshuf.b.512"), "avx2": (32, "avx2.pshuf.b")}
LOOKED_UP, SHUFFLE = next((SHUFFLES[name] for name in SHUFFLES if has(name)), (TABLE_BYTES, ""))
# Without an instruction for it, packing some lanes together is slower than a plain loop.
PACKS_LANES = has("avx512f")

BYTE, INT32, INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class _Marks(types.Type):
    """A Numba type for `N_MARKED` bytes, as a value."""


marks_type = _Marks("marks")


@register_model(_Marks)
class _MarksModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(BYTE, N_MARKED))


def _address(builder: Any, values: Any, index: Any, size: int) -> Any:
    kind = ir.VectorType(values.type.pointee, size)
    return builder.bitcast(builder.gep(values, [index]), kind.as_pointer())


def _load(builder: Any, values: Any, index: Any, size: int) -> Any:
    return builder.load(_address(builder, values, index, size), align=1)


def _store(builder: Any, values: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, values, index, vector.type.count), align=1)


def _lanes(builder: Any, first: Any, second: Any, places: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(places))(list(places)))


def _spread(builder: Any, value: Any, size: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, size)(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(INT32, size)(None))


def _count(builder: Any, flags: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), INT64))


def _look_up(builder: Any, table: Any, places: Any) -> Any:
    """For each byte of `places`, one of `TABLE_BYTES`."""
    if SHUFFLE:
        tables = _lanes(builder, table, table, [at % TABLE_BYTES for at in range(LOOKED_UP)])
        return _call(builder, f"llvm.x86.{SHUFFLE}", tables, places)
    found = places
    for lane in map(INT32, range(LOOKED_UP)):
        value = builder.extract_element(table, builder.extract_element(places, lane))
        found = builder.insert_element(found, value, lane)
    return found


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _packed(builder: Any, vector: Any, flags: Any) -> Any:
    """The flagged lanes first."""
    return _call(builder, f"llvm.experimental.vector.compress.v{LANES}i64", vector, flags, vector)


@intrinsic
def one_by_one(typing: Any, index: Any) -> Any:
    """The same index. It keeps a loop of table look-ups from becoming slower vector gathers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.asm(ir.FunctionType(INT64, [INT64]), "", "=r,0", args, False)

    return types.int64(types.int64), generate


@intrinsic
def count_below(typing: Any, values: Any, start: Any, value: Any) -> Any:
    """How many of `FAN` values are below this one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fan = _load(builder, args[0], args[1], FAN)
        return _count(builder, builder.fcmp_ordered("<", fan, _spread(builder, args[2], FAN)))

    return types.int64(values, types.int64, values.dtype), generate


@intrinsic
def deal(typing: Any, lists: Any, places: Any, values: Any, start: Any, flags: Any, at: Any) -> Any:
    """Add each of `LANES` values to the second list if its flag byte is set, and else to the first.

    It counts the flags, and may write `LANES` elements of each list.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, turns = (
            _load(builder, args[2], args[3], LANES),
            _load(builder, args[4], args[5], LANES),
        )
        sides = [builder.icmp_unsigned(test, turns, turns.type(None)) for test in ("==", "!=")]
        outs, indices = (cgutils.unpack_tuple(builder, pair) for pair in args[:2])
        for out, index, side in zip(outs, indices, sides, strict=True):
            _store(builder, out, index, _packed(builder, vector, side))
        return _count(builder, sides[1])

    pair = types.UniTuple(types.int64, 2)
    return types.int64(lists, pair, values, types.int64, flags, types.int64), generate


@intrinsic
def keep_filled(typing: Any, planes: Any, at: Any, sums: Any, start: Any, first: Any) -> Any:
    """Copy those of `LANES` bins of a histogram that are not empty, and count them.

    `planes` takes their gradients, hessians and numbers, and `LANES` of each may be written.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = _load(builder, args[2], args[3], 2 * LANES)
        halves = [_lanes(builder, pairs, pairs, range(half, 2 * LANES, 2)) for half in (0, 1)]
        kind = halves[0].type
        numbers = builder.add(_spread(builder, args[4], LANES), kind(list(range(LANES))))
        filled = builder.icmp_unsigned("!=", builder.or_(*halves), kind(None))
        outs = cgutils.unpack_tuple(builder, args[0])
        for out, vector in zip(outs, [*halves, numbers], strict=True):
            _store(builder, out, args[1], _packed(builder, vector, filled))
        return _count(builder, filled)

    return types.int64(planes, types.int64, sums, types.int64, types.int64), generate


@intrinsic
def accumulate(typing: Any, values: Any, start: Any, before: Any) -> Any:
    """Turn `LANES` values into running sums that start from `before`, and return the last."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = _load(builder, args[0], args[1], LANES)
        for shift in (1 << step for step in range(LANES.bit_length() - 1)):
            earlier = _lanes(
                builder, sums.type(None), sums, range(LANES - shift, 2 * LANES - shift)
            )
            sums = builder.add(sums, earlier)
        _store(builder, args[0], args[1], builder.add(sums, _spread(builder, args[2], LANES)))
        return builder.add(args[2], builder.extract_element(sums, INT32(LANES - 1)))

    return types.int64(values, types.int64, types.int64), generate


@intrinsic
def find_sides(
    typing: Any, out: Any, at: Any, cells: Any, start: Any, rules: Any, rule: Any
) -> Any:
    """`goes_right` for `LOOKED_UP` cells, as bytes that are 0 for the left."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        bins, half = _load(builder, args[2], args[3], LOOKED_UP), ir.VectorType(BYTE, TABLE_BYTES)

        def each(number: int) -> Any:
            return bins.type([number] * LOOKED_UP)

        halves = builder.bitcast(args[4], ir.ArrayType(half, 2).as_pointer())
        place = builder.and_(builder.lshr(bins, each(3)), each(TABLE_BYTES - 1))
        low, high = (
            _look_up(builder, builder.load(builder.gep(halves, [args[5], at]), align=1), place)
            for at in map(INT32, range(2))
        )
        byte = builder.select(builder.icmp_signed("<", bins, each(0)), high, low)
        powers = half([1 << (at & 7) for at in range(TABLE_BYTES)])
        bit = _look_up(builder, powers, builder.and_(bins, each(7)))
        _store(builder, args[0], args[1], builder.and_(byte, bit))

    return types.void(out, types.int64, cells, types.int64, rules, types.int64), generate


@intrinsic
def no_marks(typing: Any) -> Any:
    """`N_MARKED` bytes of 0."""
    return marks_type(), lambda context, *_: context.get_value_type(marks_type)(None)


@intrinsic
def remark(typing: Any, marks: Any, change: Any, cells: Any, start: Any, bins: Any) -> Any:
    """Change one mark to another, where the cell lies in a range of bins.

    `bins` is the first and how many follow it, going round from 255 to 0.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        numbers = *cgutils.unpack_tuple(builder, args[1]), *cgutils.unpack_tuple(builder, args[4])
        old, new, low, more = (_spread(builder, builder.trunc(n, BYTE), N_MARKED) for n in numbers)
        above = builder.sub(_load(builder, args[2], args[3], N_MARKED), low)
        excess = _call(builder, f"llvm.usub.sat.v{N_MARKED}i8", above, more)
        misfit = builder.or_(excess, builder.xor(args[0], old))
        return builder.select(builder.icmp_unsigned("==", misfit, old.type(None)), new, args[0])

    pair = types.UniTuple(types.int64, 2)
    return marks_type(marks_type, pair, cells, types.int64, pair), generate


@intrinsic
def store_marks(typing: Any, out: Any, at: Any, marks: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _store(builder, args[0], args[1], args[2])

    return types.void(out, types.int64, marks_type), generate
