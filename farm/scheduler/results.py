"""From the results of a run's tasks to the run's own."""

import traceback
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import reduce

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from farm.artifacts import Workspace
from farm.errors import FarmError, InfrastructureError
from farm.plan import Task, TaskResult
from farm.store import (
    OPEN,
    Database,
    DatabaseError,
    Now,
    Run,
    RunKind,
    RunState,
    TaskState,
    finish_run,
    get_run,
    judge_cycles,
    load_result,
)
from farm.store.schema import tasks
from farm.verdict import Failure, RunResult, Verdict, verdict_of, worst

_DECODER: msgspec.json.Decoder[TaskResult] = msgspec.json.Decoder(TaskResult)


def task_results(
    connection: sa.Connection, run_id: str, names: Collection[str] | None = None
) -> dict[str, TaskResult]:
    query = sa.select(tasks.c.id, tasks.c.result).where(tasks.c.run == run_id)
    if names is not None:
        query = query.where(tasks.c.id.in_(names))
    rows = connection.execute(query.where(tasks.c.state == TaskState.DONE))
    return {row.id: _DECODER.decode(row.result) for row in rows}


def result_columns(result: TaskResult) -> dict[str, object]:
    """What a task's row keeps of its result."""
    return {
        "failed": isinstance(result, Failure),
        "reused": not isinstance(result, Failure) and result.reused,
        "result": msgspec.json.encode(result).decode(),
    }


def add_tasks(
    connection: sa.Connection, run_id: str, planned: Iterable[Task], known: Mapping[str, TaskResult]
) -> None:
    """Stores a new run's tasks: as done where the result is `known`, and else as waiting."""
    waiting, done = [], []
    for task in planned:
        row = {"id": task.id, "kind": task.kind, "label": task.label, "estimate": task.seconds}
        if task.id in known:
            done.append(row | result_columns(known[task.id]))
        else:
            waiting.append(row)
    insert = tasks.insert().values(run=run_id)
    if waiting:
        connection.execute(insert.values(state=TaskState.WAITING), waiting)
    if done:
        times = {"queued": Now(), "started": Now(), "finished": Now()}
        connection.execute(insert.values(state=TaskState.DONE, **times), done)


def has_open_tasks(connection: sa.Connection, run_id: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(OPEN, tasks.c.run == run_id))))


def current_result(database: Database, workspace: Workspace, run: Run) -> RunResult:
    """The stored result, or else what a live run has found so far, which is never a pass."""
    with database.read() as connection:
        if stored := load_result(connection, run.id):
            return stored
    unfinished = Failure(Verdict.INCOMPLETE, f"the run is not over; see `farm watch {run.id}`")
    return _overruled(_judged(database, workspace, run), unfinished)


def conclude(
    database: Database, workspace: Workspace, run: Run, stop: FarmError | None = None
) -> None:
    """Store the verdict of a run whose tasks are all settled, or that `stop` cuts short."""
    with database.read() as connection:
        cut_short = has_open_tasks(connection, run.id)
    if cut_short and stop is None:
        return
    result = _judged(database, workspace, run)
    if cut_short and stop is not None:
        result = _overruled(result, Failure(verdict_of(stop), str(stop)))
    with database.write() as connection:
        if get_run(connection, run.id, lock=True).state is RunState.FINISHED:
            return
        skip = tasks.update().where(OPEN, tasks.c.run == run.id).values(state=TaskState.SKIPPED)
        connection.execute(skip)
        finish_run(connection, judge_cycles(connection, run, result))


def failed_result(run: Run, error: FarmError) -> RunResult:
    return RunResult(
        run=run.id,
        model=run.model,
        verdict=verdict_of(error),
        message=str(error),
        command=run.command,
        compiler=run.compiler,
    )


def _judged(database: Database, workspace: Workspace, run: Run) -> RunResult:
    # Showing a finished run needs neither of these, and they are slow to import.
    from farm.execute import judge_run
    from farm.scheduler.plans import load_plan

    try:
        with database.read() as connection:
            results = task_results(connection, run.id)
        if run.kind is RunKind.SEARCH:
            return _search_result(run, results.values())
        plan = load_plan(workspace.artifacts, run)
        return replace(judge_run(plan, results, workspace.artifacts), run=run.id)
    except DatabaseError:
        raise
    except FarmError as error:
        return failed_result(run, error)
    except Exception as error:  # noqa: BLE001 (a run must end, even after a bug of ours)
        message = str(unexpected(error))
        with suppress(InfrastructureError):
            trace = workspace.artifacts.put_bytes(traceback.format_exc().encode(errors="replace"))
            message += f"; the traceback is in {workspace.artifacts.path(trace)}"
        return failed_result(run, InfrastructureError(message))


def _search_result(run: Run, results: Iterable[TaskResult]) -> RunResult:
    """A search's verdict, which says only whether its tasks ran, and not what they found."""
    result = RunResult(run=run.id, model=run.model, verdict=Verdict.PASS)
    return reduce(_overruled, (r for r in results if isinstance(r, Failure)), result)


def unexpected(error: Exception) -> InfrastructureError:
    """An error that the farm did not foresee, as users should see it."""
    if isinstance(error, OSError):
        return InfrastructureError(f"{error}; check the disk, and run `farm doctor`")
    return InfrastructureError(
        f"the farm has a bug ({type(error).__name__}: {error}); please report it"
    )


def _overruled(result: RunResult, failure: Failure) -> RunResult:
    if worst([failure.verdict, result.verdict]) is not failure.verdict:
        return result
    return replace(result, verdict=failure.verdict, message=failure.message)
