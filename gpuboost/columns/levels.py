"""Categories, named by text or by numbers.

With few levels, the feature is the level's code, for set splits. With many, it is the level's
number of rows in training, and each fit adds target statistics.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow
from pyarrow import compute, types

from ..arrays import array_module, as_float64, gpu_of, to_host
from ..backend import Array
from ..errors import DataError
from ..kernels.layout import MAX_BINS
from ..reading.cells import NUMBER, TEXT
from ..reading.texts import folded, missing_among, tidy, tidy_one, without
from .base import (
    FIRST_CODE,
    MISSING_CODE,
    MISSING_INTEGER,
    UNSEEN_CODE,
    Column,
    Features,
    Scan,
    Tensor,
)
from .numbers import Numbers
from .values import Name, Values, decoded, exact_numbers, is_category, is_plain_number, stored_type

# Set splits overfit levels that have few rows, so such columns get target statistics instead.
MOST_SET_LEVELS = MAX_BINS - FIRST_CODE
ALWAYS_SET_LEVELS = 8
ROWS_PER_SET_LEVEL = 50
MAX_LEVELS = 1 << 26

# A split on a target statistic lists its levels, and XGBoost keeps a bit for each category.
MOST_MATRIX_LEVELS = 1024
CATEGORY_LIMIT = 100_000

# ONNX's texts have no null. After the first come what onnxruntime makes of Python's nulls.
MISSING_TEXTS = "<NA>", "None", "nan", "NaT"

_TEXT_TESTS = types.is_large_string, types.is_string, types.is_string_view, types.is_null


def _merged(tallies: list[pyarrow.Table]) -> pyarrow.Table:
    total = pyarrow.concat_tables(tallies, promote_options="permissive").drop_null()
    total = total.group_by("level", use_threads=False).aggregate([("rows", "sum")])
    return total.select(["level", "rows_sum"]).rename_columns(["level", "rows"])


class Levels(Column):
    has_levels, is_ordered = True, False

    @staticmethod
    @abstractmethod
    def _tally(values: Values, counted: Array | None) -> pyarrow.Table:
        """Each "level" in a stretch, and its number of "rows"."""

    @abstractmethod
    def _codes(self, values: Values) -> Array: ...

    @staticmethod
    @abstractmethod
    def _is_plain(cell: object) -> bool:
        """Whether `code_of` finds this Python value as `_codes` would."""

    @staticmethod
    def _tidied(tally: pyarrow.Table, scan: Scan) -> tuple[pyarrow.Table, tuple[str, ...]]:
        """With the spellings of one level joined; and those spellings."""
        return tally, ()

    @classmethod
    def count(cls, scan: Scan) -> Self:
        """The column as one of many levels."""
        tallies = [cls._tally(*batch) for batch in scan.batches(cls(levels=np.zeros(1)))]
        tallies = [
            part for own in scan.peers.gather(tallies and [_merged(tallies)]) for part in own
        ]
        if not tallies:
            return cls().forgotten()
        total = tallies[0] if len(tallies) == 1 else _merged(tallies)
        total, spellings = cls._tidied(total.filter(total["rows"].to_numpy() > 0), scan)
        total = total.sort_by("level")
        if len(total) > MAX_LEVELS:
            fault = "Column {column!r} has {found:,} levels; the limit is {limit:,}."
            raise DataError(fault, column=scan.name, found=len(total), limit=MAX_LEVELS)
        levels, counts = (total[part].to_numpy().copy() for part in ("level", "rows"))
        counts = np.concatenate([[0] * FIRST_CODE, counts])
        return cls(levels=levels, counts=counts, spellings=spellings)

    @classmethod
    def survey(cls, scan: Scan) -> Column | None:
        column = cls.count(scan)
        assert column.counts is not None
        most = max(column.counts.sum() // ROWS_PER_SET_LEVEL, ALWAYS_SET_LEVELS)
        are_few = len(column.levels) <= min(most, MOST_SET_LEVELS)
        return replace(column, counts=None) if are_few else column

    def forgotten(self) -> Self:
        """A column of many levels without them. It keeps its features."""
        counts = np.zeros(FIRST_CODE, np.int64)
        return replace(self, levels=self.levels[:0].copy(), counts=counts, spellings=())

    @cached_property
    def code_of(self) -> dict[object, int]:
        codes = {level: code for code, level in enumerate(self.levels.tolist(), FIRST_CODE)}
        return {**codes, None: MISSING_CODE}

    def _other_code(self, cell: Any) -> int:
        return UNSEEN_CODE

    def _code(self, cell: Any) -> int:
        return self.code_of[cell] if cell in self.code_of else self._other_code(cell)

    def read(self, values: Values, name: Name) -> Features:
        codes = self._codes(values)
        xp = array_module(codes)
        own = codes if self.counts is None else xp.asarray(self.counts)[codes]
        feature = xp.where(codes == MISSING_CODE, np.nan, own)
        return [feature], None if self.counts is None else codes

    def read_cells(self, cells: list[Any]) -> Features | None:
        if not all(map(self._is_plain, cells)):
            return None
        codes = [self._code(cell) if cell == cell else MISSING_CODE for cell in cells]
        counts = self.counts
        own = [None if c == MISSING_CODE else c if counts is None else counts[c] for c in codes]
        return [own], None if counts is None else codes

    def part_title(self, part: str) -> str:
        return "rows with its level"

    def onnx_own(self, values: Tensor, name: Name) -> Tensor:
        nulls: dict[type, tuple[object, ...]] = {
            object: MISSING_TEXTS,
            np.int64: (MISSING_INTEGER,),
        }
        missing, *others = nulls.get(self.onnx_type, (np.nan,))
        if missing in self.code_of:
            raise DataError(
                "Column {column!r} has the level {value!r}, which an ONNX export reads as missing. "
                "Rename that level, or make it missing in training.",
                column=name,
                value=missing,
            )
        codes = dict.fromkeys([missing, *others], MISSING_CODE)
        codes |= {key: self._code(key) for key in (*self.spellings, *self.levels.tolist())}
        return values.apply(
            "LabelEncoder",
            domain="ai.onnx.ml",
            keys_tensor=np.array(list(codes), self.onnx_type),
            values_tensor=np.array(list(codes.values())),
            default_tensor=np.array([UNSEEN_CODE]),
        )

    def matrix_obstacle(self, part: str | None) -> tuple[str, str] | None:
        if len(self.levels) > MOST_MATRIX_LEVELS:
            fault = f"has target statistics for {len(self.levels):,} levels"
            return fault, f"its {MOST_MATRIX_LEVELS:,} commonest levels at most"
        if self.categories is None:
            fault = f"has levels that are not whole numbers from 0 to {CATEGORY_LIMIT - 1:,}"
            return fault, "the column as text"
        return None


def _split_text(values: Values) -> tuple[Values, np.ndarray | None]:
    """Texts, and if the rows are coded, each one's place among them: past the end for a null."""
    if not types.is_dictionary(values.type) or len(values.dictionary) > len(values):
        return decoded(values).cast(pyarrow.large_string()), None
    places = values.indices.cast(pyarrow.int32()).fill_null(len(values.dictionary))
    return values.dictionary.cast(pyarrow.large_string()), places.to_numpy()


