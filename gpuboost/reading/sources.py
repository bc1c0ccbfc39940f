"""A file, or several, as a stream of named columns."""

import difflib
import glob
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ..backend import count_threads
from .options import Options
from .texts import Values, find_names

MOST_THREADS = 16

Item = TypeVar("Item")
Result = TypeVar("Result")
Batch = dict[str, Values]  # Arrow arrays of one length, by name
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def find_paths(paths: Paths) -> list[str]:
    """A file, a folder, a list of files, or a glob, whose matches are in order of name."""
    if not isinstance(paths, (str, os.PathLike)):
        found = [os.path.expanduser(path) for path in paths]
    elif os.path.exists(path := os.path.expanduser(paths)):
        found = [path]
    else:
        found = sorted(glob.glob(path, recursive=True))
    if not found:
        raise FileNotFoundError(f"No file is named or matches {paths}.")
    return found


def in_order(call: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, with a few items in hand on other threads."""
    n_threads = min(count_threads(None), MOST_THREADS)
    with ThreadPoolExecutor(n_threads) as pool:
        coming: deque[Future[Result]] = deque()
        for item in items:
            coming.append(pool.submit(call, item))
            if len(coming) > n_threads:
                yield coming.popleft().result()
        yield from (each.result() for each in coming)


class Source(ABC):
    names: list[str]
    unwanted: Sequence[str] = ()  # columns that are no features, such as a frame's index
    n_unnamed = 0

    def __init__(self, paths: Paths, options: Options) -> None:
        self.paths = find_paths(paths)
        self.title = os.fspath(paths) if isinstance(paths, (str, os.PathLike)) else self.paths[0]
        self.options = options  # with what the file itself has settled

    @abstractmethod
    def batches(self, names: Sequence[str], plain: Collection[str] = ()) -> Iterator[Batch]:
        """Some columns, in the order of their rows. No batch is empty.

        The text of `plain` columns, which may change meanwhile, may come as float64, to save time.
        """

    def holds_text(self, name: str) -> bool:
        return True

    def find(self, names: Sequence[str], purpose: str) -> list[str]:
        """The names as the file spells them."""
        found = []
        for name, at in zip(names, find_names(names, self.names), strict=True):
            if at is None:
                lowered = {other.lower(): other for other in self.names}
                close = difflib.get_close_matches(name.lower(), lowered, 1, 0.75)
                advice = (
                    f"Did you mean {lowered[close[0]]!r}?"
                    if close
                    else f"Its columns are {self.names[:30]}."
                )
                raise ValueError(f"{self.title} has no column {name!r}, {purpose}. {advice}")
            found.append(self.names[at])
        return found

    def has(self, name: str) -> bool:
        return find_names([name], self.names) != [None]

    def listed(self, items: Sequence[str], option: str) -> list[str]:
        """The columns that an option names. Commas part names, unless they belong to one."""
        names: list[str] = []
        for item in items:
            names += [item] if self.has(item) else map(str.strip, item.split(","))
        return self.find(list(dict.fromkeys(names)), f"which {option} names")
