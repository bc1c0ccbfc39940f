"""What `subsample` does to fit time and test loss, on made-up tables and on real ones."""

import argparse
import json
from pathlib import Path

import numpy as np

from ..quality import defaults
from ..workloads import N_TEST_ROWS, make_table

SETTINGS = [{"subsample": share} for share in (1, 0.8, 0.5, 0.2)]
SETTINGS.append({"subsample": 0.2, "sampling_method": "gradient_based"})
REAL = ("adult", "california_housing", "mammography", "fremtpl2_freq")


def report(name, task, training, test, **shape):
    results = []
    for settings in SETTINGS:
        model = defaults.estimator_for(task, **shape, **settings)
        defaults.timed_fit(model, training.take(np.arange(len(training.y)) < 2000))
        seeds = range(1 if len(training.y) > 100_000 else 5)
        runs = [
            (
                defaults.timed_fit(model.set_params(random_state=seed), training),
                defaults.loss_on(model, task, test),
            )
            for seed in seeds
        ]
        results.append((min(seconds for seconds, _ in runs), np.mean([loss for _, loss in runs])))
    ratios = np.array(results[1:]) / results[0]
    print(
        f"| {name} | {' | '.join(f'{time:.2f}, {loss:.3f}' for time, loss in ratios)} |", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as for benchmarks.quality.defaults")
    folder = parser.parse_args().folder
    print("| Table | 0.8 | 0.5 | 0.2 | 0.2, gradient-based |\n|---|---|---|---|---|")
    for n_rows, n_columns in (1_000_000, 28), (10_000, 30):
        parts = make_table(n_rows, n_columns), make_table(N_TEST_ROWS, n_columns, seed=1)
        training, test = (defaults.Part(*part, None, None) for part in parts)
        report(
            f"Made up, {n_rows:,} x {n_columns}",
            "binary",
            training,
            test,
            n_estimators=100,
            max_depth=8,
        )
    for entry in json.loads((folder / "index.json").read_text()):
        if entry["name"] in REAL:
            report(entry["name"], entry["task"], *defaults.load(folder, entry), n_estimators=200)


if __name__ == "__main__":
    main()
