"""The state of each run's tasks."""

from enum import StrEnum

import msgspec
import sqlalchemy as sa

from farm.store.database import Now
from farm.store.schema import tasks


class TaskState(StrEnum):
    WAITING = "waiting"
    """For the tasks that it needs."""
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    SKIPPED = "skipped"
    """A task that it needs failed, or the run was stopped."""


OPEN = tasks.c.state.in_([TaskState.WAITING, TaskState.QUEUED, TaskState.RUNNING])


class TaskRecord(msgspec.Struct, frozen=True, kw_only=True):
    """A row of `schema.tasks`, without its result."""

    run: str
    id: str
    kind: str
    label: str
    estimate: float
    state: TaskState
    attempt: int
    faults: int
    worker: str | None
    queued: float | None
    started: float | None
    finished: float | None
    failed: bool
    reused: bool


def select_tasks(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool]
) -> list[TaskRecord]:
    query = sa.select(*(tasks.c[name] for name in TaskRecord.__struct_fields__)).where(*conditions)
    return msgspec.convert(connection.execute(query).all(), list[TaskRecord], from_attributes=True)


def tasks_of_run(connection: sa.Connection, run_id: str) -> list[TaskRecord]:
    return select_tasks(connection, tasks.c.run == run_id)


def running_tasks(connection: sa.Connection) -> list[TaskRecord]:
    return select_tasks(connection, tasks.c.state == TaskState.RUNNING)


def queue_length(connection: sa.Connection) -> tuple[int, float | None]:
    """How many tasks are queued, and for how many seconds the oldest of them has been."""
    query = sa.select(sa.func.count(), Now() - sa.func.min(tasks.c.queued))
    count, seconds = connection.execute(query.where(tasks.c.state == TaskState.QUEUED)).one()
    return count, seconds
