"""Running a CUDA kernel's source with one greenlet for each thread."""

import ctypes
import random
from functools import cache
from pathlib import Path

import greenlet
import llvmlite.binding
import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpuboost.kernels import team
from gpuboost.kernels.cpu.intrinsics import load_as
from gpuboost.kernels.cuda import compiler, hardware
from gpuboost.kernels.cuda.team import PRIMITIVES
from gpuboost.kernels.instructions import common_intrinsics
from gpuboost.kernels.linking import Linker, Variant, cache_key, numba_type, rebind

from .pointers import CheckedPointer, address_of, make_checked, parts

POISON = 0xA5
THREAD, BLOCK_SIZE, BLOCK, GRID_SIZE, SHARED, STATIC_SIZE, DYNAMIC_SIZE = range(7)
SYNC_BLOCK, SYNC_WARP, SHUFFLE, BALLOT = range(4)


class KernelFault(AssertionError):
    """A kernel did something that is undefined on a card."""


_registers = (ctypes.c_int64 * 7)()


@ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)
def _pause(operation, value, source):
    return greenlet.getcurrent().parent.switch((operation, value, source))


llvmlite.binding.add_symbol("emulated_registers", ctypes.addressof(_registers))
llvmlite.binding.add_symbol("emulated_pause", ctypes.cast(_pause, ctypes.c_void_p).value)
pause = types.ExternalFunction("emulated_pause", types.int64(*[types.int64] * 3))


@intrinsic
def register(typing, index):
    def generate(context, builder, signature, args):
        first = context.get_c_value(builder, cgutils.intp_t, "emulated_registers")
        return builder.load(builder.gep(first, args))

    return types.int64(types.int64), generate


@intrinsic
def words_at(typing, address, size):
    kind = CheckedPointer(types.uint32)

    def generate(context, builder, signature, args):
        data = builder.inttoptr(args[0], cgutils.int32_t.as_pointer())
        return make_checked(context, builder, kind, data, args[1])

    return kind(types.int64, types.int64), generate


def _local(element):
    @intrinsic(prefer_literal=True)
    def local(typing, size):
        def generate(context, builder, signature, args):
            length = cgutils.intp_t(size.literal_value)
            data = cgutils.alloca_once(builder, context.get_value_type(element), size.literal_value)
            cgutils.memset(builder, data, cgutils.intp_t(8 * size.literal_value), POISON)
            return make_checked(context, builder, signature.return_type, data, length)

        return CheckedPointer(element)(size), generate

    return local


TWO_WORDS = types.UniTuple(types.int64, 2)


def load_16_bytes(values, index):
    if index < 0 or index + 16 > parts(values)[1] or (address_of(values) + index) % 16:
        raise IndexError("a 128-bit load is out of bounds or misaligned")
    return load_as(address_of(values) + index, TWO_WORDS)


def count_bits(bits):
    count = 0
    for bit in range(32):
        count += (bits >> bit) & 1
    return count


def pick_bytes(first, second, selector):
    source, result = (first & 0xFFFFFFFF) | (second << 32), 0
    for place in range(4):
        nibble = (selector >> (4 * place)) & 15
        byte = (source >> (8 * (nibble & 7))) & 255
        result |= (255 * (byte >> 7) if nibble & 8 else byte) << (8 * place)
    return result


