"""Losses that users write."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any

from .. import elementary
from ..kernels.formulas import elementary as formulas
from ..kernels.formulas import losses
from ..kernels.linking import Function, Namespace
from .losses import MULTICLASS, Objective

_COMPILED = {elementary.exp: formulas.exp, elementary.log: formulas.logarithm}


@dataclass(frozen=True)
class ScalarLoss:
    function: Callable[[float, float], tuple[float, float]]

    def __call__(self, target: float, score: float) -> tuple[float, float]:
        return self.function(target, score)


def scalar_loss(function: Callable[[float, float], tuple[float, float]]) -> ScalarLoss:
    """Mark a function `(target, score) -> (gradient, hessian)` to be compiled for the device.

    It may use arithmetic, `math.sqrt`, `gpuboost.exp`, `gpuboost.log` and functions like itself.
    """
    if not isinstance(function, FunctionType):
        raise TypeError(f"scalar_loss takes a plain Python function, not {function!r}.")
    return ScalarLoss(function)


def _snapshot(value: Any) -> Any:
    """A copy of a function and its callees, so that a fit compiles today's globals."""
    if isinstance(value, ModuleType) and value.__name__ == "gpuboost":
        namespace = Namespace(value.__name__)
        vars(namespace).update(exp=formulas.exp, log=formulas.logarithm)
        return namespace
    if not isinstance(value, FunctionType) or value in _COMPILED:
        return _COMPILED[value] if isinstance(value, FunctionType) else value
    used = (name for name in value.__code__.co_names if name in value.__globals__)
    names = {name: _snapshot(value.__globals__[name]) for name in used}
    cells = tuple(type(cell)(_snapshot(cell.cell_contents)) for cell in value.__closure__ or ())
    return FunctionType(
        value.__code__, {**names, "__name__": "user"}, None, value.__defaults__, cells
    )


def with_custom_loss(base: Objective, loss: Function) -> Objective:
    """The user's derivatives, with the link and metrics of the task's default loss."""
    if not isinstance(loss, ScalarLoss):
        return replace(base, derivatives=losses.given_derivatives, on_arrays=loss, is_custom=True)
    if base.task == MULTICLASS:
        raise ValueError(
            "A scalar loss sees one score, but these classes have a score each. Pass a function "
            "of arrays, (y, scores) -> (gradients, hessians)."
        )
    swaps = ((losses.user_loss, _snapshot(loss.function)),)
    return replace(base, derivatives=losses.user_derivatives, swaps=swaps, is_custom=True)
