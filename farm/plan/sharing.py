"""Groups small designs and short tiles, whose cost is mostly that of starting tasks and tools."""

import math
from collections import defaultdict
from collections.abc import Iterable

from msgspec import structs

from farm.hashing import hash_fields
from farm.plan.results import SharedResult, TaskResult
from farm.plan.tasks import REFERENCE_TASK, Build, RunTogether, Simulate, Task

_GROUP_SECONDS = 36
"""The most that a group's builds would take one by one. Several groups keep several cores busy."""
_LONG_SECONDS = 5
"""A longer build would gain little in a group, and could have had a core of its own."""
_SHORT_SECONDS = 1.2
"""A longer tile gains little from sharing the start of a container."""
_TILES_SECONDS, _TILES_BYTES = 3, 768 << 20
"""The most that a group's tiles would take one by one, and the most memory that they need."""
_SHARED_COST = 0.2
_PREFIX = "together-"


def with_sharing(tasks: Iterable[Task]) -> tuple[Task, ...]:
    """The tasks, with a `RunTogether` before each group of them, in place of any earlier."""
    own = {task.id: _alone(task) for task in tasks if not isinstance(task.work, RunTogether)}
    shared: list[Task] = []

    def share(group: Task, waiting: list[Task]) -> str:
        shared.append(group := structs.replace(group, id=f"{_PREFIX}{len(shared) + 1}"))
        own.update({t.id: structs.replace(t, needs=(*t.needs, group.id)) for t in waiting})
        return group.id

    covered: set[str] = set()
    for builds in _small_builds(own.values()):
        ids = {build.id for build in builds}
        tiles = [task for task in own.values() if ids.intersection(task.needs)]
        ready = [tile for tile in tiles if ids.issuperset(tile.needs)]
        built = share(_small_designs(builds + ready, ()), builds)
        # The builds run beside TVM, so the tiles that wait for it have a task of their own.
        if later := [tile for tile in tiles if REFERENCE_TASK in tile.needs]:
            share(_small_designs(later, (REFERENCE_TASK, built)), later)
        covered.update(tile.id for tile in tiles)
    early = len(shared)
    for tiles in _short_tiles([task for task in own.values() if task.id not in covered]):
        share(_together(tiles, tiles[0].needs), tiles)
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


def _small_builds(tasks: Iterable[Task]) -> list[list[Task]]:
    alike: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        work, brief = task.work, task.seconds <= _LONG_SECONDS
        if isinstance(work, Build) and work.target.quick_build and brief and _is_findable(work):
            alike[hash_fields(work.compiler, work.target)].append(task)
    return _groups(alike.values(), _GROUP_SECONDS, math.inf)


def _short_tiles(tasks: Iterable[Task]) -> list[list[Task]]:
    """Groups of one design's short tiles, each of which would start a container."""
    alike: dict[tuple[str, ...], list[Task]] = defaultdict(list)
    for task in tasks:
        if isinstance(task.work, Simulate) and task.seconds <= _SHORT_SECONDS:
            build, target = task.work.build, task.work.build.target
            if target.traits.simulator and target.runtime != "native" and _is_findable(build):
                alike[task.needs].append(task)
    return _groups(alike.values(), _TILES_SECONDS, _TILES_BYTES)


def _groups(kinds: Iterable[list[Task]], seconds: float, memory_bytes: float) -> list[list[Task]]:
    """Runs of two or more tasks of one kind, within those sums."""
    groups: list[list[Task]] = []
    for tasks in kinds:
        groups.append([])
        for task in tasks:
            larger = (*groups[-1], task)
            is_long = sum(each.seconds for each in larger) > seconds
            if is_long or sum(each.memory_bytes for each in larger) > memory_bytes:
                groups.append([])
            groups[-1].append(task)
    return [group for group in groups if group[1:]]


def _is_findable(build: Build) -> bool:
    """Whether another task can take the build from the cache."""
    return build.reuse and not (build.target.waves or build.verilog)


def _alone(task: Task) -> Task:
    return structs.replace(task, needs=tuple(n for n in task.needs if not n.startswith(_PREFIX)))


def _together(members: list[Task], needs: tuple[str, ...]) -> Task:
    """A task, not yet named, that costs what its members do. All their memories fill at once."""
    work = RunTogether(
        builds=tuple(task.work for task in members if isinstance(task.work, Build)),
        simulations=tuple(task.work for task in members if isinstance(task.work, Simulate)),
    )
    return Task(
        id="",
        work=work,
        label=f"{len(work.builds)} designs" if work.builds else f"{len(members)} tiles",
        needs=needs,
        seconds=sum(task.seconds for task in members),
        memory_bytes=sum(task.memory_bytes for task in members),
    )


def _small_designs(members: list[Task], needs: tuple[str, ...]) -> Task:
    """As `_together`, for members whose own cost is mostly that of starting."""
    task, largest = _together(members, needs), max(each.memory_bytes for each in members)
    return structs.replace(task, seconds=_SHARED_COST * task.seconds, memory_bytes=2 * largest)
