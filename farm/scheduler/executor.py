"""The driver that runs a search's tasks on the farm's workers."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from farm.artifacts import Workspace
from farm.errors import CancelledError
from farm.execute import Context, Executor, local_executor, open_context
from farm.plan import Task, TaskResult
from farm.scheduler.results import task_results
from farm.scheduler.session import Session
from farm.scheduler.submissions import INTERACTIVE, JobCell
from farm.toolchain import Compiler, raise_if_cancelled

# Should this process die, the workers stop its tasks this long after their time.
_BACKSTOP_SECONDS = 60


class QueueExecutor:
    """Queues each set of tasks as a run of the kind `search`, and waits for it."""

    def __init__(
        self,
        session: Session,
        context: Context,
        title: str,
        priority: int = INTERACTIVE,
        job: JobCell | None = None,
    ) -> None:
        self._session, self.context = session, context
        self._title, self._priority, self._job = title, priority, job

    @property
    def slots(self) -> int:
        return self._session.slots()

    def carry(self, compiler: Compiler) -> Compiler:
        return self._session.carry(compiler)

    def run(
        self, tasks: Sequence[Task], seconds: float | None = None
    ) -> Iterator[tuple[Task, TaskResult]]:
        """At Ctrl-C, it first yields the tasks that have ended."""
        if not tasks:
            return
        session, deadline = (
            self._session,
            time.monotonic() + (math.inf if seconds is None else seconds),
        )

        def late() -> bool:
            raise_if_cancelled()
            return time.monotonic() >= deadline

        backstop = None if seconds is None else seconds + _BACKSTOP_SECONDS
        run_id = session.submit_tasks(self._title, tasks, self._priority, backstop, self._job)
        interrupt = None
        try:
            session.wait_until([run_id], late)
        except KeyboardInterrupt as error:
            interrupt = error
        finally:
            session.cancel(
                run_id, CancelledError(f"the {self._title} was stopped, or its time was up")
            )
        with session.database.read() as connection:
            results = task_results(connection, run_id)
        yield from ((task, results[task.id]) for task in tasks if task.id in results)
        if interrupt:
            raise interrupt


@contextmanager
def queue_executor(
    session: Session, title: str, priority: int = INTERACTIVE, job: JobCell | None = None
) -> Iterator[QueueExecutor]:
    """`title` names its runs in `farm status`."""
    with open_context(session.workspace) as context:
        yield QueueExecutor(session, context, title, priority, job)


@contextmanager
def open_executor(workspace: Workspace, title: str, *, queued: bool) -> Iterator[Executor]:
    """The executor of a command: this process or, if `queued`, the farm's workers."""
    if not queued:
        with local_executor(workspace) as executor:
            yield executor
        return
    with Session(workspace) as session, queue_executor(session, title) as workers:
        yield workers
