"""Giving leaves the values that minimise the loss over their sampled rows."""

from functools import partial

from ..backend import Array, Device
from ..kernels.formulas.fixed_point import SUM_SIZE
from ..kernels.layout import Pairs, Penalties, Steps
from ..kernels.peers import MAX, SUM
from ..kernels.portable import leaves, quantiles, sums
from ..kernels.portable.quantiles import KEY_BITS, Leaves, Selection
from .losses import NEWTON, REWEIGHTED
from .scores import Scores

REWEIGHTINGS = 4


def _pool_counts(device: Device, selection: Selection) -> None:
    """Leave the counts of all copies on all peers in the first copy."""
    copies = selection.counts.reshape(selection.n_copies, -1)
    copies[0] = copies.sum(axis=0)
    copies[1:] = 0
    device.peers.combine(copies[0], SUM)


class LeafSolver:
    """Its methods only launch kernels. Results are left in `steps`."""

    def __init__(self, scores: Scores, sample: Leaves, counts: Array, max_nodes: int) -> None:
        self._scores, self._sample, self._max_nodes = scores, sample, max_nodes
        self._device, xp = scores.device, scores.device.xp
        self.steps = Steps(counts, xp.empty(max_nodes), xp.empty(max_nodes))
        self._sums = xp.zeros(SUM_SIZE * max_nodes, "int64")
        if scores.objective.leaves != NEWTON:
            # Wider digits mean fewer passes over the rows, but more counters to go through.
            n_copies = self._device.tuning.n_copies
            rows_each = scores.examples.numbering.total // (8 * max_nodes * self._device.peers.size)
            bits = 8 if rows_each >= 64 else 4 if rows_each >= 2 else 2
            counters = xp.zeros(n_copies * max_nodes << bits, "int64")
            per_node = xp.empty((3, max_nodes), "int64")
            self._selection = Selection(bits, n_copies, max_nodes << bits, counters, *per_node)

    def _sum(self, pairs: Pairs) -> None:
        sample = self._sample
        arguments = pairs, sample.leaves, self._max_nodes, sample.listed, sample.clock, self._sums
        self._device.over_items(sums.sum_groups, sample.rows.n_rows, *arguments, cost=2)
        self._device.all_reduce(self._sums, SUM)

    def newton(self, pairs: Pairs, penalties: Penalties) -> None:
        """Also finds each leaf's cover."""
        self._sum(pairs)
        arguments = self.steps, self._sums, pairs.largest, penalties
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
        for _ in range(REWEIGHTINGS if self._scores.objective.leaves == REWEIGHTED else 0):
            device.over_items(
                self._scores.kernel(quantiles.reweigh_residuals), n_rows, sample, steps, pairs
            )
            device.over_items(sums.clear, 2, pairs.largest, 2)
            device.over_items(sums.find_largest, n_rows, pairs, n_rows)
            device.all_reduce(pairs.largest[:2], MAX)
            self._sum(pairs)
            device.over_items(quantiles.shift_steps, n_nodes, steps, self._sums, pairs.largest)
