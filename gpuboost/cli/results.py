"""Where things go: messages to standard error, results to standard output or a new file."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import click


def say(message: str) -> None:
    click.echo(message, err=True)


def _finite(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def show(result: Mapping[str, object], as_json: bool) -> None:
    """As one JSON object, or a line for each entry. A nested mapping gives its own entries."""
    if as_json:
        click.echo(json.dumps(_finite(result)))
        return
    entries: dict[str, object] = {}
    for name, value in result.items():
        entries |= value if isinstance(value, Mapping) else {name: value}
    width = max(map(len, entries))
    for name, value in entries.items():
        click.echo(f"{name:<{width}}  {format(value, '.6g' if isinstance(value, float) else '')}")


def check_output(path: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, a file that cannot be written or that is an input by any name."""
    target = path.resolve()
    for other in filter(None, inputs):
        linked = target.exists() and os.path.exists(other) and target.samefile(other)
        if linked or target == Path(other).resolve():
            raise ValueError(f"Writing {path} would overwrite {other}. Choose another name.")
        if os.path.isdir(other) and target.is_relative_to(Path(other).resolve()):
            raise ValueError(
                f"{path} is inside the input folder {other}, and would be read as data next "
                "time. Choose a place outside it."
            )
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} is missing.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: the folder {target.parent} is read-only.")
