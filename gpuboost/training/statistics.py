"""Target statistics for columns of many levels, from a fit's own training rows.

A level's statistic is the shrunk mean residual of its rows at the starting score, so an unseen
level's 0 is neutral under any loss. A training row gets the statistic of the other folds, and
so never sees its own target, or those of its subject. For rows in time order, folds are blocks.
"""

import numpy as np

from ..backend import Device
from ..columns.base import MISSING_CODE
from ..data.binning import bin_block, widened
from ..data.cutting import CutFinder
from ..data.examples import Examples
from ..data.sums import PairSums
from ..kernels.layout import CLOCK_SIZE, OUTPUT, Loss
from ..kernels.portable.statistics import (
    GROUPS_PER_LEVEL,
    N_FOLDS,
    assign_groups,
    leave_groups_out,
)
from ..model.cuts import Cuts
from ..model.schema import NO_STATISTICS, Statistics, by_statistic
from ..objectives.losses import Objective
from ..objectives.scores import Scores

SMOOTHING_ROWS = 10.0
MOST_OUTPUTS = 64  # with more, only the commonest classes get statistics


def learn_statistics(
    device: Device,
    training: Examples,
    objective: Objective,
    start: np.ndarray,
    max_bin: int,
    seed: int,
    is_in_time_order: bool,
) -> tuple[Statistics, Examples]:
    """The statistics for new rows, and the training rows with their own added."""
    if not training.codes:
        return NO_STATISTICS, training
    xp, n_rows = device.xp, training.cells.n_rows
    outputs = sorted(np.argsort(-start, kind="stable")[:MOST_OUTPUTS].tolist())
    cells = widened(training.cells, len(outputs) * len(training.codes), device)
    finder = CutFinder(device, training.numbering, training.weights, int(max_bin))
    scores, clock = Scores(device, training, objective, start), xp.zeros(CLOCK_SIZE, "int64")
    scores.prepare()
    pairs = scores.empty_pairs()
    groups, (total, numbers) = xp.empty(n_rows, "int32"), training.numbering
    if is_in_time_order:
        blocks = (xp.arange(n_rows) if numbers is None else numbers) * N_FOLDS // total
    numbers = numbers if training.subjects is None else training.subjects

    tables: list[np.ndarray] = []
    cuts: list[Cuts] = []
    current = None  # the output whose gradients `pairs` holds
    for output, (codes, n_codes) in by_statistic(outputs, training.codes):
        if output != current:
            clock[OUTPUT] = current = output
            scores.find_gradients(Loss(scores.rows, training.weights, False, clock), pairs)
        n_groups = n_codes * GROUPS_PER_LEVEL
        if is_in_time_order:
            groups[...] = codes * GROUPS_PER_LEVEL + blocks
        else:
            device.over_items(assign_groups, n_rows, codes, n_rows, numbers, seed, groups)
        sums = PairSums(device, pairs.first, pairs.second, groups, n_groups)
        sums.launch()
        values = xp.empty(n_groups)
        arguments = sums.limbs, sums.pairs.largest, n_groups, SMOOTHING_ROWS, values
        device.over_items(leave_groups_out, n_groups, *arguments, cost=10)
        values.reshape(n_codes, -1)[MISSING_CODE] = np.nan
        own = values[groups]
        cuts.append(finder.cut(finder.pooled(own[finder.rows][None])))
        feature = training.cells.n_columns + len(tables)
        bin_block(device, own[:, None], cuts[-1], cells, (0, feature))
        tables.append(device.get(values[N_FOLDS::GROUPS_PER_LEVEL]))
    return Statistics(outputs, tables, Cuts.join(cuts)), training._replace(cells=cells)
