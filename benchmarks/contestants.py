"""Each library's estimator at the same settings: rate 0.1, L2 of 1, 255 bins, no least leaf."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from .workloads import QUANTILE, RATE

KINDS = {"classes": "Classifier", "quantile": "Regressor", "ranking": "Ranker"}


class Unable(Exception):
    """The library does not do this work."""


def _estimator(module, prefix, work, quantile, **settings):
    """`quantile` holds the settings that ask for that loss."""
    kind = getattr(import_module(module), prefix + KINDS[work.task], None)
    if kind is None:
        raise Unable(f"it has no {work.task}")
    rate = work.our_rate if module == "gpuboost" else RATE
    return kind(learning_rate=rate, **settings, **(quantile if work.task == "quantile" else {}))


def _sampled_rounds(work):
    return {"n_estimators": work.rounds, "subsample": work.subsample}


def _xgboost_family(module, prefix, work, device, **extra):
    growth = {"grow_policy": "lossguide", "max_leaves": work.leaves} if work.leaves else {}
    return _estimator(
        module,
        prefix,
        work,
        {"objective": "reg:quantileerror", "quantile_alpha": QUANTILE},
        **_sampled_rounds(work),
        max_depth=0 if work.leaves else work.depth,
        device=device,
        **growth,
        **extra,
    )


def _lightgbm_family(module, prefix, work, device, **extra):
    return _estimator(
        module,
        prefix,
        work,
        {"objective": "quantile", "alpha": QUANTILE},
        **_sampled_rounds(work),
        max_depth=-1 if work.leaves else work.depth,
        num_leaves=work.leaves or 2**work.depth,
        subsample_freq=int(work.subsample < 1),
        min_child_samples=0,
        min_child_weight=1,
        reg_lambda=1,
        device_type=device,
        verbose=-1,
        **extra,
    )


def bonsai(work, device):
    if work.table in ("sparse", "categories"):
        raise Unable("it takes only dense numbers")
    return _estimator(
        "bonsai",
        "Bonsai",
        work,
        {"objective": "quantile", "quantile_alpha": QUANTILE},
        n_iters=work.rounds,
        grower="leafwise" if work.leaves else "depthwise",
        max_depth=63 if work.leaves else work.depth,
        max_leaves=work.leaves or 2**work.depth,
        subsample=work.subsample if work.subsample < 1 else None,
        device=device,
        params={"tree.min_data_in_leaf": 1},
    )


def catboost(work, device):
    if work.table == "categories":
        raise Unable("its categories are timed in benchmarks.quality")
    sampling = {"bootstrap_type": "Bernoulli", "subsample": work.subsample}
    growth = {"grow_policy": "Lossguide", "max_leaves": work.leaves, "depth": 16}
    return _estimator(
        "catboost",
        "CatBoost",
        work,
        {"loss_function": f"Quantile:alpha={QUANTILE}"},
        iterations=work.rounds,
        l2_leaf_reg=1,
        border_count=254,
        task_type="GPU" if device == "cuda" else "CPU",
        verbose=False,
        allow_writing_files=False,
        **(growth if work.leaves else {"depth": work.depth}),
        **(sampling if work.subsample < 1 else {"bootstrap_type": "No"}),
    )


def sklearn(work, device):
    if work.subsample < 1 or work.table == "sparse":
        raise Unable("it cannot sample rows, and takes only dense tables")
    return _estimator(
        "sklearn.ensemble",
        "HistGradientBoosting",
        work,
        {"loss": "quantile", "quantile": QUANTILE},
        max_iter=work.rounds,
        max_depth=None if work.leaves else work.depth,
        max_leaf_nodes=work.leaves or None,
        min_samples_leaf=1,
        l2_regularization=1,
        early_stopping=False,
    )


lightgbm = partial(_lightgbm_family, "lightgbm", "LGBM")
falcata = partial(_lightgbm_family, "falcata", "Falcata")

# A name starts with its module's.
BUILDERS = {
    "gpuboost": partial(_xgboost_family, "gpuboost", "GPUBoost"),
    "xgboost": partial(_xgboost_family, "xgboost", "XGB", max_bin=255, enable_categorical=True),
    "bonsai": bonsai,
    "lightgbm": lightgbm,
    "lightgbm-quantised": partial(lightgbm, use_quantized_grad=True),
    "falcata-fixedpoint": partial(falcata, quant_mode="fixedpoint"),
    "falcata-stochastic": partial(falcata, quant_mode="stochastic"),
    "catboost": catboost,
    "sklearn": sklearn,
}


def fit(name, work, model, rows):
    """Libraries differ in how they are told the queries."""
    if work.task != "ranking":
        return model.fit(*rows)
    if name.startswith(("lightgbm", "falcata")):
        return model.fit(*rows, group=np.bincount(rows.qid))
    return model.fit(*rows, **{"group_id" if name == "catboost" else "qid": rows.qid})


def installed(device):
    unsuited = "sklearn" if device == "cuda" else "falcata"
    modules = {name: name.partition("-")[0] for name in BUILDERS}
    return [name for name, module in modules.items() if module != unsuited and find_spec(module)]
