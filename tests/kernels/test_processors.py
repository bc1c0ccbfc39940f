"""The CPU kernels choose their instructions by processor, which must not change a bit."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gpuboost import GPUBoostRegressor
from gpuboost.kernels.cpu import processor, vectors
from tests.support.tables import make_rows


def summary():
    X, y = make_rows(20_000, 5)
    X[:, 0] = np.random.default_rng(0).integers(200, size=len(X))
    y = y + np.sin(X[:, 0])
    model = GPUBoostRegressor(n_estimators=2, max_depth=11, categorical_features=[0]).fit(X, y)
    return f"{model.fingerprint()} {model.predict(X).sum().hex()}"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
@pytest.mark.parametrize(("features", "width"), [("", 16), ("+avx2", 32)])
def test_an_older_processor_builds_the_same_model(features, width):
    if features and not processor.has(features[1:]):
        pytest.skip("this processor is older still")
    program = f"from {__name__} import *; print(vectors.LOOKED_UP, summary())"
    settings = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        env=os.environ | settings,
        cwd=Path(__file__).parents[2],
        text=True,
    )
    assert printed.strip() == f"{width} {summary()}"
    assert width <= vectors.LOOKED_UP
