"""The simulate task: fill the memories, run the design, and compare what it wrote."""

from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct, structs

from farm.artifacts import Artifacts
from farm.calyx import fud, write_files
from farm.design import Execution, Image, Memory, Stimulus, poison, to_image
from farm.execute.build import binary_key, build_design
from farm.execute.comparison import compare, number_format
from farm.execute.runner import Context, Needs, load_reference
from farm.hashing import hash_fields
from farm.lowering import TensorSlice
from farm.plan import (
    QUICK_BUILD_CYCLES,
    Binding,
    Bits,
    BuildResult,
    ConfigWords,
    Simulate,
    SimulationResult,
)
from farm.reference import Reference
from farm.targets import Target, TargetSpec

# How much slower than its estimate a simulation may be before the machine is blamed.
_PATIENCE = 50
_SLOWEST_CYCLE = 10e-6


class _Recorded(Struct, frozen=True):
    """An execution, as it is cached. It holds no verdict: those are always recomputed."""

    status: Literal["done", "hang", "fault"]
    cycles: int
    seconds: float
    images: dict[str, str]
    fault: str
    log: str
    written: tuple[str, ...] = ()


def simulate(work: Simulate, needs: Needs, context: Context) -> SimulationResult:
    """Runs a tile on what its build task made."""
    reference, built = load_reference(needs, context.artifacts), needs[work.tile.program]
    assert isinstance(built, BuildResult)
    if work.stress:
        reference = reference.under_stress(work.tile.layer)

    def run(work: Simulate, spec: TargetSpec) -> SimulationResult:
        data = TileData(work, reference, context.artifacts)
        return data.simulate(built, context.target(spec), work.build.reuse, spec.waves)

    result = run(trial := trial_of(work), work.build.target)
    if result.status == "hang" and trial != work:
        return run(work, structs.replace(work.build.target, quick_build=False))
    return result


def trial_of(work: Simulate) -> Simulate:
    """The work, cut short where a quickly built simulator should give way to an optimized one."""
    spec, limit = work.build.target, min(work.tile.cycle_limit, QUICK_BUILD_CYCLES)
    if not (spec.quick_build and spec.traits.compiled):
        return work
    return structs.replace(work, tile=structs.replace(work.tile, cycle_limit=limit))


class TileData:
    """One tile, with the data that it is run on and judged by."""

    def __init__(self, work: Simulate, reference: Reference, artifacts: Artifacts) -> None:
        self._tile, self._program, self.bindings = work.tile, work.build.program, work.bindings
        self._reference, self._artifacts = reference, artifacts

    def image(self, content: TensorSlice | Bits | ConfigWords) -> Image:
        if isinstance(content, ConfigWords):
            return to_image(np.array(content.words, np.uint32), 32)
        if isinstance(content, Bits):
            return self._artifacts.array(content.image)
        return content.image(self._artifacts.array(self._stored(content)))

    def first_image(self, memory: Memory, binding: Binding) -> Image:
        if binding.load:
            return self.image(binding.load)
        if binding.zeroed:
            return np.zeros((binding.words, memory.chunks), np.uint32)
        return poison(memory, binding.words)

    def stimulus(self, waves: tuple[int, int] | None = None) -> Stimulus:
        images = {memory.name: self.first_image(memory, b) for memory, b in self.bindings}
        limit = self._tile.cycle_limit
        seconds = max(_PATIENCE * self._tile.seconds, limit * _SLOWEST_CYCLE)
        return Stimulus(images, limit, seconds, waves)

    def simulate(
        self, built: BuildResult, target: Target, reuse: bool, waves: tuple[int, int] | None = None
    ) -> SimulationResult:
        loads = [
            (
                b.words,
                b.zeroed,
                b.load,
                self._stored(b.load) if isinstance(b.load, TensorSlice) else None,
            )
            for b in self._tile.bindings
        ]
        key = hash_fields("execution", built.key, loads, self._tile.cycle_limit)
        cacheable = target.repeatable and not waves
        if reuse and cacheable and (known := self._artifacts.recall(key, _Recorded)):
            return self._compared(known, reused=True)

        design = self._program.design(self._artifacts.text(built.verilog))
        if built.key != binary_key(design, target):
            # Its host had another processor or runtime, or it was built quickly.
            return self.simulate(
                build_design(design, target, self._artifacts), target, reuse, waves
            )
        with self._artifacts.scratch() as folder:
            binary = self._artifacts.path(built.binary)
            write_files(design.data, self._artifacts, folder)
            execution = target.run(design, binary, self.stimulus(waves), folder)
            recorded = self._record(execution)
            trace = self._artifacts.put_file(execution.waves) if execution.waves else None
            simulated = self._compared(recorded, reused=False, waves=trace)
            if any(comparison.mismatches for comparison in simulated.comparisons):
                target.confirm_healthy(execution)
        if cacheable:
            self._artifacts.remember(key, recorded, [recorded.log, *recorded.images.values()])
        return simulated

    def _stored(self, window: TensorSlice) -> str:
        stored = self._reference.tensors[window.tensor].raw
        assert stored, f"the reference did not keep {window.tensor}"
        return stored

    def _record(self, execution: Execution) -> _Recorded:
        images = {
            name: self._artifacts.put_array(image) for name, image in execution.images.items()
        }
        log = self._artifacts.put_bytes(execution.log.encode())
        # A target that cannot watch writes still shows those that changed something.
        written = tuple(
            memory.name
            for memory, binding in self.bindings
            if memory.role == "free" and memory.name in images
            if memory.name in execution.written
            or not np.array_equal(execution.images[memory.name], self.first_image(memory, binding))
        )
        status, cycles, seconds = execution.status, execution.cycles, execution.seconds
        return _Recorded(status, cycles, seconds, images, execution.fault, log, written)

    def _compared(
        self, recorded: _Recorded, reused: bool, waves: str | None = None
    ) -> SimulationResult:
        comparisons = [
            compare(
                memory, binding, self._artifacts.array(stored), self.image(binding.expect), stored
            )
            for memory, binding in self.bindings
            if binding.expect and recorded.status != "hang"
            if (stored := recorded.images.get(memory.name))
        ]
        return SimulationResult(
            status=recorded.status,
            cycles=recorded.cycles,
            seconds=recorded.seconds,
            reused=reused,
            comparisons=tuple(comparisons),
            fault=recorded.fault,
            log=recorded.log,
            waves=waves,
            written=recorded.written,
        )


def write_test(work: Simulate, reference: Reference, artifacts: Artifacts, stem: Path) -> None:
    """Writes a tile as STEM.futil, STEM.futil.data and STEM.expect. It must hold its memories."""
    tile, program, data = work.tile, work.build.program, TileData(work, reference, artifacts)
    before, after = {}, {}
    for memory, binding in data.bindings:
        number = number_format(memory, binding)
        image = data.first_image(memory, binding)
        before[memory.name] = fud.Contents.from_image(image, number, memory.shape)
        if binding.expect:
            after[memory.name] = fud.Contents.from_image(
                data.image(binding.expect), number, memory.shape
            )
        elif memory.role == "input":
            # fud dumps every memory, so its test runner needs the inputs in the snapshot too.
            after[memory.name] = before[memory.name]
    Path(f"{stem}.futil").write_text(program.portable(program.source, artifacts))
    Path(f"{stem}.futil.data").write_text(fud.dump_data(before))
    Path(f"{stem}.expect").write_text(fud.dump_snapshot(fud.Snapshot(after, tile.expected_cycles)))
