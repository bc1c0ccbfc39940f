"""Time `gpuboost.dask` beside `xgboost.dask` on one local cluster, and measure our traffic."""

import argparse
import resource
import time
from importlib import import_module

import dask.array as da
from distributed import Client, LocalCluster, wait
from sklearn.metrics import log_loss

from ..workloads import N_TEST_ROWS, Workload, make_table


def ours(work, rounds):
    module = import_module("gpuboost.dask")
    return module.GPUBoostClassifier(
        n_estimators=rounds, max_depth=work.depth, subsample=work.subsample
    )


def xgboost(work, rounds):
    settings = {
        "max_depth": work.depth,
        "subsample": work.subsample,
        "learning_rate": 0.1,
        "max_bin": 255,
    }
    return import_module("xgboost.dask").DaskXGBClassifier(n_estimators=rounds, **settings)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def make_part(n_rows, n_columns, seed, which):
    return make_table(n_rows, n_columns, seed=seed)[which]


def table_on(client, n_rows, n_columns):
    """Four partitions on each worker."""
    homes = sorted(client.nthreads()) * 4
    size, arrays = n_rows // len(homes), []
    for which, shape, kind in (0, (size, n_columns), "float32"), (1, (size,), "int64"):
        futures = [
            client.submit(make_part, size, n_columns, 2 + seed, which, workers=[home])
            for seed, home in enumerate(homes)
        ]
        wait(futures)
        arrays.append(da.concatenate([da.from_delayed(future, shape, kind) for future in futures]))
    return arrays


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="?", default="2000000x50", type=Workload.parse)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1, help="of both fits, in turn")
    options = parser.parse_args()
    work = options.work
    X_test, y_test = make_table(N_TEST_ROWS, work.n_columns, seed=1)
    print(f"{work}; {options.workers} workers of one thread\n")
    print(
        "| Library | Seconds | Test loss | Peak MB of a worker, with its rows |\n|---|---|---|---|"
    )
    local = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(options.workers, **local) as cluster, Client(cluster) as client:
        for build in (ours, xgboost) * options.repeats:
            client.restart()
            build(work, 2).fit(*table_on(client, 8000, work.n_columns))
            X, y = table_on(client, work.n_rows, work.n_columns)
            started = time.perf_counter()
            model = build(work, work.rounds).fit(X, y)
            seconds, peak = time.perf_counter() - started, max(client.run(peak_megabytes).values())
            loss = log_loss(y_test, model.predict_proba(da.from_array(X_test)).compute())
            print(
                f"| {type(model).__module__} | {seconds:.1f} | {loss:.4f} | {peak:,.0f} |",
                flush=True,
            )
            if build is ours:
                traffic = model.traffic_[0]
    each = traffic["bytes"] / work.rounds / 1e6, traffic["exchanges"] / work.rounds
    print("\nFor each tree a gpuboost worker sends {:.1f} MB in {:.1f} round trips.".format(*each))


if __name__ == "__main__":
    main()
