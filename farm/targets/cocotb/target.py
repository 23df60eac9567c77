"""The cocotb target."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec import structs

from farm.artifacts import Workspace
from farm.design import Design, Execution, Image, Stimulus
from farm.errors import InfrastructureError, InputError
from farm.hashing import hash_fields
from farm.targets.cocotb.bench import TOP, bench_sources, copy_shipped_tests
from farm.targets.cocotb.modules import read_results
from farm.targets.cocotb.simulators import SLOWDOWN, Simulator, check_size
from farm.targets.hexfiles import read_hex, write_hex
from farm.targets.target import SimulatorName, Target, TargetSpec, TileSize
from farm.toolchain import ProcessResult, Runtime
from farm.verilog import tie_off_undriven

_CHECKS = "farm_checks"
_Verdict = tuple[Literal["done", "hang", "fault"], int, str]


class CocotbTarget(Target):
    """Simulation under cocotb, with the farm's own checks and the user's tests."""

    def __init__(
        self,
        runtime: Runtime,
        simulator: SimulatorName = "icarus",
        tests: Mapping[str, bytes] | None = None,
        waves: bool = False,
        needs_reset: bool = False,
    ) -> None:
        """`tests` are users' modules, as `read_test_modules` gives them.

        `needs_reset` is for users' programs, which may count on their registers starting at zero.
        """
        self._needs_reset = needs_reset
        self._runtime = runtime
        self._tests = dict(tests or {})
        self._simulator = Simulator(simulator, waves, bool(tests) and simulator == "verilator")
        self.repeatable = not tests

    @classmethod
    def open(cls, spec: TargetSpec, workspace: Workspace, runtime: Runtime) -> Self:
        tests = {name: workspace.artifacts.path(at).read_bytes() for name, at in spec.tests.items()}
        return cls(runtime, spec.simulator, tests, spec.waves is not None, spec.needs_reset)

    @classmethod
    def check_size(
        cls, spec: TargetSpec, workspace: Workspace, tiles: Sequence[TileSize], macs: int
    ) -> None:
        check_size(spec.simulator, sum(tile.cycles for tile in tiles), macs)

    def _sources(self, design: Design) -> dict[str, str]:
        if self._simulator.name == "verilator":
            design = structs.replace(design, verilog=tie_off_undriven(design.verilog))
        return bench_sources(design)

    def build_key(self, design: Design) -> str:
        setup = self._simulator, self._needs_reset, self._runtime.identity
        return hash_fields("cocotb", self._sources(design), design.memories, setup)

    def build(self, design: Design, folder: Path) -> Path:
        sources = self._sources(design)
        for name, text in sources.items():
            (folder / name).write_text(text)
        return self._simulator.build(self._runtime, folder, TOP, list(sources))

    def run(self, design: Design, built: Path, stimulus: Stimulus, folder: Path) -> Execution:
        _write_plan(design, stimulus, self._needs_reset, folder)
        copy_shipped_tests(folder)
        for name, source in self._tests.items():
            (folder / f"{name}.py").write_bytes(source)
        modules = [_CHECKS, *self._tests]
        command = replace(
            self._simulator.command(self._runtime, folder, built, TOP, modules),
            seconds=600 + stimulus.seconds * SLOWDOWN[self._simulator.name] * len(modules),
            memory_bytes=(2 << 30) + 32 * sum(image.nbytes for image in stimulus.images.values()),
        )
        outcome = self._runtime.run(command)
        status, cycles, fault = self._judge(folder, outcome)
        images = _read_memories(design, stimulus, folder)
        waves = folder / "waves.fst"
        recorded = waves if waves.exists() else None
        return Execution(status, cycles, outcome.seconds, images, fault, outcome.log, recorded)

    def _judge(self, folder: Path, outcome: ProcessResult) -> _Verdict:
        if unsettled := re.search(r"%Error: .*did not converge.*", outcome.log):
            return "fault", 0, f"has a combinational loop that never settles: {unsettled[0]}"
        cases = read_results(folder)
        if cases is None:
            self._blame_import(outcome.log)
        try:
            verdict = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=_Verdict)
        except (OSError, msgspec.DecodeError):
            verdict = None
        if not cases or verdict is None or outcome.exit_code != 0:
            raise InfrastructureError(
                f"cocotb ended with status {outcome.exit_code} and no result; "
                f"check free disk and memory\n{outcome.log[-2000:]}"
            )
        status, cycles, _ = verdict
        if status != "done":
            return verdict
        if failed := next((case for case in cases if case.failure is not None), None):
            name = f"{failed.module}.{failed.name}"
            return "fault", cycles, f"failed the cocotb test {name}: {failed.failure}"
        own, names = [case for case in cases if case.module != _CHECKS], ", ".join(self._tests)
        if self._tests and not own:
            raise InputError(f"there is no test in {names}; mark each with @cocotb.test()")
        if own and all(case.skipped for case in own):
            raise InputError(f"every test in {names} is skipped; let one run, or drop the module")
        return verdict

    def _blame_import(self, log: str) -> None:
        """A module that cannot be imported ends cocotb before any test."""
        places = re.findall(r'File "(?:[^"\n]*/)?(\w+)\.py", line (\d+), in <module>', log)
        reasons = re.findall(r"^\s*(\w+(?:Error|Exception)\b.*)", log, re.MULTILINE)
        for name, line in reversed(places):
            if name in self._tests:
                reason = reasons[0] if reasons else "it cannot be imported"
                raise InputError(f"{name}.py:{line}: {reason}; mend the cocotb test")


def _write_plan(design: Design, stimulus: Stimulus, needs_reset: bool, folder: Path) -> None:
    (folder / "first").mkdir()
    memories = {}
    for number, memory in enumerate(design.memories):
        image = stimulus.images[memory.name]
        write_hex(folder / "first" / f"{memory.name}.dat", image, memory)
        facts = {"role": memory.role, "width": memory.width, "words": len(image)}
        memories[memory.name] = facts | {"number": number}
    plan = {
        "cycle_limit": stimulus.cycle_limit,
        "waves": stimulus.waves,
        "memories": memories,
        "needs_reset": needs_reset,
    }
    (folder / "plan.json").write_bytes(msgspec.json.encode(plan))


def _read_memories(design: Design, stimulus: Stimulus, folder: Path) -> dict[str, Image]:
    """A memory with an X in it is left out, and is a fault."""
    images = {}
    for memory in design.memories:
        path = folder / f"{memory.name}.last"
        if memory.role != "input" and not _has_unknown_bits(path):
            images[memory.name] = read_hex(path, memory, len(stimulus.images[memory.name]))
    return images


def _has_unknown_bits(path: Path) -> bool:
    return path.exists() and bool(re.search(r"^[0-9a-f]*[xXzZ]", path.read_text(), re.MULTILINE))
