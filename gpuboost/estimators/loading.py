"""Opening a model file as the estimator that saved it."""

from ..model.file import Path, blaming, read_model
from ..objectives.losses import OBJECTIVES, QUANTITY, RANKING
from .classifier import GPUBoostClassifier
from .ranker import GPUBoostRanker
from .regressor import GPUBoostRegressor
from .state import from_contents, saved_parameters

_ESTIMATORS = {QUANTITY: GPUBoostRegressor, RANKING: GPUBoostRanker}


def load_model(path: Path) -> GPUBoostClassifier | GPUBoostRegressor | GPUBoostRanker:
    """Read a file written by `save_model`. No GPU is needed, wherever it was trained."""
    contents = read_model(path)
    with blaming(path):
        fitted = from_contents(contents)
        kind = _ESTIMATORS.get(OBJECTIVES[fitted.model.objective].task, GPUBoostClassifier)
        estimator = kind(**saved_parameters(contents))
    estimator._fitted = fitted
    return estimator
