"""Each library's classifier at the same settings: rate 0.1, L2 of 1, 255 bins, no least leaf."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

RATE = 0.1


def _common(work):
    return {"n_estimators": work.rounds, "max_depth": work.depth, "subsample": work.subsample}


def gpuboost(work, device):
    model = import_module("gpuboost").GPUBoostClassifier
    return model(**_common(work), learning_rate=RATE, device=device)


def xgboost(work, device):
    model = import_module("xgboost").XGBClassifier
    return model(**_common(work), learning_rate=RATE, max_bin=255, device=device)


def _lightgbm_family(module, name, work, device, **extra):
    return getattr(import_module(module), name)(
        **_common(work),
        learning_rate=RATE,
        num_leaves=2**work.depth,
        subsample_freq=int(work.subsample < 1),
        min_child_samples=0,
        min_child_weight=1,
        reg_lambda=1,
        device_type=device,
        verbose=-1,
        **extra,
    )


def bonsai(work, device):
    return import_module("bonsai").BonsaiClassifier(
        n_iters=work.rounds,
        learning_rate=RATE,
        grower="depthwise",
        max_depth=work.depth,
        max_leaves=2**work.depth,
        subsample=work.subsample if work.subsample < 1 else None,
        device=device,
        params={"tree.min_data_in_leaf": 1},
    )


def catboost(work, device):
    sampling = {"bootstrap_type": "Bernoulli", "subsample": work.subsample}
    return import_module("catboost").CatBoostClassifier(
        iterations=work.rounds,
        learning_rate=RATE,
        depth=work.depth,
        l2_leaf_reg=1,
        border_count=254,
        task_type="GPU" if device == "cuda" else "CPU",
        verbose=False,
        allow_writing_files=False,
        **(sampling if work.subsample < 1 else {"bootstrap_type": "No"}),
    )


def sklearn(work, device):
    if work.subsample < 1:
        raise ValueError("it cannot sample rows")
    return import_module("sklearn.ensemble").HistGradientBoostingClassifier(
        max_iter=work.rounds,
        learning_rate=RATE,
        max_depth=work.depth,
        max_leaf_nodes=None,
        min_samples_leaf=1,
        l2_regularization=1,
        early_stopping=False,
    )


lightgbm = partial(_lightgbm_family, "lightgbm", "LGBMClassifier")
falcata = partial(_lightgbm_family, "falcata", "FalcataClassifier")

# A name starts with its module's.
BUILDERS = {
    "gpuboost": gpuboost,
    "xgboost": xgboost,
    "bonsai": bonsai,
    "lightgbm": lightgbm,
    "lightgbm-quantised": partial(lightgbm, use_quantized_grad=True),
    "falcata-fixedpoint": partial(falcata, quant_mode="fixedpoint"),
    "falcata-stochastic": partial(falcata, quant_mode="stochastic"),
    "catboost": catboost,
    "sklearn": sklearn,
}


def installed(device):
    unsuited = "sklearn" if device == "cuda" else "falcata"
    modules = {name: name.partition("-")[0] for name in BUILDERS}
    return [name for name, module in modules.items() if module != unsuited and find_spec(module)]
