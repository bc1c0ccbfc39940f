"""Each library's estimator at the same settings: rate 0.1, L2 of 1, 255 bins, no least leaf."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from . import dialects
from .workloads import RATE

KINDS = {"classes": "Classifier", "labels": "Classifier", "ranking": "Ranker"}
VALIDATION_SHARE = 4  # one row in so many is also a validation row


class Unable(Exception):
    """The library does not do this work."""


def _settings(dialect, work, **common):
    known = dialect(work)
    for word in work.task, work.option:
        if word not in known:
            raise Unable(f"it has no {word}")
    return common | known[work.task] | known[work.option]


def _estimator(module, prefix, work, settings):
    kind = getattr(import_module(module), prefix + KINDS.get(work.task, "Regressor"))
    return kind(learning_rate=RATE, **settings)


def _sampled_rounds(work):
    return {"n_estimators": work.rounds, "subsample": work.subsample}


def _xgboost_family(module, prefix, work, device, **extra):
    growth = {"grow_policy": "lossguide", "max_leaves": work.leaves} if work.leaves else {}
    settings = _settings(
        getattr(dialects, module),
        work,
        **_sampled_rounds(work),
        max_depth=0 if work.leaves else work.depth,
        device=device,
        **growth,
        **extra,
    )
    return _estimator(module, prefix, work, settings)


def _lightgbm_family(module, prefix, work, device, **extra):
    settings = _settings(
        dialects.lightgbm,
        work,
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
    return _estimator(module, prefix, work, settings)


def bonsai(work, device):
    if work.table in ("sparse", "categories"):
        raise Unable("it takes only dense numbers")
    settings = _settings(
        dialects.bonsai,
        work,
        n_iters=work.rounds,
        grower="leafwise" if work.leaves else "depthwise",
        max_depth=63 if work.leaves else work.depth,
        max_leaves=work.leaves or 2**work.depth,
        subsample=work.subsample if work.subsample < 1 else None,
        device=device,
    )
    dotted = {name: settings.pop(name) for name in list(settings) if "." in name}
    settings["params"] = dotted | {"tree.min_data_in_leaf": 1}
    return _estimator("bonsai", "Bonsai", work, settings)


def catboost(work, device):
    if work.table == "categories":
        raise Unable("its categories are timed in benchmarks.quality.defaults")
    sampling = {"bootstrap_type": "Bernoulli", "subsample": work.subsample}
    growth = {"grow_policy": "Lossguide", "max_leaves": work.leaves, "depth": 16}
    settings = _settings(
        dialects.catboost,
        work,
        iterations=work.rounds,
        l2_leaf_reg=1,
        border_count=254,
        task_type="GPU" if device == "cuda" else "CPU",
        verbose=False,
        allow_writing_files=False,
        **(growth if work.leaves else {"depth": work.depth}),
        **(sampling if work.subsample < 1 else {"bootstrap_type": "No"}),
    )
    return _estimator("catboost", "CatBoost", work, settings)


def sklearn(work, device):
    if work.subsample < 1 or work.table == "sparse":
        raise Unable("it cannot sample rows, and takes only dense tables")
    settings = _settings(
        dialects.sklearn,
        work,
        max_iter=work.rounds,
        max_depth=None if work.leaves else work.depth,
        max_leaf_nodes=work.leaves or None,
        min_samples_leaf=1,
        l2_regularization=1,
        early_stopping=False,
    )
    return _estimator("sklearn.ensemble", "HistGradientBoosting", work, settings)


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


def _queries(name, rows):
    if name.startswith(("lightgbm", "falcata")):
        return {"group": np.bincount(rows.qid)}
    return {"group_id" if name == "catboost" else "qid": rows.qid}


def _validation(name, rows):
    X, y = (part[: len(rows.y) // VALIDATION_SHARE] for part in rows)
    if name == "sklearn":
        return {"X_val": X, "y_val": y}
    if name.startswith("lightgbm"):
        return {"eval_X": X, "eval_y": y}
    quiet = {"verbose": False} if name == "xgboost" else {}
    return {"eval_set": (X, y) if name == "bonsai" else [(X, y)], **quiet}


def fit(name, work, model, rows):
    extra = _queries(name, rows) if work.task == "ranking" else {}
    if work.option in ("validation", "auc"):
        extra |= _validation(name, rows)
    elif work.option == "weights":
        extra["sample_weight"] = 0.5 + np.arange(len(rows.y)) % 11 / 10
    return model.fit(*rows, **extra)


def installed(device):
    unsuited = "sklearn" if device == "cuda" else "falcata"
    modules = {name: name.partition("-")[0] for name in BUILDERS}
    return [name for name, module in modules.items() if module != unsuited and find_spec(module)]
