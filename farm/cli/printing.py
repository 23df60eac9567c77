"""Lines and tables for a terminal, which users' and tools' text must not steer."""

from collections.abc import Sequence
from datetime import datetime

import click

from farm.store import EMULATED


def say(text: str = "") -> None:
    """One line, whatever the text holds."""
    click.echo(_printable(text))


def say_lines(text: str) -> None:
    click.echo(_printable(text, keep="\n\t"))


def print_columns(rows: Sequence[Sequence[str]], right: set[int]) -> None:
    """No line is wrapped or cut, so that ids and commands can be copied and searched."""
    rows = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = [
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        click.secho("  ".join(cells).rstrip(), bold=number == 0)


def when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def count(number: float | None) -> str:
    return "" if number is None else f"{number:,.12g}" if number % 1 else f"{int(number):,}"


def marked(verdict: str, target: str) -> str:
    """A board's name need not show that no FPGA ran."""
    return f"{verdict} (emulated)" if target == EMULATED else verdict


def _printable(text: str, keep: str = "") -> str:
    return "".join(c if c.isprintable() or c in keep else "?" for c in text)
