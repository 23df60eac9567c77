"""Runs a plan in this process, one task after another, with no queue and no stored run."""

import threading
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import NDArray

from farm.artifacts import Workspace
from farm.execute.capacity import WorkerLimits
from farm.execute.outputs import hardware_outputs
from farm.execute.runner import run_task
from farm.execute.verdicts import judge
from farm.models import Model
from farm.plan import Plan, Request, TaskResult, make_plan
from farm.toolchain import cancel_scope, current_owner, raise_if_cancelled
from farm.verdict import Failure, RunResult


@dataclass(frozen=True)
class LocalRun:
    plan: Plan
    results: dict[str, TaskResult]
    result: RunResult
    workspace: Workspace

    def outputs(self) -> dict[str, NDArray[Any]]:
        return hardware_outputs(self.plan, self.results, self.workspace)


def check(request: Request, workspace: Workspace, model: Model | None = None) -> LocalRun:
    return run_plan(make_plan(request, workspace, model=model), workspace)


def run_plan(
    plan: Plan, workspace: Workspace, known: Mapping[str, TaskResult] | None = None
) -> LocalRun:
    """The tasks whose results are `known` are not run."""
    results = dict(known or {})
    for task in plan.tasks:
        raise_if_cancelled()
        needs = {need: results.get(need) for need in task.needs}
        met = {need: r for need, r in needs.items() if r and not isinstance(r, Failure)}
        if task.id not in results and len(met) == len(needs):
            results[task.id] = run_task(plan, task.id, met, workspace)
    return LocalRun(plan, results, judge(plan, results, workspace), workspace)


Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Results in order. Closing the generator stops the work that is left."""
    unwanted = threading.Event()

    def guarded(item: Item) -> Result:
        with cancel_scope(unwanted, current_owner()):
            raise_if_cancelled()
            return work(item)

    with ThreadPoolExecutor(WorkerLimits.from_environment().slots) as pool:
        try:
            futures = [pool.submit(copy_context().run, guarded, item) for item in items]
            for future in futures:
                yield future.result()
        finally:
            unwanted.set()
