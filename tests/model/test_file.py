import json
import os
import pickle
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from gpuboost import Checkpoint, GPUBoostClassifier, GPUBoostRegressor, load_model
from gpuboost.model.file import HEADER, ModelFileError
from gpuboost.model.validation import Damage
from tests.support.damaged_models import read_members, write_members
from tests.support.tables import make_rows, raw_scores

X, Y = make_rows(200, 3, 3)


@pytest.fixture
def path(tmp_path):
    model = GPUBoostClassifier(n_estimators=2, max_depth=2, max_bin=8, subsample=0.5)
    model.fit(X, Y).save_model(tmp_path / "model.gpb")
    return tmp_path / "model.gpb"


def rewrite(path, name, change):
    members = read_members(path)
    write_members(path, members | {name: change(members[name])})


def set_in_header(path, place, value):
    def change(text):
        header, (*parents, key) = json.loads(text), place.split(".")
        reduce(getitem, parents, header)[key] = value
        return json.dumps(header)

    rewrite(path, HEADER, change)


@pytest.mark.parametrize("estimator", [GPUBoostClassifier, GPUBoostRegressor])
def test_everything_comes_back(estimator, device, tmp_path):
    model = estimator(n_estimators=np.int64(2), max_depth=2, subsample=0.5, device=device)
    model.fit(X, Y, eval_set=[(X, Y)]).save_model(tmp_path / "m")
    with mock.patch("gpuboost.backend.open_gpu", side_effect=AssertionError):
        loaded = load_model(tmp_path / "m")
        assert (loaded.predict(X) == model.predict(X)).all()
        assert (loaded.sampled_rows(1) == model.sampled_rows(1)).all()
    assert type(loaded) is estimator
    assert loaded.get_params() == model.get_params()
    assert (loaded.fingerprint(), loaded.evals_result_) == (
        model.fingerprint(),
        model.evals_result_,
    )
    assert loaded.trees_to_dataframe().equals(model.trees_to_dataframe())


def test_rows_chosen_by_a_function_come_back(tmp_path):
    model = GPUBoostRegressor(n_estimators=3, sampling_method=lambda round, n: [round, n - 1])
    model.fit(X, Y).save_model(tmp_path / "m")
    assert load_model(tmp_path / "m").sampled_rows(2).tolist() == [2, 199]


def test_every_truncation_is_named(path):
    whole = path.read_bytes()
    for size in range(0, len(whole), 37):
        path.write_bytes(whole[:size])
        with pytest.raises(ModelFileError, match="truncated"):
            load_model(path)


@pytest.mark.parametrize(
    "content", [b'{"learner": {}}' * 9, pickle.dumps(X), b"PK\3\4" + bytes(99)]
)
def test_a_foreign_file_is_named(tmp_path, content):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(ModelFileError, match="not a gpuboost model"):
        load_model(tmp_path / "m")


def test_a_newer_file_is_named(path):
    rewrite(path, HEADER, lambda text: json.dumps({**json.loads(text), "version": 99}))
    with pytest.raises(ModelFileError, match=r"version 99.*Upgrade"):
        load_model(path)


@pytest.mark.parametrize(
    ("name", "kind", "value", "fault"),
    [
        ("column", "<i4", 3, "column that does not exist"),
        ("column", "<i4", -1, "no children"),
        ("rule", "<i4", 400, "threshold that does not exist"),
        ("rule", "<i4", -2, "threshold that does not exist"),
        ("sizes", "<i8", 2**62, "impossible size"),
        ("cut_counts", "<i8", 255, "too many cuts"),
        ("cuts", "<f8", np.nan, "out of order"),
        ("value", "<f8", np.inf, "not finite"),
        ("value", "<f8", 1, "a split has a leaf's value"),
        ("gain", "<f8", np.nan, "gain is not a number"),
        ("cover", "<f8", -1, "cover is impossible"),
    ],
)
def test_arrays_are_checked_before_use(path, name, kind, value, fault):
    first = np.array([value], kind).tobytes()
    rewrite(path, name, lambda content: first + content[len(first) :])
    with pytest.raises(ModelFileError, match=fault):
        load_model(path)


