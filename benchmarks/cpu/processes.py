"""Time whole processes: a first small fit, and the command line beside a peer's script."""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pyarrow
from pyarrow import csv, parquet

from .. import contestants
from ..workloads import Rows, Workload, make_rows

SMALL_FIT = """
import numpy, {0}
X = numpy.random.default_rng(0).random((1000, 10))
{0}.{1}(n_estimators=100).fit(X, X[:, 0] > X[:, 1]).predict(X)
"""
WORK = Workload(1_000_000, 28, table="frame")
REPEATS = 3
PEERS = "pandas", "xgboost", "bonsai", "lightgbm-quantised"


def seconds(*arguments, **environment):
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - started


def first_fits(folder):
    ours = "-c", SMALL_FIT.format("gpuboost", "GPUBoostClassifier")
    for state in "empty", "full":
        taken = seconds(*ours, GPUBOOST_CACHE_DIR=str(folder / "cache"))
        print(f"Import, fit and predict, with the kernel cache {state}: {taken:.1f} s")
    print(f"XGBoost: {seconds('-c', SMALL_FIT.format('xgboost', 'XGBClassifier')):.1f} s\n")


def peer_script(command, name, path):
    """With the fastest reader and writer; or, for the name "pandas", XGBoost with the usual."""
    is_usual, name = name == "pandas", name.replace("pandas", "xgboost")
    is_text, model_path = path.suffix == ".csv", path.with_name(f"{name}.pickle")
    frame = (
        pd.read_csv(path, engine="c" if is_usual else "pyarrow")
        if is_text
        else pd.read_parquet(path)
    )
    y = frame.pop("y")
    if command == "train":
        model = contestants.BUILDERS[name](WORK, "cpu")
        contestants.fit(name, WORK, model, Rows(frame, y))
        model_path.write_bytes(pickle.dumps(model))
    else:
        chances = pickle.loads(model_path.read_bytes()).predict_proba(frame)
        answers = pyarrow.table([chances.argmax(axis=1), *chances.T], ["prediction", "0", "1"])
        if is_usual and is_text:
            answers.to_pandas().to_csv(path.with_stem("answers"), index=False)
        else:
            (csv.write_csv if is_text else parquet.write_table)(answers, path.with_stem("answers"))


def command_line(folder):
    X, y = make_rows(WORK, WORK.n_rows)
    X.assign(y=y).to_csv(folder / "rows.csv", index=False)
    X.assign(y=y).to_parquet(folder / "rows.parquet")
    peers = [name for name in PEERS if find_spec(name.partition("-")[0])]
    print(f"{WORK}\n\n| Work | Our seconds | {' | '.join(peers)} |\n{'|---' * (2 + len(peers))}|")
    model, settings = folder / "model.gpb", ("--device=cpu", f"--max-depth={WORK.depth}")
    for path in folder / "rows.csv", folder / "rows.parquet":
        for command, *arguments in (
            ("train", path, "--target=y", "-o", model, f"--n-estimators={WORK.rounds}", *settings),
            ("predict", model, path, "--probabilities", "-o", path.with_stem("answers")),
        ):
            scripts = [("-m", __spec__.name, "--peer", command, name, path) for name in peers]
            ours, *others = (
                min(seconds(*each) for _ in range(REPEATS))
                for each in [("-m", "gpuboost", command, *arguments), *scripts]
            )
            cells = " | ".join(f"{other / ours:.1f}x" for other in others)
            print(f"| `{command}`, {path.suffix} | {ours:.1f} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer", nargs=3, metavar=("COMMAND", "NAME", "FILE"), help="run a peer's script"
    )
    if peer := parser.parse_args().peer:
        peer_script(*peer[:2], Path(peer[2]))
        return
    with tempfile.TemporaryDirectory() as folder:
        first_fits(Path(folder))
        command_line(Path(folder))


if __name__ == "__main__":
    main()
