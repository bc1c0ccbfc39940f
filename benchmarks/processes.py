"""Time whole processes: a first small fit, and the command line beside a peer's script."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from . import contestants
from .workloads import Rows, Workload, make_rows

SMALL_FIT = """
import numpy, {0}
X = numpy.random.default_rng(0).random((1000, 10))
{0}.{1}(n_estimators=100).fit(X, X[:, 0] > X[:, 1]).predict(X)
"""
WORK = Workload(1_000_000, 28, table="frame")
PEERS = "xgboost", "bonsai", "lightgbm-quantised"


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


def peer_script(name, path):
    """As a user would write it, with pandas' fastest reader."""
    is_text = path.suffix == ".csv"
    frame = pd.read_csv(path, engine="pyarrow") if is_text else pd.read_parquet(path)
    y = frame.pop("y")
    contestants.fit(name, WORK, contestants.BUILDERS[name](WORK, "cpu"), Rows(frame, y))


def command_line(folder):
    X, y = make_rows(WORK, WORK.n_rows)
    X.assign(y=y).to_csv(folder / "rows.csv", index=False)
    X.assign(y=y).to_parquet(folder / "rows.parquet")
    peers = [name for name in PEERS if find_spec(name.partition("-")[0])]
    print(f"{WORK}\n\n| File | Our seconds | {' | '.join(peers)} |\n{'|---' * (2 + len(peers))}|")
    for path in folder / "rows.csv", folder / "rows.parquet":
        train = "-m", "gpuboost", "train", path, "--target=y", "-o", folder / "model.gpb"
        settings = "--device=cpu", f"--max-depth={WORK.depth}"
        seconds(*train, *settings, "--n-estimators=1")
        ours = seconds(*train, *settings, f"--n-estimators={WORK.rounds}")
        ratios = [seconds("-m", __spec__.name, "--peer", name, path) / ours for name in peers]
        cells = " | ".join(f"{ratio:.1f}x" for ratio in ratios)
        print(f"| {path.suffix} | {ours:.1f} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", nargs=2, metavar=("NAME", "FILE"), help="run a peer's script")
    if peer := parser.parse_args().peer:
        peer_script(peer[0], Path(peer[1]))
        return
    with tempfile.TemporaryDirectory() as folder:
        first_fits(Path(folder))
        command_line(Path(folder))


if __name__ == "__main__":
    main()
