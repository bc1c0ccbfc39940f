"""Bounds checks for the compiled CPU kernels, which have none of their own.

NumPy is given an allocator that puts each array against memory that may not be touched, so that
a kernel that oversteps it, or uses it after it is freed, ends the process. Only one end of an array
can lie on a page boundary, so a check takes two passes. Fresh arrays hold junk, which differs
between the passes.

It cannot see a kernel overstep a view but stay within its array, or overstep a local array.
"""

import ctypes
import mmap
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba import types

SIDES = "start", "end"
PAGE, GUARD = mmap.PAGESIZE, 1 << 20
READ_WRITE, PRIVATE = 3, getattr(mmap, "MAP_PRIVATE", 0) | getattr(mmap, "MAP_ANON", 0)
SET_HANDLER = 304  # the place of `PyDataMem_SetHandler` in NumPy's table of C functions

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect and rlimits")


def _signature(n_arguments):
    return types.int64(*[types.int64] * n_arguments)


_mmap = types.ExternalFunction("mmap", _signature(6))
_munmap = types.ExternalFunction("munmap", _signature(2))
_mprotect, _memset, _memcpy = (
    types.ExternalFunction(name, _signature(3)) for name in ("mprotect", "memset", "memcpy")
)


@numba.extending.intrinsic
def _words_at(typing, address):
    def generate(context, builder, signature, args):
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.int64)(types.int64), generate


@numba.njit
def _whole_pages(size):
    return (size + PAGE - 1) // PAGE * PAGE


@numba.njit
def _mapping_of(address):
    return address // PAGE * PAGE - GUARD - PAGE


@numba.njit
def _place(at_end, size):
    """Zeroed memory. A mapping is a page that holds the size, a guard, the array and a guard."""
    room = _whole_pages(size)
    mapping = _mmap(0, PAGE + room + 2 * GUARD, 0, PRIVATE, -1, 0)
    first = mapping + PAGE + GUARD
    if mapping == -1 or _mprotect(mapping, PAGE, READ_WRITE) & 1:
        return 0
    _words_at(mapping)[0] = size
    return 0 if _mprotect(first, room, READ_WRITE) & 1 else first + at_end * (room - size)


@numba.njit
def _place_junk(at_end, size):
    """As floats the junk is huge or NaN, and as integers it is huge or -1."""
    address = _place(at_end, size)
    return _memset(address, 0xFF if at_end else 0x7E, size) if address else 0


@numba.njit
def _release(address):
    if address:
        mapping = _mapping_of(address)
        _munmap(mapping, PAGE + _whole_pages(_words_at(mapping)[0]) + 2 * GUARD)


def _malloc(at_end, size):
    return _place_junk(at_end, size)


def _calloc(at_end, count, size):
    return _place(at_end, count * size)


def _realloc(at_end, old, size):
    new = _place_junk(at_end, size)
    if old and new:
        _memcpy(new, old, min(size, _words_at(_mapping_of(old))[0]))
        _release(old)
    return new


def _free(at_end, address, size):
    _release(address)
    return 0


class _Handler(ctypes.Structure):
    """NumPy's `PyDataMem_Handler`."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("context", ctypes.c_int64),
        ("functions", ctypes.c_void_p * 4),
    )


def guard_arrays(side):
    """Guard one side of every array that this thread makes from now on."""
    functions = [
        numba.cfunc(_signature(function.__code__.co_argcount), cache=True)(function)
        for function in (_malloc, _calloc, _realloc, _free)
    ]
    handler = _Handler(b"guarded", 1, SIDES.index(side), tuple(each.address for each in functions))
    name, python = b"mem_handler", ctypes.pythonapi
    python.Py_IncRef(ctypes.py_object((functions, handler, name)))  # arrays outlive modules
    address, text, value = ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object
    unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(address), value, text)(
        ("PyCapsule_GetPointer", python)
    )
    wrap = ctypes.PYFUNCTYPE(value, address, text, address)(("PyCapsule_New", python))
    table = unwrap(np._core._multiarray_umath._ARRAY_API, None)
    ctypes.PYFUNCTYPE(value, value)(table[SET_HANDLER])(wrap(ctypes.addressof(handler), name, None))


def run_guarded(side, function, *arguments):
    """Call a module's function in a new process with guarded arrays. A fault ends only that."""
    program = f"""
import resource
from {function.__module__} import {function.__name__} as function
from {__name__} import guard_arrays
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
guard_arrays({side!r})
function(*{arguments!r})
"""
    command = [sys.executable, "-u", "-X", "faulthandler", "-c", program]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def check_guarded(side, function, *arguments):
    """Fail unless the call returns. Gives its lines of output, whose last says where it got to."""
    result = run_guarded(side, function, *arguments)
    lines, errors = result.stdout.splitlines(), result.stderr.partition("Extension modules")[0]
    assert result.returncode == 0, f"Status {result.returncode} after {lines[-1:]}\n{errors}"
    return lines
