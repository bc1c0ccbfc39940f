"""Time prediction and SHAP beside XGBoost, which is given the same trees by export."""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

from gpuboost import GPUBoostClassifier

from ..workloads import make_table


def best_time(call):
    call()
    once = timeit.timeit(call, number=1)
    number = max(int(0.05 / timeit.timeit(call, number=1)), 1) if once < 0.5 else 1
    return min(timeit.repeat(call, number=number, repeat=5 if once < 0.5 else 1)) / number


def report(title, ours, theirs):
    seconds = best_time(ours)
    print(f"| {title} | {1000 * seconds:,.3g} | {best_time(theirs) / seconds:.1f} |", flush=True)


def same_trees(X, y, n_trees, depth, device):
    model = GPUBoostClassifier(n_estimators=n_trees, max_depth=depth, device=device).fit(X, y)
    peer = xgboost.XGBClassifier(enable_categorical=True)
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder, "model.json"), format="xgboost")
        peer.load_model(Path(folder, "model.json"))
    return model, peer.set_params(device=device)


def their_shap(peer, rows):
    return peer.get_booster().predict(xgboost.DMatrix(rows), pred_contribs=True)


def main():
    (X, y), (rows, _) = make_table(100_000, 28), make_table(1_000_000, 28, seed=1)
    print("| Work | Our ms | XGBoost's time over ours |\n|---|---|---|")
    for n_trees, depth in (100, 6), (100, 10), (1000, 6), (1000, 10):
        model, peer = same_trees(X, y, n_trees, depth, "cpu")
        trees = f"{n_trees:,} trees of depth {depth}"
        for size in (1, 30, 1000, 1_000_000):
            calls = (partial(each.predict_proba, rows[:size]) for each in (model, peer))
            report(f"{trees}, {size:,} rows", *calls)
        part = rows[: 400_000 // n_trees]
        report(
            f"{trees}, SHAP of {len(part):,} rows",
            partial(model.shap_values, part),
            partial(their_shap, peer, part),
        )

    frame = pd.DataFrame(X[:, :14]).add_prefix("x")
    for name in frame.columns[:5]:
        frame[name] = pd.Categorical(
            np.char.add("level ", (4 * frame[name]).astype(int).astype(str).to_numpy(str))
        )
    models = same_trees(frame, y, 100, 6, "cpu")
    report(
        "100 trees, one-row frame of 14 columns, 5 categories",
        *(partial(m.predict_proba, frame[:1]) for m in models),
    )


if __name__ == "__main__":
    main()
