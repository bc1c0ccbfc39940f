"""Following rows down trees on a GPU. Neighbouring lanes take neighbouring rows."""

import numpy as np

from ..formulas.walk import cell_at, goes_right
from ..layout import COLUMN, LEFT, LINK_SIZE, RULE, Cells, Packed, Summing, Trees
from ..portable.sums import close_tally, open_tally, read_fixed, tally_row
from ..scalars import Floats, Ints, int64, quotient
from ..team import Team, block_tally, local_ints, my_block_items, my_items, sync_block, typed_like
from .hardware import BLOCK_SIZE, load_16_bytes, shared_array, skip_bytes, thread_index

GROUP = 4  # rows that a lane walks side by side, so that their loads overlap
TILE_WORDS = 8192
N_HELD = 3072  # leaves that wait to be added
PLACE_BITS = 10  # of a byte among the words of a row that are read

_tile, _held = shared_array(TILE_WORDS), shared_array(N_HELD)


def _read_link(links: Ints, node: int) -> tuple[int, int, int]:
    """The left child, the column and the rule, in one load."""
    low, high = load_16_bytes(links, LINK_SIZE * node)
    return low & 0xFFFFFFFF, low >> 32, high & 0xFFFFFFFF


def _walk_rows(cells: Cells, links: Ints, rules: Ints, root: int, rows: range, at: Ints) -> None:
    """The leaves of the first `GROUP` of some rows. The table's last stands in for any too few.

    A leaf leads to itself, so the walks need no branch between their loads.
    """
    own, columns, tests = local_ints(GROUP), local_ints(GROUP), local_ints(GROUP)
    for member in range(GROUP):
        own[member] = min(rows.start + member * rows.step, cells.n_rows - 1)
        at[member] = root
    while True:
        moves = 0
        for member in range(GROUP):
            left, columns[member], tests[member] = _read_link(links, at[member])
            moves, at[member] = moves | (left ^ at[member]), left
        if moves == 0:
            return
        for member in range(GROUP):
            columns[member] = cell_at(cells, own[member], columns[member])
        for member in range(GROUP):
            at[member] += goes_right(rules, tests[member], columns[member])


def _is_sampled(mask: Ints | None, row: int) -> bool:
    return True if mask is None else mask[row] != 0


def find_leaves(
    team: Team,
    cells: Cells,
    links: Ints,
    rules: Ints,
    root: int,
    out: Ints,
    summing: Summing | None,
) -> None:
    """The leaf of every row, and if asked, each leaf's sums over the sampled rows."""
    at, rows = local_ints(GROUP), my_items(team, cells.n_rows)
    if summing is not None:
        open_tally(block_tally(), summing)
    for first in range(rows.start, rows.stop, GROUP * rows.step):
        _walk_rows(cells, links, rules, root, range(first, rows.stop, rows.step), at)
        for member in range(GROUP):
            if first + member * rows.step < rows.stop:
                out[first + member * rows.step] = at[member]
    if summing is not None:
        fixed = read_fixed(summing)
        for row in my_items(team, cells.n_rows):
            if _is_sampled(summing.mask, row):
                tally_row(block_tally(), summing, row, int64(out[row]), fixed)
        close_tally(block_tally(), summing)


def pack(links: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The nodes and words of a `Packed`, or None if they do not fit.

    From its low bits up, a node has whether each child is a leaf, the left child, the place of
    its column and its rule.
    """
    left, column, rule = (links[:, field].astype(np.int64) for field in (LEFT, COLUMN, RULE))
    words, rank = np.unique(column >> 2, return_inverse=True)
    if 4 * len(words) > 1 << PLACE_BITS or len(links) >> 30 or rule.max() >> (31 - PLACE_BITS):
        return None
    is_leaf = np.append(left == np.arange(len(left)), True).astype(np.int64)
    low = is_leaf[left] | is_leaf[left + 1] << 1 | left << 2
    return low | (4 * rank + (column & 3) | rule << PLACE_BITS) << 32, words


def _stage_rows(cells: Cells, packed: Packed | None, first_row: int, row_bits: int) -> None:
    """Word by word, so that a row keeps to one bank whichever column it reads."""
    if packed is not None:
        words, row = typed_like(cells.values, _tile()), thread_index() >> 3
        for rank in range(thread_index() & 7, packed.n_words, 8):
            word = packed.words[rank]
            for own in range(row, 1 << row_bits, BLOCK_SIZE >> 3):
                start = min(first_row + own, cells.n_rows - 1) * cells.row_stride
                _tile()[(rank << row_bits) + own] = words[(start >> 2) + word]


def _find_leaf(
    cells: Cells, trees: Trees, packed: Packed | None, node: int, rows: tuple[int, int, int]
) -> int:
    first_row, row, row_bits = rows
    if packed is None:
        row = min(first_row + row, cells.n_rows - 1)
        left, column, rule = _read_link(trees.links, node)
        while left != node:
            node = left + goes_right(trees.rules, rule, cell_at(cells, row, column))
            left, column, rule = _read_link(trees.links, node)
        return node
    own = typed_like(skip_bytes(_tile(), 4 * row), cells.values)
    while True:
        link = packed.nodes[node]
        place = (link >> 32) & ((1 << PLACE_BITS) - 1)
        cell = int64(own[((place & ~3) << row_bits) + (place & 3)])
        side = goes_right(trees.rules, link >> (32 + PLACE_BITS), cell)
        node = ((link & 0xFFFFFFFF) >> 2) + side
        if (link >> side) & 1:
            return node


def add_trees(
    team: Team, cells: Cells, trees: Trees, first: int, last: int, row_bits: int, out: Floats
) -> None:
    """Add a range of trees to output-major scores, in training's order, so with its rounding.

    A block takes `2^row_bits` rows. Its warps find their leaves in a batch of trees, several trees
    at once if the rows are few; then a lane adds up those of one row and output.
    """
    first_row, last_row, held = team.block << row_bits, (1 << row_bits) - 1, _held()
    n_kinds = quotient(trees.n_outputs, trees.width)
    _stage_rows(cells, trees.packed, first_row, row_bits)
    for begin in range(first, last, N_HELD >> row_bits):
        n_trees = min(N_HELD >> row_bits, last - begin)
        sync_block()
        for item in my_block_items(n_trees << row_bits):
            root, rows = (
                trees.roots[begin + (item >> row_bits)],
                (first_row, item & last_row, row_bits),
            )
            held[item] = _find_leaf(cells, trees, trees.packed, root, rows)
        sync_block()
        for item in my_block_items(min(trees.n_outputs, n_trees * trees.width) << row_bits):
            row, tree = item & last_row, quotient(item >> row_bits, trees.width)
            place, kind = (item >> row_bits) - tree * trees.width, begin + tree
            kind -= quotient(kind, n_kinds) * n_kinds
            if first_row + row < cells.n_rows:
                at = (kind * trees.width + place) * cells.n_rows + first_row + row
                total = out[at]
                while tree < n_trees:
                    total += trees.value[
                        int64(held[(tree << row_bits) + row]) * trees.width + place
                    ]
                    tree += n_kinds
                out[at] = total
