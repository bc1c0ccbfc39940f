"""Test loss and fit time at default settings, on a folder of real tables.

The folder holds NAME.parquet files with an `is_test` column, and an index.json that gives each
one's name, task, target, exposure and weight. Its peers.json gives, by table and by a name such as
"xgboost stopped", a peer's test loss and seconds.
"""

import argparse
import json
import time
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics

from gpuboost import GPUBoostClassifier, GPUBoostRegressor

# The peers that a table's loss is set beside: XGBoost and LightGBM, and CatBoost by default.
USUAL_PEERS = "xgboost", "lightgbm", "catboost"
# The default rates, depths and shares were tuned on splits of these tables' training rows.
TUNED_ON = {
    *("adult", "bank_marketing", "mammography", "letter", "yeast", "california_housing"),
    *("fremtpl2_freq", "fremtpl2_sev", "bemtpl97"),
}
POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}
CATBOOST_LOSSES = {
    "regression": "RMSE",
    "poisson": "Poisson",
    "gamma": "Tweedie:variance_power=1.99",
    "tweedie": "Tweedie:variance_power=1.5",
    "binary": "Logloss",
    "multiclass": "MultiClass",
    "multilabel": "MultiLogloss",
}


class Part(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    weight: Any
    exposure: Any

    def take(self, rows):
        return Part(*(None if values is None else values[rows] for values in self))


def load(folder, entry):
    """The training rows and the test rows."""
    frame = pd.read_parquet(folder / f"{entry['name']}.parquet")
    is_test, y = frame.pop("is_test").to_numpy(), frame[entry["target"]].to_numpy()
    extras = [entry[key] and frame.pop(entry[key]).to_numpy() for key in ("weight", "exposure")]
    whole = Part(frame.drop(columns=entry["target"]), y, *extras)
    return whole.take(~is_test), whole.take(is_test)


def estimator_for(task, **settings):
    if task in ("binary", "multiclass", "multilabel"):
        return GPUBoostClassifier(**settings)
    return GPUBoostRegressor(objective=task if task in POWERS else None, **settings)


def loss_on(model, task, part):
    if task == "multilabel":
        return metrics.log_loss(part.y.ravel(), model.predict_proba(part.X).ravel())
    if task in ("binary", "multiclass"):
        return metrics.log_loss(part.y, model.predict_proba(part.X), labels=model.classes_)
    predicted = model.predict(part.X, exposure=part.exposure)
    if task == "regression":
        return metrics.root_mean_squared_error(part.y, predicted)
    options = {"power": POWERS[task], "sample_weight": part.weight}
    return metrics.mean_tweedie_deviance(part.y, predicted, **options)


def timed_fit(model, part):
    started = time.perf_counter()
    model.fit(part.X, part.y, part.weight, exposure=part.exposure)
    return time.perf_counter() - started


def catboost_seconds(task, part):
    X = part.X.astype(dict.fromkeys(part.X.select_dtypes("datetime"), "int64"))
    texts = list(X.select_dtypes("str"))
    y, weight = part.y, part.weight
    if part.exposure is not None:
        y, weight = y / part.exposure, part.exposure
    if task in POWERS:
        y = y / y.mean()  # its log-link losses diverge on large targets
    options = {"loss_function": CATBOOST_LOSSES[task], "verbose": 0, "allow_writing_files": False}
    started = time.perf_counter()
    model = import_module("catboost").CatBoost(options)
    model.fit(X.fillna(dict.fromkeys(texts, "")), y, cat_features=texts, sample_weight=weight)
    return time.perf_counter() - started


def draw(ratios, path):
    """A bar for each table: how far its test loss is from the best peer's."""
    figure = import_module("matplotlib.figure").Figure(figsize=(7, 6.5), layout="constrained")
    axes, names = figure.subplots(), sorted(ratios, key=ratios.get)
    percents = 100 * (np.array([ratios[name] for name in names]) - 1)
    for label, colour, is_tuned in ("Not tuned on", "C0", False), ("Tuned on", "0.7", True):
        places = [at for at, name in enumerate(names) if (name in TUNED_ON) == is_tuned]
        bars = axes.barh(places, percents[places], color=colour, label=label)
        axes.bar_label(bars, fmt="%+.1f", padding=2, fontsize=8)
    axes.set_yticks(range(len(names)), names)
    axes.set_xlabel("Test loss beside the best peer's, in % (left is better)")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.margins(x=0.1, y=0.01)
    axes.legend(loc="upper left")
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="default: every table")
    parser.add_argument("--catboost", action="store_true", help="time CatBoost's defaults too")
    parser.add_argument("--picture", type=Path, help="draw the ratios to this file")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Table | Rounds | Test loss | Over the best peer | Seconds | CatBoost |")
    print("|---|---|---|---|---|---|")
    peers, ratios = json.loads((options.folder / "peers.json").read_text()), {}
    untuned = defaultdict(list)  # our loss over each peer's
    for entry in json.loads((options.folder / "index.json").read_text()):
        name, task = entry["name"], entry["task"]
        if options.names and name not in options.names:
            continue
        training, test = load(options.folder, entry)
        model = estimator_for(task, random_state=options.seed)
        timed_fit(model, training.take(np.arange(len(training.y)) < 500))  # loads the kernels
        seconds, loss = timed_fit(model, training), loss_on(model, task, test)
        theirs = [found[0] for peer, found in peers[name].items() if peer.startswith(USUAL_PEERS)]
        ratios[name] = loss / min(theirs)
        if name not in TUNED_ON:
            for peer, (found, _) in (peers[name] | {"the best": (min(theirs), None)}).items():
                untuned[peer].append(loss / found)
        slow = task == "multiclass" and len(training.y) > 100_000
        cells = [
            name,
            f"{model.n_estimators_:,}",
            f"{loss:.5g}",
            f"{ratios[name]:.3f}",
            f"{seconds:.1f}",
            f"{catboost_seconds(task, training):.1f}" if options.catboost and not slow else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print("\n| Peer | Tables not tuned on | Our loss over its | We are lower on |")
    print("|---|---|---|---|")
    for peer, each in untuned.items():
        wins = sum(ratio < 1 for ratio in each)
        print(f"| {peer} | {len(each)} | {np.exp(np.log(each).mean()):.3f} | {wins} |")
    if options.picture:
        draw(ratios, options.picture)


if __name__ == "__main__":
    main()
