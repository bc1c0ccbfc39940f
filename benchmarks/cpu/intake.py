"""Time `Dataset` beside XGBoost's `QuantileDMatrix`, from each kind of container."""

import argparse
from importlib import import_module

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from ..measure import isolated, time_and_memory

N_COLUMNS = 20
LEVELS = (5, 30, 200, 5000)


def numbers(n_rows):
    return np.random.default_rng(0).standard_normal((n_rows, N_COLUMNS), np.float32)


def numeric_frame(n_rows):
    return pd.DataFrame({f"x{at}": column.copy() for at, column in enumerate(numbers(n_rows).T)})


def category_frame(n_rows):
    frame, rng = numeric_frame(n_rows), np.random.default_rng(1)
    for at, size in enumerate(LEVELS):
        names = [f"level {level}" for level in range(size)]
        frame[f"x{at}"] = pd.Categorical.from_codes(rng.integers(size, size=n_rows), names)
    return frame


def sparse_rows(n_rows):
    rng = np.random.default_rng(0)
    columns = (np.arange(10) * 100 + rng.integers(100, size=(n_rows, 10))).astype(np.int32)
    values = rng.random(columns.size, np.float32)
    return scipy.sparse.csr_matrix((values, columns.ravel(), np.arange(n_rows + 1) * 10))


CONTAINERS = {
    "NumPy": numbers,
    "NumPy, by column": lambda n: np.asfortranarray(numbers(n)),
    "pandas": numeric_frame,
    "pandas, 4 categories": category_frame,
    "pandas, 4 of text": lambda n: category_frame(n).astype({f"x{at}": "str" for at in range(4)}),
    "Polars": lambda n: import_module("polars").from_pandas(numeric_frame(n)),
    "Arrow": lambda n: pa.table(numeric_frame(n)),
    "CSR, 10 of 1,000": sparse_rows,
}


def ours(X):
    return import_module("gpuboost").Dataset(X, device="cpu")


def xgboost(X):
    if isinstance(X, pd.DataFrame):  # it refuses text, so converting is part of its time
        X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
    return import_module("xgboost").QuantileDMatrix(X, enable_categorical=True)


def run_one(build, container, n_rows):
    build(CONTAINERS[container](3000))
    X = CONTAINERS[container](n_rows)
    runs = [time_and_memory(lambda: build(X), "cpu") for _ in range(2 if n_rows > 10**6 else 9)]
    return min(seconds for seconds, _ in runs), runs[0][1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[10_000, 10_000_000])
    print("| Container | Rows | Our ms | XGBoost's time over ours | Our peak MB | Its peak MB |")
    print("|---|---|---|---|---|---|")
    for n_rows in parser.parse_args().rows:
        for container in CONTAINERS:
            (seconds, peak), (peer_seconds, peer_peak) = (
                isolated(run_one, build, container, n_rows) for build in (ours, xgboost)
            )
            times = f"{1000 * seconds:,.1f} | {peer_seconds / seconds:.1f}"
            peaks = f"{peak / 1e6:,.0f} | {peer_peak / 1e6:,.0f}"
            print(f"| {container} | {n_rows:,} | {times} | {peaks} |", flush=True)


if __name__ == "__main__":
    main()
