"""Summing entries into histograms on a GPU.

The nodes to be summed are laid end to end, each after a gap that stands for the cost of a flush.
That line is cut into equal *slices*, and a block takes one slice of one 32-column *tile*. So blocks
have equal work, and each flushes once for every node that it meets.
"""

from typing import NamedTuple

from ..formulas.fixed_point import entry_gradient, entry_hessian, entry_row, pack_pair
from ..formulas.work import Run, buffer_of, column_bins, find_fresh, is_uncut, note_fresh
from ..layout import LONGEST_RUN, MAX_BINS, N_FRESH, Cells, Growth
from ..scalars import Ints, divide_up, int64, quotient
from ..team import (
    Team,
    atomic_add,
    lane,
    my_block_items,
    sync_block,
    sync_warp,
    warp_index,
    warp_prefix,
    warp_sum,
)
from .hardware import (
    WARP_SIZE,
    add_shared_pair,
    dynamic_shared,
    load_16_bytes,
    pick_bytes,
    shared_address,
    skip_bytes,
    store_16_bytes,
    thread_index,
)

TILE_WIDTH = 32
NARROWEST_SPAN = 8
BLOCK_SIZE = 512
TABLE_WORDS = 2 * TILE_WIDTH * MAX_BINS
SHARED_BYTES = 4 * TABLE_WORDS
UNROLLED = 128  # elements of a column that one turn of a flush's loop writes


class Slicing(NamedTuple):
    n_slices: int  # of each tile but the last
    n_last: int  # which may be narrower, and so quicker
    flush_rows: int  # that take as long as a flush; also the shortest slice


class _Tile(NamedTuple):
    first: int
    width: int
    span: int  # the columns that are summed: `width`, rounded up


def span_of(width: int) -> int:
    return NARROWEST_SPAN if width <= NARROWEST_SPAN else 16 if width <= 16 else TILE_WIDTH


# For each bin, the table holds the 32 columns' gradients and then their hessians. So the column
# alone decides the bank, and a sum's byte offset is two bytes: the bin, and 4 times the column.
# At its step `k`, a lane adds to column `k ^ lane()`: one that no other lane is on. With a span
# below 32, the table's columns hold several partial sums of each of the tile's.


def _add_four(table: Ints, cells: int, first_step: int, entry: int) -> None:
    columns = (lane() * 0x04040404) ^ (first_step * 0x04040404 + 0x0C080400)
    for step in range(4):
        offset = pick_bytes(cells, columns, 0xCC04 + step + ((step ^ (lane() & 3)) << 4))
        add_shared_pair(shared_address(table) + offset, entry_gradient(entry), entry_hessian(entry))


def _add_eight(table: Ints, cells: int, first_step: int, entry: int) -> None:
    _add_four(table, cells >> 32 if lane() & 4 else cells, first_step, entry)
    _add_four(table, cells if lane() & 4 else cells >> 32, first_step + 4, entry)


def _add_sixteen(table: Ints, cells: tuple[int, int], first_step: int, entry: int) -> None:
    low, high = cells
    _add_eight(table, high if lane() & 8 else low, first_step, entry)
    _add_eight(table, low if lane() & 8 else high, first_step + 8, entry)


def _add_rows(table: Ints, entries: Ints, run: Run, cells: Cells, first: int, span: int) -> None:
    index = run.begin + thread_index()
    following = entries[index] if index < run.end else 0
    while index < run.end:
        # The next entry is on its way while this one's row is loaded and added.
        entry, index = following, index + BLOCK_SIZE
        following = entries[min(index, run.end - 1)]
        start = entry_row(entry) * cells.row_stride + first
        near = load_16_bytes(cells.values, start + (lane() & 16 if span == TILE_WIDTH else 0))
        if span == TILE_WIDTH:
            far = load_16_bytes(cells.values, start + (~lane() & 16))
            _add_sixteen(table, near, 0, entry)
            _add_sixteen(table, far, 16, entry)
        elif span == 16:
            _add_sixteen(table, near, 0, entry)
        else:
            _add_eight(table, near[0], 0, entry)


