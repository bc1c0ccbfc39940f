"""The running scores of a set of rows, and metrics on them."""

from collections.abc import Mapping

import numpy as np

from ..backend import Array, Device
from ..data.examples import Examples
from ..data.sums import PairSums
from ..kernels.formulas.walk import GROUP
from ..kernels.layout import Growth, Pairs, Rows, TreeLog
from ..kernels.linking import Variant
from ..kernels.portable import gradients, leaves
from ..objectives.losses import Objective
from ..objectives.metrics import Metric


class Scores:
    def __init__(self, device: Device, examples: Examples, start: np.ndarray) -> None:
        self.device, self.examples = device, examples
        xp, n_rows = device.xp, examples.cells.n_rows
        scores = xp.repeat(device.put(start), n_rows)
        normalisers = xp.empty(n_rows if len(start) > 1 else 1, "float64")
        self.rows = Rows(scores, examples.targets, normalisers, n_rows, len(start))
        self.leaves = xp.empty(n_rows, "int32")

    def find_normalisers(self) -> None:
        cost = 3 * self.rows.n_outputs
        self.device.over_items(gradients.find_normalisers, self.rows.n_rows, self.rows, cost=cost)

    def find_gradients(
        self, objective: Objective, newton: bool, clock: Array, pairs: Pairs
    ) -> None:
        swap = gradients.derivatives, objective.derivatives
        arguments = self.rows, self.examples.weights, newton, clock, pairs
        kernel = Variant(gradients.compute_gradients, (swap,))
        self.device.over_items(kernel, self.rows.n_rows, *arguments, cost=2)

    def find_leaves(self, growth: Growth) -> None:
        arguments = self.examples.cells, growth.nodes.links, growth.rules, 0, self.leaves
        self.device.over_items(leaves.find_leaves, self.rows.n_rows // GROUP, *arguments, cost=50)

    def add_last_tree(self, log: TreeLog, clock: Array) -> None:
        arguments = self.leaves, log, clock, self.rows
        self.device.over_items(leaves.add_leaf_values, self.rows.n_rows, *arguments)


class Evaluation:
    """Metrics of one set of rows, computed on its device."""

    def __init__(self, scores: Scores, metrics: Mapping[str, Metric]) -> None:
        self.scores, self._metrics = scores, metrics
        values, weights = scores.device.xp.empty((2, scores.rows.n_rows), "float64")
        self._sums = {name: PairSums(scores.device, values, weights) for name in metrics}
        self._compute = scores.device.record(self._launch)

    def _launch(self) -> None:
        rows, weights = self.scores.rows, self.scores.examples.weights
        for name, metric in self._metrics.items():
            kernel = Variant(gradients.compute_metric, ((gradients.metric, metric.per_row),))
            arguments = rows, weights, self._sums[name].pairs
            self.scores.device.over_items(kernel, rows.n_rows, *arguments, cost=3 * rows.n_outputs)
            self._sums[name].launch()

    def measure(self) -> dict[str, float]:
        self._compute()
        results = {}
        for name, metric in self._metrics.items():
            [(total, weight)] = self._sums[name].read()
            results[name] = metric.from_mean(total / weight)
        return results
