"""Shows the progress of runs on standard error: a bar on a terminal, and otherwise a few lines."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from farm.report.formats import duration
from farm.report.terminal import plain
from farm.scheduler import Progress

_LINE_SECONDS = 10
_TASKS_NAMED = 4


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """Yield a function that shows a `Progress` on standard error."""
    console = Console(stderr=True)
    start = time.monotonic()
    if not console.is_interactive:
        due, estimated = start, False

        def print_line(progress: Progress) -> None:
            nonlocal due, estimated
            first_estimate = not estimated and progress.seconds_left is not None
            if (now := time.monotonic()) >= due or first_estimate:
                due, estimated = now + _LINE_SECONDS, estimated or first_estimate
                console.out(_summary(progress, now - start), highlight=False)

        yield print_line
        return
    with Live(console=console, auto_refresh=False, transient=True) as live, _logging_above():
        yield lambda progress: live.update(_bar(progress, time.monotonic() - start), refresh=True)


def _summary(progress: Progress, elapsed: float) -> str:
    name = f"run {progress.runs[0]}" if len(progress.runs) == 1 else f"{len(progress.runs)} runs"
    if not progress.slots:
        outlook = "waiting for a worker; start one with `farm worker`"
    elif progress.seconds_left is None:
        outlook = "queued"
    else:
        outlook = f"ETA {duration(max(progress.seconds_left, 1))}"
    return f"{name}: {progress.settled}/{progress.tasks} tasks, {duration(elapsed)}, {outlook}"


def _bar(progress: Progress, elapsed: float) -> RenderableType:
    row = Table.grid(padding=(0, 1))
    row.add_row(ProgressBar(1, progress.fraction, width=24), Text(_summary(progress, elapsed)))
    names = ", ".join(progress.running[:_TASKS_NAMED])
    if (rest := len(progress.running) - _TASKS_NAMED) > 0:
        names += f" and {rest} more"
    return Group(row, Text(str(plain(names)), "dim", no_wrap=True, overflow="ellipsis"))


@contextmanager
def _logging_above() -> Iterator[None]:
    """Send log lines above the live display, which they would otherwise tear."""
    handlers = [h for h in logging.getLogger("farm").handlers if type(h) is logging.StreamHandler]
    streams = [handler.setStream(sys.stderr) for handler in handlers]
    try:
        yield
    finally:
        for handler, stream in zip(handlers, streams, strict=True):
            if stream:
                handler.setStream(stream)
