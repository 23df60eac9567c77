"""What holds for the parameters of every command, and the options that many of them share."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from farm.errors import InputError
from farm.resources import expand_home

PATH = click.Path(path_type=Path)
PATH_OR_NAME = click.Path(readable=False)
"""Text that may be a path, such as a model or a compiler."""
REPORT_FILE = click.Path(readable=False)
"""A file that is emptied before its command can fail. `-` is standard output."""

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")

run_argument = click.argument("name", metavar="RUN")

detach_option = click.option(
    "--detach", is_flag=True, help="Print the run's id and return, while the run goes on."
)

here_option = click.option(
    "--here", is_flag=True, help="Do the work in this environment, even if a `farm worker` runs."
)


class _Guarded(click.ParamType[Any]):
    """Text or a path that is refused if blank. In a path, `~` is the home folder."""

    def __init__(self, inner: click.ParamType[Any]) -> None:
        self.inner, self.name = inner, inner.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if param and isinstance(value, str):
            # An unset shell variable must not turn into a check of something else.
            if not value.strip() and param.default != "":
                is_option = isinstance(param, click.Option)
                name = max(param.opts, key=len) if is_option else param.human_readable_name
                raise InputError(f"{name.strip('[].')} is empty; give it a value, or leave it out")
            if isinstance(self.inner, click.Path):
                value = expand_home(value)
        return self.inner.convert(value, param, ctx)

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return self.inner.shell_complete(ctx, param, incomplete)


def guard_values(command: click.Command) -> click.Command:
    """Make a command and its subcommands refuse blank values, and expand `~` in paths."""
    for parameter in command.params:
        if parameter.type is click.STRING or isinstance(parameter.type, click.Path):
            parameter.type = _Guarded(parameter.type)
    for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
        guard_values(subcommand)
    return command


def empty_reports(command: click.Command, arguments: list[str]) -> None:
    """Empty the report files that `arguments` name, so that CI never reads an old pass.

    This comes before the arguments are checked, since they may be what fails.
    """
    names = {p.name for p in command.params if getattr(p.type, "inner", None) is REPORT_FILE}
    if not names or {"-h", "--help"} & set(arguments):
        return
    lenient = click.Context(command, resilient_parsing=True, ignore_unknown_options=True)
    given = command.make_parser(lenient).parse_args(list(arguments))[0]
    paths = {name: expand_home(text) for name, text in given.items() if isinstance(text, str)}
    reports = [path for name, path in paths.items() if name in names and path != "-"]
    others = {os.path.realpath(p) for name, p in paths.items() if name not in names and "/" in p}
    if problems := [problem for path in reports for problem in _empty(path, others)]:
        raise InputError(problems[0])


def _empty(name: str, others: set[str]) -> Iterator[str]:
    """Empty a file if there is one, and yield the reason if it must or does stay as it is."""
    path = os.path.realpath(name)
    if path.lower().endswith(".toml") or path in others:
        yield f"{name} is the job file, or named like one; write the report elsewhere"
    elif os.path.isfile(path):  # noqa: PTH113 (takes any name)
        try:
            os.truncate(path, 0)
        except OSError as error:
            yield f"cannot write {name}: {error.strerror}; choose another path"
