"""Drivers of tasks: what one must offer, and the one that runs them in this process."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol, TypeVar

from msgspec import Struct

from farm.artifacts import Workspace
from farm.errors import CancelledError, InfrastructureError
from farm.execute.runner import Context, Needs, open_context, run_task
from farm.execute.verdicts import judge_run
from farm.plan import Plan, Task, TaskResult, settled_by
from farm.toolchain import Compiler, threads
from farm.verdict import Failure, RunResult, Verdict

MOST_FAULTS = 3
"""How often a task is tried when the infrastructure fails it."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Executor(Protocol):
    """Runs tasks: `LocalExecutor` in this process, and `QueueExecutor` on the farm's workers."""

    context: Context
    """For the planning and the judging that the caller does itself."""

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def carry(self, compiler: Compiler) -> Compiler:
        """The compiler as tasks must name it, so that it reaches the host that runs them."""

    def run(
        self, tasks: Sequence[Task], seconds: float | None = None
    ) -> Iterator[tuple[Task, TaskResult]]:
        """Yields each task that ends within `seconds`, with its result.

        A task that the infrastructure failed at every try ends as a `Failure`. One whose need
        failed is left out.
        """


class LocalExecutor:
    """Runs tasks in threads of this process, with no database."""

    def __init__(self, context: Context, tries: int = MOST_FAULTS) -> None:
        self.context, self.slots, self._tries = context, context.slots, tries

    def carry(self, compiler: Compiler) -> Compiler:
        return compiler

    def run(
        self, tasks: Sequence[Task], seconds: float | None = None
    ) -> Iterator[tuple[Task, TaskResult]]:
        """At Ctrl-C or the time limit, it first yields what the stopped tasks still return."""
        deadline = None if seconds is None else time.monotonic() + seconds
        # The tasks share the cores, so only one that is alone may run many things itself.
        context = replace(self.context, slots=max(self.slots // max(len(tasks), 1), 1))
        waiting, met = list(tasks), dict[str, TaskResult]()
        running: dict[Future[TaskResult], Task] = {}
        interrupt = None
        with threads(self.slots) as start:
            try:
                while (left := deadline and deadline - time.monotonic()) is None or left > 0:
                    ready = (task for task in waiting if met.keys() >= set(task.needs))
                    while len(running) < self.slots and (task := next(ready, None)):
                        needs = {name: met[name] for name in task.needs}
                        running[start(self._attempt, task, needs, context)] = task
                    waiting = [task for task in waiting if task not in running.values()]
                    if not running:
                        break
                    timeout = left and min(left, threading.TIMEOUT_MAX)
                    for future in wait(running, timeout, FIRST_COMPLETED).done:
                        task, result = running.pop(future), future.result()
                        if not isinstance(result, Failure):
                            met[task.id] = result
                        yield task, result
                        met |= (settled := settled_by(result, waiting))
                        yield from ((t, settled[t.id]) for t in waiting if t.id in settled)
                        waiting = [task for task in waiting if task.id not in settled]
            except KeyboardInterrupt as error:
                interrupt = error
        for future, task in running.items():
            if not isinstance(future.exception(), CancelledError):
                yield task, future.result()
        if interrupt:
            raise interrupt

    def _attempt(self, task: Task, needs: Needs, context: Context) -> TaskResult:
        for _ in range(self._tries):
            try:
                return run_task(task.work, needs, context)
            except InfrastructureError as error:
                if self._tries == 1:
                    raise
                fault = error
        return Failure(Verdict.INFRASTRUCTURE, f"{fault} (tried {self._tries} times)")


@contextmanager
def local_executor(workspace: Workspace) -> Iterator[LocalExecutor]:
    with open_context(workspace) as context:
        yield LocalExecutor(context)


class JudgedRun(Struct, frozen=True):
    """A plan, the results of its tasks, and the verdict on them."""

    plan: Plan
    results: dict[str, TaskResult]
    result: RunResult


def run_plan(plan: Plan, context: Context) -> JudgedRun:
    """Runs a plan as one step of a search. A fault of the lab is raised, to fail the search."""
    results = {task.id: result for task, result in LocalExecutor(context, 1).run(plan.tasks)}
    return JudgedRun(plan, results, judge_run(plan, results, context.artifacts))


def in_parallel(
    work: Callable[[_Item], _Result], items: Iterable[_Item], context: Context
) -> Generator[_Result, None, None]:
    """Maps `work` over `items` on the context's cores. Closing the generator stops the rest."""
    with threads(context.slots) as start:
        futures: list[Future[_Result]] = [start(work, item) for item in items]
        for future in futures:
            yield future.result()
