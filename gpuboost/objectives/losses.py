"""Each loss: its names, its formulas and how its leaves are found."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..backend import Array
from ..data.targets import refuse
from ..kernels.formulas import losses
from ..kernels.linking import Function

# What a model predicts, which decides its metrics.
QUANTITY, BINARY, MULTICLASS, MULTILABEL, RANKING = [
    "quantity",
    "binary",
    "multiclass",
    "multilabel",
    "ranking",
]

# How a leaf gets its value.
NEWTON, QUANTILE, REWEIGHTED = range(3)


@dataclass(frozen=True)
class Objective:
    name: str  # as the model file has it
    aliases: tuple[str, ...]  # as the `objective` parameter has it
    task: str
    derivatives: Function
    metric: str  # the default
    prediction: Function = losses.mean
    unlink: Function = losses.unlinked
    leaves: int = NEWTON
    option: str | None = None  # the parameter that only this loss reads
    swaps: tuple[tuple[Function, Function], ...] = ()  # of callees inside its formulas
    power: float = 1.5
    slope: float = 1.0
    quantiles: tuple[float, ...] = ()
    is_custom: bool = False
    on_arrays: Callable[[Array, Array], Any] | None = None

    @property
    def has_log_link(self) -> bool:
        return self.unlink is losses.exponentiated

    @property
    def all_swaps(self) -> tuple[tuple[Function, Function], ...]:
        return ((losses.unlinked, self.unlink), *self.swaps)

    @property
    def setting(self) -> float | None:
        """The value of its `option`, if that is a power or a slope."""
        return {"tweedie_variance_power": self.power, "huber_slope": self.slope}.get(
            self.option or ""
        )

    def with_setting(self, value: float | None) -> "Objective":
        if value is None or self.setting is None:
            return self
        return (
            replace(self, power=float(value))
            if self.has_log_link
            else replace(self, slope=float(value))
        )

    def with_gaps(self) -> "Objective":
        """For targets that have missing cells."""
        if self.derivatives is not losses.squared_error_derivatives:
            return self
        return replace(self, derivatives=losses.gapped_error_derivatives)

    def check_targets(self, targets: Array) -> None:
        if self.has_log_link and self.power == 2:
            refuse(
                targets <= 0, targets, "y", "Gamma loss needs positive targets. Tweedie allows 0."
            )
        elif self.has_log_link:
            refuse(targets < 0, targets, "y", f"The {self.name} loss needs targets of 0 or more.")
        elif self.task == RANKING:
            refuse((targets < 0) | (targets > 31), targets, "y", "Relevance runs from 0 to 31.")


SQUARED_ERROR = Objective(
    "squared_error",
    ("squared_error", "reg:squarederror"),
    QUANTITY,
    losses.squared_error_derivatives,
    "rmse",
)
_QUANTILE = Objective(
    "quantile",
    ("quantile", "reg:quantileerror"),
    QUANTITY,
    losses.quantile_derivatives,
    "quantile",
    leaves=QUANTILE,
    option="quantile_alpha",
)
_HUBER = Objective(
    "huber",
    ("huber",),
    QUANTITY,
    losses.huber_derivatives,
    "huber",
    leaves=REWEIGHTED,
    option="huber_slope",
)
_TWEEDIE = Objective(
    "tweedie",
    ("tweedie", "reg:tweedie"),
    QUANTITY,
    losses.tweedie_derivatives,
    "tweedie-deviance",
    unlink=losses.exponentiated,
    option="tweedie_variance_power",
)


def _like(other: Objective, name: str, alias: str, metric: str, **changes: Any) -> Objective:
    return replace(other, name=name, aliases=(name, alias), metric=metric, **changes)


# For each task, the first is the default.
_ALL = (
    SQUARED_ERROR,
    _like(_QUANTILE, "absolute_error", "reg:absoluteerror", "mae", option=None),
    _QUANTILE,
    _HUBER,
    _like(
        _HUBER,
        "pseudo_huber",
        "reg:pseudohubererror",
        "mphe",
        swaps=((losses.huber_weight, losses.pseudo_huber_weight),),
    ),
    _like(_TWEEDIE, "poisson", "count:poisson", "poisson-deviance", power=1.0, option=None),
    _like(_TWEEDIE, "gamma", "reg:gamma", "gamma-deviance", power=2.0, option=None),
    _TWEEDIE,
    Objective(
        "binary_log_loss",
        ("log_loss", "binary:logistic"),
        BINARY,
        losses.binary_derivatives,
        "logloss",
        losses.binary_probability,
    ),
    Objective(
        "exponential",
        ("exponential",),
        BINARY,
        losses.exponential_derivatives,
        "exponential",
        losses.binary_probability,
        losses.doubled,
    ),
    Objective(
        "softmax_log_loss",
        ("log_loss", "multi:softprob", "multi:softmax", "binary:logistic"),
        MULTICLASS,
        losses.softmax_derivatives,
        "mlogloss",
        losses.softmax_probability,
    ),
    Objective(
        "multilabel_log_loss",
        ("log_loss", "binary:logistic"),
        MULTILABEL,
        losses.binary_derivatives,
        "logloss",
        losses.label_probability,
    ),
    Objective("lambdarank", ("lambdarank", "rank:ndcg"), RANKING, losses.given_derivatives, "ndcg"),
)
OBJECTIVES = {objective.name: objective for objective in _ALL}


def find_objective(name: str | None, tasks: tuple[str, ...]) -> Objective:
    """The first loss of these tasks that goes by this name; with no name, the first."""
    candidates = [objective for objective in _ALL if objective.task in tasks]
    for objective in candidates:
        if name is None or name in objective.aliases:
            return objective
    names = dict.fromkeys(alias for objective in candidates for alias in objective.aliases)
    raise ValueError(f"objective is {name!r}, but for this task it is one of {list(names)}.")
