"""The one definition of every parameter: its default, its range and its meaning."""

import difflib
import math
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np

from ..device_names import DEVICES, is_device
from .settings import Metrics

MAX_LEAVES = 1 << 20
MAX_ROUNDS = 10_000_000


class Allowed(NamedTuple):
    wording: str
    test: Callable[[Any], object]


def _whole(low: int, high: int) -> Allowed:
    return Allowed(
        f"a whole number from {low:,} to {high:,}",
        lambda v: isinstance(v, Integral) and not isinstance(v, bool) and low <= int(v) <= high,
    )


def _real(wording: str, test: Callable[[float], bool]) -> Allowed:
    def passes(value: Any) -> bool:
        try:
            return isinstance(value, Real) and not isinstance(value, bool) and test(float(value))
        except OverflowError:
            return False

    return Allowed(wording, passes)


def _one_of(*names: str) -> Allowed:
    return Allowed(" or ".join(map(repr, names)), lambda v: isinstance(v, str) and v in names)


def _or_none(allowed: Allowed) -> Allowed:
    return Allowed(f"{allowed.wording}, or None", lambda v: v is None or allowed.test(v))


def _or_several(allowed: Allowed) -> Allowed:
    def test(value: Any) -> object:
        several = isinstance(value, (list, tuple, np.ndarray))
        return len(value) and all(map(allowed.test, value)) if several else allowed.test(value)

    return Allowed(f"{allowed.wording}, or a list of them", test)


_FRACTION = _real("above 0 and at most 1", lambda v: 0 < v <= 1)
_PENALTY = _real("a finite number, 0 or more", lambda v: 0 <= v < math.inf)
_NAME = Allowed("a name or a function", lambda v: isinstance(v, str) or callable(v))
_POSITIVE = _real("a finite number above 0", lambda v: 0 < v < 1e100)
_OPEN_FRACTION = _real("between 0 and 1", lambda v: 0 < v < 1)
_FLAG = Allowed("True or False", lambda v: isinstance(v, (bool, np.bool_)))
_DEVICE = Allowed(DEVICES, is_device)
_SAMPLING = Allowed(
    "'uniform', 'gradient_based' or a function (round, n_rows) -> row numbers",
    lambda v: callable(v) or _one_of("uniform", "gradient_based").test(v),
)
_THREADS = Allowed(
    "a whole number other than 0", lambda v: _whole(-(2**20), 2**20).test(v) and v != 0
)
_VERBOSE = Allowed(
    "True, False or a number of rounds", lambda v: isinstance(v, Integral) and int(v) >= 0
)
GENERATORS = np.random.RandomState, np.random.Generator
_SEED = Allowed(
    f"{_whole(0, 2**63 - 1).wording}, a NumPy generator to draw one from",
    lambda v: isinstance(v, GENERATORS) or _whole(0, 2**63 - 1).test(v),
)


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, GENERATORS):
        return int.from_bytes(random_state.bytes(8)) >> 1
    return secrets.randbits(63) if random_state is None else int(random_state)


def _parameter(default: Any, allowed: Allowed, meaning: str) -> Any:
    return field(default=default, metadata={"allowed": allowed, "meaning": meaning})


