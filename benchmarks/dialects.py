"""How each library is asked for a task or an option. One that is not listed, it does not have."""

from .workloads import QUANTILE

SHARE = 0.5  # of columns
GRADIENT_SHARE = 0.3  # of rows
FOREST = 10
PATIENCE = 1000  # so that every library pays for validation in every round


def squared_error(y, score):
    return score - y, 1 + 0 * score


def _directions(work):
    return [1, -1, 1, -1] + [0] * (work.n_columns - 4)


def _groups(work):
    return [list(range(first, work.n_columns, 3)) for first in range(3)]


def _plain(*words):
    return {word: {} for word in ("", "classes", "weights", *words)}


def xgboost(work):
    return _plain("squared", "ranking", "outputs", "labels") | {
        "quantile": {"objective": "reg:quantileerror", "quantile_alpha": QUANTILE},
        "absolute": {"objective": "reg:absoluteerror"},
        "huber": {"objective": "reg:pseudohubererror"},
        "poisson": {"objective": "count:poisson"},
        "gamma": {"objective": "reg:gamma"},
        "tweedie": {"objective": "reg:tweedie"},
        "custom": {"objective": squared_error},
        "monotone": {"monotone_constraints": tuple(_directions(work))},
        "interactions": {"interaction_constraints": str(_groups(work))},
        "validation": {"early_stopping_rounds": PATIENCE},
        "auc": {"early_stopping_rounds": PATIENCE, "eval_metric": "auc"},
        "tree-columns": {"colsample_bytree": SHARE},
        "node-columns": {"colsample_bynode": SHARE},
        "by-gradient": {"sampling_method": "gradient_based", "subsample": GRADIENT_SHARE},
        "forest": {"num_parallel_tree": FOREST},
        "vector-leaves": {"multi_strategy": "multi_output_tree"},
    }


def gpuboost(work):
    return xgboost(work) | {"interactions": {"interaction_constraints": _groups(work)}}


def lightgbm(work):
    top = {"top_rate": GRADIENT_SHARE * 2 / 3, "other_rate": GRADIENT_SHARE / 3}
    return _plain("squared", "ranking") | {
        "quantile": {"objective": "quantile", "alpha": QUANTILE},
        "absolute": {"objective": "l1"},
        "huber": {"objective": "huber", "alpha": 1},
        **{name: {"objective": name} for name in ("poisson", "gamma", "tweedie")},
        "custom": {"objective": squared_error},
        "monotone": {"monotone_constraints": _directions(work)},
        "interactions": {"interaction_constraints": _groups(work)},
        "validation": {"early_stopping_round": PATIENCE},
        "auc": {"early_stopping_round": PATIENCE, "metric": "auc"},
        "tree-columns": {"colsample_bytree": SHARE},
        "node-columns": {"feature_fraction_bynode": SHARE},
        "by-gradient": {"data_sample_strategy": "goss", **top},
    }


def bonsai(work):
    """Dotted names go in its `params`."""
    top = {"sampler.top_rate": GRADIENT_SHARE * 2 / 3, "sampler.other_rate": GRADIENT_SHARE / 3}
    groups = ["+".join(map(str, group)) for group in _groups(work)]
    return _plain("squared", "outputs") | {
        "quantile": {"objective": "quantile", "quantile_alpha": QUANTILE},
        "absolute": {"objective": "mae"},
        **{name: {"objective": name} for name in ("huber", "poisson")},
        "monotone": {"tree.monotone_constraints": _directions(work)},
        "interactions": {"tree.interaction_constraints": groups},
        "validation": {"early_stopping_rounds": PATIENCE},
        "tree-columns": {"tree.feature_fraction": SHARE},
        "by-gradient": {"sampler": "goss", **top},
        "vector-leaves": {},
    }


def catboost(work):
    return _plain("squared", "ranking", "vector-leaves") | {
        "quantile": {"loss_function": f"Quantile:alpha={QUANTILE}"},
        "absolute": {"loss_function": "MAE"},
        "huber": {"loss_function": "Huber:delta=1"},
        "poisson": {"loss_function": "Poisson"},
        "tweedie": {"loss_function": "Tweedie:variance_power=1.5"},
        "outputs": {"loss_function": "MultiRMSE"},
        "labels": {"loss_function": "MultiLogloss"},
        "monotone": {"monotone_constraints": _directions(work)},
        "validation": {"early_stopping_rounds": PATIENCE},
        "auc": {"early_stopping_rounds": PATIENCE, "eval_metric": "AUC"},
        "node-columns": {"colsample_bylevel": SHARE},
        "by-gradient": {"bootstrap_type": "MVS", "subsample": GRADIENT_SHARE},
    }


def sklearn(work):
    return _plain("squared") | {
        "quantile": {"loss": "quantile", "quantile": QUANTILE},
        "absolute": {"loss": "absolute_error"},
        **{name: {"loss": name} for name in ("poisson", "gamma")},
        "monotone": {"monotonic_cst": _directions(work)},
        "interactions": {"interaction_cst": _groups(work)},
        "validation": {"early_stopping": True, "n_iter_no_change": PATIENCE},
        "node-columns": {"max_features": SHARE},
    }
