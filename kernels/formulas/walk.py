"""Following rows of bins down a tree."""

from ..layout import COLUMN, LEFT, LINK_SIZE, RULE, RULE_WORDS, Cells
from ..scalars import Ints, int64

GROUP = 8  # rows walked side by side, so that their loads overlap


def goes_right(rules: Ints, rule: int, cell: int) -> int:
    """1 if the rule sends this bin right, else 0."""
    return (int64(rules[rule * RULE_WORDS + (cell >> 5)]) >> (cell & 31)) & 1


def group_row(group: int, member: int, n_rows: int) -> int:
    """A member of a group of rows. The last group repeats the last row."""
    return min(group * GROUP + member, n_rows - 1)


def walk_group(cells: Cells, group: int, links: Ints, rules: Ints, root: int, at: Ints) -> None:
    """Leave in `at` the leaf that each row of a group reaches."""
    for member in range(GROUP):
        at[member] = root
    moved = 1
    while moved:
        moved = 0
        for member in range(GROUP):
            link = LINK_SIZE * at[member]
            start = group_row(group, member, cells.n_rows) * cells.row_stride
            cell = int64(cells.values[start + int64(links[link + COLUMN])])
            child = int64(links[link + LEFT]) + goes_right(rules, int64(links[link + RULE]), cell)
            moved |= child ^ at[member]
            at[member] = child
