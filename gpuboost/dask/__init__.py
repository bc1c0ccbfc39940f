"""Training on a `dask.distributed` cluster, to the same model as in one process."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        "gpuboost.dask needs Dask. From a checkout of gpuboost, run `pip install '.[dask]'`."
    ) from error

from .coordination import WorkerError
from .estimators import GPUBoostClassifier, GPUBoostRegressor

__all__ = ["GPUBoostClassifier", "GPUBoostRegressor", "WorkerError"]
