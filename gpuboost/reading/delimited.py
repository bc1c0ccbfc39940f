"""Text files whose cells are parted by a separator, or aligned with spaces."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import pyarrow
import pyarrow.csv

from .options import Options
from .sheets import (
    HEAD_ROWS,
    Header,
    RaggedRow,
    Row,
    SheetSource,
    as_columns,
    check_widths,
    count_expected,
)
from .sources import in_order
from .texts import Values

BLOCK_BYTES = 1 << 22
LONGEST_ROW = 1 << 24
SEPARATORS = "\t", ";", "|", ",", " "  # the later are commoner inside cells
_STAND_IN = "\x1f"  # for a separator of several bytes
_ALIGNED = rb"[^\s,;|]  +[^\s,;|][^\r\n]*"  # a line with a gap of several spaces

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


@contextmanager
def open_text(path: str, options: Options) -> Iterator[Any]:
    """As a stream of UTF-8, decompressed as its name says."""
    encoding = options.encoding or "utf-8"
    try:
        with pyarrow.input_stream(path) as raw:
            yield pyarrow.transcoding_input_stream(raw, encoding, "utf-8")
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not in the encoding {encoding}. Save it as UTF-8, or pass its own, such as "
            f"{options.spell('encoding', 'cp1252')} or {options.spell('encoding', 'utf-16')}."
        ) from error
    except (OSError, csv.Error) as error:
        raise ValueError(f"{path} cannot be read, and may be cut short: {error}.") from error


def blocks(stream: Any, path: str, whole: Callable[[bytes], int], size: int) -> Iterator[bytes]:
    """Whole rows. `whole` says how many of some bytes those are. The last may lack its line end."""
    rest = b""
    while chunk := stream.read(size):
        data = rest + chunk
        end = whole(data)
        rest = data[end:]
        if len(rest) > LONGEST_ROW:
            raise ValueError(
                f"{path} has a row of over {LONGEST_ROW >> 20} MB, which is the limit, or a quote "
                f"that is never closed. It opens with {rest[:40].decode(errors='replace')!r}."
            )
        if end:
            yield data[:end]
    if rest and whole(rest + b"\n") <= len(rest):
        opening = rest[:40].decode(errors="replace")
        raise ValueError(f"{path} has a quote that is never closed, in the row {opening!r}.")
    if rest:
        yield rest


def whole_lines(data: bytes) -> int:
    last = data.rfind(b"\n")
    return max(last, data.rfind(b"\r", max(last, 0))) + 1


class _Parsed(NamedTuple):
    columns: list[Values]
    short_row: Row | None = None  # the first that leaves off its last cells
    is_open: bool = False  # it is the file's last row, and has no line end


class _Dialect:
    """A quote counts only where a cell starts, and is doubled inside it."""

    def __init__(self, separator: str) -> None:
        self._given = separator.encode()
        self._mark = separator if len(self._given) == 1 else _STAND_IN
        ends = re.escape(self._given[-1:] + self._given[:1]) + b"\r\n" + b"\t" * (separator == " ")
        start = rb"(?:(?<![^%b])|(?<=[%b] ))" % (ends, ends)
        cell = rb'"(?:[^"]*+(?:""[^"]*+)*+"(?= *(?:[%b]|\Z))|[^"\r\n]*+"(?!"))' % ends
        quote = rb'%b%b|(?!%b)"' % (start, cell, start)
        self._closed = re.compile(rb'[^"]*+(?:(?:%b)[^"]*+)*+' % quote)
        self._rows = re.compile(rb'(?:(?:[^"\r\n]++|%b)*+[\r\n])*+' % quote)

    def whole_rows(self, data: bytes) -> int:
        end = whole_lines(data)
        if b'"' not in data or self._closed.fullmatch(data, 0, end):
            return end
        return self._rows.match(data).end()  # type: ignore[union-attr]

    def rows(self, block: bytes) -> Any:
        text = block.decode().replace(self._given.decode(), self._mark)
        if self._mark == " ":
            text = re.sub(r"(?m) +(?=\r|$)", "", re.sub("[ \t]+", " ", text))
        return csv.reader(
            io.StringIO(text, newline=""), delimiter=self._mark, skipinitialspace=True
        )

    def _even_columns(self, block: bytes, kinds: Sequence[str]) -> list[Values]:
        types = {str(at): kind for at, kind in enumerate(kinds)}
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=list(types)
            ),
            pyarrow.csv.ParseOptions(delimiter=self._mark, newlines_in_values=b'"' in block),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True
            ),
        )
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def parse(self, block: bytes, kinds: tuple[str, ...]) -> _Parsed:
        """Arrow is several times faster than Python, but takes only even rows with no padding."""
        width, is_padded = len(kinds), b'"' in block and self._given + b' "' in block
        if self._mark not in (" ", _STAND_IN) and not is_padded:
            for tried in dict.fromkeys([kinds, ("string",) * width]):
                with suppress(pyarrow.ArrowInvalid):
                    return _Parsed(self._even_columns(block, tried))
        rows = [row for row in self.rows(block) if row]
        if self._mark == _STAND_IN:
            rows = [[cell.replace(_STAND_IN, self._given.decode()) for cell in row] for row in rows]
        check_widths(rows, width, may_be_short=self._mark != " ")
        short = next((row for row in rows if len(row) < width and "".join(row).strip()), None)
        return _Parsed(as_columns(rows, width), short, not block.endswith((b"\n", b"\r")))


def _check_earlier_encoding(path: str, options: Options) -> None:
    """Training's would garble a file that has since been saved as UTF-8."""
    if codecs.lookup(options.encoding or "").name.startswith("utf-8"):
        return
    with pyarrow.input_stream(path) as raw:
        texts = codecs.iterdecode(iter(lambda: raw.read(BLOCK_BYTES), b""), "utf-8")
        try:
            n_wide = sum(not text.isascii() for text in texts)
        except UnicodeError:
            return
    if n_wide:
        ways = " or ".join(options.spell("encoding", name) for name in ("utf-8", options.encoding))
        raise ValueError(f"{path} may not be in training's encoding. Pass {ways}.")


