"""One model being trained on one set of rows."""

from dataclasses import replace

import numpy as np

from ..data.binning import add_statistics
from ..data.examples import Examples
from ..data.sums import sum_pairs
from ..inference.prediction import Predictor
from ..kernels.layout import MISSING_BIN
from ..model.cuts import Cuts
from ..model.forest import Forest
from ..model.model import Model
from ..model.schema import Statistics
from ..objectives.metrics import Metric, choose_metrics
from ..objectives.scores import Scores, starting_scores
from .boosting import Booster
from .constraints import read_constraints
from .job import History, Job, Outcome
from .statistics import learn_statistics
from .workspace import Features

OUT_OF_BAG = "out_of_bag", "improvement"


def _encoded(job: Job, rows: Examples, statistics: Statistics) -> Examples:
    return rows._replace(cells=add_statistics(rows.cells, rows.codes, statistics, job.device))


def _statistics(
    job: Job, start: np.ndarray, before: Outcome | None
) -> tuple[Statistics, Examples, slice]:
    """The model's statistics, the training rows with them, and the features closed to new trees.

    A continued model keeps its statistics. If these same rows gave the last of them, the rows get
    their folds' again. Otherwise they give new ones, since the old may hold their own targets.
    """
    seed = job.seed if before is None else before.samples[0].seed
    found, training = learn_statistics(job, start, seed)
    statistics = before.model.statistics.followed_by(found) if before else found
    n_fixed = job.training.cells.n_columns
    closed = slice(n_fixed, n_fixed + len(statistics.tables) - len(found.tables))
    if closed.stop > n_fixed:
        own, training = training.cells, _encoded(job, job.training, statistics)
        cells = training.cells
        cells.values[:, closed.stop : cells.n_columns] = own.values[:, n_fixed : own.n_columns]
    return statistics, training, closed


class Session:
    """Trains up to `end_round`, after the rounds of `before` if there is one."""

    def __init__(
        self, job: Job, metrics: dict[str, Metric], end_round: int, before: Outcome | None
    ) -> None:
        self._job, self._before = job, before
        device, settings, objective = job.device, job.settings, job.objective
        self._start = (
            before.model.start
            if before
            else objective.start(device, job.training, settings.base_score)
        )
        self._statistics, training, closed = _statistics(job, self._start, before)
        sets = [
            training,
            *(_encoded(job, rows, self._statistics) for rows in job.validation.values()),
        ]
        scores = [Scores(device, rows, objective, self._start) for rows in sets]
        if before:
            for each in scores:
                Predictor(device, before.model, each.examples.cells, each.rows.scores).add_rounds()
        if closed.stop > closed.start:
            training.cells.values[:, closed] = MISSING_BIN
        self._meters = {
            (name, label): metric.attach(each, each.examples.weights)
            for name, each in zip(job.validation, scores[1:], strict=True)
            for label, metric in metrics.items()
        }
        self._totals = {key: 0.0 for key in self._meters if metrics[key[1]].is_change}
        features = Features(
            Cuts.join([job.schema.cuts, self._statistics.cuts]).n_bins,
            job.schema.few_levels,
            read_constraints(settings, job.schema, len(self._statistics.outputs)),
        )
        rounds = range(before.model.n_rounds if before else 0, end_round)
        self._booster = Booster(scores, features, settings, job.seed, rounds)
        self._out_of_bag = None
        if settings.oob_score:
            self._left_out = device.xp.empty(training.cells.n_rows)
            [own] = choose_metrics(objective.own_metric, objective).values()
            self._out_of_bag = own.attach(scores[0], self._left_out)

    def carry_on(self, history: History) -> None:
        """Take up the metrics that are running totals from a checkpoint's."""
        self._totals = {(name, label): history[name][label][-1] for name, label in self._totals}

    def add_round(self, round_index: int) -> dict[tuple[str, str], float]:
        """Returns each validation metric afterwards, by set and name."""
        before = []

        def measure_left_out() -> None:
            if self._out_of_bag:
                mask = self._booster.sampler.mask
                weights = self._job.training.weights_or_ones(self._job.device)
                self._left_out[:] = 0.0 if mask is None else weights * (mask == 0)
                before.append(self._out_of_bag())

        self._booster.add_round(round_index, measure_left_out)
        results = {OUT_OF_BAG: before[0] - self._out_of_bag()} if self._out_of_bag else {}
        results |= {key: meter() for key, meter in self._meters.items()}
        self._totals = {key: total + results[key] for key, total in self._totals.items()}
        return results | self._totals

    def outcome(self, n_rounds: int, history: History) -> Outcome:
        """The first `n_rounds`, counting those from before."""
        job, before, n_parallel = self._job, self._before, self._job.settings.num_parallel_tree
        earlier = [before.model.forest] if before else []
        forest = Forest.join(earlier + self._booster.leaves.collector.forests())
        model = Model(
            job.objective.name,
            self._start,
            job.schema,
            self._statistics,
            forest,
            n_parallel,
            job.objective.quantiles,
        )
        samples = [
            *(before.samples if before else []),
            self._booster.sampler.history(n_rounds * n_parallel),
        ]
        return Outcome(model.first(n_rounds), history, samples)


def predict_examples(job: Job, model: Model, rows: Examples) -> Predictor:
    scores = starting_scores(job.device, model.start, rows.cells.n_rows, rows.margin)
    predictor = Predictor(job.device, model, _encoded(job, rows, model.statistics).cells, scores)
    predictor.add_rounds()
    return predictor


def with_totals_corrected(job: Job, model: Model) -> Model:
    """If its loss asks, scale the model so that its training total is the observed one."""
    if not job.objective.keeps_totals:
        return model
    rows, weights = job.training, job.training.weights_or_ones(job.device)
    predicted = predict_examples(job, model, rows).predictions()[:, 0]
    [(observed, expected)] = sum_pairs(job.device, weights * rows.targets, weights * predicted)
    return replace(
        model, correction=job.objective.link.score_for(observed / expected) if expected else 0.0
    )
