"""Running rounds until a fit should stop, and choosing how many. One round is in `boosting.py`."""

import copy
import math
import warnings
from dataclasses import replace
from typing import NamedTuple

from ..objectives.metrics import choose_metrics
from .calibration import quantile_shifts
from .defaults import MOST_ROUNDS, ROUNDS_WITHOUT_HOLDOUT
from .holdout import trial_jobs
from .job import History, Job, Outcome
from .monitor import Monitor, Round
from .progress import Progress
from .session import OUT_OF_BAG, Session, with_totals_corrected


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the rounds that were finished."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"The model keeps its first {outcome.model.n_rounds} rounds.")
        self.outcome = outcome


class Plan(NamedTuple):
    end_round: int
    patience: int | None = None
    is_trial: bool = False
    resumed: Outcome | None = None  # a checkpoint of this same run
    trial_history: History | None = None
    shifts: tuple[float, ...] = ()


class Rounds(NamedTuple):
    sessions: list[Session]
    monitor: Monitor
    by_job: list[list[dict[tuple[str, str], float]]]  # by round, then by job


def run_rounds(jobs: list[Job], plan: Plan) -> Rounds:
    """Train a model for each job, in step, and stop them together on their mean metric."""
    job, settings = jobs[0], jobs[0].settings
    objective, request = job.objective, settings.eval_metric
    if request is None and plan.patience:
        own = objective.trial_metric if plan.is_trial else objective.own_metric
        request = list(dict.fromkeys([objective.metric, own]))
    metrics = choose_metrics(request, objective)
    first_round = job.initial.model.n_rounds if job.initial else 0
    # An error rate or AUC can stay flat for long while a slow fit improves.
    own_loss = None
    if plan.is_trial and objective.classes is not None:
        own_loss = objective.own_metric
        metrics = metrics if own_loss in metrics else choose_metrics(own_loss, objective) | metrics
    monitor = Monitor(first_round, plan.patience, job.higher_is_better, own_loss)
    monitor.history = copy.deepcopy(plan.trial_history or {})
    if plan.resumed:
        monitor.catch_up(plan.resumed.history, plan.resumed.model.n_rounds)
    sessions = [
        Session(each, metrics, plan.end_round, plan.resumed or job.initial) for each in jobs
    ]
    if plan.resumed:
        sessions[0].carry_on(plan.resumed.history)
    run = Rounds(sessions, monitor, [])

    def outcome(n_rounds: int) -> Outcome:
        so_far = sessions[0].outcome(n_rounds, copy.deepcopy(monitor.history))
        return so_far._replace(
            planned=plan.end_round if plan.trial_history else None, shifts=plan.shifts
        )

    snapshot = (lambda: job.as_estimator(outcome(monitor.n_done))) if len(jobs) == 1 else None
    title = f"{'Choosing rounds' if plan.is_trial else 'Training'} on {job.device.name}"
    try:
        with Progress(title, monitor.n_done, plan.end_round, settings.verbose) as progress:
            while monitor.n_done < plan.end_round and not monitor.is_out_of_patience:
                round_index = monitor.n_done
                results = [session.add_round(round_index) for session in sessions]
                means = {key: math.fsum(r[key] for r in results) / len(jobs) for key in results[0]}
                monitor.add(means)
                run.by_job.append(results)
                progress.show(round_index, {"-".join(key): score for key, score in means.items()})
                report = Round(round_index, means, plan.is_trial, snapshot)
                if any([callback(report) for callback in settings.callbacks or ()]):  # noqa: C419
                    break
    except KeyboardInterrupt:
        if monitor.n_kept == 0:
            raise
        raise Interrupted(outcome(monitor.n_kept)) from None
    return run


def _warn_at_the_cap(monitor: Monitor, cap: int) -> None:
    if monitor.n_done == cap and not monitor.is_out_of_patience:
        warnings.warn(
            f"The score was still improving at the cap of {MOST_ROUNDS:,} rounds. If rows of one "
            "subject, such as a customer, are among both the training and the held-out rows, that "
            "score is too good: pass their groups. If not, raise learning_rate.",
            stacklevel=2,
        )


def _train_on_all(job: Job, plan: Plan) -> Outcome:
    [session], monitor, _ = run_rounds([job], plan)
    outcome = session.outcome(monitor.n_kept, monitor.history)
    del session
    if job.settings.n_estimators is None and job.validation:
        _warn_at_the_cap(monitor, plan.end_round)
    model = with_totals_corrected(job, outcome.model)
    return outcome._replace(
        model=replace(model, start=model.start + plan.shifts) if plan.shifts else model
    )


def _choose_rounds(job: Job, resumed: Outcome | None) -> Plan:
    if resumed and resumed.planned:
        return Plan(
            resumed.planned, resumed=resumed, trial_history=resumed.history, shifts=resumed.shifts
        )
    trials = trial_jobs(job)
    if not trials:
        return Plan(ROUNDS_WITHOUT_HOLDOUT, resumed=resumed)
    sessions, monitor, _ = run_rounds(
        trials, Plan(MOST_ROUNDS, job.settings.patience, True, resumed)
    )
    monitor.history.pop(OUT_OF_BAG[0], None)  # the fit on all rows records its own
    _warn_at_the_cap(monitor, MOST_ROUNDS)
    models = (session.outcome(monitor.n_kept, {}).model for session in sessions)
    shifts = quantile_shifts(trials, list(models)) if job.objective.quantiles else ()
    return Plan(monitor.n_kept, trial_history=monitor.history, shifts=shifts)


def train(job: Job, resumed: Outcome | None) -> Outcome:
    settings = job.settings
    first_round = job.initial.model.n_rounds if job.initial else 0
    if settings.n_estimators is not None:
        end_round = first_round + settings.n_estimators
        plan = Plan(end_round, settings.early_stopping_rounds, resumed=resumed)
    elif job.validation:
        plan = Plan(first_round + MOST_ROUNDS, settings.patience, resumed=resumed)
    elif job.initial:
        raise ValueError(
            "init_model has seen these rows, so none can be held out to choose the number of "
            "rounds. Set n_estimators to the number to add, or pass an eval_set."
        )
    else:
        plan = _choose_rounds(job, resumed)
    return _train_on_all(job, plan)
