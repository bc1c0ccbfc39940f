"""What text files and workbooks share: rows of cells, under titles and perhaps a header."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise, zip_longest
from typing import NamedTuple

import pyarrow
from pyarrow import compute

from .numbers import LIKE_A_NUMBER
from .options import Options
from .sources import Batch, Paths, Source
from .texts import Values, find_names, folded, is_text, without_gaps
from .times import LIKE_A_DATE, LIKE_A_TIME

HEAD_ROWS = 100  # among which the header is looked for
_FIRST_NAMES = {0, *range(1900, 2100)}
Row = list[str]


class Header(NamedTuple):
    n_rows: int  # up to the data
    names: list[str]  # "" where a column has none


def count_expected(rows: Sequence[Row], expected: Sequence[str]) -> list[int]:
    wanted = set(map(folded, expected))
    return [len(wanted.intersection(map(folded, row))) for row in rows]


def _is_data(row: Row, below: Sequence[Row], options: Options) -> bool:
    """Whether its cells are like those under them, and unlike the names 0, 1, 2 or 2019, 2020."""
    counted = [int(cell) for cell in row if re.fullmatch(r"\d{1,9}", cell)]
    is_counting = {b - a for a, b in pairwise(counted)} == {1} and counted[0] in _FIRST_NAMES
    votes: dict[bool, list[bool]] = {True: [], False: []}  # of columns of values, and of words
    columns = list(zip_longest(row, *below, fillvalue=""))[:HEAD_ROWS]
    texts = without_gaps(
        pyarrow.array([c.strip() for cells in columns for c in cells], "string"), options
    )
    pattern = "|".join(f"({each})" for each in (LIKE_A_NUMBER, LIKE_A_DATE, LIKE_A_TIME))
    flags = iter(compute.match_substring_regex(texts, pattern).to_pylist())
    for name, *cells in columns:
        own, *others = (next(flags) for _ in range(1 + len(cells)))
        if own is not None and others.count(True) > others.count(False):
            votes[True].append(own)
        elif own is not None:
            votes[False].append(own or name in map(str.strip, cells))
    if votes[True] and not (is_counting and len(counted) >= len(votes[True])):
        return all(votes[True])
    return 2 * sum(votes[False]) > len(votes[False])


def _names_by_position(path: str, rows: Sequence[Row], options: Options) -> Header:
    width = max(map(len, rows))
    first = next(at for at, row in enumerate(rows) if any(row))
    orders = [list(order) for order in options.orders] or [list(map(str, range(width)))]
    if options.orders and rows[first] in orders:
        return Header(first + 1, rows[first])
    if (names := next((order for order in orders if len(order) == width), None)) is None:
        sizes = " or ".join(dict.fromkeys(str(len(order)) for order in orders))
        raise ValueError(
            f"{path} is read with no header, so it needs {sizes} columns in training's order, "
            f"but it has {width}. If it has a row of names, pass {options.spell('header', True)}."
        )
    return Header(first, names)


def find_header(
    path: str, head: Sequence[Row], expected: Sequence[str], options: Options
) -> Header:
    rows = [[cell.strip() for cell in row] for row in head]
    widths = [sum(map(bool, row)) for row in rows]
    if not any(widths):
        raise ValueError(f"{path} is empty.")
    if options.header is False:
        return _names_by_position(path, rows, options)
    found = count_expected(rows, expected)
    full = [at for at, width in enumerate(widths) if 2 * width > max(widths)]
    at = max(full, key=found.__getitem__)
    is_known = len(expected) > 1 and found[at] == len(set(map(folded, expected))) > 1
    is_known &= not all(name.isdigit() for name in expected)
    if not (options.header or is_known) and _is_data(rows[at], rows[at + 1 :], options):
        opening = ", ".join(rows[full[0]][:5])[:80]
        raise ValueError(
            f"{path} has no header: it opens with {opening!r}, which looks like data. "
            f"Pass {options.spell('header', False)} to name its columns 0, 1, 2 and so on, or "
            f"{options.spell('header', True)} if that is a row of names."
        )
    repeated = [name for name, count in Counter(rows[at]).items() if name and count > 1]
    if repeated and (found[at] or not expected):
        raise ValueError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    below = [row for row in rows[at + 1 :] if any(row)]
    ends_in_separator = below and all(row[len(rows[at]) :] == [""] for row in below)
    return Header(at + 1, rows[at] + [""] * bool(ends_in_separator))


def as_columns(rows: Sequence[Row], width: int) -> list[Values]:
    """Cells that a row leaves off are empty."""
    columns = list(zip_longest(range(width), *rows, fillvalue=""))[:width]
    arrays = [pyarrow.array(cells[1:], "string") for cells in columns]
    return [compute.if_else(compute.equal(each, ""), None, each) for each in arrays]


def _filled(columns: list[Values]) -> list[Values]:
    """Without the empty rows. In a file of one column, a quoted empty cell is a missing value."""

    def is_filled(column: Values) -> Values:
        if not is_text(column.type):
            return column.is_valid()
        return compute.not_equal(compute.utf8_trim_whitespace(column), "").fill_null(False)

    if len(columns) == 1 or not is_filled(columns[0]).false_count:
        return columns
    kept = reduce(compute.or_, map(is_filled, columns))
    return [column.filter(kept) for column in columns] if kept.false_count else columns


class RaggedRow(Exception):
    """A row's place in its batch, its cells, and what is wrong besides their number."""


class SheetSource(Source):
    def __init__(self, paths: Paths, expected: Sequence[str], options: Options) -> None:
        if options.header is None and options.training and options.training.header is False:
            options = replace(options, header=False)
        super().__init__(paths, options)
        self._expected = expected
        self._headers = {
            path: find_header(path, self._head(path), expected, self.options) for path in self.paths
        }
        first = self._headers[self.paths[0]].names
        self.names = [name for name in first if name]
        self.n_unnamed = len(first) - len(self.names)
        for path, (_, names) in self._headers.items():
            if differing := {*map(folded, names)} ^ {*map(folded, first)}:
                raise ValueError(
                    f"{self.paths[0]} and {path} do not both have {sorted(differing)}."
                )

    @abstractmethod
    def _head(self, path: str) -> list[Row]:
        """Up to `HEAD_ROWS`."""

    @abstractmethod
    def _body(self, path: str, header: Header, plain: Collection[str]) -> Iterator[list[Values]]:
        """Stretches of every column."""

    def batches(self, names: Sequence[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        for path, header in self._headers.items():
            places, n_rows = find_names(names, header.names), 0
            try:
                for columns in map(_filled, self._body(path, header, plain)):
                    if len(columns[0]):
                        yield {n: columns[at or 0] for n, at in zip(names, places, strict=True)}
                    n_rows += len(columns[0])
            except RaggedRow as ragged:
                at, cells, note = ragged.args
                raise ValueError(
                    f"{path}: Row {n_rows + at + 1:,}, which opens with {cells[0][:40]!r}, has "
                    f"{len(cells)} cell(s), but the table has {len(header.names)} columns{note}. "
                    "Mend or drop the row."
                ) from None


def check_widths(rows: Sequence[Row], width: int, may_be_short: bool = True) -> None:
    for at, row in enumerate(rows):
        if (len(row) > width or (len(row) < width and not may_be_short)) and "".join(row).strip():
            raise RaggedRow(at, row, "")
