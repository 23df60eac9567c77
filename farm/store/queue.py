"""The queue as the tables have it: each run's tasks, and the workers that take them."""

import functools
import socket
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path

import msgspec
import psutil
import sqlalchemy as sa
from msgspec import Struct

from farm.store.database import Now, upsert
from farm.store.runs import IS_CONCLUSIVE, LIVE
from farm.store.schema import runs, tasks, workers

SHARED_QUEUE = "shared"
"""The queue of every `farm worker`. Any other belongs to the one worker whose id it bears."""


class TaskState(StrEnum):
    WAITING = "waiting"
    """For the tasks that it needs."""
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    SKIPPED = "skipped"
    """A task that it needs failed, or the run was stopped."""


OPEN = tasks.c.state.in_([TaskState.WAITING, TaskState.QUEUED, TaskState.RUNNING])


class TaskRecord(Struct, frozen=True, kw_only=True):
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


class WorkerRecord(Struct, frozen=True, kw_only=True):
    """A row of `schema.workers`, and whether that worker is alive."""

    id: str
    queue: str
    host: str
    pid: int
    slots: int
    memory_bytes: int
    started: float
    heartbeat: float
    alive: bool
    exited: bool
    """Its process is known to be gone, which is more than a late heartbeat shows."""
    reaped: bool
    """It is dead, and its tasks have been handed on."""
    pools: str = ""


def record_heartbeat(
    connection: sa.Connection,
    worker_id: str,
    *,
    queue: str,
    pid: int,
    slots: int,
    memory_bytes: int,
    timeout: float,
    pools: Iterable[str] = (),
) -> None:
    """Register a worker, or note that it still lives. It counts as dead after `timeout`."""
    beat = {"pid": pid, "heartbeat": Now(), "expires": Now() + timeout, "reaped": False}
    connection.execute(
        upsert(connection, workers)
        .values(id=worker_id, queue=queue, slots=slots, memory_bytes=memory_bytes, started=Now())
        .values(host=socket.gethostname(), process_table=_process_table(), **beat)
        .values(pools=" ".join(pools))
        .on_conflict_do_update(index_elements=["id"], set_=beat)
    )


def list_workers(connection: sa.Connection) -> list[WorkerRecord]:
    """The living workers, and those that died lately. One that stopped in order is gone."""
    query = sa.select(workers, (workers.c.expires > Now()).label("fresh")).order_by("started")
    records = []
    for row in connection.execute(query).mappings():
        exited = row["process_table"] == _process_table() and not _is_running(row["pid"])
        alive = bool(row["fresh"]) and not exited and not row["reaped"]
        stored = {name: row[name] for name in WorkerRecord.__struct_fields__ if name in row}
        records.append(WorkerRecord(**stored, alive=alive, exited=exited))
    return records


def served_queues(connection: sa.Connection) -> set[str]:
    """The queues that a living worker takes from."""
    return {worker.queue for worker in list_workers(connection) if worker.alive}


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        # /proc may be mounted to hide the processes of other users.
        return psutil.pid_exists(pid)
    except psutil.AccessDenied:
        return True


@functools.cache
def _process_table() -> str:
    """A name for this boot and PID namespace, within which process ids can be checked."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"


class QueueStatus(Struct, frozen=True, kw_only=True):
    """How much work waits, for how long, and who can take it."""

    tasks: Counter[str]
    """The open tasks, by state."""
    busy: Counter[str | None]
    """The running tasks, by worker."""
    oldest_seconds: float
    stalled_seconds: float
    """For how long tasks have been queued while none ended."""
    runs_without_worker: int
    workers: list[WorkerRecord]
    """The living."""


def load_queue(connection: sa.Connection) -> QueueStatus:
    now = connection.execute(sa.select(Now())).scalar_one()
    states = connection.execute(
        sa.select(tasks.c.state, sa.func.count(), sa.func.min(tasks.c.queued))
        .where(OPEN)
        .group_by(tasks.c.state)
    ).all()
    oldest = next((since for state, _, since in states if state == TaskState.QUEUED), None) or now
    of_live_runs = tasks.c.run.in_(sa.select(runs.c.id).where(LIVE))
    moved = max(
        oldest,
        connection.scalar(sa.select(sa.func.max(tasks.c.finished)).where(of_live_runs)) or 0,
        connection.scalar(sa.select(sa.func.max(runs.c.finished)).where(IS_CONCLUSIVE)) or 0,
    )
    workers = [worker for worker in list_workers(connection) if worker.alive]
    running = sa.select(tasks.c.worker).where(tasks.c.state == TaskState.RUNNING)
    unserved = runs.c.queue.not_in([worker.queue for worker in workers])
    return QueueStatus(
        tasks=Counter({state: count for state, count, _ in states}),
        busy=Counter(connection.scalars(running)),
        oldest_seconds=max(now - oldest, 0),
        stalled_seconds=max(now - moved, 0),
        runs_without_worker=connection.scalar(sa.select(sa.func.count()).where(LIVE, unserved))
        or 0,
        workers=workers,
    )
