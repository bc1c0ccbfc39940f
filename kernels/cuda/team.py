"""The primitives of `kernels.team` for warps of 32 lanes."""

from typing import Any

from .. import team as portable
from ..formulas import walk
from ..formulas.fixed_point import SUM_SIZE, pack_pair, unpack_pair
from ..formulas.walk import is_above
from ..layout import MAX_BINS, RULE_WORDS, SET_RULE
from ..portable import shap, thresholds
from ..portable.thresholds import Histogram, Stored
from ..scalars import Ints, int64, uint32
from ..team import TALLY_SIZE, Team, atomic_add, local_ints, sync_block, sync_warp, typed_like
from . import hardware
from .hardware import (
    BLOCK_SIZE,
    WARP_SIZE,
    ballot,
    block_size,
    count_bits,
    load_16_bytes,
    shared_array,
    shuffle,
    shuffle_float32,
    skip_bytes,
    store_16_bytes,
    thread_index,
)

# Where lanes have eight bins each, a warp's copy has a gap after each lane's, to keep banks apart.
STAGED_SIZE = 2 * (MAX_BINS + 1 + WARP_SIZE)

_staged_bins = shared_array(2 * STAGED_SIZE * BLOCK_SIZE // WARP_SIZE)
_warp_results = shared_array(2 * WARP_SIZE)


def my_items(team: Team, n_items: int) -> range:
    return range(team.block * block_size() + thread_index(), n_items, team.n_blocks * block_size())


def my_warp_items(team: Team, n_items: int) -> range:
    return range(team.block * n_warps() + warp_index(), n_items, team.n_blocks * n_warps())


def my_block_items(n_items: int) -> range:
    return range(thread_index(), n_items, block_size())


def lane() -> int:
    return thread_index() & (WARP_SIZE - 1)


def n_lanes() -> int:
    return WARP_SIZE


def warp_index() -> int:
    return thread_index() >> 5


def n_warps() -> int:
    return block_size() >> 5


def group_max(value: int, n_members: int) -> int:
    for level in range(5):
        if 1 << level < n_members:
            value = max(value, shuffle(value, lane() ^ (1 << level)))
    return value


def warp_top(value: float) -> float:
    for level in range(5):
        other = shuffle_float32(value, lane() ^ (1 << level))
        value = other if other > value else value
    return value


def warp_sum(value: int) -> int:
    for level in range(5):
        value += shuffle(value, lane() ^ (1 << level))
    return value


def _of_each_warp(value: int) -> int:
    """Give lane `k` of the first warp the value of warp `k`; any other lane gets 0."""
    results = typed_like(_warp_results(), local_ints(1))
    sync_block()
    if lane() == 0:
        results[warp_index()] = value
    sync_block()
    return results[lane()] if thread_index() < n_warps() else 0


def block_max(value: int) -> int:
    value = _of_each_warp(group_max(value, WARP_SIZE))
    return group_max(value, WARP_SIZE) if warp_index() == 0 else 0


def block_sum(value: int) -> int:
    value = _of_each_warp(warp_sum(value))
    return warp_sum(value) if warp_index() == 0 else 0


def warp_prefix(value: int) -> tuple[int, int]:
    running = value
    for level in range(5):
        earlier = shuffle(running, (lane() - (1 << level)) & (WARP_SIZE - 1))
        running += earlier if lane() >= (1 << level) else 0
    return running - value, shuffle(running, WARP_SIZE - 1)


def warp_rank(flag: bool) -> tuple[int, int]:
    votes = ballot(flag)
    return count_bits(votes & ((1 << lane()) - 1)), count_bits(votes)


def warp_leading(flag: bool) -> int:
    votes = ballot(flag)
    return count_bits(votes & ~(votes + 1))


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


def place_of(histogram: Histogram, cell: int) -> int:
    has_gaps = histogram.n_bins > 7 * WARP_SIZE + 1
    return histogram.start + 2 * (cell + ((cell + 7) >> 3 if has_gaps else 0))


def _load_bin(sums: Ints, is_narrow: bool, cell: int) -> tuple[int, int]:
    return unpack_pair(sums[cell]) if is_narrow else load_16_bytes(sums, 2 * cell)


def _stage(
    staged: Histogram,
    own: Ints,
    other: Ints,
    narrow: tuple[bool, bool],
    subtracts: bool,
    keeps: bool,
) -> None:
    place, step = place_of(staged, lane()), place_of(staged, WARP_SIZE) - place_of(staged, 0)
    for cell in range(lane(), staged.n_bins, WARP_SIZE):
        pair = _load_bin(own, narrow[0], cell)
        if subtracts:
            less = _load_bin(other, narrow[1], cell)
            pair = pair[0] - less[0], pair[1] - less[1]
            if keeps and narrow[0]:
                own[cell] = pack_pair(pair[0], pair[1])
            elif keeps:
                store_16_bytes(own, 2 * cell, pair)
        store_16_bytes(staged.sums, place, pair)
        place += step


def take_bins(histogram: Histogram, is_narrow: bool, sibling: Stored, is_kept: bool) -> Histogram:
    """Neighbouring lanes fetch neighbouring bins, and leave them where any lane can read them."""
    sums, start, n_bins, gradient, hessian = histogram
    room = typed_like(_staged_bins(), sums)
    staged = Histogram(room, warp_index() * STAGED_SIZE, n_bins, gradient, hessian)
    own, other = skip_bytes(sums, 8 * start), skip_bytes(sums, 8 * sibling.start)
    sync_warp()
    if is_narrow:  # and so is its sibling
        _stage(staged, own, other, (True, True), sibling.start != start, is_kept)
    else:
        _stage(staged, own, other, (False, sibling.is_narrow), sibling.start != start, is_kept)
    sync_warp()
    return staged


def goes_right(rules: Ints, rule: int, cell: int) -> int:
    """A threshold needs no load."""
    if rule < SET_RULE:
        return int64(is_above(rule, cell))
    return (int64(rules[rule * RULE_WORDS + (cell >> 5)]) >> (cell & 31)) & 1


def rows_per_lane() -> int:
    return 1


PRIMITIVES: dict[Any, Any] = {
    portable.my_items: my_items,
    portable.my_warp_items: my_warp_items,
    portable.my_block_items: my_block_items,
    portable.lane: lane,
    portable.n_lanes: n_lanes,
    portable.warp_index: warp_index,
    portable.n_warps: n_warps,
    portable.group_max: group_max,
    portable.warp_top: warp_top,
    portable.warp_sum: warp_sum,
    portable.block_max: block_max,
    portable.block_sum: block_sum,
    portable.warp_leading: warp_leading,
    portable.warp_prefix: warp_prefix,
    portable.warp_rank: warp_rank,
    portable.warp_first: warp_first,
    portable.add_in_turn: atomic_add,
    portable.sync_warp: hardware.sync_warp,
    portable.sync_block: hardware.sync_block,
    portable.block_tally: shared_array(2 * TALLY_SIZE),
    portable.clear_tally: clear_tally,
    portable.add_to_tally: add_to_tally,
    portable.read_tally: read_tally,
    thresholds.take_bins: take_bins,
    thresholds.place_of: place_of,
    thresholds.read_pair: load_16_bytes,
    walk.goes_right: goes_right,
    shap.rows_per_lane: rows_per_lane,
}
