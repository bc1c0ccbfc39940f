"""Small PTX programs, with results worked out from NVIDIA's description of each instruction."""

from typing import Any

import numpy as np
import pytest

from emulator.ptx.cards import CARDS
from emulator.ptx.errors import KernelFault, Unsupported
from emulator.ptx.launch import Function, Pointer, Run
from emulator.ptx.program import Program

# A thread finds its own element's address in %at, and that element in %a.
MODULE = """
.shared .align 16 .b8 table[8192];
.visible .entry probe(.param .u64 values) .maxntid 64, 1, 1 {{
    .reg .b64 %at, %base, %a, %b, %c, %tid;
    .reg .pred %p, %q;
    .local .align 8 .b8 depot[16];
    ld.param.u64 %base, [values];
    mov.u32 %tid, %tid.x;
    mad.wide.u32 %at, %tid, 8, %base;
    ld.global.u64 %a, [%at];
    {}
    st.global.u64 [%at], %a;
    ret;
}}
"""
LANES = np.arange(32)


def bits(value: float) -> int:
    return int(np.float64(value).view(np.uint64))


def execute(body: str, start: Any = LANES, run: Run | None = None, n_blocks: int = 1) -> list[int]:
    storage: np.ndarray = np.zeros(128, np.uint64)
    values = storage[-storage.ctypes.data % 256 // 8 :][: max(np.size(start), 32)]
    values[:] = start
    function = Function(Program(MODULE.format(body.replace(";", ";\n"))), run or Run())
    function.bind((n_blocks,), (len(values),), [Pointer(values.ctypes.data, values.nbytes, 8)])()
    return values.tolist()


@pytest.mark.parametrize(
    ("instruction", "operand", "expected"),
    [
        ("cvt.rzi.s64.f64 %a, %a", bits(-2.7), -2),
        ("cvt.rzi.s64.f64 %a, %a", bits(1e30), 2**63 - 1),
        ("cvt.rzi.u32.f64 %a, %a", bits(-5), 0),
        ("cvt.rni.s32.f64 %a, %a", bits(2.5), 2),
        ("cvt.rn.f64.u64 %a, %a", 2**64 - 1, bits(2.0**64)),
        ("cvt.s64.s32 %a, %a", 2**31, -(2**31)),
        (f"max.f64 %a, %a, 0d{bits(1):X}", bits(np.nan), bits(1)),
        ("min.f64 %a, %a, 0d8000000000000000", bits(0), bits(-0.0)),
        ("setp.ne.f64 %a, %a, %a", bits(np.nan), 0),
        ("setp.neu.f64 %a, %a, %a", bits(np.nan), 1),
        ("shl.b64 %a, %a, 64", 1, 0),
        ("shr.s32 %a, %a, 99", 2**31, -1),
        ("div.s64 %a, %a, -2", 7, -3),
        ("rem.s32 %a, -7, %a", 4, -3),
        ("mul.hi.u64 %a, %a, 6", 2**63, 3),
        ("mul.wide.s32 %a, %a, 3", 2**32 - 1, -3),
        ("bfe.s32 %a, %a, 4, 4", 0xE0, -2),
        ("bfi.b64 %a, 0x1FF, %a, 8, 8", 2**16 + 1, 0x1FF01),
        ("prmt.b32 %a, %a, 0x87654321, 0xF470", 0xAA, 0xFF2187AA),
        ("mov.b64 {%b, %c}, %a; mov.b64 %a, {%c, %b}", 2**32 + 2, 2**33 + 1),
        ("st.local.u8 [depot+3], %a; ld.local.s8 %a, [depot+3]", 0x180, -128),
        ("ld.shared.u16 %a, [table]", 0, 0xA5A5),
        ("mov.b64 %a, %b", 0, 0xA5A5A5A5A5A5A5A5),
    ],
)
def test_arithmetic(instruction: str, operand: int, expected: int) -> None:
    assert execute(f"{instruction};", operand) == [expected % 2**64] * 32


@pytest.mark.parametrize("lanes_apart", [False, True])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("shfl.sync.idx.b32 %a, %a, 35, 31, -1;", [3] * 32),
        ("shfl.sync.idx.b32 %a, %a, 1, 0x181F, -1;", LANES // 8 * 8 + 1),
        ("shfl.sync.up.b32 %a, %a, 2, 0, -1;", [0, 1, *range(30)]),
        ("shfl.sync.down.b32 %b|%a, %a, 2, 31, -1;", LANES < 30),
        ("shfl.sync.bfly.b32 %a, %a, 5, 31, -1;", LANES ^ 5),
        ("setp.lt.u32 %p, %a, 4; vote.sync.ballot.b32 %a, %p, -1;", [15] * 32),
        ("shr.u32 %a, %a, 3; match.any.sync.b32 %a, %a, -1;", 255 << LANES // 8 * 8),
        ("setp.lt.u32 %p, %a, 4; @%p redux.sync.add.u32 %a, %a, 15;", [6] * 4 + [*range(4, 32)]),
        (
            "again: add.u64 %a, %a, 7; setp.lt.u64 %p, %a, 40; @%p bra again;"
            "shfl.sync.bfly.b32 %a, %a, 1, 31, -1;",
            40 + ((LANES ^ 1) - 40) % 7,
        ),
    ],
)
def test_warps(body: str, expected: Any, lanes_apart: bool) -> None:
    assert execute(body, run=Run(lanes_apart=lanes_apart)) == list(expected)


def test_atomics_are_taken_in_any_order() -> None:
    body = "st.shared.u32 [table], 0; bar.sync 0; atom.shared.add.u32 %a, [table], 1;"
    tickets = execute(body, np.arange(64))
    assert sorted(tickets) == list(range(64)) != tickets


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ld.global.u64 %a, [%at+8];", "lane 31 read outside parameter 0"),
        ("st.global.u8 [%at+-1], 0;", "lane 0 wrote outside parameter 0"),
        ("ld.global.u64 %a, [%a];", "outside every array"),
        ("ld.global.v2.u64 {%a, %b}, [%at];", "misaligned"),
        ("ld.local.u64 %a, [depot+16];", "outside local memory"),
        ("setp.lt.u32 %p, %a, 5; @%p bar.sync 0;", "only lanes 0x0000001f came"),
        ("setp.lt.u32 %p, %a, 2; @%p shfl.sync.idx.b32 %a, %a, 2, 31, 3;", "from lane 2"),
        ("div.u32 %a, 1, %a;", "by zero"),
        ("trap;", "trapped"),
    ],
)
def test_faults(body: str, message: str) -> None:
    with pytest.raises(KernelFault, match=message):
        execute(body)


