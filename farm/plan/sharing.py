"""Groups small designs and short tiles, whose cost is mostly that of starting tasks and tools."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import structs

from farm.hashing import hash_fields
from farm.plan.results import SharedResult, TaskResult
from farm.plan.tasks import REFERENCE_TASK, Build, RunTogether, Simulate, Task

_GROUP_SECONDS = 36
"""The most that a group's builds would take one by one. Several groups keep several cores busy."""
_LONG_SECONDS = 5
"""A longer build would gain little in a group, and could have had a core of its own."""
_SHORT_SECONDS = 0.7
"""A longer tile gains little from sharing the start of a container."""
_TILES_SECONDS, _TILES_BYTES = 3, 512 << 20
"""The most that a group's tiles would take one by one, and the most memory that they need."""
_SHARED_COST = 0.2
_PREFIX = "together-"


def with_sharing(tasks: Iterable[Task]) -> tuple[Task, ...]:
    """The tasks, with a `RunTogether` before each group of them, in place of any earlier."""
    own = {task.id: _alone(task) for task in tasks if not isinstance(task.work, RunTogether)}
    alike: dict[str, list[Task]] = defaultdict(list)
    for task in own.values():
        work, brief = task.work, task.seconds <= _LONG_SECONDS
        if isinstance(work, Build) and work.target.quick_build and brief and _is_findable(work):
            alike[hash_fields(work.compiler, work.target)].append(task)
    shared: list[Task] = []

    def share(leaders: list[Task], others: list[Task], needs: tuple[str, ...]) -> None:
        shared.append(_shared_task(f"{_PREFIX}{len(shared) + 1}", leaders + others, needs))
        own.update({t.id: structs.replace(t, needs=(*t.needs, shared[-1].id)) for t in leaders})

    for group in (group for builds in alike.values() for group in _groups(builds) if group[1:]):
        ids = {build.id for build in group}
        tiles = [task for task in own.values() if ids.intersection(task.needs)]
        share(group, [tile for tile in tiles if ids.issuperset(tile.needs)], ())
        # The builds run beside TVM, so the tiles that wait for it have a task of their own.
        if later := [tile for tile in tiles if REFERENCE_TASK in tile.needs]:
            share(later, [], (REFERENCE_TASK, shared[-1].id))
    early = len(shared)
    for tiles in _short_tiles(list(own.values())):
        share(tiles, [], tiles[0].needs)
        # Their memories are all filled before the first of them runs.
        memory = sum(tile.memory_bytes for tile in tiles)
        seconds = sum(tile.seconds for tile in tiles)
        shared[-1] = structs.replace(shared[-1], memory_bytes=memory, seconds=seconds)
    ordered = list(own.values())
    # A task comes after all that it needs.
    for kind, groups in ((Simulate, shared[early:]), (Build, shared[:early])):
        first = next((at for at, task in enumerate(ordered) if isinstance(task.work, kind)), 0)
        ordered[first:first] = groups
    return tuple(ordered)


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


def _short_tiles(tasks: list[Task]) -> Iterator[list[Task]]:
    """Groups of a larger design's short tiles, each of which would start a container."""
    alike: dict[tuple[str, ...], list[list[Task]]] = defaultdict(lambda: [[]])
    for task in tasks:
        if not isinstance(task.work, Simulate) or task.seconds > _SHORT_SECONDS:
            continue
        build, target = task.work.build, task.work.build.target
        contained = target.traits.simulator and target.runtime != "native"
        if contained and _is_findable(build) and not target.quick_build:
            groups = alike[task.needs]
            larger = (*groups[-1], task)
            seconds, memory = sum(t.seconds for t in larger), sum(t.memory_bytes for t in larger)
            if seconds > _TILES_SECONDS or memory > _TILES_BYTES:
                groups.append([])
            groups[-1].append(task)
    return (group for groups in alike.values() for group in groups if group[1:])


def _is_findable(build: Build) -> bool:
    """Whether another task can take the build from the cache."""
    return build.reuse and not (build.target.waves or build.verilog)


def _alone(task: Task) -> Task:
    return structs.replace(task, needs=tuple(n for n in task.needs if not n.startswith(_PREFIX)))


def _shared_task(name: str, members: list[Task], needs: tuple[str, ...]) -> Task:
    work = RunTogether(
        builds=tuple(task.work for task in members if isinstance(task.work, Build)),
        simulations=tuple(task.work for task in members if isinstance(task.work, Simulate)),
    )
    return Task(
        id=name,
        work=work,
        label=f"{len(work.builds)} designs" if work.builds else f"{len(members)} tiles",
        needs=needs,
        seconds=_SHARED_COST * sum(task.seconds for task in members),
        memory_bytes=2 * max(task.memory_bytes for task in members),
    )
