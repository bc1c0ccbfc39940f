"""What the rest of the package may ask of a loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...backend import Array, Device
from ...data import targets as reading
from ...data.examples import Examples
from ...data.sums import sum_pairs
from ...errors import DataError
from ...kernels.formulas import losses
from ...kernels.linking import Function, Swaps
from ..direction import Trials, quantity_trials
from ..leaves import LeafRule, single_leaf
from ..links import IDENTITY, Link
from ..metrics import CUSTOM_LOSS, FOR_QUANTITIES, Metric
from ..scores import Scores

Defaults = dict[str, float | str]


class Custom(NamedTuple):
    """A user's derivatives."""

    formula: Function
    swaps: Swaps = ()
    on_arrays: Callable[[Array, Array], Any] | None = None


class Facts(NamedTuple):
    """What defaults may depend on."""

    n_rows: int  # that have weight
    n_features: int
    mean_hessian: Callable[[], float]  # at the starting score


@dataclass(frozen=True, eq=False)
class Objective:
    """A loss. A subclass states how it differs from one of a quantity with no link.

    An instance is the loss of one model, with its outputs and settings.
    """

    name: ClassVar[str]  # as the model file has it
    aliases: ClassVar[tuple[str, ...]]  # as the `objective` parameter has it
    estimator: ClassVar[str] = "regressor"  # or "classifier" or "ranker"
    default_settings: ClassVar[Mapping[str, Any]] = {}  # the parameters that only it reads

    # Formulas are read from the class, so that they are not bound.
    formula: ClassVar[Function]  # a row's gradient and hessian
    prediction: ClassVar[Function] = losses.mean
    callees: ClassVar[Swaps] = ()  # that are swapped inside its formulas
    link: ClassVar[Link] = IDENTITY
    leaves: ClassVar[LeafRule] = LeafRule()

    metrics: ClassVar[Mapping[str, Metric]] = FOR_QUANTITIES
    metric: ClassVar[str]  # the default
    usual_metrics: ClassVar[tuple[str, ...]] = "rmse", "mae"  # that `evaluate` adds

    most_outputs: ClassVar[int] = reading.MAX_CLASSES
    one_class_each: ClassVar[bool] = False  # a row's target is its class's number
    takes_exposure: ClassVar[bool] = False
    takes_queries: ClassVar[bool] = False
    keeps_totals: ClassVar[bool] = False  # a last constant makes training's totals agree
    minds_outliers: ClassVar[bool] = False  # one could decide the whole fit

    gives_means: ClassVar[bool] = True  # of the targets, so that plots can compare the two
    output_noun: ClassVar[str] = "output"
    prediction_noun: ClassVar[str] = "prediction"
    mean_noun: ClassVar[str] = "Mean"
    in_xgboost: ClassVar[tuple[str, str]] = "reg:squarederror", "reg_loss_param"  # with its link
    in_treelite: ClassVar[str] = "kRegressor"

    n_outputs: int = 1
    classes: np.ndarray | None = None
    quantiles: tuple[float, ...] = ()  # for each output, if it is one
    settings: Mapping[str, float] = field(default_factory=dict)
    custom: Custom | None = None
    has_gaps: bool = False  # some target cells are missing

    @classmethod
    def suits(cls, n_columns: int, n_classes: int) -> bool:
        """Whether it can be chosen for a target of so many columns and classes."""
        return True

    @classmethod
    def for_target(
        cls, n_columns: int, classes: np.ndarray | None, parameters: Mapping[str, Any]
    ) -> Self:
        return cls(min(n_columns, cls.most_outputs), classes).with_settings(parameters)

    def with_settings(self, given: Mapping[str, Any]) -> Self:
        known = {**self.default_settings, **self.settings}
        return replace(self, settings={k: float(given.get(k) or v) for k, v in known.items()})

    def has_outputs_for(self, n_classes: int | None) -> bool:
        return n_classes is None

    def check_parameters(self, parameters: Mapping[str, Any]) -> None:
        if self.leaves.from_residuals and (
            parameters["max_delta_step"] or parameters["leaf_method"] != "newton"
        ):
            raise ValueError(
                f"max_delta_step and leaf_method have no effect on the leaves of the {self.name} "
                "loss, which are found from their residuals."
            )

    def read_targets(self, y: Any, n_rows: int, weights: Array | None, device: Device) -> Array:
        """Checked, on the device, and as (outputs, rows) if each output has its own."""
        targets = self._counted(reading.read_targets(y, n_rows, device))
        self.check_targets(targets)
        return targets

    def _counted(self, targets: Array) -> Array:
        expected = 1 if self.quantiles else self.n_outputs
        found = len(targets) if targets.ndim == 2 else 1
        if found != expected:
            fault = "{argument} has {found} column(s), but this model takes {wanted}."
            raise DataError(fault, argument="y", found=found, wanted=expected)
        return targets

    def check_targets(self, targets: Array) -> None:
        """Refuse those outside its range."""

    def for_training(self, targets: Array, weights: Array | None, device: Device) -> Self:
        """Refuse targets that nothing can be learnt from, and note any gaps."""
        return replace(self, has_gaps=reading.check_learnable(targets, weights, device))

    @property
    def constants(self) -> tuple[float, float]:
        """The power and the slope that formulas read."""
        return 1.5, 1.0

    @property
    def derivatives(self) -> Function:
        return self.custom.formula if self.custom else type(self).formula

    @property
    def swaps(self) -> Swaps:
        own = self.custom.swaps if self.custom else self.callees
        return (losses.unlinked, self.link.formula), *own

    @property
    def n_predicted(self) -> int:
        """The columns of a prediction. The last `n_outputs` are the outputs' own."""
        return self.n_outputs

    @property
    def own_metric(self) -> str:
        """The one that training lowers."""
        return CUSTOM_LOSS if self.custom else self.metric

    @property
    def trial_metric(self) -> str:
        """The one that chooses the number of rounds on held-out rows."""
        return self.own_metric

    def launch_preparation(self, scores: Scores) -> None:
        """Compute what all of a round's trees share."""

    def better_and_worse(self, targets: np.ndarray) -> Trials:
        return quantity_trials(targets, self.n_outputs)

    def start(self, device: Device, rows: Examples, base_score: Any = None) -> np.ndarray:
        """Each output's score before any tree. A base margin takes its place, as in XGBoost."""
        if base_score is None:
            is_free = rows.margin is None and not self.custom
            return self.best_constant(device, rows) if is_free else np.zeros(self.n_outputs)
        if rows.margin is not None:
            raise ValueError("base_score has no effect when a base_margin is passed.")
        means = np.asarray(base_score, np.float64).ravel()
        if len(means) not in (1, self.n_outputs):
            raise ValueError(
                f"base_score has {len(means)} values, but the model has {self.n_outputs} "
                "output(s). Give one value, or one for each output."
            )
        if fault := self.fault_in_means(means):
            raise ValueError(f"base_score is {base_score!r}, but {fault}")
        return self._scores_for(np.broadcast_to(means, self.n_outputs).tolist())

    def fault_in_means(self, means: np.ndarray) -> str | None:
        """Why its link cannot give them."""
        return None

    def _scores_for(self, means: list[float]) -> np.ndarray:
        return np.array(list(map(self.link.score_for, means)))

    def best_constant(self, device: Device, rows: Examples) -> np.ndarray:
        if self.leaves.from_residuals:
            return single_leaf(Scores(device, rows, self, np.zeros(self.n_outputs)))
        xp, means = device.xp, []
        for targets in rows.targets if rows.targets.ndim == 2 else [rows.targets]:
            weights = xp.where(xp.isnan(targets), 0.0, rows.weights_or_ones(device))
            [(total, size)] = sum_pairs(device, xp.nan_to_num(targets) * weights, weights)
            means.append(total / size if size else 0.5)
        return self._scores_for(means)

    def plain_defaults(self, facts: Facts) -> Defaults:
        """Its own, where the number of rounds is given."""
        return {}

    def tuned_defaults(self, facts: Facts, rate: float, multi_strategy: str | None) -> Defaults:
        """Its own, where the number of rounds is free to grow."""
        return {}

    @property
    def output_keys(self) -> list[object]:
        """What a plot's `output=` calls each output: a class, quantile or position."""
        return list(self.quantiles or range(self.n_outputs))

    def score_name(self, output_name: str) -> str:
        is_named = self.n_outputs > 1 or self.quantiles
        return (self.link.wording or "score" + " for {}" * bool(is_named)).format(output_name)

    def actual(self, targets: np.ndarray, output: int) -> np.ndarray:
        """What one output predicts the mean of, from host targets with a row for each row."""
        return targets[:, output]
