"""Collects the parts of a plan while a planner works, and derives its tasks."""

from dataclasses import dataclass, field

from farm.artifacts import Artifacts
from farm.calyx import Program
from farm.graph import Graph
from farm.hashing import hash_fields
from farm.lowering import TensorSlice
from farm.plan.records import REFERENCE_TASK, Output, PlannedLayer, Tile
from farm.plan.tasks import Task
from farm.reference import ReferenceSpec


@dataclass
class Draft:
    artifacts: Artifacts
    data_identity: str = ""
    own_data: bool = False
    programs: dict[str, Program] = field(default_factory=dict)
    tiles: dict[str, Tile] = field(default_factory=dict)
    stress_tiles: dict[str, Tile] = field(default_factory=dict)
    layers: list[PlannedLayer] = field(default_factory=list)
    outputs: dict[str, Output] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    _builds: dict[str, Task] = field(default_factory=dict)
    _texts: dict[str, str] = field(default_factory=dict)

    def store_text(self, text: str) -> str:
        if text not in self._texts:
            self._texts[text] = self.artifacts.put_bytes(text.encode())
        return self._texts[text]

    def add_program(self, program: Program) -> str:
        """Returns the id of the task that builds it, which equal programs share."""
        task_id = f"build-{hash_fields(program)[:12]}"
        if task_id not in self.programs:
            self.programs[task_id] = program
            files = (program.source, *program.imports.values())
            source_length = sum(self.artifacts.path(file).stat().st_size for file in files)
            self._builds[task_id] = Task(
                id=task_id,
                kind="build",
                label=f"build {len(self.programs)}",
                seconds=1.5 + source_length / 30_000,
                memory_bytes=(400 << 20) + 1000 * source_length,
            )
        return task_id

    def add_tile(self, tile: Tile) -> None:
        self.tiles[f"tile-{len(self.tiles)}"] = tile

    def add_stress_tile(self, tile: Tile) -> None:
        self.stress_tiles[f"stress-{len(self.stress_tiles)}"] = tile

    def tasks(self, reference: ReferenceSpec | None) -> tuple[Task, ...]:
        first = [self._reference_task(reference.graph)] if reference else []
        tiles = self.tiles | self.stress_tiles
        simulations = [self._simulate_task(task_id, tile) for task_id, tile in tiles.items()]
        return (*first, *self._builds.values(), *simulations)

    def _reference_task(self, graph: Graph) -> Task:
        macs = sum(layer.macs for layer in self.layers)
        sizes = [tensor.size for tensor in graph.tensors.values()]
        return Task(
            id=REFERENCE_TASK,
            kind="reference",
            label="TVM",
            seconds=2 + 0.05 * len(graph.nodes) + macs * 0.4e-9 + sum(sizes) * 20e-9,
            memory_bytes=(400 << 20) + 20 * max(sizes),
        )

    def _simulate_task(self, task_id: str, tile: Tile) -> Task:
        memories = zip(self.programs[tile.program].memories, tile.bindings, strict=True)
        size = sum(4 * memory.chunks * binding.words for memory, binding in memories)
        from_tvm = any(isinstance(b.load or b.expect, TensorSlice) for b in tile.bindings)
        return Task(
            id=task_id,
            kind="simulate",
            label=tile.layer,
            needs=(REFERENCE_TASK, tile.program) if from_tvm else (tile.program,),
            seconds=0.2 + tile.seconds + size * 4e-9,
            memory_bytes=(50 << 20) + 4 * size,
        )
