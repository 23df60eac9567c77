"""Processes that are nothing but a worker: `farm worker`, and the one behind `--detach`."""

import logging
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

from farm.artifacts import Workspace
from farm.errors import InfrastructureError
from farm.execute import WorkerLimits
from farm.store import (
    LIVE,
    SHARED_QUEUE,
    Database,
    DatabaseError,
    open_database,
    record_heartbeat,
    select_runs,
)
from farm.store.schema import runs

_START_SECONDS = 300
_POLL_SECONDS = 1

_log = logging.getLogger(__name__)


def reserve_queue(database: Database, queue: str, settings: WorkerLimits, pid: int) -> None:
    """List the queue's worker before it has started, so that no other takes its runs."""
    with database.write() as connection:
        record_heartbeat(
            connection,
            queue,
            queue=queue,
            pid=pid,
            slots=settings.slots,
            memory_bytes=settings.memory_bytes,
            timeout=_START_SECONDS,
        )


def start_detached_worker(workspace: Workspace, queue: str) -> int:
    """Starts a worker with this process's environment, which a compiler's wrapper may need."""
    places = {"FARM_HOME": str(workspace.home), "FARM_STORE": str(workspace.artifacts.root)}
    try:
        workspace.home.mkdir(parents=True, exist_ok=True)
        with (workspace.home / "worker.log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, queue],
                env=os.environ | places,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ).pid
    except OSError as error:
        raise InfrastructureError(
            f"cannot start a worker: {error}; run `farm worker` to finish the queued runs"
        ) from error


def serve_queue(
    workspace: Workspace, settings: WorkerLimits, queue: str, *, until_idle: bool
) -> None:
    """Work until interrupted or, with `until_idle`, until no run is left."""
    # Imported late, so that a process which only starts a worker does not load DBOS for it.
    from farm.scheduler.coordinator import Coordinator
    from farm.scheduler.worker import Worker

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
    """Whether a queue has no run left. The shared one inherits runs, so it waits for all."""
    mine = [] if queue == SHARED_QUEUE else [runs.c.queue == queue]
    with suppress(DatabaseError), database.read() as connection:
        return not select_runs(connection, LIVE, *mine, limit=1)
    return False


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve_queue(Workspace(), WorkerLimits.from_environment(), sys.argv[1], until_idle=True)
