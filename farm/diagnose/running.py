"""Compiles, builds and simulates a case in this process, through the farm's caches."""

import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from farm.artifacts import Workspace
from farm.calyx import compile_program, parse_flags
from farm.design import Design
from farm.diagnose.cases import Case
from farm.errors import BuildError, InputError
from farm.execute import Observation, TileData, build_design, read_outcome, weigh_cycles
from farm.plan import SimulationResult, Tile, open_target
from farm.targets import BareIcarus, Target
from farm.toolchain import Runtime, open_runtime, raise_if_cancelled
from farm.verdict import Failure, verdict_of

Patch = Callable[[str], str]
"""Edits the Verilog before it is built."""


class Prober:
    """Safe to share among threads."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.artifacts = workspace, workspace.artifacts
        # Many settings give the same Verilog, which should be built once.
        self._turns: dict[int, threading.Lock] = defaultdict(threading.Lock)

    def runtime(self, case: Case) -> Runtime:
        return open_runtime(case.plan.request.runtime)

    def compile(self, case: Case, tile: Tile | None = None) -> Design:
        """Raises BuildError."""
        plan = case.plan
        program = plan.programs[(tile or case.tile).program]
        flags = parse_flags(plan.request.calyx_flags)
        return compile_program(program, plan.compiler, flags, self.runtime(case), self.artifacts)

    def observe(self, case: Case, patch: Patch | None = None) -> Observation:
        """Stops at the first tile that fails."""
        cycles = 0
        for name, tile in case.plan.tiles.items():
            raise_if_cancelled()
            seen = read_outcome(name, self._simulate(case, tile, patch))
            if not seen.passed:
                return seen
            cycles += seen.cycles
        seen = replace(seen, cycles=cycles)
        return seen if case.cycles is None else weigh_cycles(seen, case.cycles, case.exact_cycles)

    def glance(self, case: Case, cycle_limit: int) -> Observation:
        """Like `observe`, but in bare Icarus. The design must hold its memories."""
        return _Hasty(self.workspace).observe(case.limited_to(cycle_limit))

    def _target(self, case: Case) -> Target:
        return open_target(case.plan, self.workspace, self.runtime(case))

    def _simulate(self, case: Case, tile: Tile, patch: Patch | None) -> Failure | SimulationResult:
        target = self._target(case)
        bench = TileData(tile, case.plan.programs[tile.program], case.reference, self.artifacts)
        try:
            design = self.compile(case, tile)
            if patch:
                design = structs.replace(design, verilog=patch(design.verilog))
            with self._turns[hash(design.verilog)]:
                built = build_design(design, target, self.artifacts)
                return bench.simulate(built, target, reuse=True)
        except (BuildError, InputError) as error:
            return Failure(verdict_of(error), str(error))


class _Hasty(Prober):
    def _target(self, case: Case) -> Target:
        return BareIcarus(self.runtime(case))
