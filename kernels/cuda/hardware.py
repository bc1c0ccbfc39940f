"""All that the CUDA kernels ask of the card."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..scalars import Ints, float32, int32, int64, uint32
from .workarounds import cuda, intrinsic

WARP_SIZE = 32
BLOCK_SIZE = 256  # of most kernels
ALL_LANES = 0xFFFFFFFF
SHARED_SPACE = 3
INVERSE_BITS = 40  # enough to divide any block's number exactly, by multiplying


def thread_index() -> int:
    return int64(uint32(cuda.threadIdx.x))


def block_size() -> int:
    """The compiler swaps in a constant."""
    return int64(uint32(cuda.blockDim.x))


def block_index() -> int:
    return int64(uint32(cuda.blockIdx.x))


def grid_size() -> int:
    return int64(uint32(cuda.gridDim.x))


def sync_block() -> None:
    cuda.syncthreads()


def sync_warp() -> None:
    cuda.syncwarp(ALL_LANES)


def shuffle(value: int, source_lane: int) -> int:
    """The int64 that another lane passes."""
    return int64(cuda.shfl_sync(ALL_LANES, int64(value), int32(source_lane)))


def shuffle_float32(value: float, source_lane: int) -> float:
    return float32(cuda.shfl_sync(ALL_LANES, float32(value), int32(source_lane)))


def ballot(flag: bool) -> int:
    """A bit for each lane whose flag is set."""
    return int64(uint32(cuda.ballot_sync(ALL_LANES, flag)))


def count_bits(bits: int) -> int:
    return int64(cuda.popc(uint32(bits)))


@intrinsic
def _shared_words(typing: Any, size: Any) -> Any:
    if not isinstance(size, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.ArrayType(ir.IntType(32), size.literal_value)
        storage = ir.GlobalVariable(builder.module, words, f"shared_{words.count}", SHARED_SPACE)
        storage.align = 16
        if size.literal_value:
            storage.linkage, storage.initializer = "internal", ir.Constant(words, ir.Undefined)
        else:
            storage.linkage = "external"
        return builder.addrspacecast(storage, ir.IntType(32).as_pointer())

    return types.CPointer(types.uint32)(size), generate


def shared_array(n_words: int) -> Callable[[], Ints]:
    """A function that gives the block's own array of so many uint32, wherever it is called."""

    def array() -> Ints:
        return _shared_words(n_words)

    return array


def dynamic_shared() -> Ints:
    """The shared memory that the launch asked for, as uint32."""
    return _shared_words(0)


@intrinsic
def _load_vector(typing: Any, values: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(64), 2)
        address = builder.bitcast(builder.gep(args[0], [args[1]]), vector_type.as_pointer())
        vector = builder.load(address, align=16)
        halves = [builder.extract_element(vector, ir.IntType(32)(half)) for half in range(2)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.int64, 2)(values, types.int64), generate


def load_16_bytes(values: Ints, index: int) -> tuple[int, int]:
    """One 128-bit load from an aligned place, as two int64."""
    return _load_vector(values, index)


@intrinsic
def _store_vector(typing: Any, values: Any, index: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.Constant(ir.VectorType(ir.IntType(64), 2), ir.Undefined)
        for half in range(2):
            vector = builder.insert_element(vector, args[2 + half], ir.IntType(32)(half))
        address = builder.bitcast(builder.gep(args[0], [args[1]]), vector.type.as_pointer())
        builder.store(vector, address, align=16)

    return types.void(values, *[types.int64] * 3), generate


def store_16_bytes(values: Ints, index: int, halves: tuple[int, int]) -> None:
    _store_vector(values, index, halves[0], halves[1])


@intrinsic
def _item_size(typing: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.IntType(64)(values.dtype.bitwidth // 8)

    return types.int64(values), generate


def item_size(values: Any) -> int:
    """In bytes. It is a constant."""
    return _item_size(values)


# Shared memory has 32-bit addresses, on which the compiler would do 64-bit arithmetic.


@intrinsic
def _shared_address(typing: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shared = builder.addrspacecast(args[0], args[0].type.pointee.as_pointer(SHARED_SPACE))
        return builder.ptrtoint(shared, ir.IntType(32))

    return types.uint32(values), generate


def shared_address(values: Any) -> int:
    return _shared_address(values)


@intrinsic
def _load_shared(typing: Any, address: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, register = ir.FunctionType(args[1].type, [args[0].type]), "fd"[like.bitwidth // 64]
        text = f"ld.shared.f{like.bitwidth} $0, [$1];"
        return builder.asm(kind, text, f"={register},r", args[:1], side_effect=True)

    return like(types.uint32, like), generate


def load_shared(address: int, like: float) -> float:
    """A float of the same type as another."""
    return _load_shared(uint32(address), like)


@intrinsic
def _add_shared_pair(typing: Any, address: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        text = f"red.shared.add.u32 [$0], $1; red.shared.add.u32 [$0+{4 * WARP_SIZE}], $2;"
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(32)] * 3)
        builder.asm(kind, text, "r,r,r,~{memory}", args, side_effect=True)

    return types.void(*[types.uint32] * 3), generate


def add_shared_pair(address: int, first: int, second: int) -> None:
    """Add indivisibly to a shared word, and to the next one in its bank."""
    _add_shared_pair(uint32(address), uint32(first), uint32(second))


@intrinsic
def _permute(typing: Any, first: Any, second: Any, selector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [ir.IntType(32)] * 3)
        permute = cgutils.get_or_insert_function(builder.module, kind, "llvm.nvvm.prmt")
        return builder.call(permute, args)

    return types.uint32(*[types.uint32] * 3), generate


def pick_bytes(first: int, second: int, selector: int) -> int:
    """PTX's `prmt`: four bytes chosen from two 32-bit words, each by a nibble of `selector`.

    Nibbles 0 to 3 take a byte of `first`, and 4 to 7 of `second`. With 8 added, the result is
    that byte's top bit repeated.
    """
    return int64(_permute(uint32(first), uint32(second), uint32(selector)))


@intrinsic
def _skip_bytes(typing: Any, words: Any, n_bytes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.bitcast(args[0], ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(start, [args[1]]), args[0].type)

    return words(words, types.int64), generate


def skip_bytes(words: Ints, n_bytes: int) -> Ints:
    """A pointer further on by a whole number of words, given in bytes."""
    return _skip_bytes(words, n_bytes)
