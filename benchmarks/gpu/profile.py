"""Time each kernel of a fit, and set the bytes that it must move against the copy bandwidth."""

import argparse
import time
from collections import Counter
from contextlib import contextmanager
from unittest import mock

from gpuboost import GPUBoostRegressor
from gpuboost.backend import choose_device

from .workloads import Workload, make_table

SECTOR = 32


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
    """Launch kernels one by one. Afterwards the counter holds each one's total seconds."""
    prepare, readings, totals = type(device).prepare, [], Counter()

    def prepare_singly(self, launches):
        calls = [(launch.kernel.name, prepare(self, [launch])) for launch in launches]
        return lambda: readings.extend((name, stopwatch(self, call)) for name, call in calls)

    with mock.patch.object(type(device), "prepare", prepare_singly):
        yield totals
    for name, reading in readings:
        totals[name] += reading()


def copy_bandwidth(device, n_bytes):
    """Bytes read plus bytes written in a second, at best."""
    source, target = device.xp.ones(n_bytes, "uint8"), device.xp.ones(n_bytes, "uint8")
    readings = [stopwatch(device, lambda: device.xp.copyto(target, source)) for _ in range(5)]
    return 2 * n_bytes / min(reading() for reading in readings)


def count_bytes(model, work):
    """What each CUDA kernel must read and write for this model's trees, if no byte moves twice.

    With squared error and no weights, a node's cover is its number of sampled rows.
    """
    nodes = model.trees_to_dataframe()
    cover = nodes["cover"].to_numpy()
    parents = nodes[(nodes["left"] >= 0) & (nodes["depth"] < work.depth - 1)]
    left = (parents.index - parents["node"] + parents["left"]).to_numpy()
    sampled, everyone = cover[nodes["depth"] == 0].sum(), work.n_rows * work.rounds
    summed = sampled + cover[[left, left + 1]].min(axis=0).sum()
    stride = -(-work.n_columns // SECTOR) * SECTOR
    listed, slot = 4 * (work.subsample < 1), 256 * 16 * work.n_columns
    # A column-major copy has a sector to every 32 rows, of which a node holds one in 2^depth.
    bin_bytes = SECTOR
    if work.n_columns <= SECTOR:
        bin_bytes = (2.0 ** parents["depth"] / work.subsample).clip(upper=SECTOR)
    return {
        "assign_bins": 5 * work.n_rows * work.n_columns,
        "compute_gradients": 32 * everyone,
        "weigh_gradients": 16 * everyone,
        "round_gradients": (24 + listed) * sampled,
        "build_histograms": (stride + 8) * summed + slot * (work.rounds + len(parents)),
        "search_splits": slot * (work.rounds + 3 * len(parents)),
        "partition": ((16 + bin_bytes) * parents["cover"]).sum(),
        "find_leaves": (min(stride, SECTOR * work.depth) + 4) * everyone,
        "sum_groups": (20 + listed) * sampled,
        "add_leaf_values": 20 * everyone,
    }


def prepared_fit(work, device):
    """A fit from device arrays, with its kernels loaded, and the model that it fits."""
    X, y = map(device.put, make_table(work.n_rows, work.n_columns))
    model = GPUBoostRegressor(
        n_estimators=1, max_depth=work.depth, subsample=work.subsample, device=device.name
    )
    model.fit(X, y).set_params(n_estimators=work.rounds)
    return (lambda: model.fit(X, y)), model


def report(work, device_name, copy_bytes=1 << 30):
    with choose_device(device_name, None, 0, None) as device:
        bandwidth = copy_bandwidth(device, copy_bytes)
        fit, model = prepared_fit(work, device)
        whole = stopwatch(device, fit)()
        with timed_kernels(device) as seconds:
            fit()
    moved, per_tree = count_bytes(model, work), 1000 / work.rounds
    print(f"\n{work}; on {device.name}; copies run at {bandwidth / 1e9:,.1f} GB/s")
    print(f"The whole fit takes {whole * per_tree:.3f} ms a tree. Launched one by one:\n")
    print("| Kernel | ms a tree | MB a tree | Share of copy speed |\n|---|---|---|---|")
    for name, spent in seconds.most_common():
        traffic = " | "
        if name in moved:
            share = moved[name] / spent / bandwidth
            traffic = f"{moved[name] / work.rounds / 1e6:,.1f} | {share:.0%}"
        print(f"| {name} | {spent * per_tree:.3f} | {traffic} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", help="such as 10000000x100,rounds=20")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    for text in options.work:
        report(Workload.parse(text), options.device)


if __name__ == "__main__":
    main()
