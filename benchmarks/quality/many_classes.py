"""Vector leaves beside a tree for each class, on 100 made-up classes."""

import time

from sklearn.metrics import log_loss

from gpuboost import GPUBoostClassifier

from ..workloads import make_table

RUNS = [("one_output_per_tree", 30), ("multi_output_tree", 30), ("multi_output_tree", 150)]


def main():
    (X, y), (X_test, y_test) = make_table(100_000, 28, 100), make_table(20_000, 28, 100, seed=1)
    print("| Strategy | Rounds | Seconds | Test loss |\n|---|---|---|---|")
    for strategy, n_rounds in RUNS:
        model = GPUBoostClassifier(n_estimators=1, learning_rate=0.3, multi_strategy=strategy)
        model.fit(X[:5000], y[:5000]).set_params(n_estimators=n_rounds)
        started = time.perf_counter()
        model.fit(X, y)
        seconds, loss = time.perf_counter() - started, log_loss(y_test, model.predict_proba(X_test))
        print(f"| {strategy} | {n_rounds} | {seconds:.1f} | {loss:.4f} |", flush=True)


if __name__ == "__main__":
    main()
