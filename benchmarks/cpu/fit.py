"""Time gpuboost beside every installed peer, from raw array to fitted model."""

import argparse
import pickle
import tempfile
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from gpuboost.backend import SMALLEST_GPU_TABLE, choose_device

from .. import contestants
from ..measure import isolated, time_and_memory
from ..workloads import Rows, Workload, loss_of, make_tables, predictor

DEFAULT_WORK = "1000000x28", "1000000x28,subsample=0.5", "500000x100", "500000x100,subsample=0.5"
WARM_UP_ROWS = 2000


class Result(NamedTuple):
    version: str
    seconds: float
    peak: int
    loss: float


def warm_up(name, work, device, rows):
    """A small fit, which loads and compiles the library."""
    model = contestants.BUILDERS[name](work._replace(rounds=2), device)
    contestants.fit(name, work, model, Rows(*(part[:WARM_UP_ROWS] for part in rows)))


def run_one(name, work, device, path, repeats):
    """The best of several fits."""
    model = contestants.BUILDERS[name](work, device)
    with open(path, "rb") as file:
        rows, test_rows = pickle.load(file)
    warm_up(name, work, device, rows)
    fits = [
        time_and_memory(lambda: contestants.fit(name, work, model, rows), device)
        for _ in range(repeats)
    ]
    version = getattr(import_module(name.partition("-")[0]), "__version__", "")
    loss = loss_of(work, test_rows.y, getattr(model, predictor(work))(test_rows.X))
    return Result(version, min(fits)[0], fits[0][1], loss)


def compare(work, names, device, repeats=1, tables=None):
    """Print a table, and return the results of the libraries that finished.

    `tables` are the training and test rows, by default made up.
    """
    print(f"\n{work}; on {device}\n")
    print("| Library | Seconds | Time over ours | Test loss | Peak MB |\n|---|---|---|---|---|")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows")
        with open(path, "wb") as file:
            pickle.dump(tables or make_tables(work), file, 5)
        for name in ["gpuboost", *(name for name in names if name != "gpuboost")]:
            try:
                results[name] = isolated(run_one, name, work, device, path, repeats)
            except Exception as error:
                if not results:
                    raise
                print(f"| {name} | failed: {str(error).strip().splitlines()[0][:70]} | | | |")
                continue
            version, seconds, peak, loss = results[name]
            ratio = seconds / results["gpuboost"].seconds
            cells = f"{seconds:.3g} | {ratio:.2f} | {loss:.4f} | {peak / 1e6:,.0f}"
            print(f"| {name} {version} | {cells} |", flush=True)
    return results


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help="such as 500000x54,n_classes=7,depth=6,rounds=50")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: a GPU if there is one")
    parser.add_argument("--only", nargs="*", choices=contestants.BUILDERS, help="the peers to run")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args(arguments)
    device = options.device or choose_device("auto", 1, SMALLEST_GPU_TABLE, None).name[:4]
    names = contestants.installed(device) if options.only is None else options.only
    for text in options.work or DEFAULT_WORK:
        compare(Workload.parse(text), names, device, options.repeats)


if __name__ == "__main__":
    main()
