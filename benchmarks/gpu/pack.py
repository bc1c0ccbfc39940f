"""Pack what `card` needs on a machine with no network: wheels, cubins and kernels' estimates.

That machine has Python 3.12, CuPy, numba-cuda, NumPy, scikit-learn, pandas, Arrow and pytest.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from gpuboost.estimators.precompile import list_kernels
from gpuboost.kernels.cuda import compiler
from gpuboost.kernels.cuda.launcher import FAST_FLOAT64

from .card import COUNTED, ROOT
from .count import count, parse, summary
from .sass import launched_kernels

WHEELS = "click duckdb narwhals tqdm psutil pytest-xdist execnet nvidia-cuda-sanitizer-api"
MOST_BYTES = 45_000_000


def download(names, folder):
    glibcs = [f"manylinux_2_{minor}_x86_64" for minor in range(5, 36)] + ["manylinux2014_x86_64"]
    options = ["--no-deps", "--only-binary=:all:", "--python-version=3.12", f"--dest={folder}"]
    options += [f"--platform={name}" for name in glibcs]
    subprocess.run([sys.executable, "-m", "pip", "download", "-q", *options, *names], check=True)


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
    for stale in [*folder.glob("*.whl"), *folder.glob("cubins/*.zip")]:
        stale.unlink()
    download(options.peers or WHEELS.split(), folder)
    if not options.peers:
        _write_estimates(folder)
        _compile(folder / "cubins", divmod(options.capability, 10))
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{folder} holds {size / 1e6:.1f} MB.")
    return int(size > MOST_BYTES and not options.peers)


if __name__ == "__main__":
    sys.exit(main())
