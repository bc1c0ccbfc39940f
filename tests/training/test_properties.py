"""What holds for any table and parameters, with every kernel's bounds checked.

For a longer run: `GPUBOOST_TEST_SEEDS=0:1000 pytest tests/test_properties.py`.
"""

import hashlib
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from gpuboost import GPUBoostRegressor, backend
from tests.support.guard_pages import SIDES, check_guarded, needs_posix
from tests.support.random_cases import (
    check_copies,
    check_monotony,
    check_resuming,
    check_scores,
    check_trees,
    margin_for,
    random_case,
    raw_scores,
    seeds,
    some_rows,
)
from tests.support.tables import make_rows


def digest(model):
    facts = model.fingerprint(), model.evals_result_, model.trees_to_dataframe().to_csv()
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def check_on_cpu(folder, wanted, n_threads):
    path = Path(folder, "model")
    for seed in wanted:
        print("seed", seed)
        case = random_case(seed)
        expected = digest(case.fit(device="cpu", n_jobs=1))
        with mock.patch.object(backend, "count_threads", return_value=n_threads):
            model = case.fit(device="cpu")
            assert digest(model) == expected
            check_scores(model, case.X)
        check_trees(model, case.X)
        check_monotony(model, case.X)
        check_copies(model, case.X, path)
        check_resuming(case, model, path)
        print("digest", seed, expected)


@needs_posix
def test_properties_with_guarded_arrays(tmp_path):
    """The passes differ in their junk too, so reading memory before it is written shows."""
    first, second = (
        check_guarded(side, check_on_cpu, str(tmp_path), seeds(range(20)), n_threads)
        for side, n_threads in zip(SIDES, (5, 2), strict=True)
    )
    assert first == second != []


@pytest.mark.parametrize("seed", seeds(range(6)))
def test_cuda_equals_cpu(cupy, seed):
    case = random_case(seed, small=True)
    expected, model = case.fit(device="cpu"), case.fit(device="cuda")
    assert model.device_ == "cuda:0"
    assert digest(model) == digest(expected)
    rows = some_rows(case.X, slice(65))
    with mock.patch("gpuboost.inference.scoring.SMALLEST_GPU_WORK", 0):
        for ask in raw_scores, type(model).apply:
            np.testing.assert_array_equal(ask(model, rows), ask(expected, rows))
        for ask in type(model).predict, type(model).shap_values:
            ours, theirs = (ask(each, rows, **margin_for(each)) for each in (model, expected))
            np.testing.assert_array_equal(ours, theirs)


def fit_with_every_row_sampled():
    X, y = make_rows(40, 3)
    sampled = GPUBoostRegressor(n_estimators=2, sampling_method="gradient_based", subsample=0.99)
    plain = GPUBoostRegressor(n_estimators=2)
    assert sampled.fit(X, y).fingerprint() == plain.fit(X, y).fingerprint()


@needs_posix
def test_a_gradient_based_sample_that_rounds_to_every_row():
    check_guarded("end", fit_with_every_row_sampled)
