"""The `gpuboost` command. Each command imports what it needs, so that `--help` is quick."""

import re
from pathlib import Path
from typing import Any

import click

from .. import __version__
from ..training.parameters import ALLOWED
from . import options
from .arguments import ModelArguments, PredictArguments, TrainArguments
from .failures import Commands
from .options import NEW_FILE, column_option
from .results import check_output, show


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="gpuboost")
def app() -> None:
    """Gradient boosted trees that come out the same on a GPU and a CPU.

    DATA is a CSV, Excel, LIBSVM or Parquet file, a quoted glob of them, or a Parquet folder.
    """


@app.command()
@click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N.")
@options.json_option
def demo(device: str, as_json: bool) -> None:
    """Train on three bundled real tables, and print held-out scores."""
    from .commands.demo import run_demo

    run_demo(device, as_json)


@app.command(cls=options.ParameterCommand)
@click.argument("data")
@column_option("--target", multiple=True, help="What to predict. A LIBSVM file needs none.")
@click.option("-o", "--output", type=NEW_FILE, required=True, help="The model file to write.")
@options.config_option
@options.role_options
@column_option("--holdout-groups", help="Each row's subject. One's rows are held out together.")
@column_option("--ignore", multiple=True, help="Not to be used, such as IDs.")
@column_option(
    "--categorical", "--categorical-features", multiple=True, help="Categories, whatever they hold."
)
@column_option("--numeric", multiple=True, help="Numbers, even with zeros in front.")
@click.option("--validation", metavar="DATA", help="Rows that are scored after every round.")
@click.option("--init-model", type=options.EXISTING_FILE, help="A model to add rounds to.")
@click.option(
    "--checkpoint",
    type=NEW_FILE,
    help="Where progress is saved, and resumed from. By default, beside the output.",
)
@click.option(
    "--checkpoint-seconds", type=float, default=60.0, show_default=True, help="Between saves."
)
@click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster, from Parquet.")
@options.spelling_options
@options.json_option
@options.parameter_options
def train(as_json: bool, **given: Any) -> None:
    """Train a model on DATA.

    COLUMNS are names joined by commas, or the option repeated.
    """
    from .commands.train import run_train

    source_of = click.get_current_context().get_parameter_source
    stated = {name for name in given if source_of(name) != click.core.ParameterSource.DEFAULT}
    parameters = {name: given.pop(name) for name in ALLOWED if name in given}
    show(run_train(TrainArguments(**given, parameters=parameters, stated=stated)), as_json)


@app.command()
@options.model_argument
@click.argument("data")
@click.option("-o", "--output", type=NEW_FILE, help="A .csv, .csv.gz, .jsonl or .parquet file.")
@column_option("--id", "ids", multiple=True, help="To copy into the output.")
@click.option("--probabilities", "--proba", is_flag=True, help="Add each class's probability.")
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="Give the K likeliest classes.")
@options.offset_options
@click.option("--per-unit", is_flag=True, help="Predict for an exposure of 1.")
@options.spelling_options
@click.option("--json", "as_json", is_flag=True, help="Give a JSON object a line.")
def predict(**given: Any) -> None:
    """Predict each row of DATA, in order, as CSV on standard output."""
    from .commands.predict import run_predict

    run_predict(PredictArguments(**given))


@app.command()
@options.model_argument
@click.argument("data")
@options.target_option
@options.role_options
@options.spelling_options
@options.json_option
def evaluate(as_json: bool, **given: Any) -> None:
    """Score a model on the labelled rows of DATA."""
    from .commands.assess import run_evaluate

    show(run_evaluate(ModelArguments(**given)), as_json)


@app.command()
@options.model_argument
@click.argument("data")
@click.option("-o", "--output", type=NEW_FILE, required=True, help="The HTML file to write.")
@options.target_option
@options.role_options
@options.spelling_options
@options.json_option
def report(output: Path, as_json: bool, **given: Any) -> None:
    """Write a page of scores and charts for a model on DATA."""
    from .commands.assess import run_report

    run_report(ModelArguments(**given, output=output), output)
    show({"report": str(output)}, as_json)


@app.command()
@options.model_argument
@click.option("--format", "form", type=click.Choice(["xgboost", "onnx", "treelite"]), required=True)
@click.option("-o", "--output", type=NEW_FILE, required=True, help="The file to write.")
@click.option("--force", is_flag=True, help="Write a file that agrees only with care.")
@options.json_option
def export(model: Path, form: str, output: Path, force: bool, as_json: bool) -> None:
    """Write a model in another library's format."""
    from ..estimators.loading import load_model

    check_output(output, [model])
    load_model(model).export(output, format=form, force=force)
    show({"export": str(output), "format": form}, as_json)


def _capabilities(
    context: click.Context, option: click.Parameter, text: str | None
) -> list[tuple[int, int]] | None:
    if text is None:
        return None
    items = [item.strip().replace(".", "") for item in text.split(",")]
    if not all(re.fullmatch(r"[0-9]{2,3}", item) and int(item) >= 75 for item in items):
        raise click.BadParameter(f"it is {text!r}, but must be numbers from 75 up, such as 75,90.")
    return [divmod(int(item), 10) for item in dict.fromkeys(items)]


@app.command()
@click.option("--require-gpu", is_flag=True, help="Count it as a problem if no card is usable.")
@click.option(
    "--compile",
    "capabilities",
    metavar="75,80,...",
    callback=_capabilities,
    help="Only fill the cache with kernels for these compute capabilities. It needs no card.",
)
@options.json_option
def doctor(require_gpu: bool, capabilities: list[tuple[int, int]] | None, as_json: bool) -> None:
    """Check this machine, and say how to fix what is wrong."""
    from .commands.doctor import compile_for, run_doctor

    if capabilities:
        show(compile_for(capabilities), as_json)
    else:
        run_doctor(require_gpu, as_json)
