"""CPU instructions that Numba does not offer."""

import os
import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..instructions import allocate
from ..team import TALLY_SIZE

INT32, INT64 = ir.IntType(32), ir.IntType(64)
BYTES = ir.IntType(8).as_pointer()

yield_core = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.int32()
)


def _call(builder: Any, name: str, arguments: list[Any]) -> None:
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def prefetch(typing: Any, values: Any, index: Any) -> Any:
    """Start fetching an element into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), BYTES)
        _call(builder, "llvm.prefetch.p0", [address, INT32(0), INT32(3), INT32(1)])

    return types.void(values, types.int64), generate


@intrinsic
def pause(typing: Any) -> Any:
    """Tell the core that this is a spin loop."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if platform.machine() in ("x86_64", "AMD64"):
            _call(builder, "llvm.x86.sse2.pause", [])

    return types.void(), generate


@intrinsic
def acquire(typing: Any, values: Any, index: Any) -> Any:
    """Read an int64, and see all that was written before it was released."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8)

    return types.int64(values, types.int64), generate


@intrinsic
def release_add(typing: Any, values: Any, index: Any, amount: Any) -> Any:
    """Add to an int64, publishing all that this thread wrote before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.atomic_rmw("add", builder.gep(args[0], [args[1]]), args[2], "acq_rel")

    return types.void(values, types.int64, types.int64), generate


@intrinsic
def try_swap(typing: Any, values: Any, index: Any, old: Any, new: Any) -> Any:
    """Replace `old` by `new`, and say whether `old` was still there."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.gep(args[0], [args[1]])
        outcome = builder.cmpxchg(address, args[2], args[3], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(values, types.int64, types.int64, types.int64), generate


@intrinsic
def call_kernel(typing: Any, address: Any, arguments: Any, block: Any, n_blocks: Any) -> Any:
    """Call a compiled kernel by its address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [INT64] * 3)
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.void(*[types.int64] * 4), generate


@intrinsic
def load_as(typing: Any, address: Any, kind: Any) -> Any:
    """Read a value of a Numba type from an address."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        layout = context.get_value_type(kind.instance_type)
        return builder.load(builder.inttoptr(args[0], layout.as_pointer()))

    return kind.instance_type(types.int64, kind), generate


def _inputs(builder: Any) -> Any:
    """LLVM's name for memory that is only read."""
    domain = builder.module.add_metadata(["kernel"])
    return builder.module.add_metadata([builder.module.add_metadata(["inputs", domain])])


@intrinsic
def read_input(typing: Any, values: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(builder.gep(args[0], [args[1]]))
        value.set_metadata("alias.scope", _inputs(builder))
        return value

    return values.dtype(values, types.int64), generate


@intrinsic
def write_output(typing: Any, values: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        store = builder.store(args[2], builder.gep(args[0], [args[1]]))
        store.set_metadata("noalias", _inputs(builder))

    return types.void(values, types.int64, values.dtype), generate


@intrinsic
def block_tally(typing: Any) -> Any:
    """Storage in the caller's frame, which a function could not return."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return allocate(context, builder, types.int64, TALLY_SIZE)

    return types.CPointer(types.int64)(), generate


@intrinsic
def as_bytes(typing: Any, values: Any) -> Any:
    """The same memory, as uint8."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], BYTES)

    return types.CPointer(types.uint8)(values), generate
