"""Time each kernel of a workload, beside what `count --json` estimated for it."""

import argparse
import json
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from gpuboost.backend import choose_device
from gpuboost.kernels.portable.sampling import shuffle_rows

from .. import contestants
from ..workloads import Workload, predictor
from .tables import rows_on

SHAP_ROWS = 200
STALLING_ROWS = 6000


def stopwatch(device, call):
    """Run `call`, and return a function that gives its seconds once the device has finished."""
    if device.name == "cpu":
        started = time.perf_counter()
        call()
        seconds = time.perf_counter() - started
        return lambda: seconds
    cuda = device.xp.cuda
    start, end = cuda.Event(), cuda.Event()
    start.record()
    call()
    end.record()
    return lambda: end.synchronize() or cuda.get_elapsed_time(start, end) / 1000


@contextmanager
def timed_kernels(device):
    """Launch kernels one by one. Afterwards the counter holds each one's total seconds.

    Each waits behind a slow warp, so that the host's time in launching it is not counted.
    """
    prepare, readings, totals = type(device).prepare, [], Counter()
    shuffle = device.xp.empty(STALLING_ROWS, "int64"), STALLING_ROWS, STALLING_ROWS, None, 0, 0
    stall = device.record(lambda: device.on_one_warp(shuffle_rows, *shuffle))

    def run(calls):
        for name, call in calls:
            stall()
            readings.append((name, stopwatch(device, call)))

    def prepare_singly(self, launches):
        calls = [(launch.kernel.name, prepare(self, [launch])) for launch in launches]
        return lambda: run(calls)

    with mock.patch.object(type(device), "prepare", prepare_singly):
        yield totals
    for name, reading in readings:
        totals[name] += reading()


def copy_bandwidth(device, n_bytes):
    """Bytes read plus bytes written in a second, at best."""
    source, target = device.xp.ones(n_bytes, "uint8"), device.xp.ones(n_bytes, "uint8")
    readings = [stopwatch(device, lambda: device.xp.copyto(target, source)) for _ in range(5)]
    return 2 * n_bytes / min(reading() for reading in readings)


def prepare_stages(work, device):
    """A call for each stage, on the device's arrays, and their model. Each has run once."""
    rows = rows_on(device, work, work.n_rows)
    model = contestants.BUILDERS["gpuboost"](work, device.name)
    calls = {
        "fit": lambda: contestants.fit("gpuboost", work, model, rows),
        "predict": lambda: getattr(model, predictor(work))(rows.X),
        "shap": lambda: model.shap_values(rows.X[:SHAP_ROWS]),
    }
    for call in calls.values():
        call()
    return calls, model


def report(work, device, estimates):
    for stage, call in prepare_stages(work, device)[0].items():
        whole = stopwatch(device, call)()
        with timed_kernels(device) as seconds:
            call()
        guesses = estimates.get(stage, {}).get("kernels", {})
        print(f"\n{stage} of {work}: {1e3 * whole:,.2f} ms. Launched one by one:\n")
        print("| Kernel | Microseconds | Estimated for an H100 | For an L4 |\n|---|---|---|---|")
        for name, spent in seconds.most_common():
            h100, l4 = (guesses.get(name, {}).get(f"{c}_estimate_us", "") for c in ("h100", "l4"))
            print(f"| {name} | {1e6 * spent:,.0f} | {h100} | {l4} |", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", help="such as 10000000x100,rounds=20")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--counts", type=Path, help="a folder of files called WORK.json")
    parser.add_argument("--copy-bytes", type=int, default=1 << 30)
    options = parser.parse_args(arguments)
    with choose_device(options.device, None, 0, None) as device:
        bandwidth = copy_bandwidth(device, options.copy_bytes)
        print(f"Copies on {device.name} run at {bandwidth / 1e9:,.1f} GB/s.")
        for text in options.work:
            path = Path(options.counts or "", f"{text}.json")
            report(
                Workload.parse(text), device, json.loads(path.read_text()) if path.exists() else {}
            )


if __name__ == "__main__":
    main()
