"""What can happen to a run. Any process may do any of it, since all state is in the database."""

from collections.abc import Mapping
from typing import Any

import msgspec

from farm.artifacts import LostArtifactError, Workspace
from farm.errors import FarmError, InfrastructureError, InputError
from farm.plan import Plan, TaskResult
from farm.scheduler.dispatch import Dispatch, deserves_retry
from farm.scheduler.plans import SearchPlan, TaskGraph, load_graph, load_plan
from farm.scheduler.queues import Attempt, AttemptResult, Queues
from farm.scheduler.results import conclude, has_open_tasks, task_results
from farm.store import Database, Run, RunKind, RunState, add_run, get_run, reopen_run
from farm.store.schema import runs
from farm.verdict import Failure, Verdict


class Coordinator:
    """Starts, settles, moves, stops and retries runs."""

    def __init__(self, workspace: Workspace, database: Database) -> None:
        self.workspace = workspace
        self.database = database
        self.queues = Queues(database)

    def start(
        self, plan: Plan | SearchPlan, columns: dict[str, Any], known: Mapping[str, TaskResult]
    ) -> None:
        """Stores a run, and queues the tasks whose results are not `known`."""
        digest = self.workspace.artifacts.put_record(plan)
        with self.database.write() as connection:
            run_id = add_run(connection, plan=digest, **columns)
            Dispatch(connection, self.queues, TaskGraph(plan.tasks), run_id).start(known)

    def begin(self, run: Run, attempt: Attempt, worker: str) -> dict[str, TaskResult] | None:
        graph = load_graph(self.workspace.artifacts, run)
        with self.database.write() as connection:
            return Dispatch(connection, self.queues, graph, run.id).begin(attempt, worker)

    def settle(self, attempt: Attempt, outcome: AttemptResult) -> bool:
        """Stores how an attempt ended, and returns whether the run is over."""
        with self.database.read() as connection:
            run = get_run(connection, attempt.run)
        if run.state is RunState.FINISHED or (graph := self._graph_or_stop(run)) is None:
            return True
        with self.database.write() as connection:
            Dispatch(connection, self.queues, graph, run.id).settle(attempt, outcome)
            if has_open_tasks(connection, run.id):
                return False
        conclude(self.database, self.workspace, run)
        return True

    def move(self, run: Run, queue: str) -> None:
        if graph := self._graph_or_stop(run):
            with self.database.write() as connection:
                Dispatch(connection, self.queues, graph, run.id).move(run.queue, queue)
            conclude(self.database, self.workspace, run)

    def stop(self, run: Run, reason: FarmError) -> None:
        """End a run now. Workers notice within a second, and stop its tasks."""
        conclude(self.database, self.workspace, run, reason)
        self.queues.discard_queued(run.id)

    def check_retry(self, run: Run) -> None:
        if run.state is not RunState.FINISHED:
            raise InputError(f"run {run.id} is not over; follow it with `farm watch {run.id}`")
        if run.kind is RunKind.SEARCH:
            raise InputError(f"run {run.id} was part of a {run.model}; start that again")
        if run.plan is None:
            raise InputError(f"run {run.id} never started; submit it again: {run.command}")
        try:
            plan = load_plan(self.workspace.artifacts, run)
            for digest in plan.artifacts():
                self.workspace.artifacts.path(digest)
        except (LostArtifactError, msgspec.DecodeError):
            raise InputError(
                f"the files of run {run.id} have left the store; submit it again: {run.command}"
            ) from None
        with self.database.read() as connection:
            results = task_results(connection, run.id)
        cut_short = run.verdict in (Verdict.INFRASTRUCTURE, Verdict.CANCELLED, Verdict.INCOMPLETE)
        if not cut_short and not _has_work_left(plan, results):
            raise InputError(
                f"run {run.id} ended as {run.verdict} with no fault to retry; "
                f"to check again, run: {run.command}"
            )

    def retry(self, run: Run, queue: str) -> None:
        graph = load_graph(self.workspace.artifacts, run)
        with self.database.write() as connection:
            if get_run(connection, run.id, lock=True).state is not RunState.FINISHED:
                return
            reopen_run(connection, run.id)
            connection.execute(runs.update().where(runs.c.id == run.id).values(queue=queue))
            Dispatch(connection, self.queues, graph, run.id).resume()

    def _graph_or_stop(self, run: Run) -> TaskGraph | None:
        try:
            return load_graph(self.workspace.artifacts, run)
        except (LostArtifactError, OSError, msgspec.DecodeError):
            lost = InfrastructureError(
                f"the run's plan cannot be read from {self.workspace.artifacts.root}; "
                "check that all hosts share one FARM_STORE and one version, and submit again"
            )
            self.stop(run, lost)
            return None


def _has_work_left(plan: Plan, results: dict[str, TaskResult]) -> bool:
    """Whether a retry would run anything. A task whose design did not build would not be."""
    return any(
        deserves_retry(results.get(task.id))
        and all(need in results and not isinstance(results[need], Failure) for need in task.needs)
        for task in plan.tasks
    )
