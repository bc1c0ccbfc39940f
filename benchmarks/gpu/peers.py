"""Time whole fits on a card beside XGBoost, bonsai and Falcata, from host and device arrays."""

import argparse
import time
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from gpuboost.arrays import to_host
from gpuboost.backend import open_gpu

from .. import contestants
from ..workloads import N_TEST_ROWS, RATE, Rows, Workload, loss_of
from .tables import rows_on

WORKS = (
    "200000x30,depth=6",
    "500000x54,n_classes=7",
    "11000000x28",
    "10000000x100",
    "400000x2000",
    "10000000x100,subsample=0.5",
)
WARM_UP_ROWS = 20_000
MOST_CALLS, ENOUGH_SECONDS = 3, 2


def _estimator(name, work, rows):
    return contestants.BUILDERS[name](work, "cuda").fit(*rows).predict_proba


def bonsai_settings(work):
    settings = {
        "booster.n_iters": work.rounds,
        "booster.learning_rate": RATE,
        "dispatch.grower_name": "cuda_depthwise",
        "dispatch.objective_name": "softmax" if work.n_classes > 2 else "logloss",
        "dispatch.sampler_name": "bernoulli" if work.subsample < 1 else "all_rows",
        "sampler.subsample": work.subsample,
        "tree.max_depth": work.depth,
        "tree.max_leaves": 2**work.depth,
        "tree.min_data_in_leaf": 1,
    }
    return settings | ({"objective.n_classes": work.n_classes} if work.n_classes > 2 else {})


def _bonsai(work, rows):
    """Its estimators, and Falcata's, would take a table on a card back to the host."""
    model = import_module("bonsai").train(bonsai_settings(work), rows.X, rows.y.astype("float32"))
    return model.predict_proba


def _falcata(mode, work, rows):
    falcata = import_module("falcata")
    settings = {
        "objective": "multiclass" if work.n_classes > 2 else "binary",
        "num_class": work.n_classes if work.n_classes > 2 else 1,
        "learning_rate": RATE,
        "max_depth": work.depth,
        "num_leaves": 2**work.depth,
        "bagging_fraction": work.subsample,
        "bagging_freq": int(work.subsample < 1),
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1,
        "lambda_l2": 1,
        "device_type": "cuda",
        "quant_mode": mode,
        "cuda_precision": "fp32",
        "verbose": -1,
    }
    table = falcata.Dataset(rows.X, to_host(rows.y), params=settings)
    return falcata.train(settings, table, work.rounds).predict


# Each fits a model, and returns the function that gives its probabilities.
FITS = {
    "gpuboost": partial(_estimator, "gpuboost"),
    "xgboost": partial(_estimator, "xgboost"),
    "bonsai": _bonsai,
    "falcata-fixedpoint": partial(_falcata, "fixedpoint"),
    "falcata-stochastic": partial(_falcata, "stochastic"),
}


def best_time(call, device):
    """The seconds of the fastest of a few calls, and what the last one returned."""
    times = []
    while len(times) < MOST_CALLS and sum(times) < ENOUGH_SECONDS:
        result = None  # its memory is free for the next call
        device.wait_for_all_streams()
        started = time.perf_counter()
        result = call()
        device.wait_for_all_streams()
        times.append(time.perf_counter() - started)
    return min(times), result


def _best_fit(name, work, rows, device):
    FITS[name](work._replace(rounds=2), Rows(*(part[:WARM_UP_ROWS] for part in rows)))
    return best_time(partial(FITS[name], work, rows), device)


def compare(work, names, sources, device):
    rows = rows_on(device, work, work.n_rows)
    X_test, y_test = map(to_host, rows_on(device, work, min(N_TEST_ROWS, work.n_rows), 1))
    print(f"\n{work}\n\n| From | Library | Seconds | Time over ours | Test loss |")
    print("|---|---|---|---|---|")
    for source in sources:
        given, seconds = rows if source == "device" else Rows(*map(to_host, rows)), {}
        for name in ["gpuboost", *names]:
            try:
                seconds[name], predict = _best_fit(name, work, given, device)
            except Exception as error:
                if name == "gpuboost":
                    raise
                print(f"| {source} | {name} | failed: {str(error)[:200]!r} | | |", flush=True)
                continue
            loss = loss_of(work, y_test, np.asarray(predict(X_test), float))
            ratio = seconds[name] / seconds["gpuboost"]
            cells = f"{seconds[name]:.3g} | {ratio:.2f} | {loss:.4f}"
            print(f"| {source} | {name} | {cells} |", flush=True)


def main(arguments=None):
    peers = [name for name in FITS if name != "gpuboost" and find_spec(name.partition("-")[0])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=WORKS, help="such as 500000x54,n_classes=7")
    parser.add_argument("--only", nargs="*", choices=peers, default=peers)
    parser.add_argument("--sources", nargs="+", default=["device", "host"])
    options = parser.parse_args(arguments)
    with open_gpu(0) as device:
        for text in options.work:
            compare(Workload.parse(text), options.only, options.sources, device)


if __name__ == "__main__":
    main()
