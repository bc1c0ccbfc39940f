"""All that the CUDA kernels ask of the card. The test emulator stands in for exactly these."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..scalars import Ints, int32, int64, uint32
from .workarounds import cuda, intrinsic

WARP_SIZE = 32
BLOCK_SIZE = 256  # of every kernel but the histogram and the one-warp planners
ALL_LANES = 0xFFFFFFFF
SHARED_SPACE = 3


def thread_index() -> int:
    return int64(uint32(cuda.threadIdx.x))


def block_size() -> int:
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
        storage = ir.GlobalVariable(builder.module, words, "shared_words", SHARED_SPACE)
        storage.align = 16
        if size.literal_value:
            storage.linkage, storage.initializer = "internal", ir.Constant(words, ir.Undefined)
        else:
            storage.linkage = "external"
        return builder.addrspacecast(storage, ir.IntType(32).as_pointer())

    return types.CPointer(types.uint32)(size), generate


STATIC_WORDS = 8192


def static_shared() -> Ints:
    """The block's `STATIC_WORDS` uint32 of shared memory."""
    return _shared_words(STATIC_WORDS)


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
