"""Launches made ready to run on the CPU, and the threads that help with them.

Helper threads are shared by all callers. A caller never waits for a helper that has not started,
so concurrent callers cannot deadlock, and a forked child just starts a pool of its own.
"""

import ctypes
import os
import threading
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np

from ..device import Launch
from ..linking import Function, Variant, flatten
from ..scalars import float_bits
from . import scheduler
from .compiler import compile_kernel


def _word(leaf: Any) -> int:
    if isinstance(leaf, np.ndarray):
        return leaf.ctypes.data
    return float_bits(leaf) if isinstance(leaf, float) else int(leaf or 0)


def _pack(leaves: list[Any]) -> Any:
    """Arguments as a kernel reads them: eight bytes each."""
    return (ctypes.c_int64 * len(leaves))(*map(_word, leaves))


class Call:
    """A kernel of one block, with its arguments."""

    def __init__(self, function: Function, *arguments: Any) -> None:
        self._leaves: list[Any] = []
        self._call = compile_kernel(Variant(function), flatten(arguments, self._leaves)).call
        self.words = _pack(self._leaves)

    def __call__(self) -> None:
        self._call(ctypes.addressof(self.words), 0, 1)


class _Pool:
    """Threads start only as they are asked for.

    They are daemons, since an executor's would keep Python from exiting while a daemon leads them.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[Call] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._unstarted = threading.Semaphore(os.cpu_count() or 1)

    def submit(self, call: Call) -> None:
        self._calls.put(call)
        if not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False):
            with suppress(RuntimeError):  # no thread can start, as while Python exits
                threading.Thread(target=self._serve, name="gpuboost", daemon=True).start()

    def _serve(self) -> None:
        while True:
            self._calls.get()()
            self._idle.release()


@cache
def _helper_pool(process: int) -> _Pool:
    return _Pool()


class _Crew:
    """A board and its helpers, for one caller at a time."""

    def __init__(self) -> None:
        self._board = board = np.zeros(scheduler.BOARD_SIZE, np.int64)
        self._lead = Call(scheduler.lead, board, 0, board)
        self._n_invited = 0

    def run(self, table: Any, n_helpers: int) -> None:
        for _ in range(n_helpers - self._n_invited + int(self._board[scheduler.N_GONE])):
            _helper_pool(os.getpid()).submit(Call(scheduler.assist, self._board))
            self._n_invited += 1
        self._lead.words[:2] = ctypes.addressof(table), len(table) // scheduler.LAUNCH_SIZE
        self._lead()


@cache
def _idle_crews(process: int, n_threads: int) -> list[_Crew]:
    return []


class Program:
    """Launches, to be run by the calling thread and up to `n_threads - 1` helpers."""

    def __init__(self, launches: list[Launch], n_threads: int) -> None:
        self._launches, self._n_threads = launches, n_threads
        distinct = {id(launch): launch for launch in launches}
        self._arguments = {key: _pack(launch.leaves) for key, launch in distinct.items()}
        self._n_helpers = min(n_threads, max(launch.n_blocks for launch in launches)) - 1
        rows = {}
        for key, launch in distinct.items():
            address = compile_kernel(launch.kernel, launch.signature).address
            rows[key] = address, ctypes.addressof(self._arguments[key]), launch.n_blocks
        table = [word for launch in launches for word in rows[id(launch)]]
        self._table = (ctypes.c_int64 * len(table))(*table)

    def __call__(self) -> None:
        idle = _idle_crews(os.getpid(), self._n_threads)
        try:
            crew = idle.pop()
        except IndexError:
            crew = _Crew()
        crew.run(self._table, self._n_helpers)
        idle.append(crew)
