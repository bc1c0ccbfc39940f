"""Summing entries into histograms on the CPU."""

from ..formulas.fixed_point import entry_gradient, entry_hessian, entry_row, pack_pair
from ..formulas.work import Run, column_bins, count_runs, find_run
from ..layout import LOOKAHEAD, MAX_BINS, NEXT_ITEM, Cells, Growth
from ..scalars import Ints, divide_up, int64
from ..team import Team, atomic_add, local_ints, prefetch
from .intrinsics import release_add, try_swap
from .scheduler import wait_briefly

TILE_WIDTH = 128
STRIP_WIDTH = 16  # columns whose sums fit the L1 cache together
ROW_ALIGNMENT = 4
PITCH = MAX_BINS + 8  # so that the same bin of different columns falls in different cache sets
TABLE_SIZE = TILE_WIDTH * PITCH
BATCH = 2048  # rows that stay in the L2 cache from one strip to the next
N_LOCKS = 1024
# Where a whole strip's columns have no more bins than this, each two are summed as one.
FEW_BINS = 16


def _add_rows(
    table: Ints,
    at: int,
    width: int,
    cells: Cells,
    column: int,
    entries: Ints,
    rows: Run,
    joins: int,
) -> None:
    """Add a batch to a strip of columns. The gradient and hessian share one int64 add."""
    for index in range(rows.begin, rows.end):
        ahead = entry_row(entries[index + LOOKAHEAD]) * cells.row_stride + column
        prefetch(cells.values, ahead + width - 1)
        prefetch(cells.values, ahead)
        entry = entries[index]
        pair = pack_pair(entry_gradient(entry), entry_hessian(entry))
        start = entry_row(entry) * cells.row_stride + column
        for offset in range(joins, width, 1 + joins):
            cell = int64(cells.values[start + offset])
            if joins:
                cell = cell * FEW_BINS + int64(cells.values[start + offset - 1])
            table[at + offset * PITCH + cell] += pair


def _add_strip(
    table: Ints, at: int, width: int, cells: Cells, column: int, entries: Ints, rows: Run
) -> None:
    """Call `_add_rows` with a constant width, so that its inner loop unrolls."""
    if width > 12:
        _add_rows(table, at, 16, cells, column, entries, rows, 0)
    elif width > 8:
        _add_rows(table, at, 12, cells, column, entries, rows, 0)
    elif width > 4:
        _add_rows(table, at, 8, cells, column, entries, rows, 0)
    else:
        _add_rows(table, at, 4, cells, column, entries, rows, 0)


def _clear_tile(table: Ints, growth: Growth, columns: Ints | None, first: int, width: int) -> int:
    """Returns a bit for each strip whose columns are joined."""
    joined = (1 << (width // STRIP_WIDTH)) - 1
    for offset in range(width):
        if column_bins(growth, columns, first + offset)[1] > FEW_BINS:
            joined &= ~(1 << (offset // STRIP_WIDTH))
    for offset in range(width):
        n_bins = column_bins(growth, columns, first + offset)[1]
        for cell in range(n_bins * FEW_BINS if offset & _joins(joined, offset) else n_bins):
            table[offset * PITCH + cell] = 0
    return joined


def _joins(joined: int, offset: int) -> int:
    return (joined >> (offset // STRIP_WIDTH)) & 1


def _separate(table: Ints, at: int, n_bins: int) -> None:
    """From the joint sums of a column and the one before it to each one's own."""
    for cell in range(n_bins):
        total = 0
        for other in range(FEW_BINS):
            table[at - PITCH + other] += table[at + cell * FEW_BINS + other]
            total += table[at + cell * FEW_BINS + other]
        table[at + cell] = total


def _widen(table: Ints, at: int, sums: Ints, start: int, n_bins: int, alone: bool) -> None:
    """Unpack one column into its slot."""
    if alone:
        for cell in range(n_bins):
            sums[start + 2 * cell] = table[at + cell] >> 32
            sums[start + 2 * cell + 1] = table[at + cell] & 0xFFFFFFFF
    else:
        for cell in range(n_bins):
            sums[start + 2 * cell] += table[at + cell] >> 32
            sums[start + 2 * cell + 1] += table[at + cell] & 0xFFFFFFFF


def build_histograms(
    team: Team, growth: Growth, cells: Cells, columns: Ints | None, locks: Ints
) -> None:
    """Sum each run into its node's histogram.

    A thread takes one tile of columns of one run at a time, and sums it in a packed table of
    its own. Runs are short enough that neither half of a packed sum can overflow.
    """
    table = local_ints(TABLE_SIZE)
    n_tiles = divide_up(cells.n_columns, TILE_WIDTH)
    n_items = count_runs(growth) * n_tiles
    while True:
        item = atomic_add(growth.frontier.counts, NEXT_ITEM, 1)
        if item >= n_items:
            break
        run = find_run(growth, item // n_tiles)
        first = item % n_tiles * TILE_WIDTH
        width = min(TILE_WIDTH, cells.n_columns - first)
        joined = _clear_tile(table, growth, columns, first, width)
        for begin in range(run.begin, run.end, BATCH):
            rows = Run(begin, min(begin + BATCH, run.end), 0, False, False)
            for offset in range(0, width, STRIP_WIDTH):
                at, column = offset * PITCH, first + offset
                if _joins(joined, offset):
                    _add_rows(table, at, STRIP_WIDTH, cells, column, growth.entries, rows, 1)
                else:
                    _add_strip(table, at, width - offset, cells, column, growth.entries, rows)
        for offset in range(1, width if joined else 0, 2):
            if _joins(joined, offset):
                _separate(table, offset * PITCH, column_bins(growth, columns, first + offset)[1])

        lock = (run.slot_start // growth.slot_size * n_tiles + item % n_tiles) % N_LOCKS
        spins = 0
        while not try_swap(locks, lock, 0, 1):
            spins = wait_briefly(spins)
        for offset in range(width):
            start, n_bins = column_bins(growth, columns, first + offset)
            start += run.slot_start
            _widen(table, offset * PITCH, growth.histograms, start, n_bins, run.alone)
        release_add(locks, lock, -1)
