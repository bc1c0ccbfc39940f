"""Cross-validation that bins the table once."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv

from ..arrays import as_array, to_host
from ..data.examples import Given
from ..training.defaults import MOST_ROUNDS
from ..training.holdout import fold_job
from ..training.job import Job
from ..training.parameters import check_values
from ..training.rounds import Plan, run_rounds
from ..training.session import predict_examples, with_totals_corrected
from .base import GPUBoostEstimator
from .checkpoint import Checkpoint
from .preparation import prepared_job


class CVResult(NamedTuple):
    scores: dict[str, np.ndarray]  # by metric: (folds, rounds) on the held-out rows
    best_params: dict[str, Any]  # every parameter, to train the best number of rounds on all rows
    predictions: np.ndarray  # out of fold, as `predict` or `predict_proba`; NaN if never held out


def _splits(job: Job, cv: Any, groups: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    rows, cv = job.training, 5 if cv is None else cv
    targets = job.device.get(rows.targets).T
    if groups is not None:
        groups = to_host(as_array(groups))
    elif rows.queries is not None:
        groups = job.device.get(rows.queries)
    if isinstance(cv, Integral) and groups is not None:
        cv = GroupKFold(cv)
    elif isinstance(cv, Integral):
        kind = StratifiedKFold if job.objective.one_class_each else KFold
        cv = kind(cv, shuffle=True, random_state=job.seed % 2**32)
    numbers = np.arange(len(targets))
    splits = [
        (numbers[a], numbers[b]) for a, b in check_cv(cv).split(numbers[:, None], targets, groups)
    ]
    counted = np.ones(len(numbers)) if rows.weights is None else job.device.get(rows.weights)
    if not splits or not all(counted[part].any() for split in splits for part in split):
        raise ValueError("Every fold needs training rows and held-out rows that have weight.")
    return splits


def cv(
    estimator: GPUBoostEstimator,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    base_margin: Any = None,
    qid: Any = None,
) -> CVResult:
    """Train the estimator's settings on each fold, round by round. The estimator is not changed.

    `cv` is a number of shuffled folds, any scikit-learn splitter, or (train, test) pairs. Target
    statistics come from each fold's own training rows.
    """
    estimator = clone(estimator)
    check_values(estimator, has_eval_set=True)
    if any(isinstance(each, Checkpoint) for each in estimator.callbacks or ()):
        raise ValueError("A Checkpoint has no effect in cv. Leave it out.")
    given = Given(y, sample_weight, exposure, base_margin, qid, groups)
    with prepared_job(estimator, X, given, [], holds_out=True) as (job, as_state):
        device, settings, splits = job.device, job.settings, _splits(job, cv, groups)
        jobs = [fold_job(job, device.put(a), device.put(b), "test") for a, b in splits]
        plan = Plan(MOST_ROUNDS, settings.patience)
        if settings.n_estimators is not None:
            plan = Plan(settings.n_estimators, settings.early_stopping_rounds)
        sessions, monitor, by_round = run_rounds(jobs, plan)

        counts = np.zeros((job.training.cells.n_rows, 1))
        totals = np.zeros((len(counts), job.objective.n_predicted))
        for fold, session, (_, held_out) in zip(jobs, sessions, splits, strict=True):
            outcome = session.outcome(monitor.n_kept, {})
            model = with_totals_corrected(fold, outcome.model)
            rows = fold.validation["test"]
            predicted = device.get(predict_examples(fold, model, rows).predictions(rows.exposure))
            np.add.at(totals, held_out, predicted)
            np.add.at(counts, held_out, 1)
    predictions = totals / np.where(counts > 0, counts, np.nan)
    scores = {
        label: np.array([[fold[name, label] for fold in results] for results in by_round]).T
        for name, label in by_round[0][0]
    }
    return CVResult(
        scores,
        estimator.get_params()
        | as_state(outcome).defaults
        | {"n_estimators": monitor.n_kept, "early_stopping_rounds": None},
        predictions[:, 0] if predictions.shape[1] == 1 else predictions,
    )
