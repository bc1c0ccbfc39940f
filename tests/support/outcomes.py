"""Random fits of plain tables, and all that must be the same in two runs of one."""

import numpy as np

from gpuboost import GPUBoostClassifier, GPUBoostRegressor, arrays
from tests.support.tables import make_rows, raw_scores


def random_case(seed, row_counts):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n_rows, n_classes = pick(*row_counts), pick(0, 0, 2, 2, 3)
    n_columns = pick(1, 2, 5, 9, 33)
    X, y = make_rows(n_rows, n_columns, n_classes, seed, pick(0, 0.2), pick(None, None, 4))
    X = X.astype(pick(np.float32, np.float64), order=pick("C", "F"))
    parameters = {
        "n_estimators": 2,
        "learning_rate": pick(0.1, 1),
        "max_bin": pick(3, 17, 256, 256),
        "min_child_weight": pick(0, 1, 10),
        "reg_lambda": pick(0, 1),
        "reg_alpha": pick(0, 0, 0.5),
        "gamma": pick(0, 0, 0.3),
        "max_delta_step": pick(0, 0, 0.5),
        "leaf_method": pick("newton", "newton", "gradient"),
        "subsample": pick(1, 0.8, 0.3),
        "colsample_bytree": pick(1, 1, 0.8, 0.3),
        "colsample_bylevel": pick(1, 1, 0.6),
        "colsample_bynode": pick(1, 1, 0.6),
        "random_state": seed,
        **pick(
            {"max_depth": pick(1, 3, 4)},
            {"max_depth": pick(1, 3, 4)},
            {"max_depth": 4, "max_leaves": 6},
            {"max_depth": 0, "max_leaves": 6, "grow_policy": "lossguide"},
        ),
    }
    weights = pick(None, rng.choice([0, 1e-3, 1, 7], n_rows) + (np.arange(n_rows) < 5))
    estimator = GPUBoostClassifier if n_classes else GPUBoostRegressor
    return estimator(**parameters), X, y, weights


def outcome(model, X, y, weights, **changes):
    model.set_params(**changes)
    model.fit(X, y, weights, eval_set=[(X, y)], sample_weight_eval_set=[weights])
    scores = arrays.to_host(raw_scores(model, X))
    nodes = model.trees_to_dataframe().to_csv()
    return model.fingerprint(), scores.tobytes(), model.evals_result_, nodes
