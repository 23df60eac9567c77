"""Submits runs and waits for them: the farm as a library."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self

from msgspec import structs

from farm.artifacts import Workspace
from farm.errors import CancelledError, FarmError, InfrastructureError, InputError
from farm.execute import WorkerLimits, pack_compiler, recall_results
from farm.plan import REFERENCE_TASK, Plan, Request, Task, TaskResult, make_plan
from farm.reference import tvm_started
from farm.scheduler.plans import SearchPlan
from farm.scheduler.processes import reserve_queue, start_detached_worker
from farm.scheduler.progress import Progress, measure_progress
from farm.scheduler.results import add_tasks, conclude, current_result, failed_result
from farm.scheduler.submissions import (
    INTERACTIVE,
    LAST_PRIORITY,
    JobCell,
    check_storable,
    run_columns,
)
from farm.store import (
    LIVE,
    SHARED_QUEUE,
    DatabaseError,
    Now,
    Run,
    RunKind,
    RunState,
    add_run,
    compiler_columns,
    find_run,
    finish_run,
    get_run,
    list_workers,
    new_id,
    open_database,
    select_runs,
    served_queues,
)
from farm.store.schema import runs
from farm.toolchain import Compiler
from farm.verdict import RunResult

if TYPE_CHECKING:
    from farm.scheduler.coordinator import Coordinator
    from farm.scheduler.worker import Worker


OnProgress = Callable[[Progress], None]

_POLL_SECONDS = 0.25

_log = logging.getLogger(__name__)


class Session:
    """A process's connection to the farm. Threads may share it, and a process may have one.

    Tasks go to the `farm worker`s if one is alive, or else, and always with `here`, to a worker
    inside this process. Closing cancels the session's unfinished runs, unless it is to `detach`.
    """

    def __init__(
        self, workspace: Workspace | None = None, *, detach: bool = False, here: bool = False
    ) -> None:
        self.workspace = workspace or Workspace()
        self._settings = WorkerLimits.from_environment()
        self.database = open_database(self.workspace.home)
        self._detach = detach
        self._here = here
        self._lock = threading.RLock()
        self._unfinished: set[str] = set()
        self._made_coordinator: Coordinator | None = None
        self._worker: Worker | None = None
        self._detached_queue: str | None = None
        self._early_tvm = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error if isinstance(error, InfrastructureError) else None)

    def submit(
        self,
        request: Request,
        *,
        priority: int = INTERACTIVE,
        time_limit: float | None = None,
        compiler: Compiler | None = None,
        job: JobCell | None = None,
        kind: RunKind = RunKind.CHECK,
        check: Callable[[Plan], None] | None = None,
        adapt: Callable[[Plan], Plan] | None = None,
    ) -> str:
        """Plan a run, queue it and return its id. `check` sees the plan, and may refuse it.

        `adapt` may change it. A refusal raises InputError, except in a job. Any other failure is
        stored as a run.
        """
        if not 0 <= priority <= LAST_PRIORITY:
            raise InputError(f"the priority is {priority}; give one from 0 to {LAST_PRIORITY}")
        check_storable(request)
        if request.front_end and time_limit and time_limit < request.front_end_timeout:
            # A front end runs before the first task, from which the time limit counts.
            request = structs.replace(request, front_end_timeout=math.ceil(time_limit))
        artifacts = self.workspace.artifacts
        try:
            with artifacts.in_use():
                plan = make_plan(request, self.workspace, compiler)
                plan = adapt(plan) if adapt else plan
                if check:
                    check(plan)
                plan = plan.with_compiler(self.carry(plan.compiler))
                columns = run_columns(plan.request, job) | compiler_columns(plan.compiler)
                columns |= {"model": plan.model, "compiler_bundle": plan.compiler.bundle}
                # Other workers have their own tools, and so their own keys.
                own = not (self._detach or self._is_shared())
                known = recall_results(plan.tasks, self.workspace) if own else {}
                if own and plan.reference and REFERENCE_TASK not in known:
                    self._start_tvm()
                return self._start(plan, columns | {"kind": kind}, priority, time_limit, known)
        except FarmError as error:
            if isinstance(error, DatabaseError) or (isinstance(error, InputError) and not job):
                raise
            return self.record_failure(request, error, job=job, kind=kind)

    def submit_tasks(
        self,
        title: str,
        tasks: Sequence[Task],
        priority: int,
        time_limit: float | None,
        job: JobCell | None,
    ) -> str:
        """Queue tasks as a run of the kind `search`, and return its id."""
        columns = run_columns(Request(model=title), job) | {"kind": RunKind.SEARCH, "command": ""}
        return self._start(SearchPlan(tuple(tasks)), columns, priority, time_limit, {})

    def carry(self, compiler: Compiler) -> Compiler:
        """The compiler, put in the store if other processes may run this session's work."""
        travels = self._detach or not self.database.embedded or self._is_shared()
        return pack_compiler(compiler, self.workspace.artifacts) if travels else compiler

    def slots(self) -> int:
        """How many tasks the workers that take this session's work can run at once."""
        with self.database.read() as connection:
            shared = [w for w in list_workers(connection) if w.alive and w.queue == SHARED_QUEUE]
        return (not self._here and sum(worker.slots for worker in shared)) or self._settings.slots

    def offers(self, pool: str) -> bool:
        """Whether any of the workers that take this session's work has slots in a pool."""
        if not self._is_shared():
            return pool in self._settings.pools
        with self.database.read() as connection:
            shared = [w for w in list_workers(connection) if w.alive and w.queue == SHARED_QUEUE]
        return any(pool in worker.pools.split() for worker in shared)

    def record_failure(
        self,
        request: Request,
        error: FarmError,
        *,
        job: JobCell | None = None,
        kind: RunKind = RunKind.CHECK,
    ) -> str:
        """Store a run that could not start."""
        with self.database.write() as connection:
            run_id = add_run(connection, **run_columns(request, job), kind=kind)
            finish_run(connection, failed_result(get_run(connection, run_id), error))
        return run_id

    def wait(self, run_id: str, on_progress: OnProgress | None = None) -> RunResult:
        return self.wait_all([run_id], on_progress)[0]

    def wait_all(
        self, run_ids: Sequence[str], on_progress: OnProgress | None = None
    ) -> list[RunResult]:
        """Waits for runs to end, even through an outage of a database server."""
        self.wait_until(run_ids, lambda: False, on_progress)
        return [self.result(run_id) for run_id in run_ids]

    def wait_until(
        self,
        run_ids: Sequence[str],
        enough: Callable[[], bool],
        on_progress: OnProgress | None = None,
    ) -> None:
        """Waits until the runs are over, or `enough` says so."""
        self._start_detached_worker()
        warned = False
        while True:
            try:
                if self._poll(run_ids, on_progress):
                    self._unfinished.difference_update(run_ids)
                    return
                if enough():
                    return
                warned = False
            except DatabaseError as error:
                if self.database.embedded:
                    raise
                if not warned and not self._worker:
                    _log.warning("%s (waiting for it)", error)
                warned = True
            self._pause()

    def result(self, run_id: str) -> RunResult:
        """A run's result or, for a live run, what it has found so far."""
        return current_result(self.database, self.workspace, self._run(run_id))

    def find(self, name: str) -> str:
        """The id of the run that a user means by its id, the start of its id, or `last`."""
        with self.database.read() as connection:
            return find_run(connection, name).id

    def cancel(self, run_id: str, reason: FarmError | None = None) -> bool:
        """Stops a run. Returns False if it was already over."""
        if (run := self._run(run_id)).state is RunState.FINISHED:
            return False
        reason = reason or CancelledError(
            f"the run was cancelled; go on with `farm retry {run_id}`"
        )
        self._coordinator.stop(run, reason)
        return True

    def retry(self, run_id: str) -> None:
        """Reopen a run, and queue the tasks that a fault or a cancellation kept from a result."""
        run = self._run(run_id)
        with self.workspace.artifacts.in_use():
            self._coordinator.check_retry(run)
            self._coordinator.retry(run, self._choose_queue())
        self._unfinished.add(run_id)
        self._wake()

    def close(self, reason: FarmError | None = None) -> None:
        with ExitStack() as stack:
            stack.callback(self.database.close)
            stack.push(self._early_tvm)
            if self._made_coordinator:
                stack.callback(self._made_coordinator.queues.close)
            if self._worker:
                stack.callback(self._worker.close)
            if self._detach:
                self._start_detached_worker()
            elif self._unfinished:
                with self.database.read() as connection:
                    live = select_runs(connection, LIVE)
                for run in live:
                    if run.id in self._unfinished:
                        self.cancel(run.id, reason)

    @property
    def _coordinator(self) -> "Coordinator":
        # Imported late, so that a refusal does not wait for DBOS to load.
        from farm.scheduler.coordinator import Coordinator

        with self._lock:
            if self._made_coordinator is None:
                self._made_coordinator = Coordinator(self.workspace, self.database)
            return self._made_coordinator

    def _run(self, run_id: str) -> Run:
        with self.database.read() as connection:
            found = select_runs(connection, runs.c.id == run_id)
        if not found:
            raise InputError(f"there is no run {run_id!r}; `farm runs` lists them")
        return found[0]

    def _start(
        self,
        plan: Plan | SearchPlan,
        columns: dict[str, Any],
        priority: int,
        limit: float | None,
        known: Mapping[str, TaskResult],
    ) -> str:
        columns |= {"priority": priority, "time_limit": limit}
        if known and len(known) == len(plan.tasks):
            return self._record_known(plan, columns, known)
        columns |= {"queue": self._choose_queue()}
        self._unfinished.add(run_id := str(columns["id"]))
        self._coordinator.start(plan, columns, known)
        self._wake()
        return run_id

    def _record_known(
        self, plan: Plan | SearchPlan, columns: dict[str, Any], known: Mapping[str, TaskResult]
    ) -> str:
        """Stores and judges a run that has nothing to queue."""
        columns |= {"plan": self.workspace.artifacts.put_record(plan), "queue": new_id()}
        self._unfinished.add(run_id := str(columns["id"]))
        with self.database.write() as connection:
            add_run(connection, **columns, started=Now())
            add_tasks(connection, run_id, plan.tasks, known)
        conclude(self.database, self.workspace, self._run(run_id))
        self._unfinished.remove(run_id)
        return run_id

    def _start_tvm(self) -> None:
        """TVM loads on one core while this session's worker starts on another."""
        with self._lock:
            if self._worker is None:
                self._early_tvm.enter_context(tvm_started(self.workspace.artifacts))

    def _is_shared(self) -> bool:
        """Whether its work goes to the queue that `farm worker` serves."""
        with self.database.read() as connection:
            served = SHARED_QUEUE in served_queues(connection)
        return not self._here and (served or (self._detach and not self.database.embedded))

    def _choose_queue(self) -> str:
        if self._is_shared():
            return SHARED_QUEUE
        if not self._detach:
            return self._own_worker().queue
        with self._lock:
            self._detached_queue = self._detached_queue or new_id()
            reserve_queue(self.database, self._detached_queue, self._settings, os.getpid())
            return self._detached_queue

    def _own_worker(self) -> "Worker":
        from farm.scheduler.worker import Worker

        with self._lock:
            if self._worker and self._worker.failure:
                failed, self._worker = self._worker, None
                failed.close()
            if self._worker is None:
                self._worker = Worker(self._coordinator, self._settings, new_id())
            return self._worker

    def _start_detached_worker(self) -> None:
        with self._lock:
            if queue := self._detached_queue:
                self._detached_queue = None
                pid = start_detached_worker(self.workspace, queue)
                reserve_queue(self.database, queue, self._settings, pid)

    def _poll(self, run_ids: Sequence[str], on_progress: OnProgress | None) -> bool:
        """Returns whether all of the runs are over."""
        with self.database.read() as connection:
            chosen = select_runs(connection, runs.c.id.in_(run_ids))
            live = [run for run in chosen if run.state is not RunState.FINISHED]
            if not live:
                return True
            served = served_queues(connection)
            progress = measure_progress(connection, chosen) if on_progress else None
        if on_progress and progress:
            on_progress(progress)
        # Workers on other hosts may be only out of touch, so a server's runs are left to them.
        if self.database.embedded and SHARED_QUEUE not in served:
            for run in live:
                if run.queue not in served and not (
                    self._worker and self._worker.queue == run.queue
                ):
                    _log.info("the worker of run %s is gone; finishing it here", run.id)
                    self._coordinator.move(run, self._own_worker().queue)
        return False

    def _pause(self) -> None:
        if (worker := self._worker) is None:
            time.sleep(_POLL_SECONDS)
            return
        # Its own worker says when a run ends, so only the progress depends on polling.
        worker.concluded.wait(2 * _POLL_SECONDS)
        worker.concluded.clear()
        if worker.failure:
            raise worker.failure

    def _wake(self) -> None:
        if self._worker:
            self._worker.wake()
