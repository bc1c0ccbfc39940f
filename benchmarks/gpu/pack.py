"""Pack what `card` needs on a machine with no network: wheels, cubins and kernels' estimates.

That machine has Python 3.12, CuPy, numba-cuda, NumPy, scikit-learn, pandas, Arrow and pytest.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gpuboost.estimators.precompile import list_kernels
from gpuboost.kernels.cuda import compiler
from gpuboost.kernels.cuda.launcher import FAST_FLOAT64

from .card import COUNTED, ROOT
from .count import count, parse, summary
from .sass import launched_kernels

WHEELS = "click narwhals tqdm psutil pytest-xdist execnet nvidia-cuda-sanitizer-api"
MOST_BYTES = 45_000_000


def pack_wheels(names, folder):
    """Installed, and compressed to two thirds of the wheels' size."""
    glibcs = [f"manylinux_2_{minor}_x86_64" for minor in range(5, 36)] + ["manylinux2014_x86_64"]
    options = ["--no-deps", "--no-compile", "--only-binary=:all:", "--python-version=3.12"]
    options += [f"--platform={name}" for name in glibcs]
    with tempfile.TemporaryDirectory() as site:
        pip = [sys.executable, "-m", "pip", "install", "-q", f"--target={site}"]
        subprocess.run([*pip, *options, *names], check=True)
        shutil.make_archive(folder / "packages", "xztar", site)


def _write_estimates(folder):
    for text in COUNTED:
        stages = {stage: summary(*found) for stage, *found in count(parse(text))}
        (folder / f"{text}.json").write_text(json.dumps(stages))


def _compile(folder, capability):
    """The CPU's kernels, which listing runs, suit only this processor and stay behind."""
    launched = {*launched_kernels(), *list_kernels(capability in FAST_FLOAT64)}
    os.environ["GPUBOOST_CACHE_DIR"] = str(folder)
    for each in launched:
        compiler.cubin_for(*each, capability)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=ROOT / ".card")
    parser.add_argument("--capability", type=int, default=90)
    parser.add_argument("--peers", nargs="+", metavar="NAME", help="instead, these peers' wheels")
    options = parser.parse_args()
    folder = options.folder
    shutil.rmtree(folder / "cubins", ignore_errors=True)
    pack_wheels(options.peers or WHEELS.split(), folder)
    if not options.peers:
        _write_estimates(folder)
        _compile(folder / "cubins", divmod(options.capability, 10))
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{folder} holds {size / 1e6:.1f} MB.")
    return int(size > MOST_BYTES and not options.peers)


if __name__ == "__main__":
    sys.exit(main())
