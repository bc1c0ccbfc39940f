"""Stochastic gradient boosted trees that come out the same, bit for bit, on a GPU and a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.dataset import Dataset
    from .elementary import exp, log
    from .errors import DataError, DataTypeError
    from .estimators.checkpoint import Checkpoint
    from .estimators.classifier import GPUBoostClassifier
    from .estimators.cross_validation import cv
    from .estimators.evaluation import evaluate
    from .estimators.loading import load_model
    from .estimators.ranker import GPUBoostRanker
    from .estimators.regressor import GPUBoostRegressor
    from .objectives.losses.custom import scalar_loss

__version__ = "0.1.0"
__all__ = [
    "Checkpoint",
    "DataError",
    "DataTypeError",
    "Dataset",
    "GPUBoostClassifier",
    "GPUBoostRanker",
    "GPUBoostRegressor",
    "cv",
    "evaluate",
    "exp",
    "load_model",
    "log",
    "scalar_loss",
]

# Imported on first use, so that the command line starts without scikit-learn and Numba.
_MODULES = {
    "Checkpoint": ".estimators.checkpoint",
    "GPUBoostRanker": ".estimators.ranker",
    "cv": ".estimators.cross_validation",
    "evaluate": ".estimators.evaluation",
    "exp": ".elementary",
    "log": ".elementary",
    "scalar_loss": ".objectives.losses.custom",
    "DataError": ".errors",
    "DataTypeError": ".errors",
    "Dataset": ".data.dataset",
    "GPUBoostClassifier": ".estimators.classifier",
    "GPUBoostRegressor": ".estimators.regressor",
    "load_model": ".estimators.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gpuboost' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
