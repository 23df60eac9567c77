"""Groups the tasks of small designs, whose cost is mostly that of starting tasks and tools."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import structs

from farm.hashing import hash_fields
from farm.plan.results import SharedResult, TaskResult
from farm.plan.tasks import Build, RunTogether, Simulate, Task

_GROUP_SECONDS = 36
"""The most that a group's builds would take one by one. Several groups keep several cores busy."""
_SHARED_COST = 0.2


def with_sharing(tasks: Iterable[Task]) -> tuple[Task, ...]:
    """The tasks, with a `RunTogether` before each group of builds, in place of any earlier."""
    own = {task.id: task for task in tasks if not isinstance(task.work, RunTogether)}
    alike: dict[str, list[Task]] = defaultdict(list)
    for task in list(own.values()):
        if isinstance(work := task.work, Build):
            own[task.id] = structs.replace(task, needs=tuple(n for n in task.needs if n in own))
            findable = work.reuse and not (work.target.waves or work.verilog)
            if work.target.quick_build and findable and not own[task.id].needs:
                alike[hash_fields(work.compiler, work.target)].append(task)
    groups = (group for builds in alike.values() for group in _groups(builds) if len(group) > 1)
    shared = []
    for number, group in enumerate(groups, 1):
        shared.append(_shared_task(number, group, own.values()))
        own |= {task.id: structs.replace(task, needs=(shared[-1].id,)) for task in group}
    ordered = list(own.values())
    first = next((at for at, task in enumerate(ordered) if isinstance(task.work, Build)), 0)
    return (*ordered[:first], *shared, *ordered[first:])


def settled_by(result: TaskResult, tasks: Iterable[Task]) -> dict[str, TaskResult]:
    """The results that a `RunTogether` has found for some of the tasks, by their ids."""
    if not isinstance(result, SharedResult):
        return {}
    candidates = (task for task in tasks if isinstance(task.work, Build | Simulate))
    keys = {task.id: hash_fields(task.work) for task in candidates}
    return {name: result.results[key] for name, key in keys.items() if key in result.results}


def _groups(builds: list[Task]) -> Iterator[list[Task]]:
    group: list[Task] = []
    for task in builds:
        if sum(member.seconds for member in (*group, task)) > _GROUP_SECONDS:
            yield group
            group = []
        group.append(task)
    yield group


def _shared_task(number: int, group: list[Task], tasks: Iterable[Task]) -> Task:
    alone = {(task.id,) for task in group}
    members = [*group, *(task for task in tasks if task.needs in alone)]
    work = RunTogether(
        builds=tuple(task.work for task in members if isinstance(task.work, Build)),
        simulations=tuple(task.work for task in members if isinstance(task.work, Simulate)),
    )
    return Task(
        id=f"together-{number}",
        work=work,
        label=f"{len(group)} designs",
        seconds=_SHARED_COST * sum(task.seconds for task in members),
        memory_bytes=2 * max(task.memory_bytes for task in members),
    )
