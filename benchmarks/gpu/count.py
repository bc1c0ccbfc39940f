"""Run a workload's compiled CUDA kernels with no card, and count what they ask of one."""

import argparse
import json
import sys
from unittest import mock

import pandas as pd

from emulator import emulated_card
from emulator.ptx.cards import CARDS
from gpuboost import GPUBoostClassifier, GPUBoostRegressor
from gpuboost.inference import scoring

from .. import contestants
from ..workloads import Workload, make_rows, predictor
from .estimate import RATES, estimate
from .profile import SHAP_ROWS

STAGES = ("fit", "predict", "shap")


def parse(text):
    return Workload.parse(text if "rounds=" in text else f"{text},rounds=2")


def fit(work, rows, device):
    """The option `default` leaves every parameter alone, and stops after `rounds`."""
    if work.option != "default":
        model = contestants.BUILDERS["gpuboost"](work, device)
        return contestants.fit("gpuboost", work, model, rows)
    kind = GPUBoostClassifier if work.task == "classes" else GPUBoostRegressor
    return kind(device=device, callbacks=[lambda done: done.index + 1 >= work.rounds]).fit(*rows)


def _facts(model):
    return model.fingerprint(), repr(model.evals_result_), model.trees_to_dataframe().to_csv()


def _answer(model, device, method, X):
    with mock.patch.object(scoring, "SMALLEST_GPU_WORK", 0):
        return getattr(model.set_params(device=device), method)(X).tobytes()


def _same_bits(stage, work, rows, model):
    if stage == "fit":
        return _facts(fit(work, rows, "cuda")) == _facts(model)
    question = predictor(work), rows.X
    if stage == "shap":
        question = "shap_values", rows.X[:SHAP_ROWS]
    return _answer(model, "cpu", *question) == _answer(model, "cuda", *question)


def count(work, stages=STAGES, card="h100", find_races=False):
    """Each stage, whether it gives the CPU's bits, and its counters."""
    rows = make_rows(work, work.n_rows)
    model = fit(work, rows, "cpu")
    for stage in stages:
        with emulated_card(card, count_traffic=True, find_races=find_races) as cupy:
            yield stage, _same_bits(stage, work, rows, model), cupy.machine.run.counters


def _headline(totals):
    return {
        **{name: totals[name] for name in ("launches", "instructions", "float64")},
        "sectors": totals["sectors_read"] + totals["sectors_written"],
        "distinct_sectors": totals["distinct_sectors"],
        "path": totals["longest_warp"],
    }


def summary(same_bits, counters):
    kernels = {name: _headline(totals) for name, totals in counters.kernels.items()}
    for card, rates in RATES.items():
        for name, (seconds, limit) in estimate(counters.launches, rates).items():
            kernels[name] |= {f"{card}_estimate_us": round(1e6 * seconds), f"{card}_limit": limit}
    return {"same_bits": same_bits, **_headline(counters.overall()), "kernels": kernels}


def _print(title, same_bits, counters):
    print(f"\n{title}: {'the same bits as' if same_bits else 'DIFFERS FROM'} the CPU\n")
    print(counters.table(), "\n\nEstimates from these counts, which are not timings:\n")
    table = pd.DataFrame(summary(same_bits, counters)["kernels"]).T.filter(regex="_us|_limit")
    table.loc["all"] = table.filter(like="_us").sum()
    print(table.fillna("").sort_values("h100_estimate_us", ascending=False).to_string(), flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", help="such as 700000x45,depth=7,rounds=2")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--card", choices=CARDS, default="h100", help="whose code and geometry")
    parser.add_argument("--races", action="store_true", help="also look for races")
    parser.add_argument("--listing", metavar="KERNEL", help="show how often each line ran")
    options, results = parser.parse_args(arguments), {}
    for stage, *found in count(parse(options.work), options.stages, options.card, options.races):
        results[stage] = summary(*found)
        if not options.json:
            _print(f"{stage} of {options.work} on {options.card}", *found)
            print(found[1].listing(options.listing), end="")
    if options.json:
        print(json.dumps(results, indent=1))
    return int(not all(result["same_bits"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
