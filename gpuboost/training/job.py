"""What goes into training, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..backend import Device
from ..data.examples import Examples
from ..model.model import Model
from ..model.schema import Schema
from ..objectives.losses import Objective
from .sampler import RowSample
from .settings import Settings

History = dict[str, dict[str, list[float]]]


class Outcome(NamedTuple):
    model: Model
    history: History
    samples: list[RowSample]  # one for each fit that added rounds
    planned: int | None = None  # the number of rounds chosen on held-out rows, once it is known
    shifts: tuple[float, ...] = ()  # that those rows gave the quantiles, added when it is finished


@dataclass(frozen=True)
class Job:
    device: Device
    settings: Settings
    seed: int
    objective: Objective
    schema: Schema
    training: Examples  # as trees are fitted to them
    observed: Examples  # the same rows as metrics judge them, when some are held out
    validation: dict[str, Examples]
    higher_is_better: bool  # in the metric that decides when to stop
    as_estimator: Callable[[Outcome], Any]  # for callbacks
    initial: Outcome | None = None  # the model to continue