class DelimitedSource(SheetSource):
    def _head(self, path: str) -> list[Row]:
        options, training = self.options, self.options.training or Options()
        if training.encoding and options.encoding is None:
            options = replace(options, encoding=training.encoding)
            _check_earlier_encoding(path, options)
        with open_text(path, options) as stream:
            lines: list[bytes] = []
            for block in blocks(stream, path, whole_lines, 1 << 16):
                lines += block.splitlines(keepends=True)
                if len(lines) > HEAD_ROWS or sum(map(len, lines)) > LONGEST_ROW:
                    break
            head = b"".join(lines[:HEAD_ROWS]).removeprefix(codecs.BOM_UTF8)
            if b"\0" in head:
                raise UnicodeError
            marks = [options.separator] if options.separator else [training.separator, *SEPARATORS]
            heads = {m: list(_Dialect(m.replace(r"\t", "\t")).rows(head)) for m in marks if m}
        mark = max(heads, key=lambda each: self._merit(heads[each], each, head))
        self.options = replace(options, separator=mark.replace(r"\t", "\t"))
        return heads[mark]

    def _merit(self, rows: list[Row], mark: str, head: bytes) -> tuple[float, ...]:
        """A separator gives the expected names, and rows of one width."""
        widths = Counter(len(row) for row in rows if row)
        [(width, count)] = widths.most_common(1) or [(1, 0)]
        expected = () if self.options.header is False else self._expected
        found = max(count_expected(rows, expected), default=0)
        evenness = count / widths.total() if width > 1 else 0.9
        n_aligned = len(re.findall(_ALIGNED, head)) if mark == " " else 0
        is_aligned = min(evenness, n_aligned / max(count, 1)) > 0.9
        return found, is_aligned, width > 1 and mark != " ", evenness

    def _body(self, path: str, header: Header, plain: Collection[str]) -> Iterator[list[Values]]:
        dialect, width = _Dialect(self.options.separator or ","), len(header.names)

        def parse(block: bytes) -> _Parsed:
            return dialect.parse(
                block, tuple("float64" if n in plain else "string" for n in header.names)
            )

        def below_header(stream: Any) -> Iterator[bytes]:
            n_above, size = header.n_rows, BLOCK_BYTES * min(1 + width // 256, 8)
            whole = blocks(stream, path, dialect.whole_rows, size)
            for number, block in enumerate(whole):
                block = block if number else block.removeprefix(codecs.BOM_UTF8)
                if n_above:
                    rows = dialect.rows(block)
                    n_above -= len(list(islice(rows, n_above)))
                    block = b"".join(block.splitlines(keepends=True)[rows.line_num :])
                if block:
                    yield block

        with open_text(path, self.options) as stream:
            has_short_rows = False
            for part in in_order(parse, below_header(stream)):
                if part.short_row and part.is_open and not has_short_rows:
                    raise RaggedRow(0, part.short_row, ", so the file may be cut short")
                has_short_rows |= bool(part.short_row)
                yield part.columns
