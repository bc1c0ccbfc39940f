"""One model, bit for bit, whatever the device, thread count or tuning."""

from unittest import mock

import numpy as np
import pytest

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, backend
from gpuboost.kernels.cpu.device import CpuDevice
from gpuboost.training import grower
from tests.support.outcomes import outcome, random_case
from tests.support.tables import make_rows

LEAF_WISE = {"grow_policy": "lossguide", "max_depth": 0}


@pytest.mark.parametrize("seed", range(30))
def test_threads_do_not_matter(seed):
    case = random_case(seed, (5, 300, 9000, 70_000))
    expected = outcome(*case, device="cpu", n_jobs=1)
    assert outcome(*case, n_jobs=2) == expected
    with mock.patch.object(backend, "count_threads", return_value=5):
        assert outcome(*case) == expected


@pytest.mark.parametrize("seed", range(30))
def test_cuda_equals_cpu(cupy, seed):
    model, X, y, weights = random_case(100 + seed, (5, 33, 700, 5000))
    expected = outcome(model, X, y, weights, device="cpu")
    if seed % 2:
        X, y, weights = (None if part is None else cupy.asarray(part) for part in (X, y, weights))
    assert outcome(model, X, y, weights, device="cuda") == expected
    assert model.device_ == "cuda:0"


@pytest.mark.parametrize(("max_bin", "share"), [(16, 1), (17, 1), (256, 1), (16, 0.5)])
def test_columns_summed_two_at_a_time_give_the_same_model(cupy, max_bin, share):
    rng = np.random.default_rng(max_bin)
    X = rng.integers(rng.integers(1, 16, 50), size=(600, 50)).astype(float)
    X[:, [20, 21]] = rng.normal(size=(600, 2))
    y = X @ rng.normal(size=50)
    X[rng.random(X.shape) < 0.1] = np.nan
    model = GPUBoostRegressor(n_estimators=1, max_depth=4, max_bin=max_bin, colsample_bytree=share)
    assert outcome(model, X, y, None, device="cpu") == outcome(model, X, y, None, device="cuda")


def tuned(**changes):
    """Make every device that is opened use other sizes."""
    choose = backend.choose_device

    def choose_tuned(*arguments):
        device = choose(*arguments)
        device.tuning = device.tuning._replace(**changes)
        return device

    return mock.patch("gpuboost.estimators.preparation.choose_device", choose_tuned)


@pytest.mark.parametrize(
    "shape",
    [
        {"max_depth": 7},
        {"max_depth": 0},
        {"max_depth": 0, "max_leaves": 40},
        {"max_depth": 0, "max_leaves": 40, "grow_policy": "lossguide"},
    ],
)
@pytest.mark.parametrize(
    "tuning", [{"histogram_bytes": 1}, {"batch_size": 3}, {"batch_size": 1000, "shortest_run": 7}]
)
def test_batches_and_histogram_memory_do_not_matter(shape, tuning):
    case = GPUBoostRegressor(n_estimators=2, subsample=0.9, **shape), *make_rows(3000, 6), None
    expected = outcome(*case)
    with tuned(**tuning):
        assert outcome(*case) == expected
    with mock.patch.object(grower, "MOST_RECORDED_STEPS", 0):
        assert outcome(*case) == expected


@pytest.mark.parametrize("tuning", [{}, {"histogram_bytes": 400_000}])
def test_cuda_equals_cpu_with_more_nodes_than_lanes(cupy, tuning):
    model = GPUBoostRegressor(n_estimators=1, max_depth=11, max_bin=64, reg_lambda=0)
    case = model, *make_rows(650, 2), None
    expected = outcome(*case, device="cpu")
    assert model.trees_to_dataframe()["depth"].value_counts().max() > 64
    with tuned(**tuning):
        assert outcome(*case, device="cuda") == expected


@pytest.mark.parametrize("subsample", [1, 0.7])
def test_cuda_equals_cpu_when_huge_rows_come_in_pieces(cupy, subsample):
    X, y = make_rows(3000, 3)
    y[:3], weights = (1e5, -3e4, 2e3), np.where(np.arange(3000) == 9, 1e5, 1)
    case = GPUBoostRegressor(n_estimators=2, max_depth=3, subsample=subsample), X, y, weights
    assert outcome(*case, device="cuda") == outcome(*case, device="cpu")


def test_rounds_are_chosen_alike(cupy):
    model = GPUBoostRegressor(learning_rate=1, max_depth=1, early_stopping_rounds=2)
    X, y = make_rows(60, 2)
    weights = np.arange(60) % 3
    results = [
        (model.set_params(device=name).fit(X, y, weights).fingerprint(), model.evals_result_)
        for name in ("cpu", "cuda")
    ]
    assert results[0] == results[1]


