"""Choosing the rows of each tree. A *draw* is a round, or one tree of a round's forest."""

from typing import NamedTuple

import numpy as np

from ..arrays import as_array, to_host
from ..backend import Array, Device
from ..data.sums import PairSums
from ..kernels.layout import CLOCK_SIZE, ROUND, Loss
from ..kernels.peers import SUM
from ..kernels.portable import by_gradient, gradients, sampling
from ..kernels.scalars import divide_up
from ..objectives.scores import Scores
from .settings import Settings

MASK_BYTES = 1 << 24  # samples that a seed alone does not give are kept up to this size
TUNINGS = 6
FLOOR = 0.1  # of `subsample`: the least chance that a row has under gradient-based sampling


class RowSample(NamedTuple):
    """All that is needed to say which rows some draws used."""

    first_draw: int
    n_rows: int
    size: int
    seed: int
    masks: np.ndarray | None  # (draws, bytes), for samples that are not uniform over rows

    def rows(self, draw: int, device: Device) -> np.ndarray:
        if self.masks is None:
            mask = device.xp.empty(self.n_rows, "uint8")
            chosen = sampling.Draw(self.n_rows, None, self.size, self.seed)
            _mark(device, mask, chosen, _clock_at(device, draw))
            return np.flatnonzero(device.get(mask))
        if draw - self.first_draw >= len(self.masks):
            raise ValueError(
                "That sample was not kept. Samples that a seed alone does not give are kept at a "
                f"bit a row up to {MASK_BYTES >> 20} MB, and not at all in a cluster."
            )
        return np.flatnonzero(np.unpackbits(self.masks[draw - self.first_draw], count=self.n_rows))


def _clock_at(device: Device, draw: int) -> Array:
    clock = device.xp.zeros(CLOCK_SIZE, "int64")
    clock[ROUND] = draw
    return clock


def _mark(device: Device, mask: Array, draw: sampling.Draw, clock: Array) -> None:
    device.over_items(sampling.mark_sample, len(mask), mask, len(mask), draw, clock, cost=3)


def _mask_of(chosen: object, n_rows: int, round_index: int) -> np.ndarray:
    rows = to_host(as_array(chosen))
    subject = f"In round {round_index}, sampling_method returned"
    if rows.ndim != 1 or len(rows) == 0 or rows.dtype.kind not in "iu":
        raise ValueError(f"{subject} {chosen!r}. It must return one or more row numbers.")
    if rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"{subject} a row number outside 0 to {n_rows - 1}.")
    mask = np.zeros(n_rows, np.uint8)
    mask[rows] = 1
    if np.count_nonzero(mask) < len(rows):
        raise ValueError(f"{subject} a row twice. Sampling is without replacement.")
    return mask


class Sampler:
    """Advances the clock for each draw, and leaves the sample on the device.

    `listed` holds its rows (None means all), `size` is the most that it can have, and `weights`
    are those to grow the tree with.
    """

    def __init__(self, scores: Scores, settings: Settings, seed: int, draws: range) -> None:
        self._scores, self._seed, self._draws = scores, seed, draws
        self._device, self._n_rows = scores.device, scores.rows.n_rows
        xp, n_rows, share = self._device.xp, self._n_rows, settings.subsample
        method, self.numbering = settings.sampling_method, scores.examples.numbering
        self._choose = method if callable(method) else None
        n_units = scores.ranking.n_queries if scores.ranking else self.numbering.total
        self._n_chosen = max(round(share * n_units), 1)
        samples = bool(self._choose) or self._n_chosen < n_units
        self._by_gradient = samples and method == "gradient_based"
        irregular = samples and (method != "uniform" or scores.ranking is not None)
        self.total_size = self._n_chosen if samples and not irregular else self.numbering.total
        self.size = min(self.total_size, n_rows)
        self.clock, self.weights = _clock_at(self._device, draws.start - 1), scores.examples.weights
        self.mask = xp.empty(n_rows, "uint8") if samples else None
        self.listed = xp.empty(n_rows, "uint32") if samples else None
        self._log = None
        if irregular:
            n_bytes = divide_up(n_rows, 8)
            n_kept = MASK_BYTES // n_bytes if self._device.peers.size == 1 else 0
            self._log = xp.empty((min(n_kept, len(draws)), n_bytes), "uint8")
        if scores.ranking:
            self._query_mask = xp.empty(n_units, "uint8")
        if self._by_gradient:
            sizes, self.weights = xp.empty(n_rows), xp.empty(n_rows)
            self._size_sums = PairSums(self._device, sizes, sizes)
            state = xp.empty(1), xp.empty(2, "int64")
            self._chances = by_gradient.Chances(
                sizes, n_rows, self.numbering.numbers, float(share * n_units), FLOOR * share, *state
            )
        self._draw = self._device.record(self._launch)

    def _mark_by_gradient(self) -> None:
        device, scores, chances, n_rows = self._device, self._scores, self._chances, self._n_rows
        kernel, weights = (
            scores.gradient_kernel(gradients.measure_gradients),
            scores.examples.weights,
        )
        loss = Loss(scores.rows, weights, True, self.clock)
        device.over_items(kernel, n_rows, loss, chances.sizes, cost=3)
        sums = self._size_sums
        sums.launch()
        device.on_one_warp(by_gradient.guess_threshold, chances, sums.limbs, sums.pairs.largest)
        for _ in range(TUNINGS):
            device.over_items(by_gradient.total_chances, n_rows, chances)
            device.all_reduce(chances.totals, SUM)
            device.on_one_warp(by_gradient.tune_threshold, chances)
        draw = weights, self._seed, self.clock, self.mask, self.weights
        device.over_items(by_gradient.mark_by_chance, n_rows, chances, *draw, cost=2)

    def _launch(self) -> None:
        device, n_rows, mask, clock = self._device, self._n_rows, self.mask, self.clock
        device.on_one_warp(sampling.start_round, clock, n_rows if mask is None else 0)
        if mask is None:
            return
        draw = None
        if self._by_gradient:
            self._mark_by_gradient()
        elif self._choose is None and self._scores.ranking:
            chosen = sampling.Draw(len(self._query_mask), None, self._n_chosen, self._seed)
            _mark(device, self._query_mask, chosen, clock)
            queries = self._query_mask, self._scores.examples.queries
            device.over_items(sampling.spread_marks, n_rows, *queries, n_rows, mask)
        elif self._choose is None:
            total, numbers = self.numbering
            draw = sampling.Draw(total, numbers, self._n_chosen, self._seed)
        size = device.tuning.list_size
        arguments = mask, n_rows, draw, self.listed, clock, size
        device.over_warps(sampling.list_sample, n_rows // size + 1, *arguments, cost=4 * size)
        if self._log is not None:
            kept = self._draws.start, self._draws.start + len(self._log)
            device.over_items(
                sampling.log_sample, n_rows // 8, mask, n_rows, self._log, *kept, clock
            )

    def draw(self, round_index: int) -> None:
        if self._choose and self.mask is not None:
            mask = _mask_of(self._choose(round_index, self._n_rows), self._n_rows, round_index)
            self.mask[:] = self._device.put(mask)
        self._draw()

    def history(self, end_draw: int) -> RowSample:
        first, log = self._draws.start, self._log
        masks = None if log is None else self._device.get(log[: max(end_draw - first, 0)])
        return RowSample(first, self.numbering.total, self.total_size, self._seed, masks)
