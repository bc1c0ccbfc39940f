"""Options that commands share, and those derived from the estimators' parameters."""

import ast
import difflib
import os
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from ..training.parameters import ALLOWED, NOT_NEEDED, Parameters, meant_by

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

_WORDS = {"none": None, "true": True, "false": False}
_OWN_OPTION = ("callbacks", "categorical_features")  # functions; and `--categorical`


def parse_value(text: str) -> object:
    """A Python literal, a word, a list as `a,b`, or a mapping as `a=1,b=-1`."""
    text = text.strip()
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    if text.startswith(("[", "(", "{")):
        return text
    items = text.split(",")
    if all("=" in item for item in items):
        pairs = (item.rpartition("=") for item in items)
        return {key.strip(): parse_value(value) for key, _, value in pairs}
    return list(map(parse_value, items)) if len(items) > 1 else _WORDS.get(text.lower(), text)


class _Value(click.ParamType):  # type: ignore[type-arg]
    name = "value"

    def __init__(self, parameter: Field[object]) -> None:
        self._allowed = ALLOWED[parameter.name]

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> object:
        parsed = parse_value(value) if isinstance(value, str) else value
        if not self._allowed.test(parsed):
            self.fail(f"it is {value!r}, but must be {self._allowed.wording}.", param, ctx)
        return parsed


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parameter_option(parameter: Field[object]) -> Decorator:
    flag, meaning = _flag(parameter.name), parameter.metadata["meaning"]
    if parameter.type is bool:
        return click.option(f"{flag}/--no-{flag[2:]}", default=parameter.default, help=meaning)
    default = parameter.default
    extras: dict[str, Any] = {}
    if parameter.name == "verbose":  # a command shows its progress unless told not to
        default, extras = True, {"is_flag": False, "flag_value": "true"}
    wording = ALLOWED[parameter.name].wording
    explanation = f"{meaning} [{wording}; default: {default}]"
    return click.option(flag, type=_Value(parameter), default=default, help=explanation, **extras)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def column_option(*flags: str, help: str, multiple: bool = False, **extras: Any) -> Decorator:
    metavar = "COLUMNS" if multiple else "COLUMN"
    return click.option(*flags, metavar=metavar, multiple=multiple, help=help, **extras)


def _read_config(context: click.Context, own: click.Parameter, path: Path | None) -> Path | None:
    """The file's entries become defaults, so the command line wins."""
    if path is None:
        return None
    try:
        entries = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from error
    options = {
        flag[2:].replace("-", "_"): option
        for option in context.command.params
        for flag in option.opts
        if flag.startswith("--") and option is not own
    }
    context.default_map = {}
    for key, value in entries.items():
        name = key.replace("-", "_")
        if name not in options:
            _refuse_entry(path, name, value, list(options))
        option = options[name]
        if isinstance(value, (list, dict)) and not (
            option.multiple or isinstance(option.type, _Value)
        ):
            raise ValueError(f"In {path}, {key} takes one value, but is {value!r}.")
        several = option.multiple and not isinstance(value, list)
        context.default_map[str(option.name)] = [value] if several else value
    return path


def _parameter_advice(name: str, spell: Callable[[str], str] = str) -> str | None:
    """For a name from another library. `spell` turns a parameter's name into the user's."""
    if name in NOT_NEEDED:
        return f"{NOT_NEEDED[name]} Leave it out."
    meant = None if name in ALLOWED else meant_by(name)
    return meant and f"Did you mean {spell(meant)!r}?"


def _refuse_entry(path: Path, name: str, value: object, known: list[str]) -> None:
    if close := difflib.get_close_matches(name, known, 1, 0.8):
        advice = f"Did you mean {close[0]!r}?"
    elif isinstance(value, dict):
        advice = "Options go at the top of the file, under no table."
    else:
        advice = _parameter_advice(name) or "`gpuboost train --help` lists the options."
    raise ValueError(f"In {path}, {name!r} is not an option. {advice}")


class ParameterCommand(click.Command):
    """Answers an option from another library, such as `--eta`, with this one's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            flag, flags = error.option_name, [each for p in self.params for each in p.opts]
            advice = _parameter_advice(flag.lstrip("-").replace("-", "_"), _flag)
            if advice is None or difflib.get_close_matches(flag, flags, 1, 0.8):
                raise
            raise click.UsageError(f"No such option {flag!r}. {advice}") from None


class _HomePath(click.Path):
    """No shell expands the `~` of a path in a TOML file, or after `--output=`."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


EXISTING_FILE = _HomePath(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = _HomePath(dir_okay=False, path_type=Path)

model_argument = click.argument("model", type=EXISTING_FILE)
json_option = click.option("--json", "as_json", is_flag=True, help="Give the result as JSON.")
config_option = click.option(
    "--config",
    type=EXISTING_FILE,
    is_eager=True,
    callback=_read_config,
    help="A TOML file of these options, such as `max_depth = 4`. The command line wins.",
)
parameter_options = _together(
    *(_parameter_option(each) for each in fields(Parameters) if each.name not in _OWN_OPTION)
)
offset_options = _together(
    column_option("--exposure", help="Each row's exposure, for counts and amounts."),
    column_option("--base-margin", multiple=True, help="Raw scores to start from."),
)
role_options = _together(
    column_option("--weight", help="Each row's weight."),
    column_option("--group", help="Each row's query, for ranking."),
    offset_options,
)
target_option = column_option("--target", multiple=True, help="If not named as in training.")
spelling_options = _together(
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--thousands", metavar="MARK", help="The mark between groups of digits."),
    click.option(
        "--date-format",
        metavar="[COLUMN=]FORMAT",
        multiple=True,
        help="Such as %d/%m/%Y, where dates or times do not show theirs.",
    ),
    click.option("--missing", metavar="WORD", multiple=True, help="Also means a missing value."),
    click.option("--not-missing", metavar="WORD", multiple=True, help="Such as NA for Namibia."),
    click.option("--separator", metavar="MARK", help="Between cells. By default it is detected."),
    click.option("--encoding", metavar="CODEC", help="Such as cp1252 or utf-16, if not UTF-8."),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row has names. Without them, columns are 0, 1, 2 and so on.",
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook that has several."),
    click.option("--first-index", type=click.IntRange(0, 1), help="Of a LIBSVM file's columns."),
)
