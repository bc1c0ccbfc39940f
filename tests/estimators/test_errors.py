import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from gpuboost import Checkpoint, DataError, GPUBoostClassifier, GPUBoostRegressor

X, Y = np.arange(8.0).reshape(4, 2), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, np.nan, 0, 1]}, "y holds nan in row 1"),
        ({"y": [0, 1, -np.inf, 1]}, "y holds -inf in row 2"),
        ({"y": [0, None, 0, 1]}, "y holds (nan|None) in row 1"),
        ({"y": np.ma.masked_equal([0, 1, -9, 1], -9)}, "y holds nan in row 2"),
        ({"X": sparse.csr_matrix(([1.0], [2], [0, 1, 1, 1, 1]), (4, 2))}, "do not fit its shape"),
        ({"y": [0, 1, 0]}, "X has 4 rows, but y has 3"),
        ({"y": np.zeros((4, 2, 2))}, "y should be a 1d array"),
        ({"sample_weight": [1, -2, 1, 1]}, "-2.0 in row 1. Weights cannot be negative"),
        ({"sample_weight": [0, 0, 0, 0]}, "Every sample_weight is zero"),
        ({"sample_weight": [1, np.nan, 1, 1]}, "sample_weight holds nan"),
        ({"sample_weight": [1, 1]}, "but sample_weight has 2"),
        ({"X": np.empty((0, 2)), "y": []}, "X is empty"),
        ({"X": np.empty((4, 0))}, "X is empty"),
        ({"X": np.broadcast_to(0.0, (2**31, 1))}, "X is too large"),
        ({"X": [1, 2, 3, 4]}, "Reshape your data"),
        ({"X": X * 1j}, "Complex"),
        ({"eval_set": (X, Y)}, "list of pairs"),
        ({"eval_set": [(X[:, :1], Y)]}, r"eval_set\[0\]: X has 1 features"),
        ({"eval_set": [(X, Y)], "sample_weight_eval_set": []}, "has 0 entries"),
    ],
)
@pytest.mark.parametrize("estimator", [GPUBoostRegressor, GPUBoostClassifier])
def test_bad_data(estimator, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator(n_estimators=1).fit(**{"X": X, "y": Y, **arguments})


def test_bad_data_on_the_gpu(cupy):
    model = GPUBoostRegressor(n_estimators=1)
    with pytest.raises(ValueError, match="y holds nan in row 2"):
        model.fit(cupy.asarray(X), cupy.asarray([0, 1, np.nan, 1]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a"] * 4}, "only one class, 'a'"),
        ({"y": [0.1, 0.7, 0.3, 2]}, "looks continuous"),
        ({"y": ["a", np.nan, "b", "a"]}, "nan in row 1"),
        ({"y": pd.Series(["a", pd.NA, "b", "a"], dtype="string")}, "in row 1"),
        ({"y": ["a", 1, "b", 1]}, "mixes labels"),
        ({"eval_set": [(X, [0, 1, 2, 1])]}, "2 in row 2. The training rows do not have"),
        ({"eval_set": [(X, list("0101"))]}, "'0' in row 0. The training rows do not have"),
    ],
)
def test_bad_labels(arguments, message):
    with pytest.raises(ValueError, match=message):
        GPUBoostClassifier(n_estimators=1).fit(**{"X": X, "y": Y, **arguments})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_estimators", value) for value in (0, 2.5, True, "3")],
        *[("learning_rate", value) for value in (0, 1.5, np.nan)],
        *[("subsample", value) for value in (0, 1.01)],
        *[("max_bin", value) for value in (2, 257)],
        ("max_depth", -1),
        ("reg_lambda", -1),
        ("gamma", np.inf),
        ("colsample_bynode", 0),
        ("grow_policy", "leafwise"),
        ("objective", "reg:squarederror"),
        ("eval_metric", "rmse"),
        ("base_score", 0),
        ("device", "gpu"),
        ("n_jobs", 0),
        ("random_state", -1),
    ],
)
def test_parameters_out_of_range(name, value):
    with pytest.raises(ValueError, match=f"{name} is {value!r}, but"):
        GPUBoostClassifier(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("eta", "'learning_rate'"), ("max_dept", "'max_depth'"), ("tree_method", "Leave it out")],
)
def test_unknown_parameters_get_advice(name, advice):
    with pytest.raises(ValueError, match=advice):
        GPUBoostRegressor(**{name: 1})
    with pytest.raises(ValueError, match=advice):
        GPUBoostRegressor().set_params(**{name: 1})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"early_stopping_rounds": 3}, "nothing to watch"),
        ({"oob_score": True}, "needs a subsample"),
        ({"validation_fraction": 0.3}, "no effect"),
        ({"sampling_method": lambda *_: [0], "subsample": 0.5}, "no effect"),
        ({"sampling_method": lambda *_: [0, 0]}, "a row twice"),
        ({"sampling_method": lambda *_: [4]}, "outside 0 to 3"),
        ({"sampling_method": lambda *_: []}, "one or more row numbers"),
    ],
)
def test_parameters_that_cannot_work(parameters, message):
    with pytest.raises(ValueError, match=message):
        GPUBoostRegressor(n_estimators=2, **parameters).fit(X, Y)


