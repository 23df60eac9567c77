"""`--target cocotb`: the bench, driven by the tests in cocotb_tests/ and by the user's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import msgspec

from farm.artifacts import Workspace
from farm.design import Design, Execution, Stimulus
from farm.errors import InfrastructureError, InputError
from farm.hashing import hash_fields
from farm.resources import resource_folder
from farm.targets.bench import TOP, Ending, bench_sources, run_bench, write_memories
from farm.targets.cocotb.modules import read_results
from farm.targets.cocotb.simulators import SLOWDOWN, Simulator, check_size
from farm.targets.target import SimulatorName, Target, TargetSpec, TileSize
from farm.toolchain import ProcessResult, Runtime

_CHECKS = "farm_checks"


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
        """Takes the users' modules as `read_test_modules` gives them.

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
        return bench_sources(design, self._simulator.name)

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
        write_memories(design, stimulus, folder / "first")
        for file in resource_folder("cocotb_tests").glob("farm_*.py"):
            (folder / file.name).write_bytes(file.read_bytes())
        for name, source in self._tests.items():
            (folder / f"{name}.py").write_bytes(source)
        modules = [_CHECKS, *self._tests]
        command = replace(
            self._simulator.command(self._runtime, folder, built, TOP, modules),
            seconds=600 + stimulus.seconds * SLOWDOWN[self._simulator.name] * len(modules),
            memory_bytes=(2 << 30) + 32 * sum(image.nbytes for image in stimulus.images.values()),
        )
        return run_bench(self._runtime, command, design, stimulus, self._read_ending)

    def _read_ending(self, folder: Path, outcome: ProcessResult) -> Ending:
        cases = read_results(folder)
        if cases is None:
            self._raise_import_error(outcome.log)
        try:
            verdict = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Ending)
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

    def _raise_import_error(self, log: str) -> None:
        """Raises InputError if a user's module could not be imported, which ends cocotb at once."""
        places = re.findall(r'File "(?:[^"\n]*/)?(\w+)\.py", line (\d+), in <module>', log)
        reasons = re.findall(r"^\s*(\w+(?:Error|Exception)\b.*)", log, re.MULTILINE)
        for name, line in reversed(places):
            if name in self._tests:
                reason = reasons[0] if reasons else "it cannot be imported"
                raise InputError(f"{name}.py:{line}: {reason}; correct the cocotb test")


def _write_plan(design: Design, stimulus: Stimulus, needs_reset: bool, folder: Path) -> None:
    memories = {
        m.name: {
            "role": m.role,
            "width": m.width,
            "words": len(stimulus.images[m.name]),
            "number": n,
        }
        for n, m in enumerate(design.memories)
    }
    plan = {
        "cycle_limit": stimulus.cycle_limit,
        "waves": stimulus.waves,
        "memories": memories,
        "needs_reset": needs_reset,
    }
    (folder / "plan.json").write_bytes(msgspec.json.encode(plan))