class TextLevels(Levels):
    kind = holds = TEXT
    level_types = (str,)
    onnx_type = object

    @classmethod
    def accepts(cls, values: Values) -> bool:
        stored = stored_type(values)
        return any(test(stored) for test in _TEXT_TESTS)

    @staticmethod
    def _tally(values: Values, counted: Array | None) -> pyarrow.Table:
        texts, places = _split_text(values)
        if places is None:
            texts, places = _split_text(texts.dictionary_encode())
        assert places is not None
        counts = np.bincount(places if counted is None else places[counted], minlength=len(texts))
        return pyarrow.table({"level": texts, "rows": counts[: len(texts)]})

    @staticmethod
    def _tidied(tally: pyarrow.Table, scan: Scan) -> tuple[pyarrow.Table, tuple[str, ...]]:
        written = tally["level"].combine_chunks()
        levels = tidy(written)
        if scan.options:
            levels = without(levels, missing_among(levels, scan.options))
        is_changed = compute.not_equal(levels, written).fill_null(True)
        if not is_changed.true_count:
            return tally, ()
        is_kept = compute.is_in(levels, levels.filter(is_changed))
        spellings = tuple(sorted(written.filter(is_kept).to_pylist()))
        return _merged([pyarrow.table({"level": levels, "rows": tally["rows"]})]), spellings

    @cached_property
    def _code_when_folded(self) -> dict[str, int]:
        """Of levels that differ only in letter case, the commonest or else the first."""
        codes = np.arange(FIRST_CODE, FIRST_CODE + len(self.levels))[::-1]
        if self.counts is not None:
            codes = codes[np.argsort(self.counts[codes], kind="stable")]
        return dict(zip(map(folded, self.levels[codes - FIRST_CODE]), codes.tolist(), strict=True))

    @cached_property
    def _written(self) -> set[str]:
        return set(map(tidy_one, self.spellings))

    def _other_code(self, cell: Any) -> int:
        """Letter case and outer spaces do not make a level new."""
        text = tidy_one(cell)
        if text in self.code_of or text in self._written:
            return self.code_of.get(text, MISSING_CODE)
        return self._code_when_folded.get(text.casefold(), UNSEEN_CODE)

    @cached_property
    def _arrow_levels(self) -> Values:
        return pyarrow.array(self.levels, pyarrow.large_string())

    def _codes(self, values: Values) -> Array:
        """Arrow hashes all the levels in every call, which only pays for many texts."""
        texts, places = _split_text(values)
        if 8 * len(texts) < len(self.levels) + 1000:
            codes = np.array(list(map(self._code, texts.to_pylist())), np.int32)
        else:
            found = compute.index_in(texts, self._arrow_levels).fill_null(UNSEEN_CODE - FIRST_CODE)
            codes = found.to_numpy() + FIRST_CODE
            codes[texts.is_null().to_numpy(zero_copy_only=False)] = MISSING_CODE
            if len(self.levels) and (is_new := codes == UNSEEN_CODE).any():
                new = texts.filter(is_new).dictionary_encode()
                others = np.array(list(map(self._other_code, new.dictionary.to_pylist())))
                codes[is_new] = others[new.indices.to_numpy()]
        return codes if places is None else np.append(codes, np.int32(MISSING_CODE))[places]

    @staticmethod
    def _is_plain(cell: object) -> bool:
        return cell is None or type(cell) is str

    def faults(self) -> Iterator[str]:
        if len(set(self.levels)) < len(self.levels):
            yield "a column has a level twice"
        yield from super().faults()

    @property
    def title(self) -> str:
        return "text categories" if len(self.levels) else "empty"

    @property
    def level_names(self) -> list[str]:
        written = {tidy_one(text): text for text in self.spellings}
        return [written.get(level, str(level)) for level in self.levels]

    def matrix_obstacle(self, part: str | None) -> tuple[str, str] | None:
        codes = [code for code in map(self._code, self.spellings) if code >= FIRST_CODE]
        if len(set(codes)) < len(codes):
            return "has a level that is written both with and without outer spaces", "stripped text"
        return super().matrix_obstacle(part)

    @property
    def categories(self) -> np.ndarray:
        return np.arange(len(self.levels))


