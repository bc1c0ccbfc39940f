"""Every kind of fit on the CPU, beside the fastest peer at the same settings."""

import argparse
import json
from math import inf
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
import pandas as pd

from .. import contestants
from ..measure import isolated
from ..quality import defaults
from ..workloads import Rows, Workload, loss_of, make_tables, predictor
from .fit import compare, warm_up

SUITE = {
    "Tall": "2000000x20,rounds=50",
    "Wide": "100000x2000,rounds=10",
    "Deep": "300000x40,depth=14,rounds=30",
    "Leaf-wise": "500000x40,leaves=255,rounds=50",
    "Few-valued": "500000x80,table=few-valued,rounds=50",
    "Categories": "500000x20,table=categories,rounds=50",
    "Sparse": "200000x5000,table=sparse,rounds=50",
    "26 classes": "100000x16,n_classes=26,depth=6,rounds=20",
    "Ranking": "300000x50,task=ranking,rounds=50",
    "Quantile": "500000x30,task=quantile,rounds=50",
}
FEATURES = {
    "Squared error": "task=squared",
    "Absolute error": "task=absolute",
    "Huber": "task=huber",
    "Poisson": "task=poisson",
    "Gamma": "task=gamma",
    "Tweedie": "task=tweedie",
    "Custom loss": "task=custom",
    "5 outputs": "task=outputs,n_classes=5,rounds=20",
    "5 labels": "task=labels,n_classes=5,rounds=20",
    "Vector leaves": "task=outputs,n_classes=5,option=vector-leaves",
    "Frame": "table=frame",
    "Missing values": "table=missing",
    "Weights": "option=weights",
    "Monotone": "option=monotone",
    "Interactions": "option=interactions",
    "Validation": "option=validation",
    "Validation by AUC": "option=auc",
    "Columns by tree": "option=tree-columns",
    "Columns by node": "option=node-columns",
    "Sampling by gradient": "option=by-gradient",
    "Forest": "option=forest,subsample=0.6,rounds=6",
}
FEATURE_SHAPE = "300000x30,depth=6,rounds=60"
# Where a peer's test loss is lower by more than this share, we add rounds until we match it.
EQUAL_LOSS = 0.01
MOST_ROUNDS = 6  # times the peer's
HEADINGS = (
    *("Work", "Shape", "Our seconds", "Fastest peer", "Its time over ours"),
    *("Our loss over the lowest", "At equal loss"),
)


def real_tables(folder):
    """The classification tables, with text as categories and times as numbers for everyone."""
    for entry in json.loads((folder / "index.json").read_text()):
        if entry["task"] in ("binary", "multiclass"):
            training, test = defaults.load(folder, entry)
            X, size = pd.concat([training.X, test.X]), len(training.y)
            X = X.astype(dict.fromkeys(X.select_dtypes("datetime"), "int64"))
            X = X.astype(dict.fromkeys(texts := X.select_dtypes("str"), "category"))
            classes, y = np.unique(np.concatenate([training.y, test.y]), return_inverse=True)
            table = "categories" if texts.shape[1] else "frame"
            work = Workload(size, X.shape[1], len(classes), depth=6, table=table)
            yield entry["name"], work, (Rows(X[:size], y[:size]), Rows(X[size:], y[size:]))


def varied(work, rng):
    """Up to a third more or fewer rows and columns, so that no shape can be tuned for."""
    n_rows, n_columns = (np.array(work[:2]) * rng.uniform(2 / 3, 4 / 3, 2)).astype(int).tolist()
    return work._replace(n_rows=n_rows - n_rows % 1000, n_columns=n_columns)


def made_up(options):
    features = {title: f"{FEATURE_SHAPE},{text}" for title, text in FEATURES.items()}
    texts = {text: text for text in options.work} or (features if options.features else SUITE)
    rng = np.random.default_rng(options.vary)
    for title, text in texts.items():
        work = Workload.parse((SUITE | features).get(text, text))
        yield title, work if options.vary is None else varied(work, rng), None


def our_progress(work, tables):
    """Seconds and test loss, were the fit to end with each round."""
    (rows, test_rows), times = tables or make_tables(work), []
    warm_up("gpuboost", work, "cpu", rows)
    model = contestants.BUILDERS["gpuboost"](work, "cpu")
    model.set_params(callbacks=[lambda _: times.append(perf_counter())])
    started = perf_counter()
    contestants.fit("gpuboost", work, model, rows)
    seconds = np.array(times) - started + (perf_counter() - times[-1])
    stages = getattr(model, f"staged_{predictor(work)}")(test_rows.X)
    return seconds, np.array([loss_of(work, test_rows.y, stage) for stage in stages])


def at_equal_loss(work, tables, ours, peers):
    """For each peer, the seconds that we need for its loss: infinite if no more rounds reach it.

    A lower loss than the peer's earns no fewer rounds.
    """
    needed = dict.fromkeys(peers, ours.seconds)
    better = {n: p.loss for n, p in peers.items() if ours.loss / p.loss - 1 > EQUAL_LOSS}
    if better:
        longer = work._replace(rounds=work.rounds * MOST_ROUNDS)
        seconds, losses = (each[work.rounds :] for each in isolated(our_progress, longer, tables))
        needed |= {name: seconds[losses <= loss].min(initial=inf) for name, loss in better.items()}
    return needed


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "work", nargs="*", help="a title, or as for benchmarks.cpu.fit; default: all"
    )
    parser.add_argument("--features", action="store_true", help="losses and options, instead")
    parser.add_argument("--vary", type=int, metavar="SEED", help="draw other shapes")
    parser.add_argument("--only", nargs="+", choices=contestants.BUILDERS, help="the peers to run")
    parser.add_argument(
        "--real", type=Path, help="a folder as for benchmarks.quality.defaults, instead"
    )
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args(arguments)
    names, lines = options.only or contestants.installed("cpu"), []
    for title, work, tables in real_tables(options.real) if options.real else made_up(options):
        peers = compare(work, names, "cpu", repeats=options.repeats, tables=tables)
        ours = peers.pop("gpuboost")
        needed = at_equal_loss(work, tables, ours, peers)
        matched = min(peers[name].seconds / seconds for name, seconds in needed.items())
        ratio, name = min((peer.seconds / ours.seconds, name) for name, peer in peers.items())
        excess = ours.loss / min(peer.loss for peer in peers.values())
        cells = f"{work.n_rows:,} x {work.n_columns:,} | {ours.seconds:.3g} | {name} | {ratio:.1f}"
        last = f"{matched:.1f}" if matched else "Never"
        lines.append((ratio, matched, f"| {title} | {cells} | {excess:.3f} | {last} |"))
    print(f"\n| {' | '.join(HEADINGS)} |", "|---" * len(HEADINGS) + "|", sep="\n")
    print(*(line for *_, line in sorted(lines)), sep="\n")
    print(f"\nGeometric mean: {geometric_mean(ratio for ratio, *_ in lines):.2f}")
    if reached := [matched for _, matched, _ in lines if matched]:
        print(f"At equal loss, on the {len(reached)} that reach it: {geometric_mean(reached):.2f}")


if __name__ == "__main__":
    main()
