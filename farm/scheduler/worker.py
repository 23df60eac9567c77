"""Takes tasks from one queue and runs them, in threads of this process."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
from dbos import DBOS, DBOSPortableJSONSerializer
from dbos import error as dbos_errors

from farm.errors import FarmError, InfrastructureError
from farm.execute import WorkerLimits, cores
from farm.scheduler.attempts import Attempts
from farm.scheduler.coordinator import Coordinator
from farm.scheduler.queues import APPLICATION, VERSION, WORKFLOW, Attempt, AttemptResult, queue_name
from farm.scheduler.results import unexpected
from farm.scheduler.upkeep import Upkeep
from farm.store import SHARED_QUEUE, DatabaseError, new_id

Value = TypeVar("Value")

_POLL_SECONDS = 0.25
_UPKEEP_SECONDS = 0.5
# DBOS frees a slot a few milliseconds after its workflow returns, and has no event for that.
_WAKE_PAUSES = (0.002, 0.003, 0.005, 0.01, 0.02, 0.05)

_only_worker = threading.Lock()


class Worker:
    """Runs one queue's tasks from its creation until `close`. DBOS allows one in a process."""

    def __init__(self, coordinator: Coordinator, settings: WorkerLimits, queue: str) -> None:
        if not _only_worker.acquire(blocking=False):
            raise RuntimeError("this process already has a worker; share its session")
        self.id = new_id() if queue == SHARED_QUEUE else queue
        self.queue = queue
        self.failure: FarmError | None = None
        """Why it can no longer work. Its owner must close it, so that its tasks move on."""
        self.concluded = threading.Event()
        """Set whenever a run may have ended."""
        self._coordinator = coordinator
        self._database = coordinator.database
        # A spare task waits for admission, so that a freed core neither idles nor goes to a less
        # urgent run. From the shared queue, it could be one that an idle host should have had.
        # It is taken once a task has ended, since the first tasks would race it for the cores.
        self._wants_spare = queue != SHARED_QUEUE and settings.slots >= cores()
        self._slots = {
            queue: settings.slots,
            **{queue_name(queue, pool): slots for pool, slots in settings.pools.items()},
        }
        self._attempts = Attempts(coordinator, settings, self.id)
        self._upkeep = Upkeep(coordinator, settings, self.id, queue)
        self._stopping = threading.Event()
        self._work_changed = threading.Event()
        self._underway: list[Attempt] = []
        self._idle = threading.Condition()
        try:
            self._upkeep.beat()
            self._launch()
        except BaseException:
            DBOS.destroy(destroy_registry=True)
            _only_worker.release()
            raise
        self._threads = [
            threading.Thread(target=target, daemon=True)
            for target in (self._beat, self._keep_up, self._wake_queues)
        ]
        for thread in self._threads:
            thread.start()

    def wake(self) -> None:
        """Look at the queue now, and not at the next poll."""
        self._work_changed.set()

    def close(self) -> None:
        """Stops its tasks and hands them back. No process or container of theirs is left."""
        with self._idle:
            self._wants_spare = False
            for queue in self._dbos_queues:
                queue._worker_concurrency = 0
        self._stopping.set()
        self._attempts.interrupt_all()
        self.wake()
        with self._idle:
            self._idle.wait_for(lambda: not self._underway)
        for thread in self._threads:
            thread.join()
        DBOS.destroy(destroy_registry=True)
        _only_worker.release()
        with suppress(DatabaseError):
            self._upkeep.sign_off()

    def _launch(self) -> None:
        dbos = DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": self.id,
                "system_database_url": self._database.engine.url.render_as_string(),
                "system_database_engine": self._database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "CRITICAL",
                # The farm sends no notifications, but shutting down waits out this interval.
                "use_listen_notify": False,
                "notification_listener_polling_interval_sec": 0.05,
            }
        )
        self._define_workflow()
        # `register_queue` keeps one concurrency for all hosts in the database. Each needs its own.
        self._dbos_queues = [
            dbos._registry._register_internal_queue(
                name, worker_concurrency=slots, polling_interval_sec=_POLL_SECONDS
            )
            for name, slots in self._slots.items()
            if slots
        ]
        with self._database.explained():
            DBOS.launch()

    def _define_workflow(self) -> None:
        # Two steps, so that a database outage while settling does not repeat the simulation.
        @DBOS.step(name="execute")
        def execute(attempt: Attempt) -> str:
            outcome = self._patiently(lambda: self._attempts.execute(attempt))
            return msgspec.json.encode(outcome).decode()

        @DBOS.step(name="settle")
        def settle(attempt: Attempt, encoded: str) -> None:
            outcome: AttemptResult = msgspec.json.Decoder(AttemptResult).decode(encoded)
            if self._patiently(lambda: self._coordinator.settle(attempt, outcome)):
                self.concluded.set()

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def task(run_id: str, task_id: str, number: int) -> None:
            attempt = Attempt(run_id, task_id, number)
            self._underway.append(attempt)
            try:
                with self._database.explained():
                    settle(attempt, execute(attempt))
            except Exception as error:
                # DBOS raises its own errors in a workflow that was handed to another worker.
                if not isinstance(error, dbos_errors.DBOSException):
                    self._fail(error)
                raise
            finally:
                with self._idle:
                    self._underway.remove(attempt)
                    if self._wants_spare:
                        self._wants_spare = False
                        self._slots[self.queue] += 1
                        self._dbos_queues[0]._worker_concurrency = self._slots[self.queue]
                    self._idle.notify_all()
                self.wake()

    def _patiently(self, action: Callable[[], Value]) -> Value:
        """Repeats an action until the database server is back. SQLite's faults are final."""
        while True:
            try:
                return action()
            except DatabaseError:
                if self._database.embedded or self._stopping.wait(_UPKEEP_SECONDS):
                    raise

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or (
            error if isinstance(error, InfrastructureError) else unexpected(error)
        )
        self.concluded.set()

    def _repeat(self, action: Callable[[], None], seconds: float) -> None:
        try:
            while not self._stopping.wait(seconds):
                self._patiently(action)
        except Exception as error:  # noqa: BLE001 (the worker's owner reports it)
            self._fail(error)

    def _beat(self) -> None:
        """Sends heartbeats, in a thread of its own, since the rest of upkeep can be slow."""
        self._repeat(self._upkeep.beat, self._upkeep.beat_seconds)

    def _keep_up(self) -> None:
        def keep_up() -> None:
            self._attempts.interrupt_unwanted()
            self._upkeep.tend(self._underway.copy())

        self._repeat(keep_up, _UPKEEP_SECONDS)

    def _wake_queues(self) -> None:
        while self._work_changed.wait() and not self._stopping.is_set():
            self._work_changed.clear()
            for pause in _WAKE_PAUSES:
                if self._stopping.wait(pause):
                    return
                DBOS.wake_queue(self.queue)
                if self._work_changed.is_set() or len(self._underway) >= self._slots[self.queue]:
                    break
