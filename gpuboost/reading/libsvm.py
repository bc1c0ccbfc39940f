"""LIBSVM files: on each line a label, perhaps `qid:7`, and then `index:value` for each cell."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow
import scipy.sparse

from .delimited import BLOCK_BYTES, blocks, open_text, whole_lines
from .options import Options
from .sources import Batch, Paths, Source

LABEL, QUERY = "label", "qid"
_LINE = (
    rb"(?m)\A(\s*(#.*|[-+\d.eE]+)$)*+\s*[-+\d.,eE]+(?P<qid>[ \t]+qid:\d+)?([ \t]+\d+:[-+\d.eE]+)++"
)


def _first_line(path: str) -> re.Match[bytes] | None:
    with suppress(OSError), pyarrow.input_stream(path) as stream:
        return re.match(_LINE, stream.read(1 << 16).replace(b"\r", b""))
    return None


def is_libsvm(path: str) -> bool:
    return _first_line(path) is not None


class SparseSource(Source):
    """Its named columns are only the label and the query. The features come as matrices."""

    def __init__(self, paths: Paths, options: Options) -> None:
        super().__init__(paths, options)
        line = _first_line(self.paths[0])
        self.names = self.unwanted = [LABEL, *[QUERY] * bool(line and line["qid"])]

    def find(self, names: Sequence[str], purpose: str) -> list[str]:
        return super().find([LABEL if name == "0" else name for name in names], purpose)

    def holds_text(self, name: str) -> bool:
        return False

    def _parts(self) -> Iterator[tuple[Any, Batch]]:
        from sklearn.datasets import load_svmlight_file

        for path in self.paths:
            with open_text(path, self.options) as stream:
                for block in blocks(stream, path, whole_lines, BLOCK_BYTES):
                    try:
                        matrix, *own = load_svmlight_file(
                            io.BytesIO(block), zero_based=True, query_id=True
                        )
                    except (ValueError, OverflowError) as error:
                        raise ValueError(f"{path} cannot be read as LIBSVM: {error}") from error
                    if len(own[1]) != len(own[0]) * (QUERY in self.names):
                        raise ValueError(f"Only some rows of {path} have a qid.")
                    if len(own[0]):
                        yield matrix, dict(zip(self.names, map(pyarrow.array, own), strict=False))

    def batches(self, names: Sequence[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        return (columns for _, columns in self._parts())

    def _first_index(self, matrices: Iterator[Any], n_columns: int | None) -> int:
        options, widest = self.options, 0
        for known in filter(None, (options, options.training)):
            if known.first_index is not None:
                return known.first_index
        for matrix in matrices:
            if (matrix.indices == 0).any():
                return 0
            widest = max(widest, matrix.shape[1])
        if n_columns is None or widest == n_columns + 1:
            return 1
        ways = " or ".join(options.spell("first_index", each) for each in (0, 1))
        raise ValueError(f"{self.title} does not show if its indices start at 0 or 1. Pass {ways}.")

    def matrices(self, n_columns: int | None) -> Iterator[tuple[Any, Batch]]:
        """As wide as a model, which has seen only zeros in any other column; else as they come."""
        parts = None if n_columns else list(self._parts())
        first = self._first_index((matrix for matrix, _ in parts or self._parts()), n_columns)
        self.options = replace(self.options, first_index=first)
        width = n_columns or max((matrix.shape[1] for matrix, _ in parts or ()), default=1) - first
        for matrix, columns in parts or self._parts():
            matrix = scipy.sparse.csr_array(matrix, dtype=np.float64)
            matrix.resize(matrix.shape[0], first + width)
            yield matrix[:, first:] if first else matrix, columns
