import numpy as np
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuboost import GPUBoostClassifier, GPUBoostRanker, GPUBoostRegressor
from tests.support.tables import make_frame

FRAME, Y = make_frame(400)
RELATIVE_WEIGHTS = "weights are relative and do not move cuts, so weight 2 is not a repeated row"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": RELATIVE_WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": RELATIVE_WEIGHTS,
}


@parametrize_with_checks(
    [GPUBoostClassifier(learning_rate=0.3), GPUBoostRegressor(learning_rate=0.3)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_estimator_checks(estimator, check):
    check(estimator)


class OneQueryRanker(GPUBoostRanker):
    """The checks cannot pass `qid`, so every row goes in one query."""

    def fit(self, X, y, sample_weight=None):
        n_rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, sample_weight, qid=np.zeros(n_rows))

    def score(self, X, y, sample_weight=None):
        return super().score(X, y, sample_weight, qid=np.zeros(len(y)))


RANKER_FAILURES = dict.fromkeys(
    [*EXPECTED_FAILURES, "check_sample_weights_not_overwritten"],
    "a query has one weight, and the check gives its rows different ones",
)


@parametrize_with_checks(
    [OneQueryRanker(n_estimators=3)], expected_failed_checks=lambda _: RANKER_FAILURES
)
def test_ranker_checks(estimator, check):
    check(estimator)


def test_grid_search_in_two_processes():
    pipeline = make_pipeline(FunctionTransformer(), GPUBoostRegressor(max_depth=3))
    grid = {"gpuboostregressor__n_estimators": [1, 40]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(FRAME, Y)
    direct = GPUBoostRegressor(max_depth=3, n_estimators=40).fit(FRAME, Y)
    assert search.best_estimator_[-1].fingerprint() == direct.fingerprint()


def test_calibration():
    labels = np.where(np.median(Y) < Y, "high", "low")
    calibrated = CalibratedClassifierCV(GPUBoostClassifier(n_estimators=30), cv=3)
    assert calibrated.fit(FRAME[:300], labels[:300]).score(FRAME[300:], labels[300:]) > 0.7


@pytest.mark.parametrize("requested", [True, False])
def test_metadata_routing(requested):
    weights, rows = np.arange(400) % 3, np.arange(300)
    with sklearn.config_context(enable_metadata_routing=True):
        model = GPUBoostRegressor(n_estimators=3).set_fit_request(sample_weight=requested)
        [routed] = cross_validate(
            model.set_score_request(sample_weight=True),
            FRAME,
            Y,
            cv=[(rows, np.arange(300, 400))],
            params={"sample_weight": weights},
            return_estimator=True,
        )["estimator"]
    model.fit(FRAME[:300], Y[:300], weights[:300] if requested else None)
    assert routed.fingerprint() == model.fingerprint()
