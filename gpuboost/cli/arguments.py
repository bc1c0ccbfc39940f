"""The options that each command was given. `main.py` and `options.py` say what they mean."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..reading.options import FileForm


@dataclass(frozen=True, kw_only=True)
class FileArguments(FileForm):
    data: str
    target: Sequence[str] = ()
    weight: str | None = None
    exposure: str | None = None
    base_margin: Sequence[str] = ()
    group: str | None = None
    holdout_groups: str | None = None
    per_unit: bool | None = None  # None if the command lacks it


@dataclass(frozen=True, kw_only=True)
class ModelArguments(FileArguments):
    model: Path
    output: Path | None = None


@dataclass(frozen=True, kw_only=True)
class PredictArguments(ModelArguments):
    ids: Sequence[str]
    probabilities: bool
    top_k: int | None
    as_json: bool


@dataclass(frozen=True, kw_only=True)
class TrainArguments(FileArguments):
    output: Path
    config: Path | None
    ignore: Sequence[str]
    categorical: Sequence[str]
    numeric: Sequence[str]
    validation: str | None
    init_model: Path | None
    checkpoint: Path | None
    checkpoint_seconds: float
    scheduler: str | None
    parameters: Mapping[str, object]  # the estimator's
    stated: Collection[str]  # the options that were not left to their defaults
