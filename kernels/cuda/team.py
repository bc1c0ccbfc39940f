"""The primitives of `kernels.team` for warps of 32 lanes."""

from typing import Any

from .. import team as portable
from ..formulas.fixed_point import SUM_SIZE
from ..scalars import Ints, int64, uint32
from ..team import TALLY_SIZE, Team, atomic_add
from . import hardware
from .hardware import WARP_SIZE, ballot, block_size, count_bits, shuffle, thread_index


def my_items(team: Team, n_items: int) -> range:
    return range(team.block * block_size() + thread_index(), n_items, team.n_blocks * block_size())


def my_warp_items(team: Team, n_items: int) -> range:
    n_warps = block_size() >> 5
    return range(team.block * n_warps + (thread_index() >> 5), n_items, team.n_blocks * n_warps)


def my_block_items(n_items: int) -> range:
    return range(thread_index(), n_items, block_size())


def lane() -> int:
    return thread_index() & (WARP_SIZE - 1)


def n_lanes() -> int:
    return WARP_SIZE


def warp_max(value: int) -> int:
    for level in range(5):
        value = max(value, shuffle(value, lane() ^ (1 << level)))
    return value


def warp_prefix(value: int) -> tuple[int, int]:
    running = value
    for level in range(5):
        earlier = shuffle(running, (lane() - (1 << level)) & (WARP_SIZE - 1))
        running += earlier if lane() >= (1 << level) else 0
    return running - value, shuffle(running, WARP_SIZE - 1)


def warp_rank(flag: bool) -> tuple[int, int]:
    votes = ballot(flag)
    return count_bits(votes & ((1 << lane()) - 1)), count_bits(votes)


def warp_first(value: int) -> int:
    return shuffle(value, 0)


# A 64-bit shared atomic is a compare-and-swap loop, so a tally holds low words, then high words.


def _low_word(index: int) -> int:
    """The same limb of neighbouring groups goes in neighbouring banks."""
    return (index & (SUM_SIZE - 1)) * (TALLY_SIZE // SUM_SIZE) + (index >> 2)


def clear_tally(tally: Ints, index: int) -> None:
    tally[_low_word(index)] = tally[_low_word(index) + TALLY_SIZE] = 0


def add_to_tally(tally: Ints, index: int, amount: int) -> None:
    low = amount & 0xFFFFFFFF
    before = int64(atomic_add(tally, _low_word(index), uint32(low)))
    high = (amount >> 32) + ((before + low) >> 32)
    if high != 0:
        atomic_add(tally, _low_word(index) + TALLY_SIZE, uint32(high))


def read_tally(tally: Ints, index: int) -> int:
    return (int64(tally[_low_word(index) + TALLY_SIZE]) << 32) | int64(tally[_low_word(index)])


PRIMITIVES: dict[Any, Any] = {
    portable.my_items: my_items,
    portable.my_warp_items: my_warp_items,
    portable.my_block_items: my_block_items,
    portable.lane: lane,
    portable.n_lanes: n_lanes,
    portable.warp_max: warp_max,
    portable.warp_prefix: warp_prefix,
    portable.warp_rank: warp_rank,
    portable.warp_first: warp_first,
    portable.add_in_turn: atomic_add,
    portable.sync_warp: hardware.sync_warp,
    portable.sync_block: hardware.sync_block,
    portable.block_tally: hardware.static_shared,
    portable.clear_tally: clear_tally,
    portable.add_to_tally: add_to_tally,
    portable.read_tally: read_tally,
}
