"""The `gpuboost` command. Each command imports what it needs, so that `--help` is quick."""

from typing import Annotated

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Gradient boosted trees that come out the same on a GPU and a CPU."""


@app.command()
def demo(device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto") -> None:
    """Train on three real tables that scikit-learn bundles, and print held-out scores."""
    from ..backend import NoUsableGPUError
    from .demo import run_demo

    try:
        run_demo(device)
    except (ValueError, NoUsableGPUError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
