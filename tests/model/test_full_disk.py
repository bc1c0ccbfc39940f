"""A write that runs out of room names its file, and leaves the old one whole and nothing else.

A limit on the size of files stands in for the disk, so real writes fail part of the way through.
"""

import errno
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from unittest import mock

import pytest

from gpuboost import Checkpoint, GPUBoostRegressor, load_model
from gpuboost.export.writer import FORMATS
from gpuboost.kernels.files import write_atomically
from tests.support.command_line import error_of, run
from tests.support.tables import make_frame, make_rows

resource = pytest.importorskip("resource")
X, Y = make_rows(600, 4)
NO_ROOM = os.strerror(errno.EFBIG)


@contextmanager
def room_for(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def model():
    return GPUBoostRegressor(n_estimators=8).fit(X, Y)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which takes temporary files too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path.resolve()


@pytest.mark.parametrize("format", [None, *FORMATS])
def test_saving_and_exporting(model, format, folder):
    def write(path):
        model.export(path, format) if format else model.save_model(path)

    write(folder / "old")
    size = (folder / "old").stat().st_size
    (folder / "old").write_text("an earlier model")
    before = contents(folder)
    for path in folder / "old", folder / "new":
        for room in 0, 100, size // 2, size - 1:
            with pytest.raises(OSError, match=NO_ROOM) as caught, room_for(room):
                write(path)
            assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
            assert contents(folder) == before


@pytest.mark.parametrize("step", ["os.fsync", "os.replace"])
def test_a_disk_that_reports_late(model, step, folder):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch(step, side_effect=full), pytest.raises(OSError, match=r"No space.*model'"):
        model.save_model(folder / "model")
    assert contents(folder) == {}


def test_another_file_is_not_mistaken_for_the_one_written(folder):
    with pytest.raises(FileNotFoundError, match="source"), write_atomically("target") as stream:
        stream.write((folder / "source").read_bytes())


def test_a_fit_resumes_from_the_last_checkpoint_that_had_room(model, folder):
    path = folder / "checkpoint"
    saving = GPUBoostRegressor(n_estimators=8, callbacks=[Checkpoint(path, rounds=1)])
    saving.fit(X, Y)
    room = path.stat().st_size * 3 // 4
    path.unlink()
    with pytest.warns(UserWarning, match=f"{NO_ROOM}.*{re.escape(str(path))}"), room_for(room):
        assert saving.fit(X, Y).fingerprint() == model.fingerprint()
    assert list(contents(folder)) == [path]
    assert 0 < load_model(path).n_estimators_ < 8
    assert saving.fit(X, Y).fingerprint() == model.fingerprint()


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("train rows.parquet --target y --n-estimators 2", "again.gpb"),
        *(
            ("predict model.gpb rows.parquet", f"out.{end}")
            for end in ("csv", "jsonl.gz", "parquet")
        ),
        ("export model.gpb --format onnx", "out.onnx"),
        ("report model.gpb rows.parquet", "out.html"),
    ],
)
def test_commands(command, output, folder):
    frame, y = make_frame(600)
    frame[["count", "flag"]].assign(y=y).to_parquet("rows.parquet")
    run("train", "rows.parquet", "--target", "y", "--n-estimators", 1, "-o", "model.gpb")
    arguments = *command.split(), "-o", output
    run(*arguments)
    before = contents(folder)
    with room_for(len(before[folder / output]) // 2):
        line = error_of(*arguments)
    assert line == f"Error: {folder / output}: {NO_ROOM}."
    assert contents(folder) == before


def test_a_full_temporary_folder_is_named(folder):
    frame, y = make_frame(600)
    frame[["count"]].assign(y=y).to_csv("rows.csv", index=False)
    before = contents(folder)
    with room_for(1000):
        line = error_of("train", "rows.csv", "--target", "y", "-o", "model.gpb")
    assert line.startswith(f"Error: {folder / 'gpuboost-'}")
    assert line.endswith(f"rows.parquet: {NO_ROOM}.")
    assert contents(folder) == before


def test_a_full_kernel_cache_costs_only_time(tmp_path):
    program = (
        "import resource, gpuboost; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
        "print(gpuboost.exp([0.0]))"
    )
    environment = {**os.environ, "GPUBOOST_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run(
        [sys.executable, "-B", "-c", program], env=environment, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("[1.]\n", "gpuboost is compiling kernels.\n")
    assert list(contents(tmp_path)) == [tmp_path / "cache"]
