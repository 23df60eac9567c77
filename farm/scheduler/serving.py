"""The life of a process that is nothing but a worker."""

import logging
from contextlib import ExitStack, closing, suppress

from farm.artifacts import Workspace
from farm.execute import WorkerLimits
from farm.scheduler.coordinator import Coordinator
from farm.scheduler.worker import Worker
from farm.store import LIVE, SHARED_QUEUE, Database, DatabaseError, open_database, select_runs
from farm.store.schema import runs

_POLL_SECONDS = 1

_log = logging.getLogger(__name__)


def serve_queue(
    workspace: Workspace, settings: WorkerLimits, queue: str, *, until_idle: bool
) -> None:
    """Work until interrupted or, with `until_idle`, until no run is left."""
    with ExitStack() as stack:
        database = stack.enter_context(closing(open_database(workspace.home)))
        coordinator = Coordinator(workspace, database)
        stack.enter_context(closing(coordinator.queues))
        worker = stack.enter_context(closing(Worker(coordinator, settings, queue)))
        _log.info(
            "worker %s is ready: %d slots, %.1f GiB, database %s, store %s",
            *(worker.id, settings.slots, settings.memory_bytes / 2**30),
            *(database.name, workspace.artifacts.root),
        )
        while not (until_idle and _is_idle(database, queue)):
            worker.concluded.wait(_POLL_SECONDS)
            worker.concluded.clear()
            if worker.failure:
                raise worker.failure


def _is_idle(database: Database, queue: str) -> bool:
    """The shared queue inherits any run whose worker dies, so it waits for them all."""
    mine = [] if queue == SHARED_QUEUE else [runs.c.queue == queue]
    with suppress(DatabaseError), database.read() as connection:
        return not select_runs(connection, LIVE, *mine, limit=1)
    return False
