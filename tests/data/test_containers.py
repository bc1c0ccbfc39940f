"""The same values give the same model, whichever container holds them."""

import copy
import datetime
import decimal
import pickle
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, load_model
from gpuboost.data import binning, survey
from gpuboost.kernels.cpu import device as cpu_device
from tests.support.tables import make_frame

polars = partial(import_module, "polars")  # the tests for a card load without it
FRAME, Y = make_frame(600)
ARROW = pa.Table.from_pandas(FRAME)
SMALL = {"n_estimators": 4, "max_depth": 4}

CONTAINERS = {
    "nullable": lambda: FRAME.convert_dtypes(),
    "arrow-backed": lambda: ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda: FRAME.astype(object),
    "categories": lambda: FRAME.astype(
        {
            "colour": pd.CategoricalDtype(["unused", "red", "nan", "green", "blue"], ordered=True),
            "shop": "category",
        }
    ),
    "odd index": lambda: FRAME.set_index(np.arange(600)[::-1] // 2),
    "polars": lambda: polars().from_arrow(ARROW),
    "polars categories": lambda: polars().from_arrow(ARROW).cast({"shop": polars().Categorical}),
    "arrow": lambda: ARROW,
    "arrow chunks": lambda: pa.concat_tables([ARROW[:7], ARROW[7:7], ARROW[7:]]),
    "record batch": lambda: ARROW.to_batches()[0],
    "records": lambda: ARROW.to_pylist(),
    "dict of lists": lambda: ARROW.to_pydict(),
    "rows": lambda: [list(row.values()) for row in ARROW.to_pylist()],
    "object array": lambda: FRAME.to_numpy(object),
}


@pytest.fixture(scope="module")
def model():
    return GPUBoostRegressor(**SMALL).fit(FRAME, Y)


def test_the_model_uses_every_kind_of_column(model):
    assert (model.feature_importances_ > 0).all()


@pytest.mark.parametrize("name", CONTAINERS)
def test_mixed_containers(model, name):
    X = CONTAINERS[name]()
    before = pickle.dumps(X)
    assert GPUBoostRegressor(**SMALL).fit(X, Y).fingerprint() == model.fingerprint()
    assert (model.predict(X) == model.predict(FRAME)).all()
    assert len(pickle.dumps(X)) == len(before)


def test_batches_do_not_matter(model, monkeypatch):
    monkeypatch.setattr(survey, "BLOCK_CELLS", 601)
    monkeypatch.setattr(binning, "BLOCK_CELLS", 50)
    monkeypatch.setattr(cpu_device, "BLOCK_CELLS", 50)
    monkeypatch.setattr(binning, "FEWEST_BATCH_ROWS", 37)
    other = GPUBoostRegressor(**SMALL).fit(FRAME, Y)
    assert other.fingerprint() == model.fingerprint()
    assert (other.predict(FRAME) == model.predict(FRAME)).all()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_frames_on_the_gpu(cupy, n_classes):
    estimator = GPUBoostClassifier if n_classes else GPUBoostRegressor
    y = Y.argsort().argsort() % n_classes if n_classes else Y
    results = []
    for name in ("cpu", "cuda"):
        fitted = estimator(n_estimators=1, max_depth=3, subsample=0.8, device=name)
        fitted.fit(FRAME[100:], y[100:], np.arange(500) % 4, eval_set=[(FRAME[:100], y[:100])])
        results.append((fitted.fingerprint(), fitted.evals_result_))
    assert results[0] == results[1]


NUMBERS = np.random.default_rng(0).integers(0, 100, (300, 4))


@pytest.mark.parametrize(
    "X",
    [
        *(NUMBERS.astype(kind) for kind in ("i1", "u2", "u8", "f2", "f4", ">f8", "g", "O")),
        np.asfortranarray(NUMBERS * 1.0),
        np.repeat(NUMBERS * 1.0, 2, axis=1)[:, ::2],
        (NUMBERS * 1.0)[::-1].copy()[::-1],
        NUMBERS.tolist(),
        np.ma.array(NUMBERS),
        np.rec.fromarrays(NUMBERS.T),
        pd.DataFrame(NUMBERS),
        pd.DataFrame(NUMBERS).astype(pd.SparseDtype(int)),
        pd.DataFrame(NUMBERS.tolist()).map(decimal.Decimal),
    ],
    ids=lambda X: f"{type(X).__name__} {getattr(X, 'dtype', '')}"[:24],
)
def test_numeric_containers(X):
    y, before = NUMBERS @ [1, 2, 3, 4], copy.deepcopy(X)
    expected = GPUBoostRegressor(**SMALL).fit(NUMBERS, y).fingerprint()
    assert GPUBoostRegressor(**SMALL).fit(X, y).fingerprint() == expected
    assert np.array_equal(X, before)


def test_the_callers_arrays_are_not_written_to():
    X, y, weights = NUMBERS[:, :1] * 1.0, NUMBERS[:, 1] * 1.0, NUMBERS[:, 2] * 1.0
    before = [array.copy() for array in (X, y, weights)]
    GPUBoostRegressor().fit(X, y, weights).predict(X)
    assert all(map(np.array_equal, (X, y, weights), before))


def test_masked_values_are_missing():
    masked = np.ma.masked_greater(NUMBERS, 80)
    fits = [
        GPUBoostRegressor(**SMALL).fit(X, NUMBERS[:, 0]).fingerprint()
        for X in (masked, masked.astype(float).filled(np.nan))
    ]
    assert fits[0] == fits[1]


def test_decimals_of_any_scale_equal_floats():
    texts = [f"{cents / 100:.2f}" for cents in range(1, 250)]
    columns = [
        pa.array(texts).cast(kind) for kind in ("f8", pa.decimal128(9, 2), pa.decimal128(30, 20))
    ]
    fits = {
        GPUBoostRegressor(n_estimators=1, max_depth=9, reg_lambda=0)
        .fit(pa.table({"x": column}), np.arange(249))
        .fingerprint()
        for column in columns
    }
    assert len(fits) == 1


def test_dates_equal_midnights():
    days = np.datetime64("2026-01-01") + np.arange(100)
    tables = [
        days[:, None],
        pd.DataFrame({"d": days.astype("M8[ns]")}),
        [[day] for day in days.tolist()],
        pa.table({"d": pa.array(days.tolist(), pa.date64())}),
    ]
    assert isinstance(tables[2][0][0], datetime.date)
    fits = {GPUBoostRegressor(**SMALL).fit(X, np.arange(100) % 7).fingerprint() for X in tables}
    assert len(fits) == 1


def test_a_saved_model_keeps_its_schema(model, tmp_path):
    model.save_model(tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert loaded.fingerprint() == model.fingerprint()
    assert (loaded.predict(FRAME) == model.predict(FRAME)).all()
    assert loaded.trees_to_dataframe().equals(model.trees_to_dataframe())
