"""Binning on a GPU."""

import math

from ..formulas.walk import bin_of
from ..layout import MAX_BINS, Cells, CutTable
from ..scalars import Floats, Ints, divide_up, float32, int64, quotient, uint32
from ..team import Team, local_floats, local_ints, my_items, sync_block, typed_like
from .hardware import (
    BLOCK_SIZE,
    item_size,
    load_16_bytes,
    load_shared,
    shared_address,
    shared_array,
    skip_bytes,
    thread_index,
)

CUT_BYTES = 128  # a strip's cuts of one rank fill the banks: 32 float32 columns, or 16 float64
PER_THREAD = 8
TILE_BITS = 11
TILE_CELLS = 1 << TILE_BITS  # `PER_THREAD` for each thread

_cuts = shared_array(MAX_BINS * CUT_BYTES // 4)
_tile = shared_array(2 * TILE_CELLS)


def _stage_cuts(staged: Floats, cuts: CutTable, first: int, width: int, span_bits: int) -> None:
    """Rank by rank, padded with infinity. A narrow strip's columns repeat across the banks."""
    n_lanes = CUT_BYTES // item_size(staged)
    own, rank = (thread_index() >> 3) & (n_lanes - 1), thread_index() & 7
    column = first + min(own & ((1 << span_bits) - 1), width - 1)
    begin, end = cuts.starts[column], cuts.starts[column + 1]
    rank += 8 * quotient(thread_index(), 8 * n_lanes)
    for step in range(0, MAX_BINS, BLOCK_SIZE // n_lanes):
        at = begin + rank + step
        staged[(rank + step) * n_lanes + own] = cuts.values[at] if at < end else float32(math.inf)


def _search(staged: Floats, value: float) -> int:
    """Every lane stays in its own column's bank. It moves from the middle rank by ever less."""
    bank = uint32(thread_index() * item_size(staged) & (CUT_BYTES - 1))
    first = uint32(shared_address(staged) + bank)
    address = uint32(first + (MAX_BINS // 2 - 1) * CUT_BYTES)
    for level in range(7):
        step = (MAX_BINS // 4 >> level) * CUT_BYTES
        move = uint32(step) if load_shared(address, value) < value else uint32(-step)
        address = uint32(address + move)
    n_below = (uint32(address - first) >> 7) + int64(load_shared(address, value) < value)
    return bin_of(value, n_below)


def _in_tile(row: int, column: int, span_bits: int) -> int:
    """Banks are shuffled, so that a warp can go along a row or down a column."""
    at = (row << span_bits) + column
    return at ^ ((at >> 5) & 31)


def _down_columns(bits: int) -> tuple[int, int, int]:
    """With neighbouring threads on neighbouring rows: a thread's row, first column and step."""
    row_bits = TILE_BITS - bits
    return (
        thread_index() & ((1 << row_bits) - 1),
        thread_index() >> row_bits,
        BLOCK_SIZE >> row_bits,
    )


def _stage_columns(raw: Cells, corner: tuple[int, int], size: tuple[int, int], bits: int) -> None:
    tile, (row, column, step) = typed_like(_tile(), raw.values), _down_columns(bits)
    start = corner[1] * raw.column_stride + corner[0] + min(row, size[0] - 1)
    sync_block()
    for turn in range(PER_THREAD):
        value = raw.values[start + min(column + turn * step, size[1] - 1) * raw.column_stride]
        tile[_in_tile(row, column + turn * step, bits)] = value
    sync_block()


def _store_bins(found: Ints, target: Ints, step: int, count: int) -> None:
    """The first `count` of a thread's bins, `step` bytes apart."""
    for turn in range(PER_THREAD):
        if turn < count:
            target[0] = found[turn]
        target = skip_bytes(target, step)


def _copy_columns(
    found: Ints, by_column: Cells | None, corner: tuple[int, int], size: tuple[int, int], bits: int
) -> None:
    if by_column is not None:
        tile, (row, column, step) = _tile(), _down_columns(bits)
        sync_block()
        for turn in range(PER_THREAD):
            tile[_in_tile(0, turn * BLOCK_SIZE + thread_index(), 0)] = found[turn]
        sync_block()
        for turn in range(PER_THREAD):
            found[turn] = tile[_in_tile(row, column + turn * step, bits)]
        at = (corner[1] + column) * by_column.column_stride + corner[0] + row
        count = (size[1] - column + step - 1) >> (bits - 3) if row < size[0] else 0
        _store_bins(found, skip_bytes(by_column.values, at), step * by_column.column_stride, count)


def _bin_tiles(
    raw: Cells,
    cells: Cells,
    by_column: Cells | None,
    corner: tuple[int, int],
    rows: tuple[int, int],
    strip: tuple[int, int],
    bits: int,
) -> None:
    """A thread keeps to one column. Past the strip's width or the last row, it repeats the last."""
    staged, tile = typed_like(_cuts(), raw.values), typed_like(_tile(), raw.values)
    values, found = typed_like(local_floats(PER_THREAD), raw.values), local_ints(PER_THREAD)
    row, column = thread_index() >> bits, thread_index() & ((1 << bits) - 1)
    (first, width), step = strip, BLOCK_SIZE >> bits
    for top in range(rows[0], rows[1], TILE_CELLS >> bits):
        size, here = (rows[1] - top, width), (corner[0] + top, corner[1] + first)
        count = (size[0] - row + step - 1) >> (8 - bits)
        if raw.column_stride != 1:
            _stage_columns(raw, (top, first), size, bits)
            for turn in range(PER_THREAD):
                values[turn] = tile[_in_tile(row + turn * step, column, bits)]
        else:
            at = min(top + row, rows[1] - 1) * raw.row_stride + first + min(column, width - 1)
            source = skip_bytes(raw.values, at * item_size(tile))
            for turn in range(PER_THREAD):
                values[turn] = source[0]
                if turn + 1 < count:
                    source = skip_bytes(source, step * raw.row_stride * item_size(tile))
        for turn in range(PER_THREAD):
            found[turn] = _search(staged, values[turn])
        own = skip_bytes(cells.values, (here[0] + row) * cells.row_stride + here[1] + column)
        _store_bins(found, own, step * cells.row_stride, count if column < width else 0)
        _copy_columns(found, by_column, here, size, bits)


def assign_bins(
    team: Team,
    raw: Cells,
    cuts: CutTable,
    cells: Cells,
    by_column: Cells | None,
    corner: tuple[int, int],
    n_rows: int,
) -> None:
    """Bin raw values into their place in `cells`, whose first row and column are `corner`.

    A block keeps a strip of columns' cuts in shared memory, and takes `n_rows` rows a tile at a
    time. A tile passes through shared memory wherever rows have to become columns.
    """
    widest = CUT_BYTES // item_size(raw.values)
    n_strips = divide_up(raw.n_columns, widest)
    stretch = quotient(team.block, n_strips)
    first = (team.block - stretch * n_strips) * widest
    width, span_bits = min(raw.n_columns - first, widest), 3
    while 1 << span_bits < width:
        span_bits += 1
    _stage_cuts(typed_like(_cuts(), raw.values), cuts, first, width, span_bits)
    sync_block()
    rows = stretch * n_rows, min((stretch + 1) * n_rows, raw.n_rows)
    if 1 << span_bits == widest:  # as a constant, for the usual case
        _bin_tiles(raw, cells, by_column, corner, rows, (first, width), 5 if widest == 32 else 4)
    else:
        _bin_tiles(raw, cells, by_column, corner, rows, (first, width), span_bits)


def transpose(team: Team, cells: Cells, by_column: Cells) -> None:
    """A lane takes a row, 16 cells at a time."""
    for row in my_items(team, cells.n_rows):
        for first in range(0, cells.n_columns, 16):
            halves = load_16_bytes(cells.values, row * cells.row_stride + first)
            for offset in range(16):
                if offset < cells.n_columns - first:
                    cell = (halves[0] if offset < 8 else halves[1]) >> (8 * (offset & 7))
                    by_column.values[(first + offset) * by_column.column_stride + row] = cell
