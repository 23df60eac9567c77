"""A worker in a process of its own, which finishes detached runs and then exits."""

import logging
import os
import signal
import subprocess
import sys

from farm.artifacts import Workspace
from farm.errors import InfrastructureError
from farm.execute import WorkerLimits
from farm.store import Database, record_heartbeat

_START_SECONDS = 300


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
    """It keeps the submitter's environment, which a compiler's wrapper may need."""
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


if __name__ == "__main__":
    from farm.scheduler.serving import serve_queue

    logging.basicConfig(format="%(asctime)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve_queue(Workspace(), WorkerLimits.from_environment(), sys.argv[1], until_idle=True)
