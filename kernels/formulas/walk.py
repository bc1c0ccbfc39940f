"""Following rows of bins down a tree."""

import math

from ..layout import (
    COLUMN,
    LEFT,
    LINK_SIZE,
    LOOKAHEAD,
    MISSING_BIN,
    RULE,
    RULE_WORDS,
    Cells,
    Sparsity,
)
from ..scalars import Ints, either, int64
from ..team import prefetch
from .fixed_point import entry_row

FETCHED_LINES, PLACES_PER_LINE = 5, 16


def bin_of(value: float, n_cuts_below: int) -> int:
    return MISSING_BIN if math.isnan(value) else n_cuts_below + 1


def goes_right(rules: Ints, rule: int, cell: int) -> int:
    """1 if the rule sends this bin right, else 0."""
    return (int64(rules[rule * RULE_WORDS + (cell >> 5)]) >> (cell & 31)) & 1


def is_above(rule: int, cell: int) -> bool:
    """`goes_right` for a threshold, with no load. The missing bin wraps round if it goes right."""
    return (cell - (rule & 1)) & 255 > (rule >> 1) - (rule & 1)


def first_at_least(values: Ints, begin: int, end: int, target: float) -> int:
    """A binary search whose only branch is on the length."""
    size = end - begin
    while size > 1:
        half = size >> 1
        begin = either(values[begin + half - 1] < target, begin + half, begin)
        size -= half
    return begin + int64(values[begin] < target) if size else begin


def _cell(cells: Cells, sparsity: Sparsity | None, row: int, column: int, step: int) -> int:
    if sparsity is None:
        return int64(cells.values[row * cells.row_stride + column * step])
    first, end = sparsity.first_bin[column], sparsity.row_end[row]
    at = first_at_least(cells.values, sparsity.row_begin[row], end, first)
    if at < end and cells.values[at] < sparsity.first_bin[column + 1]:
        return int64(cells.values[at]) - first
    return sparsity.zero_bin[column]


def cell_at(cells: Cells, row: int, column: int) -> int:
    """The bin of a row in a column, in any layout."""
    return _cell(cells, cells.sparsity, row, column, cells.column_stride)


def _fetch(cells: Cells, sparsity: Sparsity | None, far: int, near: int, column: int) -> None:
    if sparsity is None:
        prefetch(cells.values, far * cells.row_stride + column * cells.column_stride)
        return
    prefetch(sparsity.row_begin, far)
    prefetch(sparsity.row_end, far)
    for line in range(FETCHED_LINES):
        at = sparsity.row_begin[near] + line * PLACES_PER_LINE
        prefetch(cells.values, min(at, sparsity.row_end[near]))


def fetch_ahead(cells: Cells, entries: Ints, index: int, end: int, column: int) -> None:
    """Start fetching the cells of later entries, up to `end`. A sparse row takes two stages."""
    far, near = entries[index + LOOKAHEAD], entries[min(index + LOOKAHEAD // 8, end - 1)]
    _fetch(cells, cells.sparsity, entry_row(far), entry_row(near), column)


def is_split(links: Ints, node: int) -> bool:
    return int64(links[LINK_SIZE * node + LEFT]) != node


def child_of(cells: Cells, step: int, row: int, links: Ints, rules: Ints, node: int) -> int:
    """Where a row goes from a node. `step` is the column stride, which may be a constant."""
    link = LINK_SIZE * node
    cell = _cell(cells, cells.sparsity, row, int64(links[link + COLUMN]), step)
    return int64(links[link + LEFT]) + goes_right(rules, int64(links[link + RULE]), cell)