def _read_sum(words: Ints, span: int, sign: int) -> int:
    """`sign` is 2^31 for a signed sum, and else 0."""
    total = 0
    for part in range(TILE_WIDTH // span):
        total += int64(words[part * span])
    return ((total & 0xFFFFFFFF) ^ sign) - sign


def _flush(
    table: Ints, growth: Growth, run: Run, columns: Ints | None, tile: _Tile, span: int, wide: int
) -> None:
    """Move the table to the slot, which is `wide` (1) or narrow (0). Four lanes write a sector."""
    thread = thread_index()
    column, element = (thread >> 2) & (span - 1), 4 * quotient(thread, 4 * span) + (thread & 3)
    if column < tile.width:
        start, n_bins = column_bins(growth, columns, tile.first + column)
        words = skip_bytes(table, 4 * ((element << (1 - wide)) * TILE_WIDTH + column))
        sums = skip_bytes(growth.histograms, 8 * (run.slot_start + (start >> (1 - wide)) + element))
        n_left, sign = (n_bins << wide) - element, (1 - (element & wide)) << 31
        while n_left > 0:
            for at in range(0, UNROLLED, BLOCK_SIZE // span):
                own = skip_bytes(words, 4 * TILE_WIDTH * at << (1 - wide))
                amount = _read_sum(own, span, sign)
                if not wide:
                    amount = pack_pair(amount, _read_sum(skip_bytes(own, 4 * TILE_WIDTH), span, 0))
                if run.alone:
                    if at < n_left:
                        sums[at] = amount
                elif amount != 0:  # it is 0 past the column's last bin
                    atomic_add(sums, at, amount)
            words = skip_bytes(words, 4 * TILE_WIDTH * UNROLLED << (1 - wide))
            sums, n_left = skip_bytes(sums, 8 * UNROLLED), n_left - UNROLLED


def _sum_run(
    table: Ints,
    growth: Growth,
    run: Run,
    cells: Cells,
    columns: Ints | None,
    tile: _Tile,
    span: int,
) -> None:
    """`span` is a constant. A run is short enough that 32-bit sums cannot overflow."""
    sync_block()
    for turn in range(TABLE_WORDS // (4 * BLOCK_SIZE)):
        store_16_bytes(table, 4 * (turn * BLOCK_SIZE + thread_index()), (0, 0))
    sync_block()
    _add_rows(table, growth.entries, run, cells, tile.first, span)
    sync_block()
    if run.is_narrow:
        _flush(table, growth, run, columns, tile, span, 0)
    else:
        _flush(table, growth, run, columns, tile, span, 1)


def _length(growth: Growth, index: int, flush_rows: int) -> int:
    """Of a fresh node on the line."""
    n_fresh = growth.frontier.counts[N_FRESH]
    fresh = find_fresh(growth, min(index, n_fresh - 1))
    return fresh.end - fresh.begin + flush_rows if fresh.is_summed and index < n_fresh else 0


def _find_slice(table: Ints, growth: Growth, number: int, n_slices: int, flush_rows: int) -> None:
    """One warp leaves in the table the slice's first node, its start in that, and its length."""
    n_fresh, total, passed = growth.frontier.counts[N_FRESH], 0, 0
    for first in range(0, n_fresh, WARP_SIZE):
        total += warp_sum(_length(growth, first + lane(), flush_rows))
    size = max(quotient(total + n_slices - 1, n_slices), flush_rows)
    if lane() == 0:
        table[0], table[1], table[2] = n_fresh, 0, size
    sync_warp()
    for first in range(0, n_fresh, WARP_SIZE):
        length = _length(growth, first + lane(), flush_rows)
        before, step = warp_prefix(length)
        if 0 <= number * size - passed - before < length:
            table[0], table[1] = first + lane(), number * size - passed - before
        passed += step


def _next_run(
    growth: Growth, index: int, begin: int, end: int, gap: int
) -> tuple[Run, int, int, int]:
    """A slice's first run, which may be empty, and what is left. It is placed from a node's gap."""
    fresh = find_fresh(growth, index)
    if not fresh.is_summed:
        return Run(0, 0, 0, False, False), index + 1, begin, end
    n_rows, length = fresh.end - fresh.begin, fresh.end - fresh.begin + gap
    first, alone = max(begin - gap, 0), False
    last = min(end - gap, n_rows, first + LONGEST_RUN)
    if is_uncut(growth, index >> 1):
        alone = begin <= length >> 1 < end
        first, last = 0 if alone else n_rows, n_rows
    at = buffer_of(growth, growth.frontier.fresh[index]) + fresh.begin
    is_narrow = growth.frontier.narrow[fresh.slot] != 0
    run = Run(at + first, at + last, fresh.slot * growth.slot_size, alone, is_narrow)
    if last < n_rows:
        return run, index, last + gap, end
    return run, index + 1, 0, end - length


def build_histograms(
    team: Team, growth: Growth, cells: Cells, columns: Ints | None, slicing: Slicing
) -> None:
    """Sum the fresh nodes' entries into their slots.

    A thread loads a row's tile whole, and the lanes of a warp go through the columns in different
    orders, so their atomics never share a bank. A small node is not cut: the slice that holds its
    middle stores its sums, and its slot need not have been cleared.
    """
    table, n_fresh, gap = dynamic_shared(), growth.frontier.counts[N_FRESH], slicing.flush_rows
    for index in my_block_items(n_fresh if team.block == 0 and n_fresh > 1 else 0):
        note_fresh(growth, index)
    last_tile = divide_up(cells.n_columns, TILE_WIDTH) - 1
    number, position, n_slices = (
        team.block - last_tile * slicing.n_slices,
        last_tile,
        slicing.n_last,
    )
    if number < 0:  # the tiles of a slice are neighbours, so that they share the cache
        number, n_slices = quotient(team.block, last_tile), slicing.n_slices
        position = team.block - number * last_tile
    width = min(cells.n_columns - position * TILE_WIDTH, TILE_WIDTH)
    tile = _Tile(position * TILE_WIDTH, width, span_of(width))
    if warp_index() == 0:
        _find_slice(table, growth, number, n_slices, gap)
    sync_block()
    index, begin = int64(table[0]), int64(table[1])
    end = begin + int64(table[2])
    while index < n_fresh and begin < end:
        run, index, begin, end = _next_run(growth, index, begin, end, gap)
        if run.alone or run.begin < run.end:
            if tile.span == TILE_WIDTH:
                _sum_run(table, growth, run, cells, columns, tile, TILE_WIDTH)
            elif tile.span == 16:
                _sum_run(table, growth, run, cells, columns, tile, 16)
            else:
                _sum_run(table, growth, run, cells, columns, tile, NARROWEST_SPAN)
