"""Turn plain Python functions into compiled ones for one device.

Kernel source carries no decorators. A `Linker` copies a function, and every function it calls,
with the names rebound to what one device compiles. A `Variant` swaps a callee, which is how one
gradient kernel serves every loss.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from .layout import Each

Function = Callable[..., Any]
Signature = tuple[Any, ...]
Swaps = tuple[tuple[Function, Function], ...]


class Variant(NamedTuple):
    """A kernel, with (callee, replacement) pairs."""

    function: Function
    swaps: Swaps = ()

    @property
    def is_built_in(self) -> bool:
        """A user's function can change without our sources changing, so it is not kept on disk."""
        functions = self.function, *(replacement for _, replacement in self.swaps)
        return all((function.__module__ or "").startswith(__package__) for function in functions)

    @property
    def name(self) -> str:
        return self.function.__name__


Kernel = Function | Variant


class Namespace(ModuleType):
    """A module whose functions are linked too, for callers that write `module.function`."""


def rebind(function: Function, names: Mapping[str, Any], enclosed: Sequence[Any] = ()) -> Function:
    """A copy of `function` that sees other values under some of its global names."""
    copy = FunctionType(
        function.__code__,
        {**function.__globals__, **names},
        function.__name__,
        function.__defaults__,
        tuple(map(CellType, enclosed)),
    )
    copy.__module__ = function.__module__
    return copy


class Linker:
    """Links functions for one device, compiling each helper once."""

    def __init__(self, jit: Callable[[Function], Any], primitives: Mapping[Any, Any]) -> None:
        self._jit = jit
        self._primitives = primitives
        self._linked: dict[Any, Any] = {}

    def link(self, kernel: Variant) -> Any:
        return self._resolve(kernel.function, {**self._primitives, **dict(kernel.swaps)}, {})

    def _resolve(self, function: Any, swaps: Mapping[Any, Any], seen: dict[Any, Any]) -> Any:
        while isinstance(function, FunctionType) and swaps.get(function, function) is not function:
            function = swaps[function]
        if isinstance(function, Namespace):
            linked = ModuleType(function.__name__)
            vars(linked).update(
                {k: self._resolve(v, swaps, seen) for k, v in vars(function).items()}
            )
            return linked
        if not isinstance(function, FunctionType):
            return function
        if function not in seen:
            callees = {
                name: self._resolve(callee, swaps, seen)
                for name in function.__code__.co_names
                if isinstance(callee := function.__globals__.get(name), FunctionType | Namespace)
            }
            enclosed = [
                self._resolve(c.cell_contents, swaps, seen) for c in function.__closure__ or ()
            ]
            key = (function, *map(id, [*callees.values(), *enclosed]))
            if key not in self._linked:
                self._linked[key] = self._jit(rebind(function, callees, enclosed))
            seen[function] = self._linked[key]
        return seen[function]


def flatten(argument: Any, leaves: list[Any]) -> Any:
    """Describe the type of an argument, and append its arrays and scalars to `leaves`.

    An argument is a contiguous array, an integer, a float, None, or a tuple of arguments.
    Each leaf takes eight bytes in a launch.
    """
    if isinstance(argument, tuple):
        return (type(argument), *[flatten(field, leaves) for field in argument])
    leaves.append(argument)
    if argument is None:
        return None
    if isinstance(argument, (int, np.integer)):
        return int
    if isinstance(argument, float):
        return float
    if not argument.flags.c_contiguous:
        raise ValueError("A kernel was given an array that is not contiguous.")
    return argument.dtype


def has_copies(description: Any) -> bool:
    """Whether what `flatten` described holds an `Each`."""
    return isinstance(description, tuple) and (
        description[0] is Each or any(map(has_copies, description[1:]))
    )


def numba_type(description: Any, pointer: Callable[[Any], Any] = types.CPointer) -> Any:
    """The Numba type of what `flatten` described."""
    if isinstance(description, tuple):
        kind, *fields = description
        members = [numba_type(field, pointer) for field in fields]
        return types.BaseTuple.from_types(members, None if kind is tuple else kind)
    if isinstance(description, np.dtype):
        return pointer(from_dtype(description))
    return {None: types.none, int: types.int64, float: types.float64}[description]


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def cache_key(kernel: Variant, signature: Signature, *toolchain: str) -> str:
    """A name that changes with any kernel source, the variant, the types or the toolchain."""
    functions = [kernel.function, *(function for swap in kernel.swaps for function in swap)]
    parts = [(f.__module__, f.__qualname__, f.__code__.co_firstlineno) for f in functions]
    text = repr((_source_digest(), parts, signature, toolchain))
    return f"{kernel.name}_{hashlib.sha256(text.encode()).hexdigest()[:24]}"
