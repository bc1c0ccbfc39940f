"""A first run on real data that needs no download."""

import sys

from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split

from ..estimators.classifier import GPUBoostClassifier
from ..estimators.regressor import GPUBoostRegressor

TABLES = (
    ("Breast cancer, 2 classes", datasets.load_breast_cancer, GPUBoostClassifier),
    ("Handwritten digits, 10 classes", datasets.load_digits, GPUBoostClassifier),
    ("Diabetes progression, regression", datasets.load_diabetes, GPUBoostRegressor),
)


def run_demo(device: str) -> None:
    print("The first run compiles kernels; later runs reuse them.", file=sys.stderr)
    for title, load, estimator in TABLES:
        X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
        model = estimator(subsample=0.5, max_depth=3, device=device).fit(X, y)
        if isinstance(model, GPUBoostClassifier):
            loss = metrics.log_loss(y_test, model.predict_proba(X_test))
            scores = f"accuracy {model.score(X_test, y_test):.3f}, log loss {loss:.3f}"
        else:
            error = metrics.root_mean_squared_error(y_test, model.predict(X_test))
            scores = f"R2 {model.score(X_test, y_test):.3f}, RMSE {error:.1f}"
        print(f"{title}: {len(X):,} rows, {model.n_estimators_} rounds, device {model.device_}")
        print(f"  on {len(X_test):,} held-out rows: {scores}")
        print(f"  fingerprint {model.fingerprint()[:16]}")
