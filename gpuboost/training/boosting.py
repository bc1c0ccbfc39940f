"""A round of boosting. `Booster.add_round` and `_add_trees` are the textbook's loop."""

from collections.abc import Callable

from ..kernels.portable import sums
from ..objectives.scores import Scores
from .gradients import Gradients
from .grower import Grower
from .leaf_values import LeafValues
from .sampler import Sampler
from .settings import Settings
from .workspace import Features


class Booster:
    """Grows trees on the first set of scores, and adds each to every set.

    Launches are recorded once and replayed in every round, so the host need not wait for them.
    """

    def __init__(
        self, scores: list[Scores], features: Features, settings: Settings, seed: int, rounds: range
    ) -> None:
        self._training, device = scores[0], scores[0].device
        self._n_parallel = n_parallel = settings.num_parallel_tree
        # A forest's trees all fit the scores as they stood at the start of the round.
        self._source = source = scores[0].frozen() if n_parallel > 1 else scores[0]
        draws = range(rounds.start * n_parallel, rounds.stop * n_parallel)
        self.sampler = sampler = Sampler(source, settings, seed, draws)
        n_trees = source.rows.n_outputs // settings.leaf_width(source.rows.n_outputs)
        self._grower = grower = Grower(
            device, source.examples, features, settings, sampler, seed, n_trees
        )
        self._gradients = Gradients(source, sampler.weights, grower, settings, seed)
        self.leaves = LeafValues(source, scores, sampler, grower, settings)
        self._start_round = device.record(self._prepare)
        self._groups = [min(grower.n_trees, n_trees - k) for k in range(0, n_trees, grower.n_trees)]
        self._replays = {size: self._record(size) for size in set(self._groups)}

    def add_round(self, round_index: int, after_draw: Callable[[], None]) -> None:
        self._start_round()
        self._source.ask_user()
        for _ in range(self._n_parallel):
            self.sampler.draw(round_index)
            after_draw()
            for n_trees in self._groups:  # of outputs whose trees grow side by side
                self.leaves.collector.make_room(n_trees)
                self._replays[n_trees]()
        self._source.check_custom_loss()

    def _add_trees(self, grow_branches: Callable[[], None]) -> None:
        grower, gradients, leaves = self._grower, self._gradients, self.leaves
        grower.start_trees()
        gradients.find()
        grower.grow_roots(gradients.pairs, gradients.again, gradients.swaps)
        grow_branches()
        leaves.place_rows(gradients)
        for place in range(leaves.width):
            leaves.fit(gradients, place)
            leaves.add_to_scores()  # of every row, sampled or not

    def _record(self, n_trees: int) -> Callable[[], None]:
        device = self._source.device
        with device.side_by_side(n_trees):
            grow_branches = self._grower.plan_steps()
            return device.record(lambda: self._add_trees(grow_branches))

    def _prepare(self) -> None:
        source = self._source
        if self._n_parallel > 1:
            live = self._training.rows.scores
            source.device.over_items(
                sums.copy_values, live.size, live, source.rows.scores, live.size
            )
        source.objective.launch_preparation(source)
