"""What every worker does beside its tasks: show that it lives, and clean up after the dead."""

import logging
import os
import time
from collections.abc import Collection

import sqlalchemy as sa
from dbos import DBOS

from farm.errors import InfrastructureError
from farm.execute import WorkerLimits
from farm.scheduler.coordinator import Coordinator
from farm.scheduler.queues import Attempt, Faulted, Interrupted
from farm.scheduler.results import conclude
from farm.store import (
    LIVE,
    OPEN,
    SHARED_QUEUE,
    DatabaseError,
    Now,
    WorkerRecord,
    list_workers,
    record_heartbeat,
    select_runs,
)
from farm.store.schema import runs, tasks, workers
from farm.toolchain import sweep_containers

_BEATS_PER_TIMEOUT = 5
_ROUND_SECONDS = 2
_DEAD_LISTED_SECONDS = 3600

_log = logging.getLogger(__name__)


class Upkeep:
    """One worker's heartbeats, and its rounds of time limits, dead workers and repairs."""

    def __init__(
        self, coordinator: Coordinator, settings: WorkerLimits, worker_id: str, queue: str
    ) -> None:
        self.beat_seconds = settings.timeout / _BEATS_PER_TIMEOUT
        self._coordinator = coordinator
        self._database = coordinator.database
        self._settings = settings
        self._id = worker_id
        self._queue = queue
        self._connected_since: float | None = time.monotonic()
        self._last_beat = time.monotonic()
        self._next_round = time.monotonic() + _ROUND_SECONDS
        self._swept: set[str] = set()
        self._unstarted: set[Attempt] = set()
        self._served = LIVE & (runs.c.queue == queue)

    def beat(self) -> None:
        try:
            with self._database.write() as connection:
                record_heartbeat(
                    connection,
                    self._id,
                    queue=self._queue,
                    pid=os.getpid(),
                    slots=self._settings.slots,
                    memory_bytes=self._settings.memory_bytes,
                    timeout=self._settings.timeout,
                    pools=self._settings.pools,
                )
        except DatabaseError as error:
            if self._connected_since is not None and not self._database.embedded:
                _log.warning("%s (waiting for it)", error)
            self._connected_since = None
            raise
        if self._connected_since is None:
            _log.warning("the database is back")
        if self._connected_since is None or not self._beat_lately():
            self._connected_since = time.monotonic()
        self._last_beat = time.monotonic()

    def sign_off(self) -> None:
        """Ends the worker's listing. A shared worker stays, as DBOS may hold its tasks."""
        mine = workers.c.id == self._id
        with self._database.write() as connection:
            if self._queue == SHARED_QUEUE:
                connection.execute(workers.update().where(mine).values(reaped=True))
            else:
                connection.execute(workers.delete().where(mine))
            served = select_runs(connection, self._served, limit=1)
        if self._queue != SHARED_QUEUE and not served:
            self._coordinator.queues.discard_queue(self._queue)

    def tend(self, underway: Collection[Attempt]) -> None:
        """Does what is due. `underway` are the attempts that this worker is making."""
        self._enforce_time_limits()
        if time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + _ROUND_SECONDS
            self._reap()
            self._repair()
            self._release_dropped(underway)
            self._coordinator.queues.forget_finished()

    def _beat_lately(self) -> bool:
        return time.monotonic() - self._last_beat < self._settings.timeout / 2

    def _enforce_time_limits(self) -> None:
        with self._database.read() as connection:
            late = select_runs(connection, self._served, runs.c.started + runs.c.time_limit < Now())
        for run in late:
            reason = InfrastructureError(
                f"the run passed its time limit of {run.time_limit:g} s; "
                f"raise the limit, or go on with `farm retry {run.id}`"
            )
            self._coordinator.stop(run, reason)

    def _reap(self) -> None:
        # After an outage every heartbeat is late, so the others get one timeout to come back.
        since = self._connected_since
        settled = since is not None and time.monotonic() - since > self._settings.timeout
        trust_clock = settled and self._beat_lately()
        with self._database.read() as connection:
            # In this order: a worker is listed before it is given a run.
            live = select_runs(connection, LIVE, runs.c.queue != SHARED_QUEUE)
            listed = list_workers(connection)
        dead = [w for w in listed if not w.alive and (w.exited or w.reaped or trust_clock)]
        served = {worker.queue for worker in listed if worker not in dead}
        if self._queue == SHARED_QUEUE:
            for run in live:
                if run.queue not in served:
                    _log.info("taking over run %s, whose worker is gone", run.id)
                    self._coordinator.move(run, SHARED_QUEUE)
        for worker in dead:
            if worker.id != self._id:
                self._bury(worker, has_runs=any(run.queue == worker.queue for run in live))
        self._swept &= {worker.id for worker in dead}

    def _bury(self, worker: WorkerRecord, *, has_runs: bool) -> None:
        if worker.queue == SHARED_QUEUE:
            with self._database.explained():
                DBOS.recover_workflows([worker.id])
        elif worker.exited and not has_runs:
            self._coordinator.queues.discard_queue(worker.queue)
        if worker.id not in self._swept and self._queue == SHARED_QUEUE:
            self._swept.add(worker.id)
            if not worker.reaped:
                _log.info("worker %s on %s is dead; its tasks move on", worker.id, worker.host)
            try:
                sweep_containers(worker.id)
            except InfrastructureError as error:
                _log.warning("%s", error)
        # Unless a heartbeat has come meanwhile.
        silent = (workers.c.id == worker.id, workers.c.heartbeat == worker.heartbeat)
        with self._database.write() as connection:
            connection.execute(workers.update().where(*silent).values(reaped=True))
            old = workers.c.expires < Now() - _DEAD_LISTED_SECONDS
            connection.execute(workers.delete().where(*silent, old))

    def _repair(self) -> None:
        """Finishes what a failed worker left half done, and requeues an older release's tasks."""
        for attempt in self._coordinator.queues.broken(self._queue):
            fault = Faulted("a worker could not store this task's outcome; check its log")
            self._coordinator.settle(attempt, fault)
            self._coordinator.queues.forget(attempt)
        for attempt in self._coordinator.queues.outdated(self._queue):
            self._coordinator.settle(attempt, Interrupted())
            self._coordinator.queues.forget(attempt)
        with self._database.read() as connection:
            idle = select_runs(
                connection, self._served, ~sa.exists().where(OPEN, tasks.c.run == runs.c.id)
            )
        for run in idle:
            conclude(self._database, self._coordinator.workspace, run)

    def _release_dropped(self, underway: Collection[Attempt]) -> None:
        """Queues anew what DBOS dropped, as it does if the database fails just after a claim."""
        unstarted = self._coordinator.queues.claimed_by(self._id).difference(underway)
        for attempt in unstarted & self._unstarted:
            self._coordinator.settle(attempt, Interrupted())
            self._coordinator.queues.forget(attempt)
        self._unstarted = unstarted
