"""What an export is asked to write."""

from typing import NamedTuple

import numpy as np

from ..errors import UsageError
from ..model.model import Model


class Request(NamedTuple):
    model: Model
    classes: np.ndarray | None
    has_margin: bool  # the model was trained on top of one
    force: bool  # write a file that agrees only with care

    def refuse_unless_forced(self, fault: str, cost: str) -> None:
        if not self.force:
            advice = "{fault} With {force} the file is written, and {cost}."
            raise UsageError(advice, fault=fault, force="force=True", cost=cost)