def test_a_failed_fit_keeps_the_earlier_one():
    model = GPUBoostRegressor(n_estimators=2)
    with pytest.raises(NotFittedError):
        model.predict(X)
    expected = model.fit(X, Y).fingerprint()
    with pytest.raises(ValueError, match="nan"):
        model.fit(X, [np.nan] * 4)
    assert model.fingerprint() == expected


@pytest.mark.parametrize(
    ("estimator", "method", "name", "advice"),
    [
        (GPUBoostRegressor, "fit", "verbose", "constructor"),
        (GPUBoostClassifier, "fit", "xgb_model", "init_model="),
        (GPUBoostRegressor, "predict", "output_margin", "raw_scores"),
        (GPUBoostClassifier, "predict", "output_margin", "decision_function"),
        (GPUBoostClassifier, "predict_proba", "iteration_range", "staged_predict"),
    ],
)
def test_xgboosts_arguments_get_advice(estimator, method, name, advice):
    with pytest.raises(TypeError, match=f"{method} takes no {name}=.*{advice}"):
        getattr(estimator(), method)(X, **{name: False})


@pytest.mark.parametrize(
    ("name", "advice"), [("load_model", "gpuboost.load_model"), ("get_booster", "export")]
)
def test_xgboosts_methods_are_absent_but_get_advice(name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(GPUBoostRegressor(), name)


@pytest.mark.parametrize("name", ["m.json", "m.ubj", "m.ONNX"])
def test_a_model_file_is_not_named_for_another_format(name, tmp_path):
    for write in GPUBoostRegressor(n_estimators=1).fit(X, Y).save_model, Checkpoint:
        with pytest.raises(ValueError, match="use `export`"):
            write(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("library", [pd, polars])
@pytest.mark.parametrize("target", ["claims", "kind", ["late", "flag"]])
def test_a_target_among_the_features_is_refused(library, target):
    columns = {"claims": Y, "kind": list("abab"), "late": [1, None, 0, 1], "flag": Y}
    frame, name = library.DataFrame(columns), target if isinstance(target, str) else target[0]
    with pytest.raises(ValueError, match=f"Column '{name}' is the target"):
        GPUBoostClassifier(n_estimators=1).fit(frame, frame[target])


def test_a_target_may_share_a_name_or_values_with_a_feature():
    frame = pd.DataFrame({"sales": [1.0, 2, 3, 4]})
    for y in frame["sales"].shift(-1, fill_value=4), frame["sales"].rename("other"):
        assert GPUBoostRegressor(n_estimators=1).fit(frame, y).columns_ == ["sales"]


def test_no_rows_to_predict():
    with pytest.raises(ValueError, match="X is empty"):
        GPUBoostRegressor(n_estimators=1).fit(X, Y).predict([])


def test_the_limits_of_exposure_are_named():
    model = GPUBoostRegressor(n_estimators=1, objective="poisson")
    with pytest.raises(ValueError, match=r"1e-99 in row 0\. It must be from 1e-50 to 1e50"):
        model.fit(X, Y, exposure=1e-99)
    with pytest.raises(ValueError, match="must be from 0 to 1e50"):
        model.fit(X, Y).predict(X, exposure=-1)


@pytest.mark.parametrize(
    ("arguments", "fields"),
    [
        ({"sample_weight": [1, 1, -2, 1]}, (None, "sample_weight", 2, -2.0, None)),
        ({"X": pd.DataFrame({"{a}": [1, "{0}", 2, 3]})}, ("{a}", None, 1, "{0}", None)),
        ({"eval_set": [(X, Y), (X, [0, 1, 0, np.inf])]}, (None, "y", 3, np.inf, "eval_set[1]")),
    ],
)
def test_errors_about_data_have_fields_that_survive_pickling(arguments, fields):
    with pytest.raises(DataError) as caught:
        GPUBoostRegressor(n_estimators=1).fit(**{"X": X, "y": Y, **arguments})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.column, error.argument, error.row, error.value, error.place) == fields
    assert str(error) == str(caught.value)
