"""Writing a model in another runtime's format."""

from importlib import import_module

import numpy as np

from ..kernels.files import write_atomically
from ..model.file import Path
from ..model.model import Model
from .request import Request

FORMATS = ("xgboost", "onnx", "treelite")


def export_model(
    model: Model,
    classes: np.ndarray | None,
    path: Path,
    format: str,
    has_margin: bool = False,
    force: bool = False,
) -> None:
    """Write a file that computes the model's function, or raise a `ValueError` that says why not.

    docs/export.md gives each format's inputs, outputs and precision.
    """
    if format not in FORMATS:
        raise ValueError(f"format is {format!r}, but it is one of {list(FORMATS)}.")
    try:
        converter = import_module(f".to_{format}", __package__)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"format={format!r} needs the package {error.name!r}. Install gpuboost's `export` "
            "extra: pip install '.[export]' in its checkout.",
            name=error.name,
        ) from error
    contents = converter.convert(Request(model, classes, has_margin, force))
    with write_atomically(path) as stream:
        stream.write(contents)
