"""Shifting quantiles so that they cover new rows as often as they say.

Trees fit their own rows better than new ones, so a band that is right for those is too narrow.
"""

from collections.abc import Sequence

import numpy as np

from ..model.model import Model
from .job import Job
from .session import predict_examples


def quantile_shifts(trials: Sequence[Job], models: Sequence[Model]) -> tuple[float, ...]:
    """For each output, its quantile of the held-out rows' residuals, by weight."""
    device, parts = trials[0].device, []
    for trial, model in zip(trials, models, strict=True):
        [rows] = trial.validation.values()
        residuals = rows.targets - predict_examples(trial, model, rows).raw_scores()
        parts += device.peers.gather(
            (device.get(residuals), device.get(rows.weights_or_ones(device)))
        )
    residuals, weights = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    shifts = []
    for own, quantile in zip(residuals, trials[0].objective.quantiles, strict=True):
        order = np.lexsort((weights, own))  # the same however the rows are spread over peers
        totals = weights[order].cumsum()
        shifts.append(float(own[order[np.searchsorted(totals, quantile * totals[-1])]]))
    return tuple(shifts)
