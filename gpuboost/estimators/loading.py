"""Opening a model file as the estimator that saved it."""

from ..model.file import Path, blaming, read_model
from ..model.validation import require
from ..objectives.losses import BINARY, SOFTMAX, SQUARED_ERROR
from .classifier import GPUBoostClassifier
from .regressor import GPUBoostRegressor
from .state import from_contents


def load_model(path: Path) -> GPUBoostClassifier | GPUBoostRegressor:
    """Read a file written by `save_model`. No GPU is needed, wherever it was trained."""
    contents = read_model(path)
    with blaming(path):
        fitted = from_contents(contents)
        shape = fitted.model.objective, fitted.model.n_outputs
        estimator: GPUBoostClassifier | GPUBoostRegressor
        if fitted.classes is None:
            require(shape == (SQUARED_ERROR.name, 1), "its loss does not suit a regressor")
            estimator = GPUBoostRegressor(**contents.details["parameters"])
        else:
            suited = (BINARY.name, 1) if len(fitted.classes) == 2 else None
            fits = shape in (suited, (SOFTMAX.name, max(len(fitted.classes), 2)))
            require(fits and len(fitted.classes) >= 2, "its loss does not suit its classes")
            estimator = GPUBoostClassifier(**contents.details["parameters"])
    estimator._fitted = fitted
    return estimator
