"""Fresh fits give the models that are pinned here, so that no change of results passes unseen.

After a change that is meant, `python -m tests.training.test_fingerprints` pins them again.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from gpuboost import GPUBoostClassifier, GPUBoostRegressor
from tests.support.random_cases import random_case
from tests.support.tables import make_frame

PINNED = Path(__file__).with_name("fingerprints.json")


def by_default(model, target):
    X, y = make_frame(600, 0)
    return model.set_params(device="cpu").fit(X, target(y.argsort().argsort()))


FITS = {
    **{f"case {n}": lambda n=n: random_case(n).fit(device="cpu") for n in range(20)},
    "quantity": partial(by_default, GPUBoostRegressor(), lambda ranks: ranks / 7),
    "counts": partial(by_default, GPUBoostRegressor(objective="poisson"), lambda r: r // 150),
    "two classes": partial(by_default, GPUBoostClassifier(), lambda ranks: ranks > 400),
    "four classes": partial(by_default, GPUBoostClassifier(), lambda ranks: ranks // 150),
    "labels": partial(by_default, GPUBoostClassifier(), lambda r: np.c_[r > 99, r > 299, r % 2]),
}


@pytest.mark.parametrize("name", FITS)
def test_a_fresh_fit_gives_the_pinned_model(name):
    assert FITS[name]().fingerprint() == json.loads(PINNED.read_text())[name]


if __name__ == "__main__":
    found = {name: fit().fingerprint() for name, fit in FITS.items()}
    PINNED.write_text(json.dumps(found, indent=1) + "\n")
