"""Time gpuboost beside every installed peer, from raw array to fitted model."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss

from gpuboost.backend import SMALLEST_GPU_TABLE, choose_device

from . import contestants
from .measure import isolated, time_and_memory
from .workloads import N_TEST_ROWS, Workload, make_table

DEFAULT_WORK = {
    "cpu": ["1000000x28", "1000000x28,subsample=0.5", "500000x100", "500000x100,subsample=0.5"],
    "cuda": [
        "10000000x100",
        "10000000x100,subsample=0.5",
        "11000000x28",
        "200000x30,depth=6",
        "400000x2000",
        "500000x54,n_classes=7",
    ],
}
WARM_UP_ROWS = 2000


def run_one(name, work, device, from_device, folder, repeats):
    """The best of several fits, after a small one that loads and compiles the library."""
    X, y, X_test, y_test = (np.load(Path(folder, f"{part}.npy")) for part in range(4))
    if from_device:
        X, y = map(import_module("cupy").asarray, (X, y))
    build = contestants.BUILDERS[name]
    build(work._replace(rounds=2), device).fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    model = build(work, device)
    seconds, peaks = zip(
        *[time_and_memory(lambda: model.fit(X, y), device) for _ in range(repeats)], strict=True
    )
    version = getattr(import_module(name.partition("-")[0]), "__version__", "")
    return version, min(seconds), peaks[0], log_loss(y_test, model.predict_proba(X_test))


def compare(work, names, device, from_device, repeats):
    print(f"\n{work}; on {device}, from {'device' if from_device else 'host'} arrays\n")
    print("| Library | Seconds | Time over ours | Test loss | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        shape = work.n_columns, work.n_classes
        parts = *make_table(work.n_rows, *shape), *make_table(N_TEST_ROWS, *shape, seed=1)
        for part, values in enumerate(parts):
            np.save(Path(folder, f"{part}.npy"), values)
        del parts
        ours = None
        for name in ["gpuboost", *(name for name in names if name != "gpuboost")]:
            try:
                result = isolated(run_one, name, work, device, from_device, folder, repeats)
            except Exception as error:
                if ours is None:
                    raise
                print(f"| {name} | failed: {str(error).strip().splitlines()[0][:70]} | | | |")
                continue
            version, seconds, peak, loss = result
            ours = ours or seconds
            cells = f"{seconds:.2f} | {seconds / ours:.2f} | {loss:.4f} | {peak / 1e6:,.0f}"
            print(f"| {name} {version} | {cells} |", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help="such as 500000x54,n_classes=7,depth=6,rounds=50")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: a GPU if there is one")
    parser.add_argument("--from-device", action="store_true", help="pass CuPy arrays")
    parser.add_argument("--only", nargs="*", choices=contestants.BUILDERS, help="the peers to run")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args(arguments)
    device = options.device or choose_device("auto", 1, SMALLEST_GPU_TABLE, None).name[:4]
    names = contestants.installed(device) if options.only is None else options.only
    for text in options.work or DEFAULT_WORK[device]:
        compare(Workload.parse(text), names, device, options.from_device, options.repeats)


if __name__ == "__main__":
    main()
