"""The parameters that training reads, with every default settled."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

Metrics = str | Callable[..., float] | Sequence[str | Callable[..., float]]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each is explained in `Parameters`. Those of the loss are in the `Objective`."""

    n_estimators: int | None
    learning_rate: float
    base_score: float | Sequence[float] | None
    leaf_method: str
    num_parallel_tree: int
    multi_strategy: str
    max_depth: int
    max_leaves: int
    grow_policy: str
    min_child_weight: float
    max_bin: int
    monotone_constraints: Iterable[object] | None
    interaction_constraints: Iterable[object] | None
    reg_alpha: float
    reg_lambda: float
    gamma: float
    level_penalty: float
    max_delta_step: float
    subsample: float
    sampling_method: str | Callable[[int, int], object]
    colsample_bytree: float
    colsample_bylevel: float
    colsample_bynode: float
    eval_metric: Metrics | None
    early_stopping_rounds: int | None
    validation_fraction: float | None
    holdout: str
    oob_score: bool
    callbacks: Sequence[Callable[..., object]] | None
    verbose: int

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From checked values, whose numbers may be of any type."""

        def typed(value: Any, kind: Any) -> Any:
            value = value.item() if isinstance(value, np.generic) else value
            return kind(value) if kind in (int, float) else value

        return cls(**{each.name: typed(values[each.name], each.type) for each in fields(cls)})

    @property
    def patience(self) -> int:
        """For a fit that chooses its own number of rounds."""
        return self.early_stopping_rounds or min(max(round(3 / self.learning_rate), 20), 200)

    def leaf_width(self, n_outputs: int) -> int:
        return n_outputs if self.multi_strategy == "multi_output_tree" else 1
