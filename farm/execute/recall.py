"""Settles the tasks that the caches answer in full, so that those need no queue and no worker."""

from collections.abc import Sequence
from contextlib import suppress

from farm.artifacts import NotCachedError, Workspace
from farm.errors import InfrastructureError
from farm.execute.runner import Context, run_task
from farm.plan import Task, TaskResult, settled_by
from farm.reference import TvmProcess
from farm.verdict import Failure


def recall_results(tasks: Sequence[Task], workspace: Workspace) -> dict[str, TaskResult]:
    """The results of the tasks that have no work to do.

    They run as they would on a worker, with every key and comparison, but in a store that can only
    be read. So a task stops as soon as it would start a tool, and is left for the queue.
    """
    context = Context(workspace, TvmProcess(workspace.artifacts), 1).cached_only()
    results: dict[str, TaskResult] = {}
    # A worker will meet the same fault of the lab, and try again.
    with suppress(InfrastructureError, OSError):
        for task in tasks:
            if task.id in results or task.pool or not results.keys() >= set(task.needs):
                continue
            with suppress(NotCachedError):
                result = run_task(task.work, {n: results[n] for n in task.needs}, context)
                if not isinstance(result, Failure):
                    results |= {task.id: result} | settled_by(result, tasks)
    return results
