"""Finishing a grown tree: its rows' leaves, their values, and the new scores."""

from ..kernels.peers import SUM
from ..kernels.portable import constraints, leaves
from ..kernels.portable.quantiles import Leaves
from ..objectives.leaves import LeafSolver
from ..objectives.scores import Scores
from .gradients import Gradients
from .grower import Grower
from .log import TreeCollector
from .sampler import Sampler
from .settings import Settings


class LeafValues:
    """Its methods only launch kernels. Leaves fit `source`, and are added to all of `scores`."""

    def __init__(
        self,
        source: Scores,
        scores: list[Scores],
        sampler: Sampler,
        grower: Grower,
        settings: Settings,
    ) -> None:
        self._device, self._scores, self._grower = source.device, scores, grower
        self._mask, self._rule = sampler.mask, source.objective.leaves
        self._rate = settings.learning_rate / settings.num_parallel_tree
        self.width = settings.leaf_width(source.rows.n_outputs)
        n_nodes = 2 * grower.limits.max_leaves - 1
        dtype = "uint16" if n_nodes < 1 << 16 else "int32"
        self._found = [grower.room_for_leaves(dtype)]
        self._found += [grower.room.empty(each.rows.n_rows, dtype) for each in scores[1:]]
        sample = Leaves(source.rows, sampler.weights, self._found[0], sampler.listed, grower.clock)
        self._solver = LeafSolver(source, sample, grower.shape.counts, n_nodes, grower.n_trees)
        self.collector = TreeCollector(
            source.device, grower.n_trees, n_nodes, self.width, grower.has_sets
        )

    def place_rows(self, gradients: Gradients) -> None:
        """Where a leaf has one value, the same walk sums its sampled rows."""
        device, grower = self._device, self._grower
        tree = grower.shape.links, grower.shape.rules, 0
        summing = self._solver.summing(gradients.pairs, gradients.again, self._mask)
        own = summing if self.width == 1 else None
        device.find_leaves(grower.walked_cells, tree, self._found[0], own, gradients.swaps)
        for scores, found in zip(self._scores[1:], self._found[1:], strict=True):
            device.find_leaves(scores.examples.cells, tree, found, None)

    def fit(self, gradients: Gradients, place: int) -> None:
        """Find one of each leaf's values from the sampled rows, shrink it, and log it."""
        device, grower, solver, pairs = self._device, self._grower, self._solver, gradients.pairs
        if self.width > 1:
            gradients.find_for(place)
            solver.add_up(pairs)
        device.all_reduce(solver.sums, SUM)
        is_plain = not (self._rule.from_residuals or grower.monotone)  # logging then takes the step
        if not is_plain:
            solver.newton(pairs.largest, grower.penalties)
        if self._rule.from_residuals:
            solver.from_residuals(pairs)
        if grower.monotone:
            bounded = grower.shape.links, solver.steps, grower.monotone
            device.on_one_warp(constraints.enforce_monotone, *bounded)
        step = pairs.largest, (solver.sums, grower.penalties) if is_plain else None, self._rate
        where = self.collector.log, self.width, place
        device.on_one_block(leaves.log_tree, grower.shape, solver.steps, *step, *where)

    def add_to_scores(self) -> None:
        for scores, found in zip(self._scores, self._found, strict=True):
            update = found, self._solver.steps.value, self._grower.clock, scores.rows
            self._device.over_items(leaves.add_leaf_values, scores.rows.n_rows, *update)
