"""Telling a file's format."""

import os
from collections.abc import Sequence

from .delimited import DelimitedSource
from .libsvm import SparseSource, is_libsvm
from .options import Options
from .parquet import ParquetSource
from .sources import Paths, Source, find_paths
from .workbooks import OLD_WORKBOOK, ZIPPED, WorkbookSource

# Formats that are not read, and that would be mistaken for text.
FOREIGN = ".xlsb", ".ods", ".feather", ".arrow", ".zip", ".xz", ".json", ".jsonl", ".arff"


def open_source(paths: Paths, expected: Sequence[str], options: Options) -> Source:
    """`expected` are names that tell the header from the titles above it."""
    path = find_paths(paths)[0]
    if os.path.isdir(path):
        return ParquetSource(paths, options)
    if not os.path.isfile(path):
        os.stat(path)
        raise ValueError(f"{path} is not a regular file. Name a file, a folder or their glob.")
    with open(path, "rb") as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return ParquetSource(paths, options)
    if path.lower().endswith(FOREIGN):
        raise ValueError(f"{path} is in a format that is not read. Save it as CSV or Parquet.")
    parts = [part for name in expected for part in (name, *name.split(",")) if part.strip()]
    if magic in (ZIPPED, OLD_WORKBOOK):
        return WorkbookSource(paths, parts, options)
    if is_libsvm(path):
        return SparseSource(paths, options)
    return DelimitedSource(paths, parts, options)
