"""Small fits and predictions that between them launch every CUDA kernel in every form."""

from unittest import mock

import numpy as np
import scipy.sparse

from gpuboost import GPUBoostClassifier, GPUBoostRegressor
from gpuboost.backend import open_gpu, to_host
from gpuboost.data import cutting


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
    yield GPUBoostRegressor(categorical_features=[1, 2]), levels, y, {}
    yield GPUBoostRegressor(categorical_features=[1], colsample_bynode=0.7), levels, y, {}
    yield GPUBoostRegressor(), scipy.sparse.csr_array(X * (abs(X) > 1)), y, {}


def run():
    """Each case on the GPU, checked against the CPU."""
    with open_gpu(0) as device, mock.patch.object(cutting, "SAMPLE_SIZE", 200):
        for model, X, y, options in cases():
            results = []
            resident = device.put(X) if isinstance(X, np.ndarray) else X
            for name, rows in ("cpu", X), ("cuda", resident):
                model.set_params(n_estimators=1, max_depth=3, device=name)
                model.fit(rows, y, eval_set=[(rows, y)], **options)
                outputs = getattr(model, "predict_proba", model.predict)(rows), model.apply(rows)
                bits = [to_host(output).tobytes() for output in outputs]
                results.append((model.fingerprint(), model.evals_result_, bits))
            if results[0] != results[1]:
                raise RuntimeError(f"The backends disagree on {model}.")


if __name__ == "__main__":
    run()
