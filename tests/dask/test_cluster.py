"""Training on a real cluster of separate processes, on loopback."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import gpuboost
from gpuboost.cli.main import app
from gpuboost.dask import GPUBoostClassifier, GPUBoostRegressor, WorkerError
from gpuboost.dask.transport import WorkerPeers
from tests.support.tables import make_frame, make_rows

pytestmark = pytest.mark.xdist_group("dask")

FRAME, Y = make_frame(1500)
FRAME.loc[1490:, "colour"] = "only at the end"
LABELS = np.where(np.arange(1500) > 1480, "rare", np.where(Y > 6, "high", "low"))
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 3], 1500)
EXPOSURE = 1 + FRAME["count"].to_numpy() / 3

# Each partition's last row and worker.
LAYOUTS = {
    "one worker": [(700, 0), (1500, 0)],
    "two, interleaved": [(1, 1), (400, 0), (400, 1), (900, 1), (1500, 0)],
    "three": [(3, 2), (600, 0), (1470, 1), (1500, 2)],
    "one with no rows": [(0, 0), (800, 2), (1500, 1)],
}


@pytest.fixture(scope="module")
def client():
    options = {
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
        "memory_limit": 0,
    }
    # Idle workers would take small partitions from busy ones, and so change the layouts.
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=3, **options) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


def spread(client, values, layout):
    """A Dask collection whose partitions lie on the layout's workers."""
    client.wait_for_workers(3)
    workers, ends = sorted(client.nthreads()), [0, *(end for end, _ in layout)]
    pieces = [
        client.scatter([values[begin:end]], workers=[workers[worker]], hash=False)[0]
        for begin, (end, worker) in zip(ends, layout, strict=False)
    ]
    if hasattr(values, "columns"):
        return dd.from_delayed(pieces, meta=values[:0], verify_meta=False)
    name, rest = f"spread-{pieces[0].key}", values.shape[1:]
    graph = {(name, index, *[0] * len(rest)): piece for index, piece in enumerate(pieces)}
    return da.Array(graph, name, (tuple(np.diff(ends)), *[(n,) for n in rest]), values.dtype)


def both(client, layout, name, settings, X=FRAME, eval_layout=None, **fields):
    local = getattr(gpuboost, name)(**settings)
    remote = getattr(gpuboost.dask, name)(**settings)
    on_cluster = {key: spread(client, values, layout) for key, values in {"X": X, **fields}.items()}
    if eval_layout:
        end = eval_layout[-1][0]
        fields["eval_set"] = [(X[::-1][:end], fields["y"][:end])]
        on_cluster["eval_set"] = [
            tuple(spread(client, part, eval_layout) for part in fields["eval_set"][0])
        ]
    local.fit(X, **fields)
    remote.fit(**on_cluster)
    assert remote.fingerprint() == local.fingerprint()
    assert remote.evals_result_ == local.evals_result_
    return local, remote


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sampling_categories_and_weights(client, layout):
    settings = {
        "n_estimators": 3,
        "subsample": 0.6,
        "colsample_bytree": 0.5,
        "class_weight": "balanced",
    }
    local, remote = both(
        client, LAYOUTS[layout], "GPUBoostClassifier", settings, y=LABELS, sample_weight=WEIGHTS
    )
    assert (remote.sampled_rows(2) == local.sampled_rows(2)).all()
    assert len(remote.traffic_) == len({worker for end, worker in LAYOUTS[layout] if end})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_exposure_and_choosing_rounds(client, layout):
    settings = {
        "objective": "tweedie",
        "learning_rate": 0.9,
        "early_stopping_rounds": 2,
        "max_depth": 2,
    }
    both(client, LAYOUTS[layout], "GPUBoostRegressor", settings, y=Y**2, exposure=EXPOSURE)


def test_default_settings(client):
    X, y = make_rows(120, 2, 3)
    y[::2] = 0
    both(client, [(1, 0), (120, 1)], "GPUBoostClassifier", {}, X=X[::-1] * 0, y=y)
    both(client, [(50, 0), (120, 1)], "GPUBoostClassifier", {"learning_rate": 1}, X=X, y=y)


