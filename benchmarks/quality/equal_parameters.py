"""Compare test loss with XGBoost's at the same parameters, on real tables' numeric columns.

A seed also shuffles the columns, since that alone changes how either library breaks ties.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn.metrics import log_loss, root_mean_squared_error

import gpuboost

TARGETS = {
    "california_housing": "median_house_value",
    "mammography": "calcification",
    "letter": "lettr",
}
SETTINGS = (
    {"n_estimators": 100, "learning_rate": 0.3},
    {"n_estimators": 200, "learning_rate": 0.1, "subsample": 0.8, "colsample_bytree": 0.8},
)


def mean_loss(estimator, settings, X, y, is_test, n_seeds):
    losses = []
    for seed in range(n_seeds):
        shuffled = X[:, np.random.default_rng(seed).permutation(X.shape[1])]
        model = estimator(random_state=seed, **settings).fit(shuffled[~is_test], y[~is_test])
        if hasattr(model, "predict_proba"):
            losses.append(log_loss(y[is_test], model.predict_proba(shuffled[is_test])))
        else:
            losses.append(root_mean_squared_error(y[is_test], model.predict(shuffled[is_test])))
    return np.mean(losses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="NAME.parquet files with an is_test column")
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    print("| Table | Rounds | gpuboost | XGBoost | Ratio |\n|---|---|---|---|---|")
    for name, target in TARGETS.items():
        frame = pd.read_parquet(options.folder / f"{name}.parquet")
        is_test, y = frame.pop("is_test").to_numpy(), frame.pop(target).to_numpy()
        X = frame.select_dtypes("number").to_numpy(float)
        estimators = gpuboost.GPUBoostRegressor, xgboost.XGBRegressor
        if len(np.unique(y)) < 100:
            estimators = gpuboost.GPUBoostClassifier, xgboost.XGBClassifier
            y = np.unique(y, return_inverse=True)[1]
        for settings in SETTINGS:
            ours, theirs = (
                mean_loss(e, settings, X, y, is_test, options.seeds) for e in estimators
            )
            cells = f"{settings['n_estimators']} | {ours:.5g} | {theirs:.5g} | {ours / theirs:.3f}"
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
