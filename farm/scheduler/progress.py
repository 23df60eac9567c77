"""How far runs have come, and how long they will still take."""

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec import Struct

from farm.store import OPEN, Now, Run, TaskState, list_workers, select_tasks
from farm.store.schema import tasks

# The plan's estimates count for as much as this many seconds of measured work.
_PRIOR_SECONDS = 5
# A task that installs tools first takes many times its estimate, which says nothing of the rest.
_INSTALLED_TOOLS = 4


class Progress(Struct, frozen=True, kw_only=True):
    """How far some runs have come together."""

    runs: tuple[str, ...]
    tasks: int
    settled: int
    fraction: float
    """Of the estimated work."""
    running: tuple[str, ...]
    """Labels of tasks."""
    seconds_left: float | None
    """None while no task runs."""
    slots: int
    """Of the living workers that may take these runs' tasks."""


def measure_progress(connection: sa.Connection, chosen: Sequence[Run]) -> Progress:
    ids = tuple(run.id for run in chosen)
    mine = tasks.c.run.in_(ids)
    timed = (tasks.c.state == TaskState.DONE) & ~tasks.c.reused & ~tasks.c.failed
    usual = tasks.c.finished - tasks.c.started < _INSTALLED_TOOLS * tasks.c.estimate
    timed &= usual | (tasks.c.kind == "simulate")
    count, left, work, work_left, expected, taken, now = connection.execute(
        sa.select(
            sa.func.count(),
            sa.func.count().filter(OPEN),
            _total(tasks.c.estimate, sa.true()),
            _total(tasks.c.estimate, OPEN),
            _total(tasks.c.estimate, timed),
            _total(tasks.c.finished - tasks.c.started, timed),
            Now(),
        ).where(mine)
    ).one()
    running = select_tasks(connection, mine, tasks.c.state == TaskState.RUNNING)
    queues = {run.queue for run in chosen}
    slots = sum(w.slots for w in list_workers(connection) if w.alive and w.queue in queues)

    for task in running:
        # An overdue simulation shows already that the machine is slow. A build may be installing.
        if task.kind == "simulate" and (elapsed := now - (task.started or now)) > task.estimate:
            taken, expected = taken + elapsed, expected + task.estimate
    pace = (taken + _PRIOR_SECONDS) / (expected + _PRIOR_SECONDS)
    underway = [min(task.estimate, (now - (task.started or now)) / pace) for task in running]
    work_left -= sum(underway)
    longest = max((t.estimate - done for t, done in zip(running, underway, strict=True)), default=0)
    return Progress(
        runs=ids,
        tasks=count,
        settled=count - left,
        fraction=1 - work_left / work if work else 0,
        running=tuple(task.label for task in running),
        seconds_left=pace * max(work_left / slots, longest) if running and slots else None,
        slots=slots,
    )


def _total(
    value: sa.ColumnElement[float], condition: sa.ColumnElement[bool]
) -> sa.ColumnElement[float]:
    return sa.func.coalesce(sa.func.sum(value).filter(condition), 0)