@pytest.mark.parametrize(
    "body", ["add.f64 %a, %a, %a;", "ex2.approx.f32 %a, %a;", "mov.u32 %a, %smid;", "call f;"]
)
def test_what_is_not_known_is_refused(body: str) -> None:
    with pytest.raises(Unsupported):
        execute(body)


@pytest.mark.parametrize(
    ("barrier", "distance", "n_blocks", "is_race"),
    [
        ("", 1, 1, True),
        ("bar.warp.sync -1;", 1, 1, False),
        ("bar.warp.sync -1;", 32, 1, True),
        ("bar.sync 0;", 32, 1, False),
        ("bar.sync 0;", 32, 2, True),
    ],
)
def test_races(barrier: str, distance: int, n_blocks: int, is_race: bool) -> None:
    """A thread reads another's element, which that one then changes."""
    read = f"xor.b32 %b, %tid, {distance}; mad.wide.u32 %b, %b, 8, %base; ld.global.u64 %b, [%b];"
    run = Run()
    execute(f"{read} {barrier} add.u64 %a, %a, 1;", np.arange(64), run, n_blocks)
    assert bool(run.races) == is_race


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("", {"instructions": 6, "sectors_read": 8, "bytes_read": 256, "longest_warp": 6}),
        ("ld.global.u8 %a, [%at];", {"sectors_read": 16, "bytes_read": 288, "distinct_sectors": 8}),
        ("red.global.add.u64 [%base], 1;", {"atomic_conflicts": 31, "hottest_address": 32}),
        ("mad.lo.u32 %b, %a, 4, table; ld.shared.u32 %a, [%b];", {"bank_conflicts": 0}),
        ("mad.lo.u32 %b, %a, 8, table; ld.shared.u64 %a, [%b];", {"bank_conflicts": 0}),
        ("mad.lo.u32 %b, %a, 128, table; ld.shared.u32 %a, [%b];", {"bank_conflicts": 31}),
        ("ld.shared.u32 %a, [table];", {"bank_conflicts": 0, "shared_requests": 1}),
        ("st.local.u32 [depot], 0; add.rn.f64 %a, %a, %a;", {"local_bytes": 128, "float64": 1}),
    ],
)
def test_counters(body: str, expected: dict[str, int]) -> None:
    run = Run(count_traffic=True)
    execute(body, run=run)
    assert {name: run.counters.kernels["probe"][name] for name in expected} == expected


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        (((1,), (96,), [None]), "1 blocks of 96"),
        (((2**31,), (32,), [None]), "2147483648 blocks"),
        (((1,), (32,), [None, 0]), "2 arguments for 1"),
        (((1,), (32,), [True]), "1 bytes for parameter 0"),
        (((1,), (32,), [np.zeros(3)]), "got a ndarray"),
        (((1,), (32,), [None], 40961), "40961 bytes of shared memory"),
    ],
)
def test_launch_limits(launch: tuple[Any, ...], message: str) -> None:
    with pytest.raises(KernelFault, match=message):
        Function(Program(MODULE.format("")), Run()).bind(*launch)


def test_static_shared_memory_counts_against_the_opt_in() -> None:
    function = Function(Program(MODULE.format("")), Run(CARDS["t4"]))
    function.max_dynamic_shared_size_bytes = 65536 - 8192
    with pytest.raises(KernelFault, match="cannot opt in"):
        function.max_dynamic_shared_size_bytes = 65536
