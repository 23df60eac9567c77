"""One attempt at a task, from admission to its stored outcome."""

import logging
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from farm.artifacts import LostArtifactError
from farm.errors import CancelledError, FarmError, InfrastructureError
from farm.execute import Context, WorkerLimits, open_context, run_task
from farm.scheduler.admission import Admission
from farm.scheduler.coordinator import Coordinator
from farm.scheduler.plans import load_graph
from farm.scheduler.queues import Attempt, AttemptResult, Faulted, Finished, Interrupted
from farm.scheduler.results import unexpected
from farm.store import OPEN, DatabaseError, Run, RunState, get_run, select_tasks
from farm.store.schema import tasks
from farm.toolchain import cancel_scope, raise_if_cancelled
from farm.verdict import Failure, Verdict, verdict_of

_log = logging.getLogger(__name__)


class Attempts:
    """Runs task attempts for one worker, and interrupts those that are no longer wanted."""

    def __init__(self, coordinator: Coordinator, settings: WorkerLimits, worker_id: str) -> None:
        self._coordinator = coordinator
        self._workspace = coordinator.workspace
        self._database = coordinator.database
        self._worker_id = worker_id
        self._admission = Admission(self._workspace.home, settings)
        self._interrupts: dict[threading.Event, Attempt] = {}
        self._closed = False

    def execute(self, attempt: Attempt) -> AttemptResult:
        """Runs an attempt, and returns how it ended. Raises only DatabaseError."""
        with self._database.read() as connection:
            run = get_run(connection, attempt.run)
        if run.state is RunState.FINISHED:
            return Interrupted()
        try:
            with self._interruptible(attempt), open_context(self._workspace, 1) as context:
                return self._run(run, attempt, context)
        except DatabaseError:
            raise
        except CancelledError:
            return Interrupted()
        except (InfrastructureError, OSError) as error:
            message = str(error if isinstance(error, FarmError) else unexpected(error))
            _log.debug("run %s, task %s: %s", attempt.run, attempt.task, message)
            return Faulted(message, lost_artifact=isinstance(error, LostArtifactError))
        except FarmError as error:
            return Finished(Failure(verdict_of(error), str(error)))
        except Exception as error:  # noqa: BLE001 (a bug of ours fails its task, not the worker)
            return Finished(Failure(Verdict.INFRASTRUCTURE, str(unexpected(error)), self._trace()))

    def interrupt_unwanted(self) -> None:
        """Stop the attempts whose run was cancelled, or whose task went to another worker."""
        if not (current := self._interrupts.copy()):
            return
        with self._database.read() as connection:
            records = select_tasks(
                connection,
                OPEN,
                tasks.c.run.in_({attempt.run for attempt in current.values()}),
                tasks.c.id.in_({attempt.task for attempt in current.values()}),
            )
        wanted = {Attempt(record.run, record.id, record.attempt) for record in records}
        for interrupt, attempt in current.items():
            if attempt not in wanted:
                interrupt.set()

    def interrupt_all(self) -> None:
        self._closed = True
        for interrupt in self._interrupts.copy():
            interrupt.set()

    @contextmanager
    def _interruptible(self, attempt: Attempt) -> Iterator[None]:
        interrupt = threading.Event()
        self._interrupts[interrupt] = attempt
        try:
            if self._closed:
                interrupt.set()
            with cancel_scope(interrupt, self._worker_id):
                raise_if_cancelled()
                yield
        finally:
            del self._interrupts[interrupt]

    def _run(self, run: Run, attempt: Attempt, context: Context) -> AttemptResult:
        task = load_graph(context.artifacts, run).tasks[attempt.task]
        admission = self._admission.admit(run.priority, task.memory_bytes)
        # A task of another pool mostly waits, and so needs no share of the host.
        with nullcontext() if task.pool else admission:
            needs = self._coordinator.begin(run, attempt, self._worker_id)
            if needs is None:
                return Interrupted()
            return Finished(run_task(task.work, needs, context))

    def _trace(self) -> str | None:
        try:
            return self._workspace.artifacts.put_bytes(
                traceback.format_exc().encode(errors="replace")
            )
        except InfrastructureError:
            return None
