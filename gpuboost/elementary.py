"""`exp` and `log` that give the same bits on every device, for custom losses."""

from typing import Any

import numpy as np

from .arrays import as_array, as_float64, gpu_of
from .backend import choose_device
from .kernels.formulas import elementary
from .kernels.linking import Function, Variant
from .kernels.portable import gradients


def _apply(function: Function, values: Any) -> Any:
    if np.isscalar(values):
        return float(function(float(values)))  # type: ignore[arg-type]
    array = as_array(values)
    with choose_device("auto", 1, 0, gpu_of(array)) as device:
        source = device.put(as_float64(array))
        out = device.xp.empty(source.shape, "float64")
        kernel = Variant(gradients.transform_values, ((gradients.transform, function),))
        device.over_items(kernel, source.size, source, source.size, out)
    return out


def exp(values: Any) -> Any:
    """e to the power of a number or an array, with the same bits on every device.

    Parameters
    ----------
    values : float or array
        The powers, which are clipped to [-708, 709].

    Returns
    -------
    float or array
        In float64, on the device that holds `values`.
    """
    return _apply(elementary.exp, values)


def log(values: Any) -> Any:
    """The natural logarithm of a number or an array, with the same bits on every device.

    Parameters
    ----------
    values : float or array
        Positive numbers.

    Returns
    -------
    float or array
        In float64, on the device that holds `values`.
    """
    return _apply(elementary.logarithm, values)