class _Advising:
    def __new__(cls, *arguments: object, **parameters: object) -> Self:
        """Answer a wrong name with the right one, unless a subclass has names of its own."""
        if cls.__init__ is Parameters.__init__:
            check_names(parameters, cls.__name__, ALLOWED)
        return super().__new__(cls)


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters(_Advising):
    n_estimators: int | None = _parameter(
        None, _or_none(_whole(1, MAX_ROUNDS)), "Rounds of boosting. None: chosen on held-out rows."
    )
    learning_rate: float | None = _parameter(
        None, _or_none(_FRACTION), "The factor that shrinks every leaf."
    )
    objective: str | Callable[..., Any] | None = _parameter(
        None,
        _or_none(_NAME),
        "The loss. None: squared error, log loss or LambdaRank, by estimator.",
    )
    base_score: float | Sequence[float] | None = _parameter(
        None,
        _or_none(_or_several(_real("a finite number", lambda v: abs(v) <= 1e100))),
        "The prediction before any tree; a probability for a classifier. None: the best constant.",
    )
    leaf_method: str = _parameter(
        "newton",
        _one_of("newton", "gradient"),
        "Leaves are a Newton step, or the mean negative gradient.",
    )
    num_parallel_tree: int = _parameter(
        1, _whole(1, 100_000), "Trees in a round for each output. They are averaged, as a forest."
    )
    multi_strategy: str | None = _parameter(
        None,
        _or_none(_one_of("one_output_per_tree", "multi_output_tree")),
        "With several outputs, a tree for each, or one tree with vector leaves.",
    )
    max_depth: int | None = _parameter(
        None, _or_none(_whole(0, MAX_LEAVES)), "The deepest a tree grows. 0: no limit."
    )
    max_leaves: int = _parameter(
        0, _whole(0, MAX_LEAVES), "The most leaves a tree has. 0: no limit."
    )
    grow_policy: str = _parameter(
        "depthwise",
        _one_of("depthwise", "lossguide"),
        "Split level by level, or the leaf that gains most until there are max_leaves.",
    )
    min_child_weight: float | None = _parameter(
        None, _or_none(_PENALTY), "The least hessian that a child may hold."
    )
    max_bin: int = _parameter(
        256, _whole(3, 256), "The most bins a column has, counting the one for missing values."
    )
    monotone_constraints: Mapping[Any, int] | Iterable[int] | str | None = _parameter(
        None,
        _or_none(Allowed("a dict by column, or a list", lambda v: isinstance(v, Iterable))),
        "1 where the score may only rise with a column, -1 where it may only fall, else 0.",
    )
    interaction_constraints: Iterable[Iterable[str | int]] | None = _parameter(
        None,
        _or_none(Allowed("a list of lists of columns", lambda v: isinstance(v, Iterable))),
        "Groups of columns that may share a path in a tree. Any other column stands alone.",
    )
    reg_alpha: float = _parameter(0.0, _PENALTY, "The L1 penalty on leaf values.")
    reg_lambda: float | None = _parameter(
        None, _or_none(_PENALTY), "The L2 penalty on leaf values."
    )
    gamma: float = _parameter(0.0, _PENALTY, "The gain that a split must exceed.")
    level_penalty: float | None = _parameter(
        None,
        _or_none(_PENALTY),
        "Taken from a set split's gain for each level past two, in units of the gain of noise.",
    )
    max_delta_step: float | None = _parameter(
        None, _or_none(_PENALTY), "The largest leaf value before shrinking. 0: no limit."
    )
    subsample: float | None = _parameter(
        None, _or_none(_FRACTION), "The share of rows that each round is fitted on."
    )
    sampling_method: str | Callable[[int, int], Any] = _parameter(
        "uniform", _SAMPLING, "How each round's rows are chosen."
    )
    colsample_bytree: float = _parameter(1.0, _FRACTION, "The share of columns a tree may use.")
    colsample_bylevel: float = _parameter(
        1.0, _FRACTION, "The share of the tree's columns that a level may use."
    )
    colsample_bynode: float | None = _parameter(
        None, _or_none(_FRACTION), "The share of the level's columns that a node may use."
    )
    random_state: int | np.random.RandomState | np.random.Generator | None = _parameter(
        0, _or_none(_SEED), "The seed. None: a new one for each fit."
    )
    quantile_alpha: float | Sequence[float] | None = _parameter(
        None, _or_none(_or_several(_OPEN_FRACTION)), "The quantiles to predict. None: 0.5."
    )
    tweedie_variance_power: float | None = _parameter(
        None, _or_none(_real("from 1 to 2", lambda v: 1 <= v <= 2)), "Tweedie's power. None: 1.5."
    )
    huber_slope: float | None = _parameter(
        None, _or_none(_POSITIVE), "The residual at which Huber loss turns linear. None: 1."
    )
    scale_pos_weight: float | None = _parameter(
        None, _or_none(_POSITIVE), "The weight of the second of two classes."
    )
    class_weight: Mapping[Any, float] | str | None = _parameter(
        None,
        _or_none(
            Allowed(
                "a dict by class, or 'balanced'",
                lambda v: isinstance(v, Mapping) or _one_of("balanced").test(v),
            )
        ),
        "A weight for the rows of each class.",
    )
    eval_metric: Metrics | None = _parameter(
        None, _or_none(_or_several(_NAME)), "Metrics for validation. The last decides stopping."
    )
    early_stopping_rounds: int | None = _parameter(
        None,
        _or_none(_whole(1, MAX_ROUNDS)),
        "Stop after this many rounds with no improvement, and keep the best round.",
    )
    validation_fraction: float | None = _parameter(
        None,
        _or_none(_OPEN_FRACTION),
        "The share of rows held out to choose the number of rounds.",
    )
    holdout: str = _parameter(
        "auto",
        _one_of("auto", "random", "last"),
        "Which rows choose the rounds: random ones with copies kept together, any, or the last.",
    )
    oob_score: bool = _parameter(
        False, _FLAG, "Record each round's improvement on the rows that its sample left out."
    )
    callbacks: Sequence[Callable[..., Any]] | None = _parameter(
        None,
        _or_none(
            Allowed(
                "a list of functions",
                lambda v: isinstance(v, (list, tuple)) and all(map(callable, v)),
            )
        ),
        "Called after each round. One that returns True stops training.",
    )
    categorical_features: Sequence[str | int] | None = _parameter(
        None,
        _or_none(Allowed("a list of names, positions or flags", lambda v: isinstance(v, Iterable))),
        "Numeric columns to treat as categories. Text and category columns need no mention.",
    )
    device: str = _parameter("auto", _DEVICE, "Where to train. The model is the same anywhere.")
    n_jobs: int | None = _parameter(
        None, _or_none(_THREADS), "CPU threads. None or -1: every core that the process may use."
    )
    verbose: bool | int = _parameter(
        False, _VERBOSE, "Show progress on standard error; in a log, every so many rounds."
    )


