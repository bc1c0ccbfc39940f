"""LLVM for the few operations that Numba does not offer on raw pointers.

Each function is the typing half of a Numba intrinsic. The CPU and CUDA compilers wrap them with
their own `intrinsic` decorator.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from . import scalars, team
from .layout import Each


def _float_bits(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(64))

    return types.int64(types.float64), generate


def _bits_float(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.DoubleType())

    return types.float64(types.int64), generate


def _either(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), generate


def _call_guarded(typing: Any, function: Any, first: Any, second: Any) -> Any:
    call = function.get_call_type(typing, (first, second), {})
    kinds = call.return_type
    if not (isinstance(kinds, types.BaseTuple) and len(kinds) == 2):
        raise TypeError(f"A scalar_loss must return a gradient and a hessian, not {kinds}.")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compiled = function.dispatcher.overloads[call.args]
        context.add_linking_libs([compiled.library])
        status, pair = context.call_internal_no_propagate(builder, compiled.fndesc, call, args[1:])
        values = [
            context.cast(builder, builder.extract_value(pair, at), kind, types.float64)
            for at, kind in enumerate(kinds)
        ]
        values = [builder.select(status.is_error, each.type(math.nan), each) for each in values]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.float64, 2)(function, first, second), generate


def _atomic(operation: str) -> Callable[..., Any]:
    def atomic(typing: Any, values: Any, index: Any, operand: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = builder.gep(args[0], [args[1]])
            return builder.atomic_rmw(operation, address, args[2], "monotonic")

        return values.dtype(values, types.int64, values.dtype), generate

    return atomic


def allocate(context: Any, builder: Any, element: Any, size: int) -> Any:
    with builder.goto_entry_block():
        storage = builder.alloca(ir.ArrayType(context.get_value_type(element), size))
        storage.align = 64
    return cgutils.gep_inbounds(builder, storage, 0, 0)


def _local(element: Any) -> Callable[..., Any]:
    def local(typing: Any, size: Any) -> Any:
        if not isinstance(size, types.IntegerLiteral):
            return None

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return allocate(context, builder, element, size.literal_value)

        return types.CPointer(element)(size), generate

    return local


def _typed_like(typing: Any, values: Any, others: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], args[1].type)

    return others(values, others), generate


def _own_type(kind: Any) -> Any:
    if not isinstance(kind, types.BaseTuple):
        return kind
    record = getattr(kind, "instance_class", None)
    members = [_own_type(member) for member in kind]
    return members[0] if record is Each else types.BaseTuple.from_types(members, record)


def take_own_part(typing: Any, arguments: Any, copy: Any) -> Any:
    """Arguments with every `Each` replaced by one copy's array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def own(value: Any, kind: Any) -> Any:
            if not isinstance(kind, types.BaseTuple):
                return value
            members = [own(builder.extract_value(value, at), each) for at, each in enumerate(kind)]
            if getattr(kind, "instance_class", None) is Each:
                return builder.gep(members[0], [builder.mul(members[1], args[1])])
            return context.make_tuple(builder, _own_type(kind), members)

        return own(args[0], arguments)

    return _own_type(arguments)(arguments, types.int64), generate


def common_intrinsics(intrinsic: Callable[..., Any]) -> dict[Any, Any]:
    """What both compilers link in place of the plain Python definitions."""
    definitions: dict[Any, Any] = {
        scalars.float_bits: _float_bits,
        scalars.bits_float: _bits_float,
        scalars.either: _either,
        scalars.call_guarded: _call_guarded,
        team.atomic_add: _atomic("add"),
        team.atomic_max: _atomic("max"),
        team.typed_like: _typed_like,
        team.local_ints: _local(types.int64),
        team.local_floats: _local(types.float64),
    }
    return {name: intrinsic(typer) for name, typer in definitions.items()}
