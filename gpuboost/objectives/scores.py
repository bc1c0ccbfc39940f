"""The running scores of a set of rows, and a loss's derivatives at them."""

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from ..arrays import as_array, as_float64, place
from ..backend import Array, Device
from ..data import targets as reading
from ..data.examples import Examples, Given
from ..data.sums import sum_pairs
from ..elementary import log
from ..kernels.formulas import losses
from ..kernels.formulas.fixed_point import MAGNITUDES_SIZE
from ..kernels.layout import CLOCK_SIZE, FAULT, OUTPUT, Loss, Pairs, Rows
from ..kernels.linking import Function, Swaps, Variant
from ..kernels.portable import gradients
from .queries import Ranking

if TYPE_CHECKING:
    from .losses import Objective


def read_offsets(
    given: Given,
    n_rows: int,
    objective: "Objective",
    n_outputs: int,
    device: Device,
    training: bool,
) -> tuple[Array | None, Array | None]:
    """The exposure and the base margin."""
    if given.exposure is not None and not objective.takes_exposure:
        raise ValueError("exposure needs the objective 'poisson', 'gamma' or 'tweedie'.")
    exposure = reading.read_exposure(given.exposure, n_rows, device, zero_allowed=not training)
    return exposure, reading.read_margin(given.base_margin, n_rows, n_outputs, device)


def starting_scores(device: Device, start: np.ndarray, n_rows: int, margin: Array | None) -> Array:
    """A row for each output."""
    scores = device.xp.repeat(device.put_constant(start), n_rows).reshape(len(start), n_rows)
    if margin is not None:
        scores += margin
    return scores


def make_rows(device: Device, objective: "Objective", scores: Array, targets: Array) -> Rows:
    n_outputs, n_rows = scores.shape
    if objective.derivatives is losses.given_derivatives:
        scratch = device.xp.empty(2 * scores.size)
    else:
        scratch = device.xp.empty(2 * n_rows if objective.link.is_joint else 1)
    quantiles = objective.quantiles or (0.5,) * n_outputs
    settings = device.put(np.array([*objective.constants, 0.0, *quantiles]))
    return Rows(scores, targets, scratch, settings, n_rows, n_outputs, n_rows * (targets.ndim - 1))


def find_normalisers(device: Device, rows: Rows) -> None:
    device.over_items(gradients.find_normalisers, rows.n_rows, rows, cost=2 * rows.n_outputs)


def as_users_see(values: Array) -> Array:
    """A copy with a row for each row: one-dimensional if there is one output."""
    return values.copy().T if values.ndim == 1 or len(values) > 1 else values[0].copy()


class Scores:
    """Methods that only launch kernels can be recorded."""

    def __init__(
        self, device: Device, examples: Examples, objective: "Objective", start: np.ndarray
    ) -> None:
        self.device, self.examples, self.objective = device, examples, objective
        scores = starting_scores(device, start, examples.cells.n_rows, examples.margin)
        if examples.exposure is not None:
            scores += log(examples.exposure)
        self.rows = make_rows(device, objective, scores, examples.targets)
        self.ranking = Ranking(device, examples) if objective.takes_queries else None

    def frozen(self) -> Self:
        """A twin with scores of its own."""
        twin = copy.copy(self)
        twin.rows = self.rows._replace(scores=self.rows.scores.copy())
        return twin

    def kernel(self, function: Function, *swaps: tuple[Function, Function]) -> Variant:
        return Variant(function, (*swaps, *self.objective.swaps))

    def ask_user(self) -> None:
        """Get the round's derivatives from a custom loss on arrays, if there is one."""
        custom = self.objective.custom
        if not (custom and custom.on_arrays):
            return
        rows, scores = self.rows, as_users_see(self.rows.scores)
        targets = as_users_see(rows.targets)
        targets = targets.astype(np.int64) if self.objective.link.is_joint else targets
        answer = custom.on_arrays(targets, scores)
        if not (isinstance(answer, (tuple, list)) and len(answer) == 2):
            raise ValueError("A custom objective must return two arrays: gradients and hessians.")
        for values, out in zip(answer, rows.scratch.reshape(2, rows.n_outputs, -1), strict=True):
            array = as_array(values)
            if array.shape not in (scores.shape, ()):
                raise ValueError(
                    f"A custom objective returned an array of shape {array.shape}, but the scores "
                    f"have shape {scores.shape}."
                )
            out[...] = place(as_float64(array.T), self.device)

    def prepare(self) -> None:
        self.objective.launch_preparation(self)
        self.ask_user()

    def check_custom_loss(self) -> None:
        if self.objective.custom and float(self.rows.settings[FAULT]):
            raise ValueError(
                "The custom objective gave a gradient or hessian that is NaN or beyond 1e140, or "
                "a negative hessian, or as a scalar_loss it raised an exception. Clip them, and "
                "return the hessian's absolute value."
            )

    @property
    def gradient_swaps(self) -> Swaps:
        return (gradients.derivatives, self.objective.derivatives), *self.objective.swaps

    def gradient_kernel(self, function: Function) -> Variant:
        return Variant(function, self.gradient_swaps)

    def empty_pairs(self) -> Pairs:
        xp, n_rows = self.device.xp, self.rows.n_rows
        return Pairs(xp.empty(n_rows), xp.empty(n_rows), xp.zeros(MAGNITUDES_SIZE, "int64"))

    def find_gradients(self, loss: Loss, pairs: Pairs) -> None:
        kernel = self.gradient_kernel(gradients.compute_gradients)
        self.device.over_items(kernel, self.rows.n_rows, loss, pairs, cost=2)

    def derivatives(self, weights: Array | None) -> Iterator[tuple[Array, Array]]:
        """Each output's weighted gradients and hessians in turn, in the same two arrays."""
        self.prepare()
        pairs, clock = self.empty_pairs(), self.device.xp.zeros(CLOCK_SIZE, "int64")
        for output in range(self.rows.n_outputs):
            clock[OUTPUT] = output
            self.find_gradients(Loss(self.rows, weights, True, clock), pairs)
            yield pairs.first, pairs.second

    def mean_hessian(self) -> float:
        """Of the first output, by weight."""
        weights = self.examples.weights
        gradients, hessians = next(self.derivatives(weights))
        [(size, total)] = sum_pairs(
            self.device, gradients if weights is None else weights, hessians
        )
        return total / (self.examples.numbering.total if weights is None else size)


def predictions(device: Device, objective: "Objective", scores: Array) -> Array:
    """Means or probabilities, with a row for each row. Quantiles are put in order."""
    rows = make_rows(device, objective, scores, scores)
    if objective.link.is_joint:
        find_normalisers(device, rows)
    n_columns, formula = objective.n_predicted, type(objective).prediction
    out = device.xp.empty((rows.n_rows, n_columns))
    swaps = (gradients.prediction, formula), (losses.unlinked, objective.link.formula)
    kernel = Variant(gradients.compute_predictions, swaps)
    device.over_items(kernel, rows.n_rows, rows, n_columns, out, cost=3 * n_columns)
    if len(objective.quantiles) > 1:
        out.sort(axis=1)
        out = out[:, device.put(np.argsort(np.argsort(objective.quantiles)))]
    return out
