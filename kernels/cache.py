"""Compiled kernels on disk, in a folder of the user's own.

An entry is written atomically and carries a checksum, so concurrent processes and damaged files
cost at most a compile.
"""

import os
import sys
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from .files import write_atomically


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("GPUBOOST_CACHE_DIR") or Path(base, "gpuboost"))


@cache
def _announce() -> None:
    if sys.stderr:
        print("gpuboost is compiling kernels.", file=sys.stderr)


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    path = cache_folder() / f"{key}.zip"
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        return archive.read(key)
    _announce()
    code = build()
    with suppress(OSError):  # a read-only cache costs time and nothing else
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_atomically(path) as stream, zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(key, code, zipfile.ZIP_DEFLATED)
    return code
