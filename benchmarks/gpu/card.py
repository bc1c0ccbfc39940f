"""Check and time the CUDA backend on a card in under eight minutes, or time the peers there.

Run it from a checkout. It needs only the standard library until it has unpacked `pack`'s wheels.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
SITE = Path(tempfile.gettempdir(), f"gpuboost-wheels-{os.getuid()}")  # it outlasts one command
PARITY_TESTS = "kernels", "data", "training", "objectives", "inference"
COUNTED = "2000000x28,rounds=2", "1000000x100,rounds=2", "200000x30,depth=6,rounds=2"
LARGE = "10000000x100,rounds=20", "11000000x28,rounds=20"
SWEPT = (
    "2000000x28,rounds=50",
    "200000x30,depth=6",
    "1000000x100,rounds=20,subsample=0.5",
    "200000x54,rounds=10,n_classes=7",
    "500000x28,rounds=10,leaves=255",
)
SANITIZER = "nvidia/*/bin/compute-sanitizer"
FINISHED = "Every case has run."
REHEARSED = "600x5,depth=3,rounds=2"


class Step(NamedTuple):
    title: str
    seconds: float
    command: list[str]
    last_words: str = ""  # that it must print: a sanitizer may exit with 0 having run nothing


def own_steps(pack, rehearses):
    """A sanitizer starts nothing where there is no driver, so a rehearsal runs its cases bare."""
    python = [sys.executable, "-m", *["emulator"] * rehearses]
    small = [*python, "benchmarks.gpu.small_cases"]
    # A sanitizer that comes with the machine suits its driver best.
    sanitizer = shutil.which("compute-sanitizer") or next(
        (str(path) for folder in (SITE, *sys.path) for path in Path(folder).glob(SANITIZER)),
        "compute-sanitizer",
    )
    sanitized = [
        [
            *[sanitizer, "--error-exitcode", "1", "--tool", tool] * (not rehearses),
            *small,
            "--devices",
            "cuda",
        ]
        for tool in ("memcheck", "racecheck")
    ]
    tests = ["--continue-on-collection-errors", *(f"tests/{name}" for name in PARITY_TESTS)]
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-m",
        "cuda",
        "-n",
        str(min(os.cpu_count(), 12)),
    ]
    timed = [REHEARSED, "--copy-bytes", "4096"] if rehearses else [*COUNTED, *LARGE]
    swept = [REHEARSED, "--rows", "100"] if rehearses else SWEPT
    return [
        Step("one-fit", 45, [*small, "--cases", "1"]),
        Step("parity", 150, [*pytest, *tests]),
        Step(
            "kernel-times", 85, [*python, "benchmarks.gpu.profile", *timed, "--counts", str(pack)]
        ),
        Step("sweep", 75, [*python, "benchmarks.gpu.sweep", *swept]),
        Step("memcheck", 50, sanitized[0], FINISHED),
        Step("racecheck", 70, sanitized[1], FINISHED),
    ]


def peer_steps(rehearses):
    """A rehearsal leaves the peers out, since they do not run on the emulator."""
    python = [sys.executable, "-m", *["emulator"] * rehearses]
    fits = [REHEARSED, "--only"] if rehearses else []
    serving = Step("serving", 60, [*python, "benchmarks.gpu.serving"])
    return [
        Step("fits", 420, [*python, "benchmarks.gpu.peers", *fits]),
        *[serving] * (not rehearses),
    ]


def unpack(folder):
    SITE.mkdir(mode=0o700, exist_ok=True)
    if SITE.stat().st_uid != os.getuid():
        raise PermissionError(f"{SITE} belongs to another user.")
    for archive in folder.glob("*.tar.xz"):
        shutil.unpack_archive(archive, SITE, filter="data")
    if (folder / "cubins").is_dir():
        shutil.copytree(folder / "cubins", SITE / "cubins", dirs_exist_ok=True)


def run_step(step, log, environment):
    """Its output goes to the log as it comes."""
    try:
        process = subprocess.Popen(
            step.command, cwd=ROOT, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    except FileNotFoundError:
        return f"not run: {step.command[0]} is not on the PATH"
    try:
        status = process.wait(step.seconds)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return f"stopped at its limit of {step.seconds:g} s"
    if status:
        return f"failed with status {status}"
    return (
        "passed" if step.last_words in Path(log.name).read_text(errors="replace") else "ended early"
    )


def run_steps(steps, out):
    """Run every step, whatever becomes of the others. Returns the exit status."""
    path = os.pathsep.join(filter(None, [str(SITE), os.environ.get("PYTHONPATH")]))
    environment = {"GPUBOOST_CACHE_DIR": str(SITE / "cubins"), **os.environ}
    environment |= {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1"}
    out.mkdir(parents=True, exist_ok=True)
    outcomes = []
    for step in steps:
        started = time.monotonic()
        with (out / f"{step.title.replace(',', '_').replace('=', '-')}.txt").open("w") as log:
            outcomes.append(run_step(step, log, environment))
        line = f"{step.title}: {outcomes[-1]} ({time.monotonic() - started:.0f} s)"
        print(line, flush=True)
        with (out / "summary.txt").open("a") as summary:
            print(line, file=summary)
    return int(any(outcome != "passed" for outcome in outcomes))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the results")
    parser.add_argument("--pack", type=Path, default=ROOT / ".card", help="what `pack` wrote")
    parser.add_argument("--peers", type=Path, help="time the peers whose wheels are in this folder")
    parser.add_argument("--only", nargs="+", metavar="STEP")
    parser.add_argument(
        "--rehearse", action="store_true", help="on the emulator, with small tables"
    )
    options = parser.parse_args(arguments)
    for folder in filter(None, (options.pack, options.peers)):
        unpack(folder)
    if options.peers:
        steps = peer_steps(options.rehearse)
    else:
        steps = own_steps(options.pack.resolve(), options.rehearse)
    steps = [step for step in steps if step.title in (options.only or [step.title])]
    if options.rehearse:  # the emulator is slow, and compiles for itself
        steps = [step._replace(seconds=10 * step.seconds) for step in steps]
    return run_steps(steps, options.out)


if __name__ == "__main__":
    sys.exit(main())