def skip_bytes(words, n_bytes):
    if n_bytes < 0 or n_bytes % 4:
        raise IndexError("a pointer is out of bounds or misaligned")
    return words_at(address_of(words) + n_bytes, parts(words)[1] - n_bytes // 4)


STAND_INS = {
    hardware.pick_bytes: pick_bytes,
    hardware.skip_bytes: skip_bytes,
    hardware.thread_index: lambda: register(THREAD),
    hardware.block_size: lambda: register(BLOCK_SIZE),
    hardware.block_index: lambda: register(BLOCK),
    hardware.grid_size: lambda: register(GRID_SIZE),
    hardware.sync_block: lambda: pause(SYNC_BLOCK, 0, 0),
    hardware.sync_warp: lambda: pause(SYNC_WARP, 0, 0),
    hardware.shuffle: lambda value, source: pause(SHUFFLE, value, source),
    hardware.ballot: lambda flag: pause(BALLOT, flag, 0),
    hardware.count_bits: count_bits,
    hardware.static_shared: lambda: words_at(register(SHARED), register(STATIC_SIZE)),
    hardware.dynamic_shared: lambda: words_at(register(SHARED), register(DYNAMIC_SIZE)),
    hardware.load_16_bytes: load_16_bytes,
    # Greenlets take turns, so the plain Python definitions are atomic.
    team.atomic_add: team.atomic_add,
    team.atomic_max: team.atomic_max,
    team.local_ints: _local(types.int64),
    team.local_floats: _local(types.float64),
}
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_linker = Linker(
    numba.njit(no_cpython_wrapper=True, **_OPTIONS),
    {**common_intrinsics(intrinsic), **PRIMITIVES, **STAND_INS},
)
_body = _this_team = _argument_types = None


def _entry(arguments):
    _body(_this_team(), *load_as(arguments, _argument_types))


@cache
def compile_thread(kernel, signature):
    names = {
        "_body": _linker.link(kernel),
        "_this_team": _linker.link(Variant(compiler.this_team)),
        "_argument_types": numba_type(signature, CheckedPointer),
    }
    entry = rebind(_entry, names)
    sources = [path.read_text() for path in sorted(Path(__file__).parent.glob("*.py"))]
    entry.__qualname__ = cache_key(kernel, signature, *sources)
    return numba.njit("void(int64)", cache=kernel.is_built_in, **_OPTIONS)(entry)


def _answer(requests):
    """What each lane of a warp gets back from the operation that they all paused at."""
    operations = {request and request[0] for request in requests}
    if len(operations) > 1:
        raise KernelFault("the lanes of a warp diverged at a barrier or warp operation")
    if operations == {SHUFFLE}:
        if not all(0 <= source < 32 for _, _, source in requests):
            raise KernelFault("a shuffle named a lane that does not exist")
        return [requests[source][1] for _, _, source in requests]
    if operations == {BALLOT}:
        return [sum(bool(flag) << lane for lane, (_, flag, _) in enumerate(requests))] * 32
    return [0] * 32


def _run_warp(threads, first, answers, order):
    """Run a warp to its next block barrier (True) or its end (False)."""
    requests = [None] * 32
    while True:
        lanes = order.choice(_LANE_ORDERS)
        for lane in lanes:
            _registers[THREAD] = first + lane
            requests[lane] = threads[first + lane].switch(answers[lane])
        answers = _answer(requests)
        if requests[0] is None or requests[0][0] == SYNC_BLOCK:
            return requests[0] is not None


_LANE_ORDERS = [random.Random(seed).sample(range(32), 32) for seed in range(64)]


def run_grid(thread, address, n_blocks, block_size, shared_bytes, order):
    shared = np.empty(max(shared_bytes, 4 * hardware.STATIC_WORDS), np.uint8)
    _registers[:] = 0, block_size, 0, n_blocks, shared.ctypes.data, 0, shared_bytes // 4
    _registers[STATIC_SIZE] = 0 if shared_bytes else hardware.STATIC_WORDS
    for block in order.sample(range(n_blocks), n_blocks):
        _registers[BLOCK] = block
        shared.fill(POISON)
        threads = [greenlet.greenlet(thread) for _ in range(block_size)]
        answers = [address] * 32
        try:
            while True:
                warps = order.sample(range(0, block_size, 32), block_size // 32)
                waiting = {_run_warp(threads, first, answers, order) for first in warps}
                if len(waiting) > 1:
                    raise KernelFault("some warps of a block ended while others met at a barrier")
                if waiting == {False}:
                    break
                answers = [0] * 32
        except BaseException:
            _abandoned.append(threads)
            raise


# Threads paused inside compiled code cannot be unwound, so after a fault they are never freed.
_abandoned = []
