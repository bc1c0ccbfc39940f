"""Telling one fit's checkpoint from another's, and saves that fail or are killed."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import scipy.sparse

from gpuboost import Checkpoint, GPUBoostClassifier, GPUBoostRegressor, load_model
from gpuboost.kernels.files import write_atomically
from tests.support.tables import make_rows

X, Y = make_rows(300, 3, missing=0)
SLOPE = 1.0


@pytest.fixture
def fit(tmp_path):
    def run(kind=GPUBoostRegressor, X=X, y=Y, given=(), **settings):
        saving = [Checkpoint(tmp_path / "run.gpb", rounds=2)]
        return kind(n_estimators=3, callbacks=saving, **settings).fit(X, y, **dict(given))

    return run


def clipped(y, score, slope=None):
    return np.clip(score - y, -(slope or SLOPE), slope or SLOPE), 1.0


def closing_over(slope):
    return lambda y, score: clipped(y, score, slope)


class Clipped:
    def __init__(self, slope):
        self.slope = slope

    def __call__(self, y, score):
        return clipped(y, score, self.slope)


def balanced_change(values):
    """It keeps the sum, and the sum weighted by position."""
    return values + np.append([1, -1, -1, 1], np.zeros(len(values) - 4))


def metric(y, predicted, power):
    return np.mean(abs(y - predicted) ** power)


def every(step):
    return lambda round, n_rows: np.arange(0, n_rows, step)


WHOLE, FLAGS = 2 + np.arange(300.0) % 3, 1.0 * (X[:, :2] > 0)
SPARSE = scipy.sparse.csr_array(X * (X > 0))
VALIDATED = {"given": {"eval_set": [(X, Y)]}}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"y": WHOLE}, {"y": balanced_change(WHOLE)}),
        ({"y": Y}, {"y": np.append(np.nextafter(Y[0], 9), Y[1:])}),
        ({"given": {"base_margin": WHOLE}}, {"given": {"base_margin": balanced_change(WHOLE)}}),
        ({"X": SPARSE}, {"X": SPARSE[[1, 0, *range(2, 300)]]}),
        (
            {
                "kind": GPUBoostClassifier,
                "y": np.where(X[:, 1:] < -1, np.nan, FLAGS * (X[:, 1:] > -1)),
            },
            {"kind": GPUBoostClassifier, "y": FLAGS * (X[:, 1:] > -1)},
        ),
        ({"objective": closing_over(1)}, {"objective": closing_over(1.001)}),
        ({"objective": Clipped(1)}, {"objective": Clipped(2)}),
        ({"objective": partial(clipped, slope=1)}, {"objective": partial(clipped, slope=2)}),
        ({"objective": clipped}, {}),
        ({"sampling_method": every(2)}, {"sampling_method": every(3)}),
        (
            {"eval_metric": partial(metric, power=1), **VALIDATED},
            {"eval_metric": partial(metric, power=2), **VALIDATED},
        ),
        ({"random_state": 1}, {"random_state": np.random.default_rng(1)}),
    ],
)
def test_another_fit_is_refused(fit, old, new):
    assert fit(**old).fingerprint() == fit(**old).fingerprint()
    with pytest.raises(ValueError, match="not a checkpoint of this fit"):
        fit(**new)


def test_a_loss_goes_by_what_it_computes(fit, monkeypatch):
    expected = fit(objective=clipped).fingerprint()
    assert fit(objective=Clipped(1)).fingerprint() == expected
    monkeypatch.setitem(globals(), "SLOPE", 3.0)
    with pytest.raises(ValueError, match="not a checkpoint of this fit"):
        fit(objective=clipped)


def test_training_outlasts_a_folder_that_comes_and_goes(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()

    def meddle(report):
        if report.index in (0, 3):
            (folder.mkdir if report.index else folder.rmdir)()

    model = GPUBoostRegressor(
        n_estimators=5, callbacks=[meddle, Checkpoint(folder / "c", rounds=1)]
    )
    with pytest.warns(UserWarning, match="Training goes on") as caught:
        model.fit(X, Y)
    assert len(caught) == 1
    expected = GPUBoostRegressor(n_estimators=5).fit(X, Y).fingerprint()
    assert model.fingerprint() == load_model(folder / "c").fingerprint() == expected


def test_a_dead_writers_draft_goes_and_a_live_ones_stays(tmp_path):
    path = tmp_path / "run.gpb"
    program = (
        "import os, sys; from gpuboost.kernels.files import write_atomically\n"
        "with write_atomically(sys.argv[1]): os._exit(0)"
    )
    with write_atomically(path) as stream:
        [live] = tmp_path.iterdir()
        subprocess.run([sys.executable, "-c", program, path], check=True)
        assert len(os.listdir(tmp_path)) == 2
        GPUBoostRegressor(n_estimators=1, callbacks=[Checkpoint(path)]).fit(X, Y)
        assert list(tmp_path.iterdir()) == [live]
        stream.write(b"whole")
    assert path.read_bytes() == b"whole"


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    seen = []
    model = GPUBoostRegressor(n_estimators=3, callbacks=[Checkpoint("~/c", rounds=2), seen.append])
    model.fit(X, Y).fit(X, Y).save_model("~/m")
    model.export("~/e", "treelite")
    assert [report.index for report in seen] == [0, 1, 2, 2]
    assert sorted(os.listdir(tmp_path)) == ["c", "e", "m"]
    assert load_model("~/m").fingerprint() == model.fingerprint()
