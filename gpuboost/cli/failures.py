"""Ending a command that fails or is terminated: one line, an exit status, and no drafts left."""

import atexit
import gc
import os
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

import click

from ..errors import Fault

# For the facts by which the library's errors name its arguments.
_OPTIONS = {
    "checkpoint": "--checkpoint",
    "force": "--force",
    "init_model": "--init-model",
    "qid": "--group",
    "ranker": "`--objective lambdarank`",
    "regressor": "`--objective squared_error`",
}


@contextmanager
def handling(number: int, handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def exit_by_signal(number: int, frame: FrameType | None = None) -> None:
    """Unlike the default action, this unwinds the stack, which removes temporary files."""
    raise SystemExit(128 + number)


class _UsageLine(click.ClickException):
    exit_code = 2


def _wording(error: Exception) -> str:
    if isinstance(error, Fault):
        error = error.restated(**_OPTIONS, place=error.place and "the validation file")
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, (ValueError, TypeError, OSError, RuntimeError)) and str(error):
        return " ".join(str(error).splitlines())
    return " ".join(f"{type(error).__name__}: {error}".splitlines())


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, click.exceptions.Exit, BrokenPipeError):
        raise
    except click.UsageError as error:
        raise _UsageLine(" ".join(error.format_message().split())) from None
    except Exception as error:
        if os.environ.get("GPUBOOST_TRACEBACK"):
            raise
        raise click.ClickException(_wording(error)) from None


def _show_warning(message: object, *place: object, **options: object) -> None:
    click.echo(f"Warning: {message}", err=True)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _in_one_line():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _in_one_line(), handling(signal.SIGTERM, exit_by_signal), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # Imports make so many lasting objects that collecting would slow a short command.
            gc.set_threshold(200_000, 20, 100)
            atexit.register(gc.freeze)
            return super().invoke(ctx)
