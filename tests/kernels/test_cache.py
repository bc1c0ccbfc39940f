"""The kernel cache, as new processes meet it."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import numpy as np

from gpuboost.kernels.cpu import compiler as cpu_compiler
from gpuboost.kernels.linking import Variant
from gpuboost.kernels.portable.sums import clear

PROGRAM = "import gpuboost; print(gpuboost.exp([0.0, 1.0]))"
EXPECTED = "[1.         2.71828183]\n"


def start(folder):
    environment = {**os.environ, "GPUBOOST_CACHE_DIR": str(folder)}
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM], env=environment, stdout=PIPE, stderr=PIPE, text=True
    )


def test_concurrent_processes_reuse_and_damage(tmp_path):
    assert [process.communicate()[0] for process in [start(tmp_path), start(tmp_path)]] == [
        EXPECTED
    ] * 2
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert start(tmp_path).communicate() == (EXPECTED, "")
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == stamps != {}
    for path in stamps:
        content = path.read_bytes()
        path.write_bytes(content[:200] + bytes(100) + content[300:])
    printed, message = start(tmp_path).communicate()
    assert (printed, message.count("is compiling")) == (EXPECTED, 1)


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert start(tmp_path / "file" / "cache").communicate()[0] == EXPECTED


def test_threads_that_first_ask_for_a_kernel_together_share_its_code(monkeypatch):
    """Launches keep only addresses, so a second copy would be freed under them."""
    load = cpu_compiler.cached

    def slow_load(*arguments):
        time.sleep(0.2)
        return load(*arguments)

    monkeypatch.setattr(cpu_compiler, "cached", slow_load)
    signature = tuple, np.dtype(np.int16), int  # which nothing else clears
    with ThreadPoolExecutor(3) as threads:
        found = list(
            threads.map(cpu_compiler.compile_kernel, [Variant(clear)] * 3, [signature] * 3)
        )
    assert len({each.address for each in found}) == 1
