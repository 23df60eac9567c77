"""Collects the parts of a plan while a planner works, and derives its tasks."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct, structs

from farm.artifacts import Artifacts
from farm.calyx import Program
from farm.errors import listing
from farm.hashing import hash_fields
from farm.lowering import TensorSlice
from farm.plan.records import Output, PlannedLayer, Tile
from farm.plan.sharing import with_sharing
from farm.plan.tasks import REFERENCE_TASK, Build, ComputeReference, Simulate, Task, inputs_of
from farm.verdict import Failure

# Without optimization, a simulator is some 30 times slower, and is built a second or two sooner.
_BRIEF_SECONDS = 0.04


class BuildOptions(Struct, frozen=True):
    """What a planner sets for one program's build. Where one is empty, the request's holds."""

    flags: str = ""
    target: str = ""
    failure: Failure | None = None

    def applied(self, build: Build) -> Build:
        target = structs.replace(build.target, name=self.target or build.target.name)
        flags = self.flags or build.flags
        return structs.replace(build, flags=flags, target=target, failure=self.failure)


@dataclass
class Draft:
    """A plan in the making."""

    artifacts: Artifacts
    data_identity: str = ""
    """The `data_key` of the model, if there is one."""
    own_data: bool = False
    programs: dict[str, Program] = field(default_factory=dict)
    options: dict[str, BuildOptions] = field(default_factory=dict)
    """For some of `programs`, by the same ids."""
    tiles: dict[str, Tile] = field(default_factory=dict)
    stress_tiles: dict[str, Tile] = field(default_factory=dict)
    layers: list[PlannedLayer] = field(default_factory=list)
    outputs: dict[str, Output] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)
    _texts: dict[str, str] = field(default_factory=dict)

    def store_text(self, text: str) -> str:
        if text not in self._texts:
            self._texts[text] = self.artifacts.put_bytes(text.encode())
        return self._texts[text]

    def add_program(self, program: Program, options: BuildOptions | None = None) -> str:
        """Returns the id of the task that builds it, which equal programs share."""
        task_id = f"build-{hash_fields(program, *[options] * bool(options))[:12]}"
        self.programs[task_id] = program
        if options:
            self.options[task_id] = options
        return task_id

    def explain_not_run(self) -> None:
        """Adds a notice for each reason in `not_run`, which names all that it applies to."""
        by_reason = defaultdict(list)
        for name, reason in self.not_run.items():
            by_reason[reason].append(name)
        self.notices += (
            f"not run, {reason}: {listing(names, len(names))}"
            for reason, names in by_reason.items()
        )

    def add_tile(self, tile: Tile) -> None:
        self.tiles[f"tile-{len(self.tiles)}"] = tile

    def add_stress_tile(self, tile: Tile) -> None:
        self.stress_tiles[f"stress-{len(self.stress_tiles)}"] = tile

    def tasks(
        self, reference: ComputeReference | None, build: Callable[[Program], Build]
    ) -> tuple[Task, ...]:
        """The plan's tasks. `build` gives the work of building a program."""
        builds = {task_id: build(program) for task_id, program in self.programs.items()}
        builds |= {name: options.applied(builds[name]) for name, options in self.options.items()}
        builds |= {name: _built_quickly(builds[name]) for name in self._brief_programs()}
        tasks = [self._reference_task(reference)] if reference else []
        tasks += (self._build_task(n, *entry) for n, entry in enumerate(builds.items(), 1))
        for task_id, tile in (self.tiles | self.stress_tiles).items():
            stress = task_id in self.stress_tiles
            work = Simulate(build=builds[tile.program], tile=tile, stress=stress)
            tasks.append(_simulate_task(task_id, work))
        return with_sharing(tasks)

    def _brief_programs(self) -> list[str]:
        """The programs whose tiles take less time than it would to optimize their simulator."""
        seconds = dict.fromkeys(self.programs, 0.0)
        for tile in (self.tiles | self.stress_tiles).values():
            seconds[tile.program] += tile.seconds
        return [name for name, total in seconds.items() if total <= _BRIEF_SECONDS]

    def _reference_task(self, work: ComputeReference) -> Task:
        graph, macs = work.spec.graph, sum(layer.macs for layer in self.layers)
        sizes = [tensor.size for tensor in graph.tensors.values()]
        return Task(
            id=REFERENCE_TASK,
            work=work,
            label="TVM",
            seconds=2 + 0.05 * len(graph.nodes) + macs * 0.4e-9 + sum(sizes) * 20e-9,
            memory_bytes=(400 << 20) + 20 * max(sizes),
        )

    def _build_task(self, number: int, task_id: str, work: Build) -> Task:
        size = sum(self.artifacts.path(file).stat().st_size for file in inputs_of(work))
        return Task(
            id=task_id,
            work=work,
            label=f"build {number}",
            seconds=1.5 + size / 30_000,
            memory_bytes=(400 << 20) + 1000 * size,
        )


def _built_quickly(build: Build) -> Build:
    """The build, made quickly if its target is a simulator that the farm drives itself."""
    quick = build.target.traits.simulator is not None
    return structs.replace(build, target=structs.replace(build.target, quick_build=quick))


def _simulate_task(task_id: str, work: Simulate) -> Task:
    tile = work.tile
    size = sum(4 * memory.chunks * binding.words for memory, binding in work.bindings)
    from_tvm = any(isinstance(b.load or b.expect, TensorSlice) for b in tile.bindings)
    return Task(
        id=task_id,
        work=work,
        label=tile.layer,
        needs=(REFERENCE_TASK, tile.program) if from_tvm else (tile.program,),
        seconds=0.2 + tile.seconds + size * 4e-9,
        memory_bytes=(50 << 20) + 4 * size,
        pool=work.build.target.traits.pool,
    )
