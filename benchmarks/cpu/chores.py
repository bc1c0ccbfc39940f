"""Time the work around a fit beside XGBoost: folds, more rounds, files, and other predictions."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import xgboost

import gpuboost

from ..contestants import BUILDERS
from ..workloads import RATE, Workload, make_rows
from .predict import report

WORK = Workload(100_000, 30, depth=6, rounds=50)
LARGE_MODEL = WORK._replace(depth=8, rounds=1000)


def unfitted(work):
    return [BUILDERS[name](work, "cpu") for name in ("gpuboost", "xgboost")]


def fitted(work):
    """The rows, then our model and XGBoost's."""
    X, y = make_rows(work, work.n_rows)
    return X, y, *(model.fit(X, y) for model in unfitted(work))


def training():
    X, y, *first = fitted(WORK)
    ours, theirs = unfitted(WORK)
    settings = {"objective": "binary:logistic", "max_depth": WORK.depth, "eta": RATE}
    report(
        "Five folds",
        partial(gpuboost.cv, ours, X, y),
        lambda: xgboost.cv(settings, xgboost.DMatrix(X, y), WORK.rounds, nfold=5),
    )
    report(
        "Continuing a model",
        partial(ours.fit, X, y, init_model=first[0]),
        partial(theirs.fit, X, y, xgb_model=first[1]),
    )


def keeping(folder):
    X, _, ours, theirs = fitted(LARGE_MODEL)
    paths = folder / "model.gpb", folder / "model.ubj"
    report("Saving", partial(ours.save_model, paths[0]), partial(theirs.save_model, paths[1]))
    report(
        "Loading, and predicting a row",
        lambda: gpuboost.load_model(paths[0]).predict(X[:1]),
        lambda: xgboost.Booster(model_file=paths[1]).inplace_predict(X[:1]),
    )
    for title, call in {
        "Pickling and back": lambda model: pickle.loads(pickle.dumps(model)),
        "Importance": lambda model: model.feature_importances_,
        "Leaves of 10,000 rows": lambda model: model.apply(X[:10_000]),
    }.items():
        report(title, partial(call, ours), partial(call, theirs))
    report("Trees as a frame", ours.trees_to_dataframe, theirs.get_booster().trees_to_dataframe)


def predicting():
    for title, work in {
        "a frame": WORK._replace(table="frame"),
        "missing values": WORK._replace(table="missing"),
        "categories": WORK._replace(table="categories"),
        "1,000 sparse columns": WORK._replace(table="sparse", n_columns=1000),
        "1,000 dense columns": WORK._replace(n_columns=1000, n_rows=30_000),
        "10 classes": WORK._replace(n_classes=10),
    }.items():
        X, _, *models = fitted(work)
        calls = (partial(model.predict_proba, X) for model in models)
        report(f"Predicting {work.n_rows:,} rows, {title}", *calls)


def main():
    print("| Work | Our ms | XGBoost's time over ours |\n|---|---|---|")
    training()
    with tempfile.TemporaryDirectory() as folder:
        keeping(Path(folder))
    predicting()


if __name__ == "__main__":
    main()
