import dataclasses
from contextlib import suppress

import click

from farm.artifacts import Workspace
from farm.cli.following import interruptible
from farm.execute import WorkerLimits, parse_size
from farm.scheduler import serve_queue
from farm.store import SHARED_QUEUE


@click.command()
@click.option(
    "--slots",
    type=click.IntRange(1, 9999),
    help="Tasks to run at once.  [default: FARM_SLOTS, or the number of cores]",
)
@click.option(
    "--memory",
    metavar="SIZE",
    help="What this host's tasks may use together.  [default: FARM_MEMORY, or 80% of it all]",
)
@click.option(
    "--board-slots",
    type=click.IntRange(0, 9999),
    default=WorkerLimits.board_slots,
    show_default=True,
    help="Board tasks to run at once. Give 0 on a host that cannot reach the boards.",
)
@click.option("--until-idle", is_flag=True, help="Exit once no run is left.")
def worker(slots: int | None, memory: str | None, board_slots: int, until_idle: bool) -> None:
    """Take tasks from the queue, until Ctrl-C or SIGTERM hands them back."""
    settings = WorkerLimits.from_environment()
    settings = dataclasses.replace(
        settings,
        slots=slots or settings.slots,
        memory_bytes=parse_size(memory, "--memory") if memory else settings.memory_bytes,
        board_slots=board_slots,
    )
    with interruptible(), suppress(KeyboardInterrupt):
        serve_queue(Workspace(), settings, SHARED_QUEUE, until_idle=until_idle)
