"""A run's stored plan: as a graph of tasks for the scheduler, and whole for diagnosis."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from farm.artifacts import Artifacts, LostArtifactError
from farm.diagnose import failing_layers
from farm.errors import InfrastructureError, InputError
from farm.execute import JudgedRun
from farm.plan import REFERENCE_TASK, Plan, Task, read_plan
from farm.scheduler.results import task_results
from farm.store import Database, Run, RunKind, find_run, finished_result


class SearchPlan(Struct, frozen=True):
    """What a run of the kind `search` stores in place of a `Plan`."""

    tasks: tuple[Task, ...]


class TaskGraph:
    """A run's tasks: which needs which, and which should start first."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = {task.id: task for task in tasks}
        self.dependents: dict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            for need in task.needs:
                self.dependents[need].append(task)

        chain: dict[str, float] = {}
        for task in reversed(tasks):
            after = (chain[dependent.id] for dependent in self.dependents[task.id])
            chain[task.id] = task.seconds + max(after, default=0)
        # The head of the longest chain goes first, so that no core idles at the end.
        order = sorted(tasks, key=lambda task: (task.id != REFERENCE_TASK, -chain[task.id]))
        self.urgency = {task.id: index / len(order) for index, task in enumerate(order)}
        """From 0, for the task that should start first, to below 1."""


def load_graph(artifacts: Artifacts, run: Run) -> TaskGraph:
    assert run.plan is not None, "only a run that was refused has no plan"
    return _load_graph(artifacts, run.plan, run.compiler_bundle, run.kind)


def load_plan(artifacts: Artifacts, run: Run) -> Plan:
    """A check's plan. Raises InputError for a run that has none."""
    if run.plan is None or run.kind is RunKind.SEARCH:
        raise InputError(f"run {run.id} was never planned, so it has no program; choose another")
    return _load_plan(artifacts, run.plan, run.compiler_bundle)


def whole_plan(artifacts: Artifacts, run: Run) -> Plan:
    """A check's plan, once it is known that the store still has all that the plan names."""
    try:
        plan = load_plan(artifacts, run)
        for digest in plan.artifacts():
            artifacts.path(digest)
    except LostArtifactError as error:
        raise InfrastructureError(
            f"the store has lost the files of run {run.id}; repeat it with: {run.command}"
        ) from error
    return plan


def failed_run(
    database: Database, artifacts: Artifacts, name: str, layer: str | None = None
) -> JudgedRun:
    """The stored run that `name` means. Raises InputError if it, or `layer`, has not failed."""
    with database.read() as connection:
        run = find_run(connection, name)
        result, results = finished_result(connection, run.id), task_results(connection, run.id)
    failing_layers(result, layer)
    return JudgedRun(whole_plan(artifacts, run), results, result)


_load_plan = functools.lru_cache(maxsize=32)(read_plan)


@functools.lru_cache(maxsize=32)
def _load_graph(artifacts: Artifacts, digest: str, bundle: str | None, kind: RunKind) -> TaskGraph:
    if kind is RunKind.SEARCH:
        return TaskGraph(artifacts.record(digest, SearchPlan).tasks)
    return TaskGraph(_load_plan(artifacts, digest, bundle).tasks)
