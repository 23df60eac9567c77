"""The plan of a run: its tasks, and the layers that their results are judged by."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct, structs

from farm.artifacts import Artifacts
from farm.calyx import Program
from farm.plan.records import Output, PlannedLayer, Tile
from farm.plan.request import Request
from farm.plan.sharing import with_sharing
from farm.plan.tasks import Build, ComputeReference, Simulate, Task, Work, inputs_of
from farm.reference import ReferenceSpec
from farm.targets import TargetSpec
from farm.toolchain import Compiler


class Plan(Struct, frozen=True, kw_only=True, dict=True):
    """Everything that a check will do, as one record that any worker can act on."""

    version: Literal[2] = 2
    request: Request
    model: str
    compiler: Compiler
    target: str
    """The class of target."""
    format: str = ""
    tolerance: float | None = None
    tasks: tuple[Task, ...]
    """Each comes after those that it needs."""
    layers: tuple[PlannedLayer, ...]
    outputs: dict[str, Output] = {}
    own_data: bool = False
    """True if the user gave inputs or weights. A nearly constant layer then gives a notice."""
    notices: tuple[str, ...] = ()
    not_run: dict[str, str] = {}
    """By name, why each test of a suite was left out."""

    @cached_property
    def reference(self) -> ReferenceSpec | None:
        works = (task.work for task in self.tasks)
        return next((work.spec for work in works if isinstance(work, ComputeReference)), None)

    @cached_property
    def builds(self) -> dict[str, Build]:
        """The builds, by the ids of their tasks."""
        return {task.id: task.work for task in self.tasks if isinstance(task.work, Build)}

    @cached_property
    def simulations(self) -> dict[str, Simulate]:
        """The simulations, those on stress data too, by the ids of their tasks."""
        return {task.id: task.work for task in self.tasks if isinstance(task.work, Simulate)}

    @cached_property
    def programs(self) -> dict[str, Program]:
        return {name: build.program for name, build in self.builds.items()}

    @cached_property
    def tiles(self) -> dict[str, Tile]:
        """The tiles that run on the model's own data."""
        return {name: work.tile for name, work in self.simulations.items() if not work.stress}

    def artifacts(self) -> list[str]:
        """The artifacts without which it cannot run."""
        return list(dict.fromkeys(name for task in self.tasks for name in inputs_of(task.work)))

    def with_tasks(self, tasks: Iterable[Task]) -> Self:
        return structs.replace(self, tasks=with_sharing(tasks))

    def with_work(self, change: Callable[[Work], Work]) -> Self:
        return self.with_tasks(structs.replace(t, work=change(t.work)) for t in self.tasks)

    def with_builds(self, change: Callable[[Build], Build]) -> Self:
        changed = {name: change(build) for name, build in self.builds.items()}

        def follow(task: Task) -> Task:
            work = changed.get(task.id, task.work)
            if isinstance(work, Simulate):
                work = structs.replace(work, build=changed[work.tile.program])
            return structs.replace(task, work=work)

        return self.with_tasks(map(follow, self.tasks))

    def with_flags(self, flags: str) -> Self:
        plan = self.with_builds(lambda build: structs.replace(build, flags=flags))
        return structs.replace(plan, request=structs.replace(self.request, calyx_flags=flags))

    def with_compiler(self, compiler: Compiler) -> Self:
        plan = self.with_builds(lambda build: structs.replace(build, compiler=compiler))
        return structs.replace(plan, compiler=compiler)


def target_spec(request: Request, tests: Mapping[str, str], users_own: bool) -> TargetSpec:
    """The target that a request names. `users_own` says that the farm did not write the Calyx."""
    return TargetSpec(
        name=request.target,
        runtime=request.runtime,
        simulator=request.simulator,
        tests=dict(tests),
        waves=request.window,
        needs_reset=users_own,
    )


def read_plan(artifacts: Artifacts, digest: str, bundle: str | None = None) -> Plan:
    """A stored plan of any version. `bundle` is the run's compiler, which version 1 left out."""
    document = artifacts.record(digest, dict[str, Any])
    return msgspec.convert(document if "version" in document else _upgraded(document, bundle), Plan)


def _upgraded(old: dict[str, Any], bundle: str | None) -> dict[str, Any]:
    """In version 1, a task found its work by its id, and took its options from the request."""
    request = msgspec.convert(old["request"], Request)
    target = target_spec(request, old["cocotb_tests"], bool(request.design or not old["reference"]))
    compiler = old["compiler"] | {"bundle": bundle}
    options = {"compiler": compiler, "flags": request.calyx_flags, "reuse": request.cache}
    options |= {"type": "build", "target": msgspec.to_builtins(target)}
    builds = {name: options | {"program": program} for name, program in old["programs"].items()}
    tiles = old["tiles"] | old["stress_tiles"]

    def with_work(task: dict[str, Any]) -> dict[str, Any]:
        if tile := tiles.get(task["id"]):
            work = {"type": "simulate", "build": builds[tile["program"]], "tile": tile}
            work["stress"] = task["id"] in old["stress_tiles"]
            return task | {"work": work, "pool": target.traits.pool}
        reference = {"type": "reference", "spec": old["reference"], "reuse": request.cache}
        return task | {"work": builds.get(task["id"], reference)}

    return old | {"compiler": compiler, "tasks": list(map(with_work, old["tasks"]))}
