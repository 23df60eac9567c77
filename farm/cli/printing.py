"""What commands print and write: lines, tables, JSON documents and report files."""

from collections.abc import Sequence

import click
import msgspec

from farm.errors import FarmError
from farm.report import printable
from farm.verdict import RunResult, verdict_of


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
    if "farm.printed" not in context.meta:
        run, model = (context.meta.get(key, "") for key in ("farm.run", "farm.model"))
        # A path need not be UTF-8, and JSON must be.
        model, message = (text.encode(errors="replace").decode() for text in (model, str(error)))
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


def marked(verdict: str, target: str) -> str:
    """A verdict, marked if its board was emulated, which the board's name need not show."""
    from farm.store import EMULATED

    return f"{verdict} (emulated)" if target == EMULATED else verdict
