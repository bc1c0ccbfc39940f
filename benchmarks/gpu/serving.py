"""Time prediction and SHAP on a card. XGBoost is given our trees, and bonsai grows its own."""

import argparse
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from gpuboost.backend import open_gpu

from ..cpu.predict import same_trees, their_shap
from ..workloads import Workload
from .peers import best_time, bonsai_settings
from .tables import rows_on

WORKS = "1000000x28,rounds=500,depth=6", "1000000x100,rounds=500,depth=8"


def _bonsai(work, rows):
    """It reads rows on a card only as a dataset that is binned like its training rows."""
    bonsai, labels = import_module("bonsai"), rows.y.astype("float32")
    training = bonsai.Dataset(rows.X, labels)
    model = bonsai.train(bonsai_settings(work), training)

    def answer(method, X):
        return method(bonsai.Dataset(X, labels[: len(X)], reference=training))

    return partial(answer, model.predict_proba), partial(answer, model.pred_contribs)


def compare(work, device):
    rows = rows_on(device, work, work.n_rows)
    model, twin = same_trees(*rows, work.rounds, work.depth, "cuda")
    calls = {
        "gpuboost": (model.predict_proba, model.shap_values),
        "xgboost": (twin.get_booster().inplace_predict, partial(their_shap, twin)),
    }
    if find_spec("bonsai"):
        calls["bonsai"] = _bonsai(work, rows)
    print(f"\n{work}\n\n| Work | Library | Milliseconds | Time over ours |\n|---|---|---|---|")
    for at, (title, shares) in enumerate([("Predicting", (1, 1000)), ("SHAP of", (10, 1000))]):
        for X in (rows.X[: work.n_rows // share] for share in shares):
            seconds = {}
            for name, own in calls.items():
                own[at](X[:100])
                seconds[name], _ = best_time(partial(own[at], X), device)
                cells = f"{1e3 * seconds[name]:,.2f} | {seconds[name] / seconds['gpuboost']:.2f}"
                print(f"| {title} {len(X):,} rows | {name} | {cells} |", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=WORKS)
    with open_gpu(0) as device:
        for text in parser.parse_args(arguments).work:
            compare(Workload.parse(text), device)


if __name__ == "__main__":
    main()
