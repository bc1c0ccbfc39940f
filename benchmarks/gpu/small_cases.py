"""Small fits and predictions that between them launch every CUDA kernel in every form."""

import argparse
from itertools import islice
from unittest import mock

import numpy as np
import scipy.sparse

from gpuboost import Dataset, GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor
from gpuboost.arrays import to_host
from gpuboost.backend import open_gpu
from gpuboost.data import cutting

from .card import FINISHED


def cases():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    y = X[:, 0] + X[:, 1] * X[:, 2]
    X[rng.random(X.shape) < 0.1] = np.nan
    weights = {"sample_weight": rng.random(300), "sample_weight_eval_set": [rng.random(300)]}
    sampling = {"subsample": 0.6, "colsample_bytree": 0.4, "colsample_bynode": 0.5}
    leaf_wise = {"grow_policy": "lossguide", "max_leaves": 4}
    yield GPUBoostRegressor(eval_metric=["mae", "rmse"], **sampling), X, y, weights
    yield GPUBoostRegressor(colsample_bytree=0.4), X.astype(np.float32), y, {}
    yield GPUBoostClassifier(eval_metric=["error", "logloss"], **leaf_wise), X, y > 0, {}
    yield GPUBoostClassifier(eval_metric=["merror", "mlogloss"]), X, np.digitize(y, [-1, 1]), {}
    levels = np.column_stack([X[:, 0], np.arange(300) % 5, np.arange(300) % 40])
    yield GPUBoostRegressor(categorical_features=[1, 2], level_penalty=0.5), levels, y, {}
    yield GPUBoostRegressor(categorical_features=[1], colsample_bynode=0.7), levels, y, {}
    yield GPUBoostRegressor(), Dataset(X, device="cpu"), y, {}
    yield GPUBoostRegressor(), scipy.sparse.csr_array(X * (abs(X) > 1)), y, {}
    rules = {"monotone_constraints": {0: 1}, "interaction_constraints": [[0, 1]]}
    yield GPUBoostRegressor(objective="huber", **rules), X, y, {}
    yield GPUBoostRegressor(objective="reg:pseudohubererror", subsample=0.5), X, y, weights
    vector = {"multi_strategy": "multi_output_tree", "num_parallel_tree": 2}
    yield GPUBoostRegressor(objective="quantile", quantile_alpha=[0.8, 0.1], **vector), X, y, {}
    exposure = {"exposure": 1 + y * y, "exposure_eval_set": [1 + y * y]}
    by_gradient = {"subsample": 0.4, "sampling_method": "gradient_based"}
    counts = GPUBoostRegressor(objective="poisson", eval_metric="poisson-nloglik", **by_gradient)
    yield counts, X, abs(y), exposure
    yield (
        GPUBoostClassifier(objective="exponential", eval_metric=["auc", "exponential"]),
        X,
        y > 0,
        {},
    )
    queries = {"qid": np.arange(300) % 7, "eval_qid": [np.arange(300) % 7]}
    yield GPUBoostRanker(subsample=0.6, min_child_weight=0), X, np.digitize(y, [0, 1]), queries


def run(n_cases=None, devices=("cpu", "cuda")):
    """Each case on the GPU, checked against the CPU."""
    with open_gpu(0) as device, mock.patch.object(cutting, "SAMPLE_SIZE", 200):
        for model, X, y, options in islice(cases(), n_cases):
            results = []
            resident = device.put(X) if isinstance(X, np.ndarray) else X
            for name in devices:
                rows = X if name == "cpu" else resident
                model.set_params(n_estimators=1, max_depth=3, device=name)
                model.fit(rows, y, eval_set=[(rows, y)], **options)
                outputs = getattr(model, "predict_proba", model.predict)(rows), model.apply(rows)
                outputs += (model.shap_values(rows if isinstance(X, Dataset) else rows[:40]),)
                bits = [to_host(output).tobytes() for output in outputs]
                results.append((model.fingerprint(), model.evals_result_, bits))
            if results[0] != results[-1]:
                raise RuntimeError(f"The backends disagree on {model}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, help="only the first so many")
    parser.add_argument("--devices", nargs="+", default=["cpu", "cuda"])
    options = parser.parse_args()
    run(options.cases, options.devices)
    print(FINISHED)