@pytest.mark.parametrize(
    ("place", "value", "fault"),
    [
        ("width", "1", r"header\['width'\] is '1', which is not a count"),
        ("schema", {}, r"header\['schema'\] has no 'n_columns'"),
        ("quantiles", [0.1, 0.5, 0.9], "does not suit its quantiles"),
        ("quantiles", [0.1, 0.5, 9], "not between 0 and 1"),
        ("details.defaults.colsample_bynode", 50, "colsample_bynode is 50, but must be"),
        ("details.defaults.reg_lambda", 10**400, "reg_lambda is 1000"),
        ("details.parameters.n_jobs", 0, "n_jobs is 0, but must be"),
        ("details.classes", {"type": "U", "values": ["a" * 10**5, *"b" * 999]}, "too many or long"),
        ("details.history", {"set": {"loss": [1.0, "2"]}}, r"\['loss'\]\[1\] is '2'"),
        ("details.has_exposure", "no", "is 'no', which is not true or false"),
        ("details.target_names", ["a", "b", 3], "is 3, which is not text"),
        ("details.target_names", ["a", "b"], "target names do not suit"),
        ("details.target_names", ["a", "b", "a"], "target names do not suit"),
        ("details.metadata.notes", json.loads("[" * 200 + "]" * 200), "nested more than 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_header_is_checked_before_use(path, place, value, fault):
    set_in_header(path, place, value)
    with pytest.raises(ModelFileError, match=fault):
        load_model(path)


@pytest.mark.parametrize(
    ("text", "fault"), [("[" * 10**6, "nested"), (b"\xff{", "not JSON")], ids="ab"
)
def test_a_header_that_cannot_be_parsed(path, text, fault):
    rewrite(path, HEADER, lambda _: text)
    with pytest.raises(ModelFileError, match=fault):
        load_model(path)


def test_nothing_is_decompressed(path):
    write_members(path, read_members(path), zipfile.ZIP_DEFLATED)
    with pytest.raises(ModelFileError, match="is compressed"):
        load_model(path)


def test_a_file_that_would_be_refused_is_not_written(path):
    model, before = load_model(path), path.read_bytes()
    with pytest.raises(ValueError, match="n_jobs is 0"):
        model.set_params(n_jobs=0).save_model(path)
    model.metadata_["itself"] = [model.metadata_] * 2
    with pytest.raises(ValueError, match="Flatten its metadata_"):
        model.set_params(n_jobs=1).save_model(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "levels",
    [
        np.array([1, 2**63 + 1, 2**63 + 2], np.uint64),
        np.array([-(2**63), 2**62 + 1, 2**62 + 2]),
        np.array([-np.inf, 0.1, np.inf], np.float32),
        np.array([False, True, True]),
    ],
)
def test_extreme_levels_come_back(levels, tmp_path):
    model = GPUBoostRegressor(n_estimators=2, categorical_features=[0])
    model.fit(levels[Y, None], Y % 2).save_model(tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert loaded.predict(levels[:, None]).tolist() == model.predict(levels[:, None]).tolist()
    assert loaded.fingerprint() == model.fingerprint()


def test_a_checkpoint_with_the_trees_of_a_wider_table_is_refused(tmp_path):
    path = tmp_path / "checkpoint"
    model = GPUBoostRegressor(n_estimators=1, callbacks=[Checkpoint(path, rounds=1)]).fit(X, Y)
    digest = load_model(path)._state.job_digest
    GPUBoostRegressor(n_estimators=1).fit(*make_rows(200, 9)).save_model(path)
    set_in_header(path, "details.job_digest", digest)
    with pytest.raises(ModelFileError, match="trees are of another fit"):
        model.fit(X, Y)


def test_a_tree_that_loops_is_refused(path):
    def leaf_first(content):
        return np.frombuffer(content, "<i4")[[6, 1, 2, 3, 4, 5, 0]].tobytes() + content[28:]

    rewrite(path, "column", leaf_first)
    with pytest.raises(ModelFileError, match="loop"):
        load_model(path)


def test_flipped_bytes_give_an_error_or_the_same_model(path):
    whole, expected = path.read_bytes(), load_model(path).fingerprint()
    rng, refused = np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=500):
        damaged = bytearray(whole)
        damaged[place] ^= int(rng.integers(1, 256))
        path.write_bytes(damaged)
        try:
            assert load_model(path).fingerprint() == expected
        except ModelFileError as error:
            assert isinstance(error.__cause__, Damage | None)
            refused += 1
    assert refused > 300


def test_a_failed_save_leaves_the_old_file(path):
    before = path.read_bytes()
    full = mock.patch.object(os, "fsync", side_effect=OSError("No space left on device"))
    with full, pytest.raises(OSError, match="No space"):
        GPUBoostRegressor(n_estimators=1).fit(X, Y).save_model(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "fingerprint", "scores", "n_sampled"),
    [
        (
            "format-1-classifier.zip",
            "c4d672f6aeee965a",
            [-0.346883915342155, -2.0866466127739716, -1.6110726178542965],
            145,
        ),
        ("format-1-gamma.zip", "b3b0a09159ceb45f", [2.157639416196235], 150),
    ],
)
def test_files_of_every_format_version_still_open(name, fingerprint, scores, n_sampled):
    """These files and their recorded answers are never regenerated."""
    model = load_model(Path(__file__).parent / "released" / name)
    row = {
        "amount [€]": 0.3,
        "count": 4,
        "flag": True,
        "colour": "green",
        "shop": "shop 7",
        "when": None,
        "wait": None,
    }
    assert model.fingerprint().startswith(fingerprint)
    assert raw_scores(model, row).ravel().tolist() == scores
    assert len(model.sampled_rows(1)) == n_sampled
