"""Summing entries into histograms on a GPU."""

from ..formulas.fixed_point import entry_gradient, entry_hessian, entry_row
from ..formulas.work import Run, column_bins, count_runs, find_run
from ..layout import MAX_BINS, Cells, Growth
from ..scalars import Ints, divide_up, int32, int64, uint32
from ..team import Team, atomic_add, lane, sync_block
from .hardware import dynamic_shared, load_16_bytes, pick_bytes, skip_bytes, thread_index

TILE_WIDTH = 32
BLOCK_SIZE = 512
TABLE_WORDS = 2 * TILE_WIDTH * MAX_BINS
SHARED_BYTES = 4 * TABLE_WORDS

# For each bin, the table holds the 32 columns' gradients and then their hessians. So the column
# alone decides the bank, and a sum's byte offset is two bytes: the bin, and 4 times the column.


def twist() -> int:
    """At its step `k`, a lane adds to column `k ^ twist()`: one that no other lane is on."""
    return lane()


def word_of(cell: int, column: int) -> int:
    return 2 * TILE_WIDTH * cell + column


def sums_for(table: Ints, cells: int, first_step: int, step: int) -> Ints:
    """The `word_of` one of four cells, in one instruction."""
    columns = (twist() * 0x04040404) ^ (first_step * 0x04040404 + 0x0C080400)
    selector = 0xCC04 + step + ((step ^ (twist() & 3)) << 4)
    return skip_bytes(table, pick_bytes(cells, columns, selector))


def _add_four(table: Ints, cells: int, first_step: int, entry: int) -> None:
    for step in range(4):
        sums = sums_for(table, cells, first_step, step)
        atomic_add(sums, 0, uint32(entry_gradient(entry)))
        atomic_add(sums, TILE_WIDTH, uint32(entry_hessian(entry)))


def _add_eight(table: Ints, cells: int, first_step: int, entry: int) -> None:
    _add_four(table, cells >> 32 if twist() & 4 else cells, first_step, entry)
    _add_four(table, cells if twist() & 4 else cells >> 32, first_step + 4, entry)


def _add_sixteen(table: Ints, cells: tuple[int, int], first_step: int, entry: int) -> None:
    low, high = cells
    _add_eight(table, high if twist() & 8 else low, first_step, entry)
    _add_eight(table, low if twist() & 8 else high, first_step + 8, entry)


def _flush(
    table: Ints, growth: Growth, run: Run, columns: Ints | None, first: int, width: int
) -> None:
    """Widen the table into the slot. Four lanes write one 32-byte sector of a column."""
    thread = thread_index()
    is_hessian, column = thread & 1, (thread >> 2) & (TILE_WIDTH - 1)
    if column < width:
        start, n_bins = column_bins(growth, columns, first + column)
        for cell in range(2 * (thread >> 7) + ((thread >> 1) & 1), n_bins, BLOCK_SIZE >> 6):
            word = table[word_of(cell, column) + is_hessian * TILE_WIDTH]
            amount = int64(word) if is_hessian else int64(int32(word))
            place = run.slot_start + start + 2 * cell + is_hessian
            if run.alone:
                growth.histograms[place] = amount
            elif amount != 0:
                atomic_add(growth.histograms, place, amount)


def build_histograms(team: Team, growth: Growth, cells: Cells, columns: Ints | None) -> None:
    """Sum each run into its node's histogram.

    A block takes one 32-column tile of a run. A thread loads a row's tile whole, and the lanes of
    a warp go through the columns in different orders, so their atomics never share a bank. Runs
    are short enough that 32-bit sums cannot overflow.
    """
    table = dynamic_shared()
    n_tiles = divide_up(cells.n_columns, TILE_WIDTH)
    for item in range(team.block, count_runs(growth) * n_tiles, team.n_blocks):
        run = find_run(growth, item // n_tiles)
        first = item % n_tiles * TILE_WIDTH
        for word in range(thread_index(), TABLE_WORDS, BLOCK_SIZE):
            table[word] = 0
        sync_block()
        index = run.begin + thread_index()
        following = growth.entries[index] if index < run.end else 0
        while index < run.end:
            # The next entry is on its way while this one's row is loaded and added.
            entry, index = following, index + BLOCK_SIZE
            following = growth.entries[min(index, run.end - 1)]
            start = entry_row(entry) * cells.row_stride + first
            near = load_16_bytes(cells.values, start + (twist() & 16))
            far = load_16_bytes(cells.values, start + (~twist() & 16))
            _add_sixteen(table, near, 0, entry)
            _add_sixteen(table, far, 16, entry)
        sync_block()
        _flush(table, growth, run, columns, first, cells.n_columns - first)
        sync_block()