def _comparable(values: Values) -> tuple[Array, Array]:
    """Exact numbers, and which are missing. CuPy takes a subnormal float32 for zero."""
    numbers, nulls = exact_numbers(values)
    if gpu_of(numbers) is not None and numbers.dtype == np.float32:
        numbers = as_float64(numbers)
    return numbers, array_module(numbers).isnan(numbers) if nulls is None else nulls


class NumericLevels(Levels):
    kind, holds = "numeric categories", NUMBER
    level_types = int, float

    @classmethod
    def accepts(cls, values: Values) -> bool:
        return Numbers.accepts(values)

    @classmethod
    def claims(cls, values: Values, is_declared: bool) -> bool:
        return (is_declared or is_category(values)) and cls.accepts(values)

    @staticmethod
    def _tally(values: Values, counted: Array | None) -> pyarrow.Table:
        numbers, missing = _comparable(values)
        xp = array_module(numbers)
        present = ~missing if counted is None else ~missing & xp.asarray(counted)
        levels, counts = map(to_host, xp.unique(numbers[present], return_counts=True))
        whole = (
            levels.dtype.kind != "f"
            or ((abs(levels) < 2.0**63) & (np.rint(levels) == levels)).all()
        )
        return pyarrow.table(
            {"level": levels.astype(np.int64 if whole else float) + 0, "rows": counts}
        )

    def _codes(self, values: Values) -> Array:
        numbers, missing = _comparable(values)
        xp = array_module(numbers)
        codes = xp.full(len(numbers), UNSEEN_CODE, np.int32)
        if len(self.levels):
            levels = xp.asarray(self.levels)
            if numbers.dtype == np.uint64 and levels.dtype == np.int64:
                numbers = numbers.astype(np.int64)
            places = xp.searchsorted(levels, numbers) % len(levels)
            codes = xp.where(levels[places] == numbers, places + FIRST_CODE, codes).astype(np.int32)
        return xp.where(missing, MISSING_CODE, codes)

    @staticmethod
    def _is_plain(cell: object) -> bool:
        return cell is None or is_plain_number(cell)

    def faults(self) -> Iterator[str]:
        levels = self.levels  # they are found by a binary search
        if levels.dtype.kind not in "biuf":
            yield "a level is too large"
        elif not (levels[1:] > levels[:-1]).all() or np.isnan(levels).any():
            yield "a column's levels are out of order"
        yield from super().faults()

    @property
    def onnx_type(self) -> type:
        are_huge = self.levels.dtype.kind == "i" and (abs(self.levels) >= 2**53).any()
        return np.int64 if are_huge else np.float64

    @property
    def categories(self) -> np.ndarray | None:
        levels = self.levels
        suited = (levels >= 0) & (levels < CATEGORY_LIMIT) & (levels == np.rint(levels))
        return levels.astype(np.int64) if suited.all() else None
