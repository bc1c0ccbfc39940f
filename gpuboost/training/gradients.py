"""The gradients and hessians that a tree is fitted to."""

from ..backend import Array
from ..kernels.formulas.losses import given_derivatives
from ..kernels.layout import Loss, Pairs
from ..kernels.peers import MAX
from ..kernels.portable import gradients, sums
from ..objectives.scores import Scores
from .grower import Grower
from .settings import Settings


class Gradients:
    """They are kept in `pairs`, or else each pass computes them `again`, with these `swaps`."""

    def __init__(
        self, scores: Scores, weights: Array | None, grower: Grower, settings: Settings, seed: int
    ) -> None:
        rows, objective = scores.rows, scores.objective
        self._scores, self._seed = scores, seed
        self._width = settings.leaf_width(rows.n_outputs)
        is_costly = objective.custom or objective.derivatives is given_derivatives
        needs_room = self._width > 1 or objective.leaves.n_reweightings
        keeps = scores.device.tuning.keeps_gradients or is_costly or needs_room
        if not keeps and objective.one_class_each:  # they are read in three passes
            rows = rows._replace(targets=rows.targets.astype("int16"))
        first, second = (grower.room.empty(rows.n_rows, "float64") if keeps else None for _ in "gh")
        self.pairs = Pairs(first, second, grower.largest)
        self._loss = Loss(rows, weights, settings.leaf_method == "newton", grower.clock)
        self.again = None if keeps else self._loss
        self.swaps = () if keeps else scores.gradient_swaps

    def find(self) -> None:
        """Those of each tree's output, or for vector leaves one sketch of all outputs'."""
        scores, pairs, n_rows = self._scores, self.pairs, self._scores.rows.n_rows
        if self._width == 1:
            scores.find_gradients(self._loss, pairs)
            return
        kernel, cost = scores.gradient_kernel(gradients.sketch_gradients), 2 * self._width
        scores.device.over_items(kernel, n_rows, self._loss, self._seed, pairs, cost=cost)
        scores.device.over_items(sums.find_largest, n_rows, pairs, n_rows)

    def find_for(self, output: int) -> None:
        """Those of one output of a tree with vector leaves."""
        device, largest = self._scores.device, self.pairs.largest
        device.on_one_warp(gradients.select_output, self._loss.clock, output, largest)
        self._scores.find_gradients(self._loss, self.pairs)
        device.all_reduce(largest, MAX, slice(2))
