"""A command's dealings with its terminal: lines, tables, JSON, progress and Ctrl-C."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click
import msgspec

from farm.errors import FarmError, InputError, printable
from farm.verdict import RunResult, verdict_of

if TYPE_CHECKING:
    from farm.scheduler import Session


def say(text: str = "") -> None:
    """Print one line, whatever the text holds."""
    click.echo(printable(text))


def say_lines(text: str) -> None:
    """Print text that may have several lines, such as a log."""
    click.echo(printable(text, keep="\n\t"))


def note(text: str) -> None:
    """Print a remark or an error on standard error."""
    click.echo("farm: " + printable(text, keep="\n\t"), err=True)


def print_json(document: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(document)))
    click.get_current_context().meta["farm.printed"] = True


def print_error_document(context: click.Context, error: FarmError) -> None:
    """Print an error in the form of a run's result, unless the command printed its document."""
    from farm.text import as_unicode

    if "farm.printed" not in context.meta:
        run, model = (context.meta.get(key, "") for key in ("farm.run", "farm.model"))
        # A path need not be UTF-8, and JSON must be.
        model, message = as_unicode(model), as_unicode(str(error))
        print_json(RunResult(run=run, model=model, verdict=verdict_of(error), message=message))


def print_columns(rows: Sequence[Sequence[str]], right: set[int]) -> None:
    """Print a table. No line is wrapped or cut, so that ids and commands can be copied."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = [
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        click.secho("  ".join(cells).rstrip(), bold=number == 0)


def write_report(name: str, text: str) -> None:
    """Write the file that `--junit` or `--markdown` names."""
    if name == "-":
        raise InputError("standard output has the command's own report; give a file in place of -")
    path = Path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another path") from error


def marked(verdict: str, target: str) -> str:
    """A verdict, marked if its board was emulated, which the board's name need not show."""
    from farm.store import EMULATED

    return f"{verdict} (emulated)" if target == EMULATED else verdict


@contextmanager
def interruptible() -> Iterator[None]:
    """Make SIGTERM and SIGHUP act as Ctrl-C. A second signal ends the process at once."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)

    def interrupt(*frame: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def follow(session: "Session", run_id: str) -> RunResult:
    """Wait for a run, showing its progress."""
    from farm import report

    with ExitStack() as stack:
        # A run that is already over needs no display.
        display = cache(lambda: stack.enter_context(report.progress_display()))
        return session.wait(run_id, lambda progress: display()(progress))


def print_result(result: RunResult, *, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    from rich.console import Console

    from farm.report import print_run

    print_run(result, Console())


def exit_with(result: RunResult, *, as_json: bool) -> NoReturn:
    """Print a result, and exit with its verdict's code."""
    print_result(result, as_json=as_json)
    sys.exit(result.verdict.exit_code)
