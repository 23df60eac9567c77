"""What the commands that start, follow or print a run share."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import click

from farm.cli.printing import print_json
from farm.verdict import RunResult

if TYPE_CHECKING:
    from farm.scheduler import Session

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
run_argument = click.argument("name", metavar="RUN")
detach_option = click.option(
    "--detach", is_flag=True, help="Print the run's id and return, while the run goes on."
)
here_option = click.option(
    "--here", is_flag=True, help="Do the work in this environment, even if a `farm worker` runs."
)


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl-C. A second signal ends the process without cleaning up."""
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
    from farm.report import progress_display

    with progress_display() as show:
        return session.wait(run_id, show)


def print_result(result: RunResult, *, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    from rich.console import Console

    from farm.report import print_run

    print_run(result, Console())


def exit_with(result: RunResult, *, as_json: bool) -> NoReturn:
    print_result(result, as_json=as_json)
    sys.exit(result.verdict.exit_code)


def exit_detached(result: RunResult, *, as_json: bool) -> NoReturn:
    if as_json:
        print_json(result)
    else:
        click.echo(result.run)
    click.echo(f"farm: follow it with `farm watch {result.run}`", err=True)
    sys.exit(0)
