"""Moves tasks from state to state.

A change locks its run and is one transaction with the workflows that it queues, so a process can
die at any point. It names its attempt, so one that is repeated or late does nothing.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec
import sqlalchemy as sa

from farm.execute import MOST_FAULTS
from farm.plan import Task, TaskResult, settled_by
from farm.scheduler.plans import TaskGraph
from farm.scheduler.queues import Attempt, AttemptResult, Faulted, Finished, Queues
from farm.scheduler.results import add_tasks, result_columns, task_results
from farm.store import OPEN, Now, RunState, TaskRecord, TaskState, get_run, select_tasks
from farm.store.schema import runs, tasks
from farm.verdict import Failure, Verdict

_SECONDS_PER_FAULT = 1.0
_RETRIED = (Verdict.INFRASTRUCTURE, Verdict.CANCELLED)


class Dispatch:
    """One run's tasks, for the length of one transaction."""

    def __init__(
        self, connection: sa.Connection, queues: Queues, graph: TaskGraph, run_id: str
    ) -> None:
        self._connection = connection
        self._queues = queues
        self._graph = graph
        self._run = get_run(connection, run_id, lock=True)

    def start(self, known: Mapping[str, TaskResult]) -> None:
        add_tasks(self._connection, self._run.id, self._graph.tasks.values(), known)
        self._advance(self._graph.tasks.values())

    def resume(self) -> None:
        """Queue again all that has no result, or that a fault ended."""
        results = task_results(self._connection, self._run.id)
        again = [
            task for task in self._graph.tasks.values() if deserves_retry(results.get(task.id))
        ]
        self._update([task.id for task in again], state=TaskState.WAITING, faults=0)
        self._advance(again)

    def move(self, source: str, queue: str) -> None:
        """Hand the run to other workers, unless somebody else just did."""
        if self._run.queue != source or self._run.state is RunState.FINISHED:
            return
        self._connection.execute(runs.update().where(runs.c.id == self._run.id).values(queue=queue))
        self._run = msgspec.structs.replace(self._run, queue=queue)
        for record in select_tasks(self._connection, tasks.c.run == self._run.id, OPEN):
            if record.state is TaskState.RUNNING:
                self._fault(record, _worker_died(record))
            elif record.state is TaskState.QUEUED:
                self._enqueue(record)

    def begin(self, attempt: Attempt, worker: str) -> dict[str, TaskResult] | None:
        """Marks an attempt as running. Returns the results that it needs, or None if it is late."""
        if (record := self._current(attempt)) is None:
            return None
        if record.state is TaskState.RUNNING and record.worker != worker:
            self._fault(record, _worker_died(record))
            return None
        task = self._graph.tasks[record.id]
        needs = task_results(self._connection, self._run.id, task.needs) if task.needs else {}
        if any(need not in needs or isinstance(needs[need], Failure) for need in task.needs):
            # What it needs was lost after it was queued, and is being made again.
            self._update([task.id], state=TaskState.WAITING)
            self._advance([task])
            return None
        self._update([task.id], state=TaskState.RUNNING, worker=worker, started=Now())
        if self._run.state is RunState.QUEUED:
            self._connection.execute(
                runs.update()
                .where(runs.c.id == self._run.id)
                .values(state=RunState.RUNNING, started=Now())
            )
        return needs

    def settle(self, attempt: Attempt, outcome: AttemptResult) -> None:
        if (record := self._current(attempt)) is None:
            return
        if isinstance(outcome, Finished):
            self._finish(record, outcome.result)
        elif isinstance(outcome, Faulted):
            self._fault(record, outcome)
        else:
            self._enqueue(record)

    def _current(self, attempt: Attempt) -> TaskRecord | None:
        record = self._records([attempt.task])[attempt.task]
        handed_out = record.state in (TaskState.QUEUED, TaskState.RUNNING)
        return record if handed_out and record.attempt == attempt.number else None

    def _finish(self, record: TaskRecord, result: TaskResult) -> None:
        results = {record.id: result}
        if settled := settled_by(result, self._graph.tasks.values()):
            # On a second attempt, some may have begun on their own.
            records = self._records(settled).values()
            waiting = [each.id for each in records if each.state is TaskState.WAITING]
            self._update(waiting, worker=record.worker, queued=Now(), started=Now())
            results |= {name: settled[name] for name in waiting}
        this = (tasks.c.run == self._run.id) & (tasks.c.id == sa.bindparam("task"))
        self._connection.execute(
            tasks.update().where(this).values(state=TaskState.DONE, finished=Now()),
            [{"task": name, **result_columns(each)} for name, each in results.items()],
        )
        after = {task.id: task for name in results for task in self._graph.dependents[name]}
        self._advance([task for name, task in after.items() if name not in results])

    def _fault(self, record: TaskRecord, fault: Faulted) -> None:
        faults = record.faults + 1
        self._update([record.id], faults=faults)
        task = self._graph.tasks[record.id]
        if faults >= MOST_FAULTS:
            message = f"{fault.message} (tried {faults} times)"
            self._finish(record, Failure(Verdict.INFRASTRUCTURE, message))
        elif fault.lost_artifact and task.needs:
            needs = self._records(task.needs).values()
            done = [need.id for need in needs if need.state is TaskState.DONE]
            self._update([*done, task.id], state=TaskState.WAITING)
            self._advance([*(self._graph.tasks[name] for name in done), task])
        else:
            self._enqueue(record, delay=faults * _SECONDS_PER_FAULT)

    def _advance(self, candidates: Collection[Task]) -> None:
        """Queue the waiting candidates whose needs are met, and skip those whose needs failed."""
        while candidates:
            records = self._records({name for t in candidates for name in (t.id, *t.needs)})
            doomed = []
            for task in candidates:
                if records[task.id].state is not TaskState.WAITING:
                    continue
                needs = [records[need] for need in task.needs]
                if any(_is_dead_end(need) for need in needs):
                    doomed.append(task.id)
                elif all(need.state is TaskState.DONE for need in needs):
                    self._enqueue(records[task.id])
            self._update(doomed, state=TaskState.SKIPPED)
            after = {task.id: task for name in doomed for task in self._graph.dependents[name]}
            candidates = list(after.values())

    def _enqueue(self, record: TaskRecord, delay: float = 0) -> None:
        attempt = Attempt(record.run, record.id, record.attempt + 1)
        self._update([record.id], state=TaskState.QUEUED, attempt=attempt.number, queued=Now())
        self._queues.enqueue(
            self._connection,
            self._run,
            attempt,
            urgency=self._graph.urgency[record.id],
            pool=self._graph.tasks[record.id].pool,
            delay=delay,
        )

    def _records(self, names: Iterable[str]) -> dict[str, TaskRecord]:
        found = select_tasks(self._connection, tasks.c.run == self._run.id, tasks.c.id.in_(names))
        return {record.id: record for record in found}

    def _update(self, names: list[str], **values: Any) -> None:
        if names:
            chosen = tasks.update().where(tasks.c.run == self._run.id, tasks.c.id.in_(names))
            self._connection.execute(chosen.values(values))


def deserves_retry(result: TaskResult | None) -> bool:
    return result is None or (isinstance(result, Failure) and result.verdict in _RETRIED)


def _is_dead_end(record: TaskRecord) -> bool:
    return record.state is TaskState.SKIPPED or (record.state is TaskState.DONE and record.failed)


def _worker_died(record: TaskRecord) -> Faulted:
    return Faulted(f"the worker died during {record.label}; check its host's memory and its log")
