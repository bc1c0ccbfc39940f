"""Small models to export, and comparing another runtime's answers with theirs."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import treelite
import xgboost
from sklearn.base import is_classifier

from gpuboost import GPUBoostRegressor

TOLERANCE = {"xgboost": 2e-5, "onnx": 1e-12, "treelite": 1e-12}


SMALL = {"n_estimators": 8, "max_depth": 4, "learning_rate": 0.4, "random_state": 0}


def regressor(X, y, **options):
    return GPUBoostRegressor(**SMALL | options).fit(X, y)


def as_matrix(X, description):
    """As the manual says: a text is its place among the levels, and -1 if unseen."""
    X = pd.DataFrame(X).copy()
    for name, levels in description["levels"].items():
        X[name] = np.where(X[name].isna(), np.nan, pd.Index(levels).get_indexer(X[name]))
    return X.to_numpy(float)


def as_inputs(X):
    if isinstance(X, np.ndarray):
        return {"X": X.astype(float)}
    inputs = {}
    for name, column in X.items():
        if column.dtype.kind == "M":
            local, utc = column.dt.tz_localize(None), pd.to_datetime(column, utc=True)
            inputs[name] = (utc - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
            if column.dt.tz:
                offsets = local - utc.dt.tz_localize(None)
                inputs[f"{name}_utc_offset"] = offsets.dt.total_seconds().to_numpy()
        elif column.dtype.kind == "m":
            inputs[name] = column.dt.total_seconds().to_numpy()
        elif column.dtype == "Int64":
            inputs[name] = column.to_numpy(np.int64, na_value=-(2**63))
        elif column.dtype.kind == "O":
            inputs[name] = column.to_numpy(object, na_value="<NA>")
        else:
            inputs[name] = column.to_numpy(float)
    return inputs


def run_onnx(path, X):
    onnx.checker.check_model(onnx.load(path, format="protobuf"), full_check=True)
    session = onnxruntime.InferenceSession(path.read_bytes())
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, as_inputs(X)), strict=True))


def run(path, format, X):
    if format == "onnx":
        outputs = run_onnx(path, X)
        return outputs.get("probabilities", outputs.get("prediction"))
    if format == "xgboost":
        booster = xgboost.Booster(model_file=path)
        matrix = xgboost.DMatrix(as_matrix(X, json.loads(booster.attr("gpuboost"))))
        return booster.predict(matrix, validate_features=False).reshape(len(X), -1)
    model = treelite.Model.deserialize(path)
    matrix = as_matrix(X, model.attributes["gpuboost"])
    return treelite.gtil.predict(model, matrix).reshape(len(X), -1)


def assert_same(model, path, format, X):
    expected = (model.predict_proba if is_classifier(model) else model.predict)(X)
    expected, tolerance = expected.reshape(len(X), -1), TOLERANCE[format]
    objective = model._state.model.objective
    if format != "onnx" and objective in ("binary_log_loss", "exponential"):
        expected = expected[:, 1:]
    if format == "treelite" and objective == "softmax_log_loss":
        tolerance = 1e-6
    np.testing.assert_allclose(run(path, format, X), expected, rtol=tolerance, atol=tolerance)


def positive(y):
    return np.exp(y / 4)


VECTOR = {"multi_strategy": "multi_output_tree"}


FOREST = {"num_parallel_tree": 3, "subsample": 0.6}