@pytest.mark.parametrize("eval_layout", [[(200, 0)], [(90, 2), (200, 1)]])
def test_early_stopping_when_workers_hold_only_one_of_the_tables(client, eval_layout):
    settings = {"n_estimators": 50, "early_stopping_rounds": 2}
    both(
        client,
        LAYOUTS["two, interleaved"],
        "GPUBoostClassifier",
        settings,
        eval_layout=eval_layout,
        y=LABELS,
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "huber", "monotone_constraints": {"count": 1}},
        {
            "objective": "quantile",
            "quantile_alpha": [0.2, 0.9],
            "multi_strategy": "multi_output_tree",
        },
        {"subsample": 0.3, "sampling_method": "gradient_based", "oob_score": True},
        {"grow_policy": "lossguide", "max_leaves": 9, "num_parallel_tree": 2, "subsample": 0.7},
        {"max_depth": 0, "objective": gpuboost.scalar_loss(lambda y, score: (score - y, 1.0))},
    ],
)
def test_other_settings_with_a_huge_target(client, settings):
    y = np.where(np.arange(1500) == 2, 1e7, Y)
    both(client, LAYOUTS["three"], "GPUBoostRegressor", {"n_estimators": 2, **settings}, y=y)


def test_a_table_larger_than_the_samples(client):
    X, y = make_rows(1_100_000, 2, 2)
    settings = {"learning_rate": 1, "max_depth": 1, "early_stopping_rounds": 1, "gamma": 3000}
    _, remote = both(
        client,
        [(300_000, 1), (900_000, 0), (1_100_000, 1)],
        "GPUBoostClassifier",
        settings,
        X=X,
        y=y,
    )
    assert sum(traffic["bytes"] for traffic in remote.traffic_) < X.nbytes / 4


