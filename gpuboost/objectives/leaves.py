"""Giving leaves the values that minimise the loss over their sampled rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device
from ..kernels.device import whole
from ..kernels.formulas.fixed_point import SUM_SIZE
from ..kernels.layout import CLOCK_SIZE, N_SAMPLED, OUTPUT, Loss, Pairs, Penalties, Steps, Summing
from ..kernels.peers import MAX, SUM
from ..kernels.portable import leaves, quantiles, sums
from ..kernels.portable.quantiles import KEY_BITS, Leaves, Selection
from .scores import Scores


class LeafRule(NamedTuple):
    from_residuals: bool = False  # a leaf is their quantile, and not a Newton step
    n_reweightings: int = 0  # of the residuals, each of which moves it to their mean


def _pool_counts(device: Device, selection: Selection) -> None:
    """Leave the counts of all copies on all peers in the first copy."""
    copies = selection.counts.reshape(selection.n_copies, -1)
    copies[0] = copies.sum(axis=0)
    copies[1:] = 0
    device.peers.combine(copies[0], SUM)


class LeafSolver:
    """Its methods only launch kernels. Results are left in `steps`."""

    def __init__(
        self, scores: Scores, sample: Leaves, counts: Array, max_nodes: int, n_trees: int = 1
    ) -> None:
        self._scores, self._sample, self._max_nodes = scores, sample, max_nodes
        self._device = scores.device
        empty = partial(self._device.empty_each, n_trees)
        self.steps = Steps(counts, empty(max_nodes, "float64"), empty(max_nodes, "float64"))
        self.sums = empty(SUM_SIZE * max_nodes, "int64")
        whole(self.sums).fill(0)
        if scores.objective.leaves.from_residuals:
            # Wider digits mean fewer passes over the rows, but more counters to go through.
            n_copies = self._device.tuning.n_copies
            rows_each = scores.examples.numbering.total // (8 * max_nodes * self._device.peers.size)
            bits = 8 if rows_each >= 64 else 4 if rows_each >= 2 else 2
            counters = empty(n_copies * max_nodes << bits, "int64")
            whole(counters).fill(0)
            per_node = (empty(max_nodes, "int64") for _ in range(3))
            self._selection = Selection(bits, n_copies, max_nodes << bits, counters, *per_node)

    def summing(self, pairs: Pairs, loss: Loss | None = None, mask: Array | None = None) -> Summing:
        sample = self._sample
        return Summing(pairs, loss, sample.clock, sample.listed, mask, self._max_nodes, self.sums)

    def add_up(self, pairs: Pairs) -> None:
        """Sum the pairs of each leaf's sampled rows."""
        sample = self._sample
        arguments = self.summing(pairs), sample.leaves
        self._device.over_items(sums.sum_groups, sample.rows.n_rows, *arguments, cost=2)

    def newton(self, largest: Array, penalties: Penalties) -> None:
        """From the sums. Also finds each leaf's cover."""
        arguments = self.steps, self.sums, largest, penalties
        self._device.over_items(leaves.newton_steps, self._max_nodes, *arguments, cost=10)

    def from_residuals(self, pairs: Pairs) -> None:
        """A quantile of each leaf's residuals; for Huber loss, the median and then reweighting."""
        device, sample, selection, steps = self._device, self._sample, self._selection, self.steps
        n_rows, n_nodes = sample.rows.n_rows, self._max_nodes
        for n_known in range(0, KEY_BITS, selection.digit_bits):
            device.over_items(quantiles.count_digits, n_rows, sample, selection, n_known, cost=2)
            if device.peers.size > 1:
                device.on_host(partial(_pool_counts, device, selection))
            cost = selection.n_copies << selection.digit_bits
            device.over_warps(
                quantiles.choose_digits, n_nodes, sample, steps, selection, n_known, cost=cost
            )
        device.over_items(quantiles.find_residuals, n_rows, sample, selection, cost=2)
        device.all_reduce(selection.found, MAX)
        device.over_items(quantiles.quantile_steps, n_nodes, steps, selection)
        for _ in range(self._scores.objective.leaves.n_reweightings):
            device.over_items(
                self._scores.kernel(quantiles.reweigh_residuals), n_rows, sample, steps, pairs
            )
            device.over_items(sums.clear, 2, pairs.largest, 2)
            device.over_items(sums.find_largest, n_rows, pairs, n_rows)
            device.all_reduce(pairs.largest, MAX, slice(2))
            self.add_up(pairs)
            device.all_reduce(self.sums, SUM)
            device.over_items(quantiles.shift_steps, n_nodes, steps, self.sums, pairs.largest)


def single_leaf(scores: Scores) -> np.ndarray:
    """For each output, the value that the residuals of all the rows give."""
    xp, n_rows = scores.device.xp, scores.rows.n_rows
    clock = xp.zeros(CLOCK_SIZE, "int64")
    clock[N_SAMPLED] = n_rows
    sample = Leaves(scores.rows, scores.examples.weights, xp.zeros(n_rows, "uint16"), None, clock)
    solver = LeafSolver(scores, sample, xp.ones(1, "int64"), 1)
    pairs, values = scores.empty_pairs(), []
    for output in range(scores.rows.n_outputs):
        clock[OUTPUT] = output
        solver.from_residuals(pairs)
        values.append(float(solver.steps.value[0]))
    return np.array(values)
