"""A damaged model file is refused with its fault named, or is a model that is safe to use.

For a longer run: `GPUBOOST_TEST_SEEDS=0:5000 pytest tests/test_model_fuzz.py`.
"""

import pickle
import signal
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import scipy.sparse
from sklearn.base import clone

from gpuboost import Checkpoint, GPUBoostClassifier, GPUBoostRegressor, load_model
from gpuboost.export.writer import FORMATS
from gpuboost.model.file import ModelFileError
from gpuboost.model.validation import Damage
from tests.support.damaged_models import damage, read_members, write_members
from tests.support.guard_pages import SIDES, check_guarded, needs_posix
from tests.support.random_cases import Case, seeds, some_rows
from tests.support.tables import make_frame, make_rows, raw_scores

SPARE_BYTES = 1 << 30
HANG_SECONDS = 120  # far more than compiling every kernel that one file needs


class Original(NamedTuple):
    case: Case
    members: dict  # of a checkpoint, which is a model file too


def sound_cases():
    frame, amount = make_frame(150)
    X, y = make_rows(70, 4, missing=0)
    levels = np.column_stack([X, np.arange(70) % 5, np.arange(70) % 40])
    labels = np.array(["low", "middle", "high"])[amount.argsort().argsort() // 50]
    by_gradient = {"subsample": 0.5, "sampling_method": "gradient_based"}
    several = {"quantile_alpha": [0.9, 0.1], "multi_strategy": "multi_output_tree"}
    for model, table, target in (
        (GPUBoostClassifier(early_stopping_rounds=5, subsample=0.8), frame, labels),
        (GPUBoostClassifier(categorical_features=[4, 5], **by_gradient), levels, y + X[:, 1] > 0),
        (GPUBoostRegressor(objective="quantile", **several), X, y),
        (GPUBoostRegressor(monotone_constraints={0: 1}), scipy.sparse.csr_array(X * (X > 0)), y),
    ):
        model.set_params(n_estimators=3, max_depth=3, max_bin=16, min_child_weight=0, n_jobs=1)
        yield Case(model, table, target, {}, validates=True)


def originals(path):
    for case in sound_cases():
        path.unlink(missing_ok=True)
        case.fit(callbacks=[Checkpoint(path, rounds=2)])
        yield Original(case, read_members(path))


def uses(model, case, path):
    """Each may refuse with a `ValueError`, since the model may no longer suit the table."""
    X, copy = case.X, path.with_name("copy")
    yield lambda: (model.predict(X), model.predict(some_rows(X, slice(1))), model.apply(X))
    yield lambda: list(getattr(model, "staged_predict_proba", model.staged_predict)(X))
    yield lambda: model.shap_values(some_rows(X, slice(5)))
    yield lambda: (model.trees_to_dataframe(), model.feature_importances_, model.fingerprint())
    yield lambda: pickle.loads(pickle.dumps(model)).save_model(copy)
    if max(sample.n_rows for sample in model._state.samples) < 10**6:  # the answer is that long
        yield lambda: model.sampled_rows(model.best_iteration_)
    for name in FORMATS:
        yield lambda name=name: model.export(copy, name)
    yield lambda: raw_scores(clone(case.model).fit(X, case.y, **continuing(case, path)), X)
    yield lambda: case.fit(callbacks=[Checkpoint(path, rounds=100)])


def continuing(case, path):
    return {"init_model": path, "eval_set": [(case.X, case.y)]}


def try_file(case, path):
    """Whether the file loads. Any other error than a refusal is let through."""
    try:
        model = load_model(path)
    except ModelFileError as error:
        if not isinstance(error.__cause__, Damage | None):
            raise  # by luck, and not by a check that can name the fault
        return False
    for use in uses(model, case, path):
        with suppress(ValueError):
            use()
    return True


def limit_memory():
    import resource

    limit = psutil.Process().memory_info().vms + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def fuzz(folder, wanted):
    path = Path(folder, "model")
    sound = list(originals(path))
    for case, members in sound:
        write_members(path, members)
        assert try_file(case, path)
    limit_memory()
    warnings.simplefilter("ignore", RuntimeWarning)  # such as for sums of huge leaves
    for seed in wanted:
        case, members = sound[seed // len(SIDES) % len(sound)]
        members, faults = damage(members, seed)
        write_members(path, members)
        print("seed", seed, faults)
        signal.alarm(HANG_SECONDS)
        print("loaded" if try_file(case, path) else "refused")


@needs_posix
def test_damage_under_sound_checksums(tmp_path):
    wanted = seeds(range(160))
    lines = [
        line
        for first, side in enumerate(SIDES)
        for line in check_guarded(side, fuzz, str(tmp_path), wanted[first :: len(SIDES)])
    ]
    assert min(lines.count("loaded"), lines.count("refused")) > len(wanted) / 10
