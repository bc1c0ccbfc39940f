"""Check the CUDA backend on a card in under eight minutes: parity, sanitizers, kernel times."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from gpuboost.backend import NoUsableGPUError, open_gpu


class Step(NamedTuple):
    title: str
    seconds: float
    command: list[str]


def _python(*arguments):
    return [sys.executable, "-m", *arguments]


def _sanitize(tool):
    options = ["--tool", tool, "--error-exitcode", "1"]
    return ["compute-sanitizer", *options, *_python("benchmarks.small_cases")]


STEPS = [
    Step("Compile and compare small cases", 70, _python("benchmarks.small_cases")),
    Step("Parity tests", 170, _python("pytest", "-q", "-n", "4", "-m", "cuda")),
    Step("memcheck", 50, _sanitize("memcheck")),
    Step("racecheck", 70, _sanitize("racecheck")),
    Step(
        "Kernel times",
        75,
        _python(
            "benchmarks.profile",
            "10000000x100,rounds=20",
            "11000000x28,rounds=20",
            "200000x30,depth=6",
        ),
    ),
    Step("Histogram layouts", 30, _python("benchmarks.layouts", "11000000x28,rounds=20")),
]


def run_step(step):
    try:
        process = subprocess.Popen(step.command, cwd=Path(__file__).parent.parent)
    except FileNotFoundError:
        return f"not run: {step.command[0]} is not on the PATH"
    try:
        status = process.wait(step.seconds)
    except subprocess.TimeoutExpired:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            each.kill()
        process.wait()
        return f"stopped at its limit of {step.seconds:g} s"
    return f"failed with status {status}" if status else "passed"


def main(steps=STEPS):
    """Run every step, whatever becomes of the others. Returns the exit status."""
    try:
        card = open_gpu(0).xp.cuda.runtime.getDeviceProperties(0)["name"].decode()
    except NoUsableGPUError as error:
        print(error, file=sys.stderr)
        return 2
    outcomes = []
    for step in steps:
        print(f"\n== {step.title}", flush=True)
        started = time.monotonic()
        outcomes.append((step.title, run_step(step), time.monotonic() - started))
    print(f"\n== Summary for {card}")
    for title, outcome, seconds in outcomes:
        print(f"{title}: {outcome} ({seconds:.0f} s)")
    return int(any(outcome != "passed" for _, outcome, _ in outcomes))


if __name__ == "__main__":
    sys.exit(main())
