"""Opening a model file as the estimator that saved it."""

from ..model.file import Path, blaming, read_model
from .classifier import GPUBoostClassifier
from .ranker import GPUBoostRanker
from .regressor import GPUBoostRegressor
from .state import from_contents, saved_parameters

Estimator = GPUBoostClassifier | GPUBoostRegressor | GPUBoostRanker
ESTIMATORS: dict[str, type[Estimator]] = {
    each._kind: each for each in (GPUBoostClassifier, GPUBoostRegressor, GPUBoostRanker)
}


def load_model(path: Path) -> Estimator:
    """Read a file written by `save_model`. No GPU is needed, wherever it was trained."""
    contents = read_model(path)
    with blaming(path):
        fitted = from_contents(contents)
        estimator = ESTIMATORS[fitted.objective.estimator](**saved_parameters(contents))
    estimator._fitted = fitted
    return estimator