ALLOWED: dict[str, Allowed] = {each.name: each.metadata["allowed"] for each in fields(Parameters)}

# What other libraries call our parameters.
_OTHER_NAMES = {
    "learning_rate": "eta shrinkage_rate",
    "n_estimators": "num_boost_round num_iterations iterations max_iter num_round",
    "reg_lambda": "lambda lambda_l2 l2_regularization l2_leaf_reg",
    "reg_alpha": "alpha lambda_l1",
    "gamma": "min_split_loss min_split_gain",
    "max_leaves": "num_leaves max_leaf_nodes",
    "max_depth": "depth",
    "min_child_weight": "min_child_samples min_samples_leaf min_data_in_leaf",
    "subsample": "bagging_fraction",
    "colsample_bytree": "feature_fraction",
    "random_state": "seed random_seed",
    "n_jobs": "nthread num_threads thread_count",
    "device": "gpu_id task_type device_type",
    "categorical_features": "cat_features categorical_feature feature_types",
    "verbose": "verbosity silent",
    "objective": "loss loss_function",
}
NOT_NEEDED = {
    "tree_method": "Trees are always built from histograms; `device` chooses the hardware.",
    "booster": "The booster is always trees.",
    "enable_categorical": "Text and category columns work as they are.",
    "missing": "NaN marks a missing value.",
    "num_class": "The classes are read from y.",
    "use_label_encoder": "Labels of any type work as they are.",
}


def values_of(parameters: Parameters) -> dict[str, Any]:
    return {name: getattr(parameters, name) for name in ALLOWED}


def meant_by(name: str, known: Collection[str] = ALLOWED) -> str | None:
    """The parameter that another library calls by this name, or else one spelt nearly so."""
    meant = [ours for ours, theirs in _OTHER_NAMES.items() if name in theirs.split()]
    return next(iter(meant + difflib.get_close_matches(name, known, 1)), None)


def check_names(names: Iterable[str], owner: str, known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            meant = meant_by(name, known)
            advice = f"Did you mean {meant!r}?" if meant else f"It has {', '.join(known)}."
            advice = f"{NOT_NEEDED[name]} Leave it out." if name in NOT_NEEDED else advice
            raise ValueError(f"{owner} has no parameter {name!r}. {advice}")


def check_values(parameters: Parameters, has_eval_set: bool) -> None:
    """Refuse a value out of range, or one that would have no effect."""
    for name, value in values_of(parameters).items():
        if not ALLOWED[name].test(value):
            raise ValueError(f"{name} is {value!r}, but must be {ALLOWED[name].wording}.")
    if callable(parameters.sampling_method):
        if parameters.subsample not in (None, 1):
            raise ValueError("subsample has no effect when sampling_method is a function.")
        if parameters.n_estimators is None and not has_eval_set:
            raise ValueError(
                "A sampling_method function needs row numbers that stay put, so no rows can be "
                "held out. Set n_estimators, or pass an eval_set."
            )
    if parameters.sampling_method == "gradient_based" and parameters.subsample in (None, 1):
        raise ValueError("sampling_method='gradient_based' needs a subsample below 1, such as 0.2.")
    if parameters.grow_policy == "lossguide" and not parameters.max_leaves:
        raise ValueError(
            "grow_policy='lossguide' has no effect without max_leaves, since every split is then "
            "made in any order. Set max_leaves, such as 31."
        )
    if parameters.oob_score and parameters.num_parallel_tree > 1:
        raise ValueError("oob_score needs one tree a round, so no num_parallel_tree.")
    holds_out = parameters.n_estimators is None and not has_eval_set
    if parameters.early_stopping_rounds and not (has_eval_set or holds_out):
        raise ValueError(
            "early_stopping_rounds has nothing to watch. Pass an eval_set to fit, or leave "
            "n_estimators as None to have rows held out."
        )
    if parameters.validation_fraction is not None and not holds_out:
        raise ValueError(
            "validation_fraction has no effect, since no rows are held out when n_estimators is "
            "set or an eval_set is passed."
        )
