"""The round loop, and the choice of how many rounds to run."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..backend import Device
from ..data.binning import add_statistics
from ..data.cutting import shuffled_rows
from ..data.examples import Examples
from ..kernels.formulas.random import HOLDOUT
from ..model.cuts import Cuts
from ..model.model import Model
from ..model.schema import Schema
from ..objectives.losses import Objective
from ..objectives.metrics import choose_metrics
from .booster import Booster
from .monitor import History, Monitor
from .parameters import Parameters
from .progress import Progress
from .sampler import RowSample, Sampler
from .scores import Evaluation, Scores
from .statistics import learn_statistics
from .workspace import Features

# When `n_estimators` is None.
MOST_ROUNDS = 5000
PATIENCE = 50
FEWEST_ROWS_TO_HOLD_OUT = 20
ROUNDS_WITHOUT_HOLDOUT = 100


@dataclass(frozen=True)
class Job:
    device: Device
    parameters: Parameters
    seed: int
    objective: Objective
    n_outputs: int
    schema: Schema
    training: Examples
    validation: dict[str, Examples]


class Outcome(NamedTuple):
    model: Model
    history: History
    sample: RowSample


def boost(job: Job, n_rounds: int, patience: int | None, title: str) -> Outcome:
    """Run up to `n_rounds`, and keep the rounds up to the best."""
    device, parameters, objective = job.device, job.parameters, job.objective
    metrics = choose_metrics(parameters.eval_metric, objective.metrics)
    start = objective.start(device, job.training, job.n_outputs, parameters.base_score)
    statistics, training = learn_statistics(
        device, job.training, objective, start, parameters.max_bin, job.seed
    )
    validation = [
        rows._replace(cells=add_statistics(rows.cells, rows.codes, statistics, device))
        for rows in job.validation.values()
    ]
    scores = [Scores(device, rows, start) for rows in (training, *validation)]
    evaluations = {
        name: Evaluation(each, metrics)
        for name, each in zip(job.validation, scores[1:], strict=True)
    }
    n_rows = job.training.cells.n_rows
    sampler = Sampler(device, n_rows, parameters.subsample, parameters.sampling_method, job.seed)
    features = Features(Cuts.join([job.schema.cuts, statistics.cuts]).n_bins, job.schema.few_levels)
    booster = Booster(scores, features, objective, parameters, sampler, job.seed)

    with Progress(f"{title} on {device.name}", n_rounds, parameters.verbose) as progress:
        monitor = Monitor(evaluations, patience, progress)
        for round_index in range(n_rounds):
            sampler.draw(round_index)
            booster.add_round()
            if monitor.should_stop(round_index):
                break

    n_kept = monitor.best_round + 1
    forest = booster.forest().first(n_kept * job.n_outputs)
    model = Model(objective.name, start, job.schema, statistics, forest)
    return Outcome(model, monitor.history, sampler.history(n_kept))


def _hold_out(job: Job) -> Job | None:
    """The job on most of the rows that have weight, validated on the rest."""
    xp, training = job.device.xp, job.training
    weights = training.weights
    rows = xp.arange(training.cells.n_rows) if weights is None else xp.flatnonzero(weights)
    if len(rows) < FEWEST_ROWS_TO_HOLD_OUT:
        return None
    size = min(max(round(job.parameters.validation_fraction * len(rows)), 1), len(rows) - 1)
    held = xp.zeros(len(rows), "bool")
    held[shuffled_rows(job.device, size, len(rows), job.seed, HOLDOUT)] = True
    validation = {"holdout": training.take(rows[held])}
    return replace(job, training=training.take(rows[~held]), validation=validation)


def train(job: Job) -> Outcome:
    n_rounds, patience = job.parameters.n_estimators, job.parameters.early_stopping_rounds
    if n_rounds is not None:
        return boost(job, n_rounds, patience, "Training")
    if job.validation:
        return boost(job, MOST_ROUNDS, patience or PATIENCE, "Training")
    trial_job = _hold_out(job)
    if trial_job is None:
        return boost(job, ROUNDS_WITHOUT_HOLDOUT, None, "Training")
    trial = boost(trial_job, MOST_ROUNDS, patience or PATIENCE, "Choosing rounds")
    del trial_job
    return boost(job, trial.model.n_rounds, None, "Training")._replace(history=trial.history)