def test_prediction_is_lazy_and_the_model_is_ordinary(client, tmp_path):
    layout = LAYOUTS["two, interleaved"]
    local, remote = both(client, layout, "GPUBoostClassifier", {"n_estimators": 2}, y=LABELS)
    with dask.config.set({"dataframe.convert-string": False}):
        partitioned = dd.from_pandas(FRAME, 3)
    for method in ("predict", "predict_proba", "shap_values"):
        lazy = getattr(remote, method)(
            partitioned.map_partitions(lambda part: part[part.index >= 600])
        )
        assert isinstance(lazy, da.Array)
        assert (lazy.compute() == getattr(local, method)(FRAME[600:])).all()
    remote.save_model(tmp_path / "m")
    (tmp_path / "p").write_bytes(pickle.dumps(remote.to_local()))
    program = (
        "import pickle, sys; sys.modules['dask'] = sys.modules['distributed'] = None\n"
        "import gpuboost; print(gpuboost.load_model('m').fingerprint())"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == local.fingerprint()
    assert b"dask" not in (tmp_path / "p").read_bytes()


def test_exposure_and_target_names_are_kept(client):
    frame = dd.from_pandas(FRAME[["count"]].assign(p=Y**2, q=EXPOSURE), 2)
    X, model = frame[["count"]], GPUBoostRegressor(n_estimators=1)
    assert model.fit(X, frame[["p", "q"]])._state.target_names == ("p", "q")
    model.set_params(objective="poisson").fit(X, frame["p"], exposure=frame["q"])
    with pytest.raises(ValueError, match="trained with exposure"):
        model.to_local().score(FRAME, Y**2)


def test_a_target_is_refused_as_a_feature_only_if_every_partition_has_it(client):
    frame = dd.from_pandas(FRAME[["count"]].assign(y=np.arange(1500.0)), 3)
    frame, model = frame[frame["y"] >= 500], GPUBoostRegressor(n_estimators=1)
    with pytest.raises(ValueError, match="Column 'y' is the target"):
        model.fit(frame, frame["y"])
    assert model.fit(frame, frame["y"].clip(upper=1400)).columns_ == ["count", "y"]


def test_ordinary_collections(client):
    frame = dd.from_pandas(FRAME.assign(y=Y, years=EXPOSURE), 4)
    X, settings = frame[list(FRAME.columns)], {"objective": "poisson", "n_estimators": 2}
    remote = GPUBoostRegressor(**settings).fit(X, frame["y"] ** 2, exposure=frame["years"])
    local = gpuboost.GPUBoostRegressor(**settings).fit(FRAME, Y**2, exposure=EXPOSURE)
    expected = local.predict(FRAME, exposure=EXPOSURE)
    assert (remote.predict(X, exposure=frame["years"]).compute() == expected).all()

    rows, y = make_rows(500, 4)
    blocks = da.from_array(rows, (170, 3))
    remote.fit(blocks, da.from_array(y**2, 90), init_model=local.fit(rows, y**2))
    expected = local.set_params(n_estimators=4).fit(rows, y**2).predict(rows)
    assert (remote.predict(blocks).compute() == expected).all()


def test_the_command_line_trains_on_the_cluster(client, tmp_path):
    FRAME.assign(label=LABELS, w=WEIGHTS).to_parquet(tmp_path / "rows.parquet", row_group_size=400)
    command = ["train", str(tmp_path / "rows.parquet"), "--target", "label", "--weight", "w"]
    command += ["--n-estimators", "2", "--subsample", "0.7", "--json", "-o", str(tmp_path / "m")]
    runs = [
        CliRunner().invoke(app, command + extra)
        for extra in ([], ["--scheduler", client.scheduler.address])
    ]
    assert [run.exit_code for run in runs] == [0, 0], runs[1].stderr
    assert json.loads(runs[0].stdout) == json.loads(runs[1].stdout)


def gather_by_dask(values):
    frames = (frame for frame, _ in traceback.walk_stack(None))
    peers = next(f.f_locals["self"] for f in frames if f.f_code is WorkerPeers.combine.__code__)
    return peers.gather(values)


def emulate(own_cards, dask_worker):
    from emulator import emulated_card

    dask_worker.emulation = ExitStack()
    cupy = dask_worker.emulation.enter_context(emulated_card())
    if own_cards:
        cupy.card.uuid = dask_worker.address.encode()
        sys.modules["cupy.cuda.nccl"] = cupy.fake_nccl(gather_by_dask)


@pytest.mark.parametrize("own_cards", [False, True], ids=["through the host", "nccl"])
def test_emulated_cards_on_the_workers(client, emulator, own_cards):
    client.run(emulate, own_cards)
    try:
        settings = {"n_estimators": 1, "max_depth": 3, "subsample": 0.7, "device": "cuda"}
        _, remote = both(
            client, LAYOUTS["three"], "GPUBoostRegressor", settings, y=Y, sample_weight=WEIGHTS
        )
        assert remote.device_ == "cuda:0"
        assert remote.transport_ == ("nccl" if own_cards else "dask")
    finally:
        client.run(lambda dask_worker: dask_worker.emulation.close())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eval_metric": ["logloss", "auc"]}, "AUC.* cannot be distributed"),
        ({"callbacks": [print]}, "callbacks cannot be distributed"),
        ({"max_depth": -1}, "max_depth is -1"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(client, settings, message):
    never = da.from_delayed(dask.delayed(divmod)(1, 0), (4, 2), float)
    with pytest.raises(ValueError, match=message):
        GPUBoostClassifier(**settings).fit(never, never[:, 0])


def test_bad_rows_on_one_worker_name_it(client):
    X, y = (
        spread(client, v, LAYOUTS["three"])
        for v in (FRAME, np.where(np.arange(1500) == 700, np.nan, Y))
    )
    with pytest.raises(ValueError, match=f"{sorted(client.nthreads())[1]}.*y holds nan"):
        GPUBoostRegressor().fit(X, y)


def test_the_workers_stop_when_the_client_dies(client):
    program = f"""
import dask.array, distributed, gpuboost.dask
client = distributed.Client({client.scheduler.address!r})
X = dask.array.random.random((6000, 3), chunks=(500, 3))
gpuboost.dask.GPUBoostRegressor(n_estimators=10**6).fit(X, X[:, 0])
"""

    def wait_for(is_training):
        def has_peers(dask_worker):
            boxes = vars(dask_worker).get("gpuboost_mailboxes", {})
            return any(box.connections for box in boxes.values())

        deadline = time.monotonic() + 120
        while any(client.run(has_peers).values()) != is_training:
            assert time.monotonic() < deadline
            time.sleep(0.1)

    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            wait_for(is_training=True)
        finally:
            process.kill()
    wait_for(is_training=False)


@pytest.mark.parametrize("name", ["SIGSTOP", "SIGKILL"])
def test_a_lost_worker_is_named_and_the_cluster_survives(client, name):
    layout = LAYOUTS["three"]
    X, y = spread(client, FRAME, layout), spread(client, Y, layout)
    GPUBoostRegressor(n_estimators=1).fit(X, y)
    victim, process = sorted(client.run(os.getpid).items())[1]

    def strike():
        while not client.run(lambda dask_worker: dask_worker.gpuboost_mailboxes != {})[victim]:
            time.sleep(0.05)
        time.sleep(1)
        os.kill(process, getattr(signal, name))

    threading.Thread(target=strike).start()
    try:
        with dask.config.set({"gpuboost.timeout": 6}), pytest.raises(WorkerError, match=victim):
            GPUBoostRegressor(n_estimators=10**6).fit(X, y)
    finally:
        if name == "SIGSTOP":
            os.kill(process, signal.SIGCONT)
    both(client, layout, "GPUBoostRegressor", {"n_estimators": 2}, y=Y)


def test_heavy_weights_margins_named_gaps_and_a_custom_loss(client):
    weights = np.append(1e9, WEIGHTS[1:])
    whole = FRAME[["count", "wait"]].assign(p=Y, q=np.where(Y > 7, np.nan, -Y), w=weights)
    settings = {
        "n_estimators": 3,
        "early_stopping_rounds": 3,
        "objective": lambda y, s: (s - y, 1.0),
    }
    models = []
    for kind, frame in (
        (gpuboost.GPUBoostRegressor, whole),
        (GPUBoostRegressor, dd.from_pandas(whole, 3)),
    ):
        X, model = frame[["count", "wait"]], kind(**settings, random_state=np.random.default_rng(0))
        models.append(
            model.fit(X, frame[["p", "q"]], frame["w"], eval_set=[(X, frame[["q", "p"]])])
        )
    assert models[0].fingerprint() == models[1].fingerprint()
    assert models[0].evals_result_ == models[1].evals_result_
    model = GPUBoostRegressor(n_estimators=1, objective="poisson")
    model.fit(
        X, frame["p"] ** 2, exposure=frame["count"].rename("days") + 1, base_margin=frame["p"]
    )
    with pytest.raises(ValueError, match="trained with base_margin"):
        model.raw_scores(X)
    with pytest.raises(ValueError, match="column 'days'"):
        model.predict(X.assign(days=1), base_margin=0)
    expected = model.to_local().predict(whole, base_margin=Y, exposure=2)
    assert (model.predict(X, base_margin=frame["p"], exposure=2).compute() == expected).all()


def test_text_is_read_by_the_rows_of_all_workers(client):
    days = FRAME.index.map(
        lambda row: f"{1 + row % 12:02}/{1 + row % (9 if row < 1480 else 28):02}/2026"
    )
    X = FRAME.assign(day=days)
    local, _ = both(client, LAYOUTS["three"], "GPUBoostRegressor", {"n_estimators": 3}, X=X, y=Y)
    assert [each.form for each in local._state.model.schema.readings.values()] == ["%m/%d/%Y"]


@pytest.mark.parametrize("kind", ["groups", "copies", "last"])
def test_held_out_subjects_and_quantiles_agree_across_workers(client, kind):
    X, _ = make_rows(500, 6, 0)
    who = np.arange(1500) * 7 % 500
    X = FRAME.assign(**{f"x{at}": X[who, at] for at in range(6)})
    settings = {"objective": "quantile", "quantile_alpha": [0.2, 0.8], "validation_fraction": 0.3}
    settings |= {"learning_rate": 1, "early_stopping_rounds": 1, "max_depth": 2}
    settings["holdout"] = "last" if kind == "last" else "auto"
    fields = {"groups": who} if kind == "groups" else {}
    both(client, LAYOUTS["three"], "GPUBoostRegressor", settings, X=X, y=Y[who], **fields)
