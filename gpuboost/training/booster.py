"""Adding one round of trees after another to some sets of scores."""

import math
from collections.abc import Callable
from typing import Any

from ..kernels.layout import Loss, Pairs, Penalties
from ..kernels.peers import MAX, SUM
from ..kernels.portable import constraints, gradients, leaves, sums
from ..kernels.portable.quantiles import Leaves
from ..objectives.leaves import LeafSolver
from ..objectives.losses import BINARY, MULTICLASS, NEWTON, RANKING, REWEIGHTED
from ..objectives.scores import Scores
from .grower import Grower
from .log import TreeCollector
from .sampler import Sampler
from .workspace import Features, looks_ahead, most_steps

# A tree that cannot take more steps than this is recorded whole, and the host never waits for
# it. Any other tree, and one that looks ahead, is grown a few steps at a time until it is finished.
MOST_RECORDED_STEPS = 320
STEPS_PER_CHECK = 16
STEPS_PER_CHECK_AHEAD = 3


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
        device = training.device
        self._scores, self._device, self._seed = scores, device, seed
        self._n_parallel = n_parallel = int(parameters.num_parallel_tree)
        self._rate = float(parameters.learning_rate) / n_parallel
        self._penalties = _penalties(parameters)
        self._width = leaf_width(parameters, training.rows.n_outputs)
        # A forest's trees all fit the scores as they stood at the start of the round.
        self._source = training.frozen() if n_parallel > 1 else training
        draws = range(rounds.start * n_parallel, rounds.stop * n_parallel)
        self.sampler = sampler = Sampler(self._source, parameters, seed, draws)
        n_kinds = training.rows.n_outputs // self._width
        self._grower = grower = Grower(
            device, training.examples, features, parameters, sampler, seed, n_kinds
        )
        self._set_up_gradients(parameters.leaf_method == "newton")
        self._max_nodes = 2 * grower.limits.max_leaves - 1
        dtype = "uint16" if self._max_nodes < 1 << 16 else "int32"
        self._leaves = [grower.room_for_leaves(dtype)]
        self._leaves += [grower.room.empty(each.rows.n_rows, dtype) for each in scores[1:]]
        sample = Leaves(
            self._source.rows, sampler.weights, self._leaves[0], sampler.listed, grower.clock
        )
        self._solver = LeafSolver(
            self._source, sample, grower.shape.counts, self._max_nodes, grower.n_trees
        )
        self.collector = TreeCollector(
            device, grower.n_trees, self._max_nodes, self._width, bool(features.sets)
        )
        self._start_round = device.record(self._launch_round)
        self._groups = [min(grower.n_trees, n_kinds - k) for k in range(0, n_kinds, grower.n_trees)]
        self._grow_trees = {size: self._record_trees(size) for size in set(self._groups)}

    def _set_up_gradients(self, newton: bool) -> None:
        source, grower = self._source, self._grower
        rows, objective = source.rows, source.objective
        is_costly = objective.is_custom or objective.task == RANKING
        needs_room = self._width > 1 or objective.leaves == REWEIGHTED
        keeps = self._device.tuning.keeps_gradients or is_costly or needs_room
        if not keeps and objective.task in (BINARY, MULTICLASS):  # they are read in three passes
            rows = rows._replace(targets=rows.targets.astype("int16"))
        first, second = (grower.room.empty(rows.n_rows, "float64") if keeps else None for _ in "gh")
        self._pairs = Pairs(first, second, grower.largest)
        self._loss = Loss(rows, self.sampler.weights, newton, grower.clock)
        self._again = None if keeps else self._loss
        self._swaps = () if keeps else source.gradient_swaps

    def add_round(self, round_index: int, after_draw: Callable[[], None]) -> None:
        self._start_round()
        self._source.ask_user()
        for _ in range(self._n_parallel):
            self.sampler.draw(round_index)
            after_draw()
            for n_trees in self._groups:
                self.collector.make_room(n_trees)
                self._grow_trees[n_trees]()
        self._source.check_custom_loss()

    def _launch_round(self) -> None:
        if self._n_parallel > 1:
            live, frozen = self._scores[0].rows.scores, self._source.rows.scores
            self._device.over_items(sums.copy_values, live.size, live, frozen, live.size)
        self._source.launch_preparation()

    def _record_trees(self, n_trees: int) -> Callable[[], None]:
        device, grower = self._device, self._grower
        n_steps = most_steps(grower.limits) - 1

        def record(begins: bool, n_steps: int, finishes: bool) -> Callable[[], None]:
            def launch() -> None:
                if begins:
                    self._begin_trees()
                device.repeat(grower.grow_step, n_steps)
                if finishes:
                    self._finish_trees()

            with device.side_by_side(n_trees):
                return device.record(launch)

        n_first, n_more = 0, STEPS_PER_CHECK
        if looks_ahead(grower.limits):
            n_first, n_more = n_steps.bit_length(), STEPS_PER_CHECK_AHEAD
        elif n_steps <= MOST_RECORDED_STEPS:
            return record(True, n_steps, True)
        begin, some_steps = record(True, n_first, False), record(False, n_more, False)
        finish = record(False, 0, True)

        def checked_trees() -> None:
            begin()
            while not grower.is_finished():
                some_steps()
            finish()

        return checked_trees

    def _begin_trees(self) -> None:
        device, source, pairs = self._device, self._source, self._pairs
        self._grower.start_trees()
        if self._width == 1:
            source.find_gradients(self._loss, pairs)
        else:
            kernel, n_rows = source.gradient_kernel(gradients.sketch_gradients), source.rows.n_rows
            device.over_items(kernel, n_rows, self._loss, self._seed, pairs, cost=2 * self._width)
            device.over_items(sums.find_largest, n_rows, pairs, n_rows)
        self._grower.grow_roots(pairs, self._again, self._swaps, self._penalties)

    def _finish_trees(self) -> None:
        """Leaves take their values from the sampled rows; every row then takes its leaf's."""
        device, grower, pairs = self._device, self._grower, self._pairs
        tree = grower.shape.links, grower.shape.rules, 0
        summing = self._solver.summing(pairs, self._again, self.sampler.mask)
        own = summing if self._width == 1 else None
        device.find_leaves(grower.walked_cells, tree, self._leaves[0], own, self._swaps)
        for scores, found in zip(self._scores[1:], self._leaves[1:], strict=True):
            device.find_leaves(scores.examples.cells, tree, found, None)
        for place in range(self._width):
            if self._width > 1:
                device.on_one_warp(gradients.select_output, grower.clock, place, pairs.largest)
                self._source.find_gradients(self._loss, pairs)
                device.all_reduce(pairs.largest, MAX, slice(2))
                self._solver.add_up(pairs)
            device.all_reduce(summing.sums, SUM)
            self._log_leaves(place)
            for scores, found in zip(self._scores, self._leaves, strict=True):
                update = found, self._solver.steps.value, grower.clock, scores.rows
                device.over_items(leaves.add_leaf_values, scores.rows.n_rows, *update)

    def _log_leaves(self, place: int) -> None:
        device, grower, solver, largest = (
            self._device,
            self._grower,
            self._solver,
            self._pairs.largest,
        )
        is_newton = self._source.objective.leaves == NEWTON
        newton = (solver.sums, self._penalties) if is_newton and not grower.monotone else None
        if newton is None:
            solver.newton(largest, self._penalties)
        if not is_newton:
            solver.from_residuals(self._pairs)
        if grower.monotone:
            bounded = grower.shape.links, solver.steps, grower.monotone
            device.on_one_warp(constraints.enforce_monotone, *bounded)
        where = self.collector.log, self._width, place
        device.on_one_block(
            leaves.log_tree, grower.shape, solver.steps, largest, newton, self._rate, *where
        )
