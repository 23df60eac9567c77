"""A plan as the scheduler sees it: who needs whom, and what should start first."""

import functools
from collections import defaultdict

from farm.artifacts import Artifacts
from farm.plan import Plan, Task
from farm.store import Run


class TaskGraph:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.tasks = {task.id: task for task in plan.tasks}
        self.dependents: dict[str, list[Task]] = defaultdict(list)
        for task in plan.tasks:
            for need in task.needs:
                self.dependents[need].append(task)
        chain: dict[str, float] = {}
        for task in reversed(plan.tasks):
            after = (chain[dependent.id] for dependent in self.dependents[task.id])
            chain[task.id] = task.seconds + max(after, default=0)
        # The head of the longest chain goes first, so that no core idles at the end.
        order = sorted(plan.tasks, key=lambda task: (task.kind != "reference", -chain[task.id]))
        self.urgency = {task.id: index / len(order) for index, task in enumerate(order)}
        """From 0, for the task that should start first, to below 1."""

    def needs_board(self, task: Task) -> bool:
        return task.kind == "simulate" and self.plan.request.target.startswith("board:")


def load_graph(artifacts: Artifacts, run: Run) -> TaskGraph:
    assert run.plan is not None, "only a run that was refused has no plan"
    return _load(artifacts, run.plan)


@functools.lru_cache(maxsize=32)
def _load(artifacts: Artifacts, digest: str) -> TaskGraph:
    return TaskGraph(artifacts.record(digest, Plan))
