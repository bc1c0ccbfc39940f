"""`gpuboost doctor`: what this machine has, and whether every backend builds the same models."""

import os
import platform
import re
import shutil
import subprocess
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from itertools import count
from typing import Any

import click
import numpy as np

from ... import __version__
from ...backend import NoUsableGPUError, check_toolchain, count_threads, open_gpu
from ...estimators.classifier import GPUBoostClassifier
from ...estimators.regressor import GPUBoostRegressor
from ...kernels.cache import cache_folder
from ..results import say, show

_PACKAGES = r"numpy|numba|numba-cuda|cupy.*|nvidia-cuda-nvrtc.*"
_INSTALL = "From a checkout of gpuboost, run `pip install '.[cuda13]'`, or '.[cuda12]'."


@dataclass(frozen=True)
class Finding:
    subject: str
    fact: str
    fix: str | None = None
    is_problem: bool = False  # else the fix is only advice


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def _software() -> Finding:
    versions = {each.name.lower(): each.version for each in distributions() if each.name}
    names = [f"{k} {v}" for k, v in sorted(versions.items()) if re.fullmatch(_PACKAGES, k)]
    fact = f"gpuboost {__version__}, Python {platform.python_version()}, {', '.join(names)}"
    builds = [name for name in versions if name.startswith("cupy")]
    if len(builds) > 1:
        return Finding("software", fact, f"Uninstall all but one of {', '.join(builds)}.", True)
    return Finding("software", fact)


def _hardware() -> tuple[list[Finding], bool]:
    """What the driver's own tool says, which needs no Python package; and if a card is there."""
    advice = "For a GPU, install NVIDIA's driver. In Docker, pass `--gpus all`."
    program = shutil.which("nvidia-smi")
    if program is None:
        return [Finding("driver", "no nvidia-smi", advice), Finding("card", "none seen")], False
    query = "--query-gpu=driver_version,name,compute_cap,memory.total", "--format=csv,noheader"
    try:
        answer = subprocess.check_output([program, *query], text=True, timeout=30)
    except (OSError, subprocess.SubprocessError) as error:
        fact = f"nvidia-smi fails: {' '.join(str(getattr(error, 'output', '') or error).split())}"
        return [Finding("driver", fact, advice), Finding("card", "none seen")], False
    cards = [line.partition(", ") for line in answer.splitlines() if line]
    findings = [Finding("card", description) for _, _, description in cards]
    return [Finding("driver", cards[0][0] if cards else "no card"), *findings], bool(cards)


def _cache() -> Finding:
    folder = cache_folder()
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))
    fact = f"{folder}, {sum(1 for _ in folder.glob('*.zip'))} kernels"
    if os.path.isdir(nearest) and os.access(nearest, os.W_OK):
        return Finding("cache", fact)
    fix = "A kernel that it lacks is compiled in every run. Set GPUBOOST_CACHE_DIR to keep them."
    return Finding("cache", f"{fact}, cannot be written", fix)


def _toolkit() -> Finding:
    try:
        check_toolchain()
    except ImportError as error:
        return Finding("toolkit", f"none: {_one_line(error)}", f"A GPU needs it. {_INSTALL}")
    from cuda.bindings import nvrtc

    return Finding("toolkit", "CUDA {}.{}".format(*nvrtc.nvrtcVersion()[1:]))


def _usable_cards() -> tuple[list[str], str]:
    """Their names, and why the next is not usable."""
    names = []
    try:
        for ordinal in count():
            names.append(open_gpu(ordinal).name)
    except NoUsableGPUError as error:
        return names, _one_line(error)
    raise AssertionError


def small_fingerprints(device: str) -> list[str]:
    """Of a regressor and a classifier, on rows with gaps, categories and sampling."""
    random = np.random.default_rng(0)
    X = random.integers(0, 30, (200, 4)).astype(float)
    y = X[:, 0] + 10 * (X[:, 3] % 2)
    X[::7, 1], X[:, 3] = np.nan, X[:, 3] % 4
    shared: dict[str, Any] = {
        "n_estimators": 2,
        "max_depth": 3,
        "subsample": 0.8,
        "categorical_features": [3],
    }
    return [
        GPUBoostRegressor(device=device, **shared).fit(X, y).fingerprint(),
        GPUBoostClassifier(device=device, **shared).fit(X, y // 15).fingerprint(),
    ]


def _trials(cards: list[str]) -> list[Finding]:
    findings, reference = [], None
    for device in ("cpu", *cards):
        say(f"Training on {device}. The first run compiles its kernels.")
        try:
            fingerprints = small_fingerprints(device)
        except Exception as error:
            fix = (
                "Reinstall gpuboost and Numba in a new environment."
                if device == "cpu"
                else "Install the extra, cuda12 or cuda13, that matches the CUDA version in "
                "`nvidia-smi`, and free the card's memory. `--device cpu` builds the same model."
            )
            findings.append(Finding(device, f"training fails: {_one_line(error)}", fix, True))
            continue
        fact = f"trains, fingerprints {' '.join(each[:16] for each in fingerprints)}"
        if device == "cpu":
            reference = fingerprints
            findings.append(Finding(device, f"{fact}, {count_threads(None)} threads"))
        elif reference in (None, fingerprints):
            findings.append(
                Finding(device, fact + (", the same as the CPU's" if reference else ""))
            )
        else:
            fix = "Delete the cache and try again. If they still differ, use `--device cpu`."
            findings.append(Finding(device, f"{fact}, which differ from the CPU's", fix, True))
    return findings


def run_doctor(require_gpu: bool, as_json: bool) -> None:
    hardware, has_card = _hardware()
    cards, obstacle = _usable_cards()
    trials = _trials(cards)
    if not cards:
        trials.append(Finding("cuda", "not usable", obstacle, has_card or require_gpu))
    findings = [_software(), *hardware, _toolkit(), _cache(), *trials]
    problems = [each.subject for each in findings if each.is_problem]
    if as_json:
        show({"ok": not problems, "findings": list(map(asdict, findings))}, as_json)
    else:
        for each in findings:
            click.echo(f"{each.subject:<10} {each.fact}")
            if each.fix:
                click.echo(f"{'':<10} {'PROBLEM. ' if each.is_problem else ''}{each.fix}")
    if problems:
        raise RuntimeError(f"There is a problem with: {', '.join(problems)}.")
    say(f"No problem found. Training runs on {', '.join(['cpu', *cards])}.")


def compile_for(capabilities: list[tuple[int, int]]) -> dict[str, object]:
    toolkit = _toolkit()
    if toolkit.fix:
        raise RuntimeError(
            f"Compiling needs the CUDA toolkit, but there is {toolkit.fact}. {_INSTALL}"
        )
    if _cache().fix:
        raise PermissionError(f"{cache_folder()} cannot be written. Set GPUBOOST_CACHE_DIR.")
    from ...estimators.precompile import precompile

    say(f"Compiling for {', '.join(f'sm_{major}{minor}' for major, minor in capabilities)}.")
    return {"cubins": precompile(capabilities), "cache": str(cache_folder())}
