"""Adding one round of trees after another to some sets of scores."""

import math
from collections.abc import Callable
from typing import Any

from ..kernels.layout import Penalties
from ..kernels.peers import MAX
from ..kernels.portable import constraints, gradients, leaves, sums
from ..kernels.portable.quantiles import Leaves
from ..objectives.leaves import LeafSolver
from ..objectives.losses import NEWTON
from ..objectives.scores import Scores
from .grower import Grower
from .log import TreeCollector
from .sampler import Sampler
from .workspace import Features, most_steps

# A tree that cannot take more steps than this is recorded whole, and the host never waits for
# it. Any other tree is grown `STEPS_PER_CHECK` steps at a time until it is finished.
MOST_RECORDED_STEPS = 320
STEPS_PER_CHECK = 16


def _penalties(parameters: Any) -> Penalties:
    limit = float(parameters.max_delta_step or math.inf)
    return Penalties(
        l1=float(parameters.reg_alpha),
        l2=float(parameters.reg_lambda),
        lowest_step=-limit,
        highest_step=limit,
        min_hessian=float(parameters.min_child_weight),
        min_gain=float(parameters.gamma),
    )


def leaf_width(parameters: Any, n_outputs: int) -> int:
    return n_outputs if parameters.multi_strategy == "multi_output_tree" else 1


class Booster:
    """Grows trees on the first set of scores, and adds each to every set."""

    def __init__(
        self, scores: list[Scores], features: Features, parameters: Any, seed: int, rounds: range
    ) -> None:
        training = scores[0]
        device, cells = training.device, training.examples.cells
        self._scores, self._device, self._seed = scores, device, seed
        self._n_parallel = n_parallel = int(parameters.num_parallel_tree)
        self._rate = float(parameters.learning_rate) / n_parallel
        self._newton = parameters.leaf_method == "newton"
        self._penalties = _penalties(parameters)
        self._width = leaf_width(parameters, training.rows.n_outputs)
        # A forest's trees all fit the scores as they stood at the start of the round.
        self._source = training.frozen() if n_parallel > 1 else training
        draws = range(rounds.start * n_parallel, rounds.stop * n_parallel)
        self.sampler = sampler = Sampler(self._source, parameters, seed, draws)
        self._grower = Grower(device, cells, features, parameters, self._penalties, sampler, seed)
        self._max_nodes = 2 * self._grower.limits.max_leaves - 1
        self._leaves = [self._grower.room_for_leaves()]
        self._leaves += [device.xp.empty(each.rows.n_rows, "int32") for each in scores[1:]]
        sample = Leaves(
            self._source.rows, sampler.weights, self._leaves[0], sampler.listed, sampler.clock
        )
        counts = self._grower.growth.frontier.counts
        self._solver = LeafSolver(self._source, sample, counts, self._max_nodes)
        self.collector = TreeCollector(device, self._max_nodes, self._width, bool(features.sets))
        self._start_round = device.record(self._launch_round)
        self._grow_tree = self._record_tree()

    def add_round(self, round_index: int, after_draw: Callable[[], None]) -> None:
        self._start_round()
        self._source.ask_user()
        for _ in range(self._n_parallel):
            self.sampler.draw(round_index)
            after_draw()
            for _ in range(self._source.rows.n_outputs // self._width):
                self.collector.make_room()
                self._grow_tree()
        self._source.check_custom_loss()

    def _launch_round(self) -> None:
        if self._n_parallel > 1:
            live, frozen = self._scores[0].rows.scores, self._source.rows.scores
            self._device.over_items(leaves.copy_scores, live.size, live, frozen, live.size)
        self._source.launch_preparation()

    def _record_tree(self) -> Callable[[], None]:
        device, grower = self._device, self._grower
        n_steps = most_steps(grower.limits) - 1

        def whole_tree() -> None:
            self._begin_tree()
            device.repeat(grower.grow_step, n_steps)
            self._finish_tree()

        if n_steps <= MOST_RECORDED_STEPS:
            return device.record(whole_tree)
        begin, finish = device.record(self._begin_tree), device.record(self._finish_tree)
        some_steps = device.record(lambda: device.repeat(grower.grow_step, STEPS_PER_CHECK))

        def checked_tree() -> None:
            begin()
            while not grower.is_finished():
                some_steps()
            finish()

        return checked_tree

    def _find_gradients(self) -> None:
        sampler = self.sampler
        self._source.find_gradients(
            sampler.weights, self._newton, sampler.clock, self._grower.pairs
        )

    def _begin_tree(self) -> None:
        self._grower.start_tree()
        if self._width == 1:
            self._find_gradients()
        else:
            rows, pairs = self._source.rows, self._grower.pairs
            kernel = self._source.gradient_kernel(gradients.sketch_gradients)
            arguments = (
                rows,
                self.sampler.weights,
                self._newton,
                self._seed,
                self.sampler.clock,
                pairs,
            )
            self._device.over_items(kernel, rows.n_rows, *arguments, cost=2 * self._width)
            self._device.over_items(sums.find_largest, rows.n_rows, pairs, rows.n_rows)
        self._grower.grow_root()

    def _finish_tree(self) -> None:
        device, growth, pairs = self._device, self._grower.growth, self._grower.pairs
        for scores, found in zip(self._scores, self._leaves, strict=True):
            self._grower.find_leaves(scores.examples.cells, found)
        shape = growth, self._grower.best.gain, pairs.largest, self.collector.log
        device.over_items(leaves.log_tree, self._max_nodes, *shape, cost=10)
        for place in range(self._width):
            if self._width > 1:
                device.on_one_warp(
                    gradients.select_output, self.sampler.clock, place, pairs.largest
                )
                self._find_gradients()
                device.all_reduce(pairs.largest[:2], MAX)
            self._add_leaves(place)
        device.on_one_warp(leaves.close_tree, growth.frontier.counts, self.collector.log)

    def _add_leaves(self, place: int) -> None:
        """Leaves take their values from the sampled rows; every row then takes its leaf's."""
        device, grower, steps = self._device, self._grower, self._solver.steps
        self._solver.newton(grower.pairs, self._penalties)
        if self._source.objective.leaves != NEWTON:
            self._solver.from_residuals(grower.pairs)
        if grower.monotone:
            device.on_one_warp(
                constraints.enforce_monotone, grower.growth.nodes, steps, grower.monotone
            )
        arguments = (
            steps,
            grower.growth.nodes.links,
            self._rate,
            self.collector.log,
            self._width,
            place,
        )
        device.over_items(leaves.log_values, self._max_nodes, *arguments, cost=5)
        for scores, found in zip(self._scores, self._leaves, strict=True):
            update = found, steps.value, self.sampler.clock, scores.rows
            device.over_items(leaves.add_leaf_values, len(found), *update)
