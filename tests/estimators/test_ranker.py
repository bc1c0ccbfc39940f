import numpy as np
import pytest
import sklearn
from sklearn.metrics import ndcg_score
from sklearn.model_selection import cross_val_score

from gpuboost import GPUBoostRanker, load_model
from tests.support.tables import make_rows

X, Y = make_rows(3000, 4)
QUERIES = np.array([f"q{index}" for index in np.random.default_rng(0).integers(100, size=3000)])
RELEVANCE = np.digitize(Y, [0, 1, 2])


def mean_ndcg(scores, k=None):
    each = [
        ndcg_score([2.0 ** RELEVANCE[rows] - 1], [scores[rows]], k=k)
        for rows in (query == QUERIES for query in np.unique(QUERIES))
    ]
    return np.mean(each)


def test_ndcg_matches_scikit_learn(device):
    noise = np.random.default_rng(0).normal(size=3000) * 1e-6  # so that there are no ties
    model = GPUBoostRanker(
        n_estimators=1, max_depth=2, eval_metric=["ndcg", "ndcg@5"], device=device
    )
    validation = {
        "eval_set": [(X, RELEVANCE)],
        "eval_qid": [QUERIES],
        "base_margin_eval_set": [noise],
    }
    scores = model.fit(X, RELEVANCE, qid=QUERIES, **validation).predict(X, base_margin=noise)
    found = [each[0] for each in model.evals_result_["validation_0"].values()]
    assert found == pytest.approx([mean_ndcg(scores), mean_ndcg(scores, 5)])


def test_lambdas_match_a_sum_over_pairs(device):
    rng = np.random.default_rng(0)
    relevance, scores = rng.integers(4, size=12), rng.normal(size=12)
    gain, discount = 2.0**relevance - 1, 1 / np.log2(2 + (-scores).argsort().argsort())
    change = abs(np.subtract.outer(gain, gain) * np.subtract.outer(discount, discount))
    wins = 1 / (1 + np.exp(-np.subtract.outer(scores, scores)))
    ideal = np.sort(gain)[::-1] @ (1 / np.log2(2 + np.arange(12)))
    gradient = (change * (wins - np.greater.outer(gain, gain))).sum(axis=1) / ideal
    hessian = (change * wins * (1 - wins)).sum(axis=1) / ideal
    rows = np.arange(12)[:, None]
    model = GPUBoostRanker(
        n_estimators=1, learning_rate=1, reg_lambda=0, min_child_weight=0, max_depth=12
    )
    model.set_params(device=device).fit(rows, relevance, qid=np.zeros(12), base_margin=scores)
    assert model.predict(rows, base_margin=0) == pytest.approx(-gradient / hessian)


def test_defaults_learn_to_rank_and_save(tmp_path):
    model = GPUBoostRanker().fit(X, RELEVANCE, qid=QUERIES)
    assert max(model.evals_result_["holdout"]["ndcg"]) > 0.9 > mean_ndcg(np.zeros(3000))
    model.save_model(tmp_path / "m")
    assert (load_model(tmp_path / "m").predict(X) == model.predict(X)).all()


def test_sampling_takes_whole_queries(cupy):
    fits = [
        GPUBoostRanker(n_estimators=2, max_depth=2, subsample=0.3, device=name).fit(
            X, RELEVANCE, qid=QUERIES
        )
        for name in ("cpu", "cuda")
    ]
    assert fits[0].fingerprint() == fits[1].fingerprint()
    rows = fits[1].sampled_rows(1)
    assert len(set(QUERIES[rows])) == 30
    assert len(rows) == np.isin(QUERIES, QUERIES[rows]).sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"qid": None}, "needs qid"),
        ({"y": RELEVANCE - 1}, "Relevance runs from 0 to 31"),
        ({"sample_weight": np.arange(3000)}, "different weights"),
    ],
)
def test_errors(arguments, message):
    with pytest.raises(ValueError, match=message):
        GPUBoostRanker(n_estimators=1).fit(**{"X": X, "y": RELEVANCE, "qid": QUERIES, **arguments})


def test_score_is_the_mean_ndcg_and_serves_a_search():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    relevance, query = np.digitize(rows[:, 0], [-0.5, 0.5]), np.arange(200) // 20
    ranker = GPUBoostRanker(n_estimators=2).fit(rows, relevance, qid=query)
    margin = 9 * rows[:, 1]  # so that no scores tie
    scores = ranker.predict(rows, base_margin=margin).reshape(10, 20)
    expected = ndcg_score(2.0 ** relevance.reshape(10, 20) - 1, scores)
    assert ranker.score(rows, relevance, qid=query, base_margin=margin) == pytest.approx(expected)
    with sklearn.config_context(enable_metadata_routing=True):
        ranker.set_fit_request(qid=True).set_score_request(qid=True)
        assert cross_val_score(ranker, rows, relevance, cv=2, params={"qid": query}).min() > 0.9
