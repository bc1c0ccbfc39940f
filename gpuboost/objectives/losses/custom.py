"""Losses that users write."""

import dis
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ... import elementary
from ...kernels.formulas import elementary as formulas
from ...kernels.formulas import losses, offered
from ...kernels.linking import Function, Namespace
from .base import Custom, Objective

_COMPILED = {elementary.exp: formulas.exp, elementary.log: formulas.logarithm}


@dataclass(frozen=True)
class ScalarLoss:
    function: Callable[[float, float], tuple[float, float]]

    def __call__(self, target: float, score: float) -> tuple[float, float]:
        return self.function(target, score)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle finds a function by its name, which as a decorator this object has taken."""
        function = self.function
        with suppress(AttributeError, KeyError):
            if attrgetter(function.__qualname__)(sys.modules[function.__module__]) == self:
                function.__qualname__ += ".function"
        return ScalarLoss, (function,)


def scalar_loss(function: Callable[[float, float], tuple[float, float]]) -> ScalarLoss:
    """Mark a function `(target, score) -> (gradient, hessian)` to be compiled for the device.

    It may use arithmetic, `math`, NumPy's usual functions of numbers, and functions like itself.
    """
    if not isinstance(function, FunctionType):
        raise TypeError(f"scalar_loss takes a plain Python function, not {function!r}.")
    return ScalarLoss(function)


def _like_numpy(name: str) -> object:
    """Only Numba's CPU compiler knows NumPy's functions, so each gets a stand-in or is refused."""
    value = getattr(np, name)
    if not callable(value) or isinstance(value, type):
        return value
    if found := offered.BY_NAME.get(name) or getattr(math, name.replace("arc", "a"), None):
        return found
    raise TypeError(
        f"A scalar_loss cannot use numpy.{name}, which does not compile for a GPU. It may use "
        f"arithmetic, the math module, and NumPy's {', '.join(sorted(offered.BY_NAME))}."
    )


def _snapshot(value: Any, names: Sequence[str] = ()) -> Any:
    """A copy of a function and its callees, so that a fit compiles today's globals.

    `names` are those that the function which holds the value mentions.
    """
    if isinstance(value, ModuleType) and value.__name__ in ("gpuboost", "numpy"):
        namespace = Namespace(value.__name__)
        if value is np:
            vars(namespace).update({name: _like_numpy(name) for name in names if name in vars(np)})
        else:
            vars(namespace).update(exp=formulas.exp, log=formulas.logarithm)
        return namespace
    if callable(value) and vars(np).get(name := getattr(value, "__name__", "")) is value:
        return _like_numpy(name)
    if not isinstance(value, FunctionType) or value in _COMPILED:
        return _COMPILED[value] if isinstance(value, FunctionType) else value
    code, known = value.__code__, value.__globals__
    own = {
        name: _snapshot(known[name], _attributes(code, name))
        for name in code.co_names
        if name in known
    }
    cells = tuple(
        CellType(_snapshot(cell.cell_contents, _attributes(code, name)))
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True)
    )
    return FunctionType(code, {**own, "__name__": "user"}, None, value.__defaults__, cells)


def _attributes(code: CodeType, owner: str) -> list[str]:
    """Each `name` of an `owner.name` in some code."""
    pairs = pairwise(dis.get_instructions(code))
    return [
        second.argval
        for first, second in pairs
        if first.argval == owner and second.opname in ("LOAD_ATTR", "LOAD_METHOD")
    ]


def with_custom_loss(base: Objective, loss: Function) -> Objective:
    """The user's derivatives, with the link and metrics of the task's default loss."""
    if not isinstance(loss, ScalarLoss):
        return replace(base, custom=Custom(losses.given_derivatives, on_arrays=loss))
    if base.link.is_joint:
        raise ValueError(
            "A scalar loss sees one score, but these classes have a score each. Pass a function "
            "of arrays, (y, scores) -> (gradients, hessians)."
        )
    swaps = ((losses.user_loss, _snapshot(loss.function)),)
    return replace(base, custom=Custom(losses.user_derivatives, swaps))
