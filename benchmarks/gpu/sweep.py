"""Time other values of `Tuning`, one at a time, and the size at which a GPU passes the CPU."""

import argparse
from unittest import mock

from gpuboost import GPUBoostClassifier
from gpuboost.backend import open_gpu
from gpuboost.kernels.cuda import launcher

from ..workloads import Workload, make_table
from .profile import prepare_stages, stopwatch

REPEATS = 3


def _changes(tuning, work):
    """The stage that each bears on, a field, and its other values."""
    yield "fit", "items_wanted", [max(tuning.items_wanted * n // 2, 1) for n in (1, 4, 8)]
    yield "fit", "shortest_run", [tuning.shortest_run * n // 4 for n in (1, 2, 8, 16)]
    yield "fit", "narrow_rows", [-1]
    yield "fit", "keeps_gradients", [not tuning.keeps_gradients]
    yield (
        "fit",
        "widest_column_copy",
        [0 if work.n_columns <= tuning.widest_column_copy else 1 << 30],
    )
    yield "fit", "block_cells", [tuning.block_cells // 4, tuning.block_cells * 4]
    yield "fit", "list_size", [tuning.list_size // 4, tuning.list_size * 4] * (work.subsample < 1)
    yield "fit", "side_by_side_bytes", [0] * (work.n_classes > 2)
    yield "fit", "looks_ahead", [False] * (work.leaves > 0)
    yield "shap", "shap_warps", [tuning.shap_warps // 4, tuning.shap_warps * 4]


def _best(device, call):
    return min(stopwatch(device, call)() for _ in range(REPEATS))


def sweep(work, device):
    calls, model = prepare_stages(work, device)
    expected, usual = model.fingerprint(), {s: _best(device, calls[s]) for s in ("fit", "shap")}
    print(f"\n{work}: the fit takes {1e3 * usual['fit']:,.1f} ms\n")
    print("| Stage | Field | Usual | Tried | Time over the usual |\n|---|---|---|---|---|")
    for stage, field, values in _changes(device.tuning, work):
        for value in values:
            tried = device.tuning._replace(**{field: value})
            with mock.patch.object(launcher, "tuning_for", return_value=tried):
                ratio = _best(device, calls[stage]) / usual[stage]
            if model.fingerprint() != expected:
                raise RuntimeError(f"{field}={value} built another model.")
            before = getattr(device.tuning, field)
            print(f"| {stage} | {field} | {before} | {value} | {ratio:.2f} |", flush=True)


def compare_devices(row_counts, n_rounds, device):
    print("\n| Cells, on the host | GPU's time over the CPU's |\n|---|---|")
    for n_rows in row_counts:
        rows = make_table(n_rows, 20)
        models = (GPUBoostClassifier(n_estimators=n_rounds, device=d) for d in (device.name, "cpu"))
        on_card, on_host = (_best(device, lambda m=m, rows=rows: m.fit(*rows)) for m in models)
        print(f"| {20 * n_rows:,} | {on_card / on_host:.2f} |", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", help="such as 2000000x28,rounds=20")
    parser.add_argument("--rows", type=int, nargs="*", default=[1000, 10_000, 100_000])
    options = parser.parse_args(arguments)
    works = list(map(Workload.parse, options.work))
    with open_gpu(0) as device:
        compare_devices(options.rows, works[0].rounds, device)
        for work in works:
            sweep(work, device)


if __name__ == "__main__":
    main()
