"""What only a real card can show."""

import numpy as np
import pytest

from benchmarks.gpu import small_cases
from benchmarks.workloads import make_table
from gpuboost import GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor


@pytest.fixture(autouse=True)
def needs_card(has_card):
    if not has_card:
        pytest.skip("needs a real card")


def test_every_kernel_gives_the_cpus_bits(cupy):
    small_cases.run()


LOSSES = {
    "squared_error": lambda y: y,
    **dict.fromkeys(["absolute_error", "quantile", "huber", "pseudo_huber"], lambda y: y**3),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], lambda y: np.exp(y / 3)),
    **dict.fromkeys(["log_loss", "exponential"], lambda y: y > 0),
    "multiclass": lambda y: np.digitize(y, [-1, 1]),
    "multilabel": lambda y: y[:, None] > [-1, 1],
    "ranking": lambda y: np.digitize(y, [0, 1, 2]),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_ten_million_rows_give_the_cpu_model_every_time(cupy, loss):
    rng = np.random.default_rng(0)
    X = rng.random((10_000_000, 10), np.float32) * 4 - 2
    y = LOSSES[loss](X[:, 0] * X[:, 1] + X[:, 2] + rng.random(len(X)) - 0.5)
    given = {"qid": np.arange(len(y)) // 20} if loss == "ranking" else {}
    kind = (
        GPUBoostRanker if given else GPUBoostRegressor if y.dtype == float else GPUBoostClassifier
    )
    model = kind(n_estimators=3, max_depth=8, subsample=0.7)
    if loss not in ("multiclass", "multilabel", "ranking"):
        model.set_params(objective=loss)
    devices = "cpu", "cuda", "cuda"
    assert len({model.set_params(device=d).fit(X, y, **given).fingerprint() for d in devices}) == 1


def test_signal_beyond_cell_2_to_the_32_is_learned(cupy):
    X = cupy.zeros((17_000_000, 256), "uint8")
    X[-1000:, -1] = 1
    model = GPUBoostRegressor(n_estimators=1, learning_rate=1, reg_lambda=0).fit(X, X[:, -1])
    assert float(abs(model.predict(X) - X[:, -1]).max()) < 1e-9


def test_memory_stays_flat_over_200_kept_models(cupy):
    X, y = make_table(20_000, 10)
    kept, used = [], set()
    for _ in range(200):
        kept.append(GPUBoostClassifier(n_estimators=3, device="cuda").fit(X, y))
        used.add(cupy.get_default_memory_pool().used_bytes())
    assert len(used) == 1


def test_a_job_too_large_leaves_the_card_usable(cupy):
    X = np.broadcast_to(np.float32(0), (50_000_000, 8000))
    with pytest.raises(MemoryError, match="bytes are free"):
        GPUBoostRegressor(n_estimators=1, device="cuda").fit(X, np.zeros(len(X)))
    assert GPUBoostRegressor(n_estimators=1, device="cuda").fit([[0], [1]], [0, 1]).n_estimators_


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_input_still_being_written_on_another_stream(cupy, library):
    X, y = make_table(2_000_000, 20)
    model = GPUBoostClassifier(n_estimators=2, device="cuda")
    expected = model.fit(X, y).fingerprint()
    module = pytest.importorskip(library)
    if library == "torch":
        rows, stream = module.tensor(X, device="cuda"), module.cuda.stream(module.cuda.Stream())
    else:
        rows, stream = cupy.asarray(X), cupy.cuda.Stream(non_blocking=True)
    rows *= 2.0**-60
    cupy.cuda.Device().synchronize()
    with stream:
        for factor in [-1.0] * 400 + [2.0**60]:
            rows *= factor
    assert model.fit(rows, y).fingerprint() == expected