def test_offsets_beyond_32_bits(device, tmp_path, request):
    """Rows of bins 64 MiB apart, in a sparse file, put the later ones past 2^32."""
    X, y = make_rows(80, 3)
    y[-5:] += 10
    model = GPUBoostRegressor(n_estimators=2, max_depth=3, colsample_bytree=0.5)
    expected = outcome(model, X, y, None, device="cpu")
    xp = request.getfixturevalue("cupy") if device == "cuda" else np
    empty, paths = xp.empty, (tmp_path / str(index) for index in range(100))

    def sparse_empty(shape, dtype="float64"):
        if np.prod(shape) < 2**32 or xp.__name__ == "cupy":
            return empty(shape, dtype)
        values = np.memmap(next(paths), dtype, "w+", shape=shape)
        return values if xp is np else xp.ndarray(values)

    with tuned(row_alignment=1 << 26), mock.patch.object(xp, "empty", sparse_empty):
        assert outcome(model, X, y, None, device=device) == expected


def test_a_program_runs_when_no_helper_turns_up():
    X, y = make_rows(50_000, 4)
    model = GPUBoostRegressor(n_estimators=2, n_jobs=1).fit(X, y)
    expected = model.fingerprint()
    with (
        mock.patch("gpuboost.estimators.preparation.choose_device", return_value=CpuDevice(4)),
        mock.patch("gpuboost.kernels.cpu.programs._helper_pool") as pool,
    ):
        assert model.fit(X, y).fingerprint() == expected
    assert pool.return_value.submit.called


@pytest.mark.parametrize(
    "tuning",
    [
        {"keeps_gradients": True, "narrow_rows": -1},
        {"narrow_rows": 300, "shortest_run": 16, "items_wanted": 50},
        {"side_by_side_bytes": 1_500_000, "widest_column_copy": 0, "block_cells": 700},
        {"histogram_bytes": 1, "list_size": 32},
    ],
)
@pytest.mark.parametrize("shape", [{"max_depth": 4}, LEAF_WISE | {"max_leaves": 12}])
def test_a_cards_tuning_does_not_matter(cupy, tuning, shape):
    model = GPUBoostClassifier(n_estimators=2, subsample=0.8, max_bin=64, **shape)
    case = model, *make_rows(1500, 41, 5, missing=0.1), None
    expected = outcome(*case, device="cpu")
    with tuned(**tuning):
        assert outcome(*case, device="cuda") == expected


@pytest.mark.parametrize("seed", range(12))
def test_looking_ahead_and_growing_side_by_side_do_not_matter(seed):
    """Few values make ties, and a product of signs hides its gains behind a poor first split."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3 + 40 * (seed % 2), (2000, 5)).astype(float)
    y = np.column_stack([np.sign(X[:, :3]).prod(axis=1), X[:, 3] % 2, X @ rng.normal(size=5)])
    depth, leaves = [0, 0, 5][seed % 3], int(rng.integers(2, 120))
    model = GPUBoostRegressor(
        n_estimators=2, **LEAF_WISE | {"max_depth": depth, "max_leaves": leaves}
    )
    expected = outcome(model, X, y, None)
    ahead = {"looks_ahead": True, "batch_size": [2, 7, 1000][seed // 4]}
    with tuned(**ahead, side_by_side_bytes=1 << 40, keeps_gradients=False):
        assert outcome(model, X, y, None) == expected


def test_trees_that_grew_side_by_side_can_be_read_after_any_round(cupy):
    def watch(report):
        seen.extend(report.model().fingerprint() for _ in range(2))

    seen, rows = [], make_rows(300, 3, 3)
    for name in "cpu", "cuda":
        GPUBoostClassifier(n_estimators=2, max_depth=3, callbacks=[watch], device=name).fit(*rows)
    assert seen[:4] == seen[4:]


def test_narrow_slots_hold_their_largest_sums(cupy):
    """Half of 2^17 rows in one bin, at the largest gradient that an entry holds."""
    X = np.arange(1 << 17)[:, None] // [1 << 16, 1 << 15]
    y = np.array([-1, -0.999, 0.999, 1])[X[:, 1]] * (1 - 2.0**-20)
    case = GPUBoostRegressor(n_estimators=1, max_depth=3, base_score=0), X, y, None
    assert outcome(*case, device="cuda") == outcome(*case, device="cpu")


@pytest.mark.parametrize("seed", range(4))
def test_near_ties_are_settled_as_on_the_cpu(cupy, seed):
    """A large common gradient leaves gains far below what float32 can tell apart."""
    X, y = make_rows(1500, 3, seed=seed, missing=0.2)
    penalties = [{}, {"reg_alpha": 50}, {"max_delta_step": 999.9}, {"reg_lambda": 1e30}][seed]
    model = GPUBoostRegressor(n_estimators=1, max_depth=5, base_score=1000, reg_lambda=0)
    case = model.set_params(**penalties), X, y, None
    assert outcome(*case, device="cuda") == outcome(*case, device="cpu")


@pytest.mark.parametrize(("n_rows", "n_columns"), [(40, 3), (3000, 3), (100, 1100)])
def test_many_trees_are_added_and_explained_alike(cupy, n_rows, n_columns):
    X, y = make_rows(max(n_rows, 300), n_columns, 3)
    model = GPUBoostClassifier(
        n_estimators=40, max_depth=5, colsample_bynode=0.1 ** (n_columns > 3)
    )
    model.fit(X, y)
    rows = X[:n_rows]
    assert (model.predict_proba(cupy.asarray(rows)).get() == model.predict_proba(rows)).all()
    assert (model.shap_values(cupy.asarray(rows[:9])).get() == model.shap_values(rows[:9])).all()
