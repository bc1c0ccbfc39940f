import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from gpuboost import Dataset, GPUBoostRegressor
from gpuboost.data import cutting
from tests.support.outcomes import outcome, random_case


@pytest.mark.parametrize("seed", range(12))
def test_sparse_equals_dense(device, seed, monkeypatch):
    monkeypatch.setattr(cutting, "SAMPLE_SIZE", 400)
    model, X, y, weights = random_case(200 + seed, (5, 300, 900))
    X[abs(X) < seed / 6] = 0
    expected = outcome(model, X, y, weights, device="cpu")
    assert outcome(model, sparse.csr_array(X), y, weights, device=device) == expected


@pytest.mark.parametrize("least", [1, 4, 9])
def test_columns_that_run_out_of_stored_cells_split_as_dense_ones(device, least):
    rng = np.random.default_rng(least)
    X = rng.normal(size=(400, 12)) * (rng.random((400, 12)) < np.geomspace(0.01, 0.5, 12))
    X[::50, 3] = np.nan
    y = 5 * (X != 0) @ np.geomspace(1, 0.3, 12) + rng.normal(size=400)
    model = GPUBoostRegressor(n_estimators=2, max_depth=7, min_child_weight=least)
    expected = outcome(model, X, y, None, device="cpu")
    assert outcome(model, sparse.csr_array(X), y, None, device=device) == expected


def test_formats_duplicates_and_stored_zeros():
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, (200, 5)) * (rng.random((200, 5)) < 0.4)
    y = X @ np.arange(5)
    halves = np.tile(X[:, ::-1] / 2, 2).ravel(), np.tile(np.arange(5)[::-1], 400)
    untidy = sparse.csr_array((*halves, np.arange(201) * 10), shape=X.shape)
    model = GPUBoostRegressor().fit(X, y)
    for matrix in untidy, sparse.csc_matrix(X), sparse.coo_array(X), sparse.lil_array(X):
        assert GPUBoostRegressor().fit(matrix, y).fingerprint() == model.fingerprint()
        assert (model.predict(matrix) == model.predict(X)).all()
    assert untidy.nnz == 2000
    assert model.predict(sparse.csr_array((1, 5))) == model.predict(np.zeros((1, 5)))


def test_memory_follows_the_stored_cells():
    rng = np.random.default_rng(0)
    n_rows, n_columns = 100_000, 20_000
    words = rng.integers(n_columns, size=(n_rows, 3))
    words[::2, 0] = n_columns - 1
    X = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(n_rows + 1) * 3))
    y = X[:, [-1]].toarray().ravel().clip(max=1)
    model = GPUBoostRegressor(n_estimators=1, learning_rate=1, reg_lambda=0, max_depth=3, n_jobs=2)
    model.fit(X[:100], y[:100])
    tracemalloc.start()
    predicted = model.fit(X, y).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert predicted == pytest.approx(y, abs=1e-9)
    assert peak < n_rows * n_columns / 20


def test_sparse_categories_are_refused():
    with pytest.raises(ValueError, match="X is sparse"):
        Dataset(sparse.eye_array(3), categorical_features=[0])
