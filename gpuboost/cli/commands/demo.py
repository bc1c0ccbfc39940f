"""A first run on real data that needs no download."""

from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split

from ...estimators.classifier import GPUBoostClassifier
from ...estimators.regressor import GPUBoostRegressor
from ..results import say, show

TABLES = (
    ("Breast cancer, 2 classes", datasets.load_breast_cancer, GPUBoostClassifier),
    ("Handwritten digits, 10 classes", datasets.load_digits, GPUBoostClassifier),
    ("Diabetes progression, regression", datasets.load_diabetes, GPUBoostRegressor),
)


def run_demo(device: str, as_json: bool) -> None:
    say("The first run compiles kernels; later runs reuse them.")
    results = {}
    for title, load, estimator in TABLES:
        X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
        model = estimator(subsample=0.5, max_depth=3, device=device).fit(X, y)
        score = float(model.score(X_test, y_test))
        if isinstance(model, GPUBoostClassifier):
            loss = float(metrics.log_loss(y_test, model.predict_proba(X_test)))
            scores = {"accuracy": score, "logloss": loss}
            wording = f"accuracy {score:.3f}, log loss {loss:.3f}"
        else:
            error = float(metrics.root_mean_squared_error(y_test, model.predict(X_test)))
            scores, wording = {"r2": score, "rmse": error}, f"R2 {score:.3f}, RMSE {error:.1f}"
        rounds, fingerprint = model.n_estimators_, model.fingerprint()
        facts = {"rows": len(X), "rounds": rounds, "device": model.device_}
        results[title] = {**facts, "scores": scores, "fingerprint": fingerprint}
        if not as_json:
            print(f"{title}: {len(X):,} rows, {rounds} rounds, device {model.device_}")
            print(f"  on {len(X_test):,} held-out rows: {wording}")
            print(f"  fingerprint {fingerprint[:16]}")
    if as_json:
        show(results, as_json)
