"""From a source's text to typed batches, usually in one pass."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow

from ..backend import count_threads
from ..kernels.files import write_atomically
from .cells import FLAG, NUMBER, TEXT, Reading, Stretch
from .evidence import Evidence, Want
from .sheets import SheetSource
from .sources import Batch, Source
from .texts import Values, is_text, without
from .verdict import guess, settle, telling


def typed(stretch: Stretch, reading: Reading, want: Want) -> Values:
    values = stretch.values(reading)
    if want.absent:
        return without(values, [w for w in want.absent if w not in stretch.options.not_missing])
    return values.cast(pyarrow.float64()) if (reading.kind, want.kind) == (FLAG, NUMBER) else values


class Pass:
    """Goes through a source once, gathering evidence on the columns of text that are wanted."""

    def __init__(
        self, source: Source, wants: Mapping[str, Want], others: Sequence[str] = ()
    ) -> None:
        self._source, self._wants, self._others = source, wants, others
        self.columns = {
            name: Evidence(name, want, source.options)
            for name, want in wants.items()
            if source.holds_text(name)
            and (want.kind != TEXT or source.options.missing or isinstance(source, SheetSource))
        }

    def batches(self, choose: Callable[[], Mapping[str, Reading]]) -> Iterator[tuple[Batch, Batch]]:
        """Each batch as `choose` then says to read it, and as the file has it."""
        plain: set[str] = set()
        with ThreadPoolExecutor(count_threads(None)) as pool:  # Arrow lets go of the interpreter
            for raw in self._source.batches(
                list(dict.fromkeys([*self._wants, *self._others])), plain
            ):
                texts = {n: raw[n] for n in self.columns if is_text(raw[n].type)}
                stretches = list(
                    pool.map(lambda n, cells: self.columns[n].add(cells), texts, texts.values())
                )
                for name in self.columns.keys() - texts:
                    self.columns[name].add_plain(len(raw[name]))
                readings, read = choose(), {name: raw[name] for name in self._wants}
                for name, stretch in zip(texts, stretches, strict=True):
                    if reading := readings.get(name):
                        read[name] = typed(stretch, reading, self._wants[name])
                        is_settled = self.columns[name].knows_plain and name not in self._others
                        (plain.add if is_settled and stretch.is_plain(reading) else plain.discard)(
                            name
                        )
                yield read, raw

    def survey(self) -> dict[str, Reading]:
        for _ in self.batches(dict):
            pass
        return settle(self.columns, warns=True)


def typed_batches(
    source: Source, wants: Mapping[str, Want], others: Sequence[str] = ()
) -> Iterator[tuple[Batch, Batch]]:
    """For columns whose kinds are known. If a cell can be read in two ways, all rows decide."""
    own, final = Pass(source, wants, others), dict[str, Reading]()

    def choose() -> Mapping[str, Reading]:
        if not final and any(each.is_in_doubt for each in own.columns.values()):
            final.update(Pass(source, wants).survey())
        return final or settle(own.columns)

    return own.batches(choose)


def _write(batches: Iterable[tuple[Batch, Batch]], path: str, title: str) -> None:
    from pyarrow.parquet import ParquetWriter

    records = (pyarrow.record_batch(read) for read, _ in batches)
    if (first := next(records, None)) is None:
        raise ValueError(f"{title} has no rows.")
    texts = [field.name for field in first.schema if is_text(field.type)]
    packing = {"use_dictionary": texts, "compression": "none"}  # numbers pack slowly, and little
    with (
        write_atomically(path) as stream,
        ParquetWriter(stream, first.schema, write_statistics=False, **packing) as writer,
    ):
        writer.write_batch(first)
        for batch in records:
            writer.write_batch(batch)


def spool(source: Source, wants: Mapping[str, Want], path: str) -> dict[str, Reading]:
    """Write typed columns to a Parquet file, and return the readings worth remembering.

    They are read as the first batch suggests, and again if a later one proves that wrong.
    """
    first, early = Pass(source, wants), dict[str, Reading]()

    def choose() -> Mapping[str, Reading]:
        if not early:
            early.update({name: guess(each) for name, each in first.columns.items()})
        return early

    _write(first.batches(choose), path, source.title)
    final = settle(first.columns, warns=True)
    if any(final[name]._replace(unit="") != early[name]._replace(unit="") for name in final):
        _write(Pass(source, wants).batches(lambda: final), path, source.title)
    return telling(first.columns, final)
