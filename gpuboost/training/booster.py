"""Adding one tree after another to a set of scores."""

import math
from collections.abc import Callable

from ..backend import Device
from ..kernels.formulas.fixed_point import SUM_SIZE
from ..kernels.layout import LINK_SIZE, RULE_WORDS, Penalties, TreeLog
from ..kernels.portable import leaves, sums
from ..model.forest import Forest
from ..objectives.losses import Objective
from .grower import Grower
from .parameters import Parameters
from .sampler import Sampler
from .scores import Scores
from .workspace import Features, most_steps

# A tree that cannot take more steps than this is recorded whole, and the host never waits for
# it. Any other tree is grown `STEPS_PER_CHECK` steps at a time until it is finished.
MOST_RECORDED_STEPS = 320
STEPS_PER_CHECK = 16
LOG_NODES = 1 << 17


def _penalties(parameters: Parameters) -> Penalties:
    return Penalties(
        l1=float(parameters.reg_alpha),
        l2=float(parameters.reg_lambda),
        step_limit=float(parameters.max_delta_step or math.inf),
        min_hessian=float(parameters.min_child_weight),
        min_gain=float(parameters.gamma),
    )


class Booster:
    """Grows trees on the first set of scores, and adds each to every set."""

    def __init__(
        self,
        scores: list[Scores],
        features: Features,
        objective: Objective,
        parameters: Parameters,
        sampler: Sampler,
        seed: int,
    ) -> None:
        self._scores, self._training, self._sampler = scores, scores[0], sampler
        self._objective, self._parameters = objective, parameters
        self._device: Device = self._training.device
        self._penalties = _penalties(parameters)
        cells, xp = self._training.examples.cells, self._device.xp
        self._grower = Grower(
            self._device, cells, features, parameters, self._penalties, sampler, seed
        )
        self._max_nodes = 2 * self._grower.limits.max_leaves - 1
        self._sums = xp.zeros(SUM_SIZE * self._max_nodes, "int64")
        self._log_trees = max(LOG_NODES // self._max_nodes, 1)
        n_nodes = self._log_trees * self._max_nodes
        value, gain, cover = xp.empty((3, n_nodes), "float64")
        starts, links = (
            xp.zeros(self._log_trees + 2, "int64"),
            xp.empty((n_nodes, LINK_SIZE), "int32"),
        )
        sets = xp.empty((n_nodes, RULE_WORDS), "uint32") if features.sets else None
        self._log = TreeLog(starts, links, value, gain, cover, sets)
        self._n_logged = 0
        self._collected: list[Forest] = []
        self._grow_tree = self._record_tree()
        self._normalise = None
        if self._training.rows.n_outputs > 1:
            self._normalise = self._device.record(self._training.find_normalisers)

    def add_round(self) -> None:
        """Add a tree for each output, from the gradients at the start of the round."""
        if self._normalise:
            self._normalise()
        for _ in range(self._training.rows.n_outputs):
            if self._n_logged == self._log_trees:
                self._collect()
            self._grow_tree()
            self._n_logged += 1

    def forest(self) -> Forest:
        self._collect()
        return Forest.join(self._collected)

    def _collect(self) -> None:
        starts = self._device.get(self._log.starts)
        n_nodes = starts[starts[0] + 1]
        per_node = (None if v is None else self._device.get(v[:n_nodes]) for v in self._log[1:])
        self._collected.append(Forest.from_log(TreeLog(starts, *per_node)))
        self._log.starts[0] = self._n_logged = 0

    def _record_tree(self) -> Callable[[], None]:
        device, grower = self._device, self._grower
        n_steps = most_steps(grower.limits) - 1

        def take_steps(count: int) -> None:
            for _ in range(count):
                grower.grow_step()

        def whole_tree() -> None:
            self._begin_tree()
            take_steps(n_steps)
            self._finish_tree()

        if n_steps <= MOST_RECORDED_STEPS:
            return device.record(whole_tree)
        begin, finish = device.record(self._begin_tree), device.record(self._finish_tree)
        some_steps = device.record(lambda: take_steps(STEPS_PER_CHECK))

        def checked_tree() -> None:
            begin()
            while not grower.is_finished():
                some_steps()
            finish()

        return checked_tree

    def _begin_tree(self) -> None:
        self._grower.start_tree()
        newton = self._parameters.leaf_method == "newton"
        self._training.find_gradients(
            self._objective, newton, self._sampler.clock, self._grower.pairs
        )
        self._grower.grow_root()

    def _finish_tree(self) -> None:
        """Leaves take their values from the sampled rows; every row then takes its leaf's."""
        device, grower, sampler = self._device, self._grower, self._sampler
        for scores in self._scores:
            scores.find_leaves(grower.growth)
        groups = grower.pairs, self._training.leaves, self._max_nodes
        sample = sampler.listed, sampler.clock
        device.over_items(sums.sum_groups, sampler.size, *groups, *sample, self._sums, cost=2)
        tree = grower.growth, grower.best.gain, self._sums, grower.pairs.largest
        shrinking = self._penalties, float(self._parameters.learning_rate)
        device.over_items(leaves.log_tree, self._max_nodes, *tree, *shrinking, self._log, cost=10)
        device.on_one_warp(leaves.close_tree, grower.growth.frontier.counts, self._log)
        for scores in self._scores:
            scores.add_last_tree(self._log, sampler.clock)
