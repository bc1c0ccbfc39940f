"""Excel workbooks. Their cells are turned to text, and then read like any other."""

import os
import zipfile
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from .parquet import batch_rows
from .sheets import HEAD_ROWS, Header, Row, SheetSource, as_columns, check_widths, count_expected
from .texts import Values, find_names

ZIPPED, OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how .xlsx and .xls files start
LARGEST_WORKBOOK = 1 << 28  # unpacked
MOST_SHEET_ROWS = 1 << 20  # Excel's own limit

Sheet = Callable[[int | None], Iterator[Any]]  # its rows, up to some width


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" * (
            text[-4:-3] == "." and "e" not in text
        )  # not to be taken for thousands
    return "" if cell is None else str(cell)


@contextmanager
def _sheets(path: str) -> Iterator[dict[str, Sheet]]:
    import openpyxl
    import pandas

    with open(path, "rb") as stream:
        is_zipped = zipfile.is_zipfile(stream)
        size = os.path.getsize(path)
        if is_zipped:
            size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        if size > LARGEST_WORKBOOK:
            raise ValueError(
                f"{path} unpacks to {size >> 20:,} MB, and the limit for a workbook is "
                f"{LARGEST_WORKBOOK >> 20}. Save it as CSV."
            )

        def rows_of(sheet: Any) -> Sheet:
            if not is_zipped:
                return lambda width: iter(sheet.to_numpy().tolist())
            sheet.reset_dimensions()  # some programs record them wrongly
            return lambda width: sheet.iter_rows(max_col=width, values_only=True)

        try:
            if is_zipped:
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
                found = {s.title: s for s in book.worksheets if s.sheet_state == "visible"}
            else:
                found = pandas.read_excel(
                    path, None, header=None, dtype=object, na_filter=False, engine="calamine"
                )
        except Exception as error:
            raise ValueError(f"{path} cannot be read as an Excel workbook: {error}.") from error
        yield {name: rows_of(sheet) for name, sheet in found.items()}


def _rows(path: str, sheet: Sheet, width: int | None = None) -> Generator[Row, None, None]:
    try:
        for cells in islice(sheet(width), MOST_SHEET_ROWS):
            row = list(map(_text, cells))
            while row and not row[-1]:
                row.pop()
            yield row
    except Exception as error:
        raise ValueError(f"{path} cannot be read as an Excel workbook: {error}.") from error


class WorkbookSource(SheetSource):
    def _head(self, path: str) -> list[Row]:
        with _sheets(path) as sheets:
            heads = {name: list(islice(_rows(path, s), HEAD_ROWS)) for name, s in sheets.items()}
        options, names = self.options, list(heads)
        wanted = options.sheet or (options.training and options.training.sheet)
        [at] = find_names([wanted], names) if wanted else [None]
        if at is not None:
            chosen = [names[at]]
        else:
            chosen = [name for name in names if any(heads[name])] or names[:1]
            found = {
                name: max(count_expected(heads[name], self._expected), default=0) for name in chosen
            }
            chosen = [name for name in chosen if found[name] == max(found.values())]
        if len(chosen) != 1 or (options.sheet and at is None):
            example = options.spell("sheet", (chosen or ["Sheet1"])[0])
            raise ValueError(f"{path} has the sheets {names}. Name one, as in {example}.")
        self.options = replace(options, sheet=chosen[0])
        return heads[chosen[0]]

    def _body(self, path: str, header: Header, plain: Collection[str]) -> Iterator[list[Values]]:
        width = len(header.names)
        with (
            _sheets(path) as sheets,
            closing(_rows(path, sheets[self.options.sheet or ""], width + 1)) as rows,
        ):
            filled = filter(None, islice(rows, header.n_rows, None))
            while some := list(islice(filled, batch_rows(8 * width))):
                check_widths(some, width)
                yield as_columns(some, width)
