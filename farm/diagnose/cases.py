"""A case: the part of a failed run that is worth repeating, and how it is rerun."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from msgspec import structs

from farm.artifacts import Artifacts
from farm.calyx import Program
from farm.errors import BuildError, InputError, listing
from farm.execute import (
    Context,
    JudgedRun,
    Observation,
    compile_design,
    judge_cycles,
    judge_simulation,
    result_of,
    run_task,
)
from farm.frontend import describe_front_end
from farm.plan import REFERENCE_TASK, Build, ReferenceResult, Request, Simulate, Tile
from farm.reference import Reference, ReferenceSpec
from farm.toolchain import Compiler, raise_if_cancelled, runaways_refused
from farm.verdict import Failure, LayerResult, RunResult, Verdict, worst

DIAGNOSABLE = (Verdict.MISMATCH, Verdict.HANG, Verdict.BUILD_ERROR, Verdict.SLOWER)
SCREENED_CYCLES = 10_000
"""Up to this many cycles, Icarus runs a design sooner than Verilator builds it."""
_PATIENCE, _SPARE_SECONDS = 30, 4


@dataclass(frozen=True)
class LoweredLayer:
    """The place in a network of a case that the farm lowered, or had a front end lower."""

    model: str
    spec: ReferenceSpec
    tensors: tuple[str, ...]


@dataclass(frozen=True)
class Case:
    """A failing test that stands alone: one simulation or, for a slower layer, all of its tiles."""

    simulations: dict[str, Simulate]
    reference: Reference
    request: Request
    """The request that it came from, for the commands that repeat it."""
    layer: str
    failure: Observation
    origin: LoweredLayer | None = None
    """None for a user's own program."""
    cycles: int | None = None
    """What the simulations may take together, where cycles are what is wrong."""
    exact_cycles: bool = False
    run: str = ""

    @property
    def simulation(self) -> Simulate:
        """The one that failed."""
        return self.simulations.get(self.failure.tile) or next(iter(self.simulations.values()))

    @property
    def tile(self) -> Tile:
        return self.simulation.tile

    @property
    def build(self) -> Build:
        return self.simulation.build

    @property
    def program(self) -> Program:
        return self.build.program

    @property
    def is_users_design(self) -> bool:
        return self.origin is None

    @property
    def front_end(self) -> str:
        """The front end that wrote its program, in words. Empty if none did."""
        command = self.request.front_end
        return f"the front end `{describe_front_end(command)}`" if command else ""

    def with_builds(self, change: Callable[[Build], Build]) -> Self:
        return self._mapped(lambda work: structs.replace(work, build=change(work.build)))

    def with_flags(self, flags: str) -> Self:
        return self._building(flags=flags)._requesting(calyx_flags=flags)

    def compiled_by(self, compiler: Compiler) -> Self:
        return self._building(compiler=compiler)

    def on(self, target: str) -> Self:
        """The same case on another target, without the run's own cocotb tests."""
        spec = structs.replace(self.build.target, name=target, tests={})
        return self._building(target=spec)._requesting(target=target, cocotb_tests=())

    def rerunnable(self) -> Self:
        """The case on the target where diagnosis repeats it, such as Verilator for a board."""
        other = self.build.target.traits.rerun_on
        return self.on(other) if other else self

    def screened(self, cycles: int) -> Self:
        """The case in Icarus, which rules a change out without a C++ build."""
        return self.on("icarus").limited_to(cycles)

    def with_source(self, text: str, artifacts: Artifacts) -> Self:
        old = self.program
        new = structs.replace(old, source=artifacts.put_bytes(text.encode()))
        return self.with_builds(
            lambda b: structs.replace(b, program=new) if b.program == old else b
        )

    def limited_to(self, cycles: int) -> Self:
        """The case with no cycle limit above `cycles`."""
        return self.with_limits(lambda tile: min(tile.cycle_limit, cycles))

    def with_limits(self, limit_of: Callable[[Tile], int]) -> Self:
        return self._mapped(lambda work: _with_tile(work, cycle_limit=limit_of(work.tile)))

    def _mapped(self, change: Callable[[Simulate], Simulate]) -> Self:
        return replace(self, simulations={n: change(work) for n, work in self.simulations.items()})

    def _building(self, **fields: Any) -> Self:
        return self.with_builds(lambda build: structs.replace(build, **fields))

    def _requesting(self, **fields: Any) -> Self:
        return replace(self, request=structs.replace(self.request, **fields))


@dataclass(frozen=True)
class Remedy:
    """The compiler and the flags under which a failing case passes."""

    compiler: Compiler
    flags: str

    def applied(self, case: Case) -> Case:
        return case.compiled_by(self.compiler).with_flags(self.flags)


def describe_compiler(compiler: Compiler) -> str:
    """Such as `Calyx 0.7.1`, or `the base (build 1f0c9a2e)` for one that is no release."""
    released = compiler.is_release(compiler.version)
    return f"Calyx {compiler.name}" if released else f"the base ({compiler.name})"


@contextmanager
def patience_for(case: Case, context: Context, sound: Compiler) -> Iterator[None]:
    """A faulty pass may never end. Inside, a compile far longer than the sound one's has failed."""
    started = time.monotonic()
    with suppress(BuildError):
        compile_design(structs.replace(case.build, compiler=sound, reuse=False), context)
    with runaways_refused(_SPARE_SECONDS + _PATIENCE * (time.monotonic() - started)):
        yield


def observe(case: Case, context: Context) -> Observation:
    """Builds, simulates and judges a case, as far as its first simulation that fails."""
    stored = context.artifacts.put_record(case.reference)
    reference, cycles = ReferenceResult(reference=stored, seconds=0, reused=True), 0
    for name, work in case.simulations.items():
        raise_if_cancelled()
        result = run_task(work.build, {}, context)
        if not isinstance(result, Failure):
            result = run_task(work, {work.tile.program: result, REFERENCE_TASK: reference}, context)
        if not (seen := judge_simulation(name, work, result)).passed:
            return seen
        cycles += seen.cycles
    return _with_cycles_judged(case, replace(seen, cycles=cycles))


def simulations_to_rerun(plan_simulations: dict[str, Simulate]) -> dict[str, Simulate]:
    """A plan's simulations as a case holds them: cached, without waves, and with cycles unjudged.

    Switching a pass off changes the cycles, so the case judges them only where they are the fault.
    """

    def plain(work: Simulate) -> Simulate:
        target = structs.replace(work.build.target, waves=None)
        build = structs.replace(work.build, target=target, reuse=True)
        return _with_tile(Simulate(build=build, tile=work.tile), expected_cycles=None)

    return {name: plain(work) for name, work in plan_simulations.items()}


def case_of(run: JudgedRun, reference: Reference, layer: str | None = None) -> Case:
    """The smallest failing case of a run, or of its layer of that name."""
    failing = failing_layers(run.result, layer)
    if not (found := [case for each in failing for case in _cases(run, each, reference)]):
        raise InputError(f"no tile of run {run.result.run} shows its failure; submit it again")
    # Among equals, as in a --whole run, the first layer is the one that did not inherit its error.
    return min(found, key=lambda case: sum(w.tile.seconds for w in case.simulations.values()))


def failing_layers(result: RunResult, name: str | None) -> list[LayerResult]:
    """The named layer, or those with the gravest verdict. Raises InputError if there is none."""
    failing = [layer for layer in result.layers if layer.verdict in DIAGNOSABLE]
    if not failing:
        what = f"run {result.run}" if result.run else result.model
        raise InputError(
            f"{what} has the verdict {result.verdict}, with no failing layer; "
            "choose a run with a mismatch, a hang, a build-error or a slower layer"
        )
    if name is None:
        verdict = worst(layer.verdict for layer in failing)
        return [layer for layer in failing if layer.verdict is verdict]
    if chosen := [layer for layer in failing if layer.name == name]:
        return chosen
    names = listing(layer.name for layer in failing)
    raise InputError(f"no layer {name!r} failed in run {result.run}; choose one of {names}")


def _cases(run: JudgedRun, layer: LayerResult, reference: Reference) -> Iterator[Case]:
    plan, origin = run.plan, None
    request = structs.replace(plan.request, wave_cycles=None)
    if plan.reference and not plan.request.design:
        planned = next(each for each in plan.layers if each.name == layer.name)
        origin = LoweredLayer(plan.model, plan.reference, planned.tensors)
        if planned.filled_in:
            request = structs.replace(request, front_end=None, fill_in=False, fuse=False)
    empty = Case({}, reference, request, layer.name, Observation(), origin, run=run.result.run)
    own = {
        name: work
        for name, work in plan.simulations.items()
        if layer.name in (work.tile.layer, *(binding.layer for binding in work.tile.bindings))
    }
    if layer.verdict is Verdict.SLOWER and layer.baseline_cycles is not None:
        ordinary = simulations_to_rerun({n: work for n, work in own.items() if not work.stress})
        case = replace(empty, simulations=ordinary, cycles=layer.baseline_cycles)
        yield replace(case, failure=_with_cycles_judged(case, Observation(cycles=layer.cycles)))
        return
    for name, work in own.items():
        seen = judge_simulation(name, work, result_of(name, work, run.results))
        if seen.symptom.verdict is layer.verdict:
            yield replace(
                empty,
                # In a suite, each test has flags and a target of its own.
                request=_requested_by(request, work.build),
                simulations=simulations_to_rerun({name: work}),
                reference=reference.under_stress(work.tile.layer) if work.stress else reference,
                failure=seen,
                cycles=work.tile.expected_cycles if seen.symptom.is_about_cycles else None,
                exact_cycles=True,
            )


def _requested_by(request: Request, build: Build) -> Request:
    return structs.replace(request, calyx_flags=build.flags, target=build.target.name)


def _with_cycles_judged(case: Case, seen: Observation) -> Observation:
    if case.cycles is None:
        return seen
    defects = judge_cycles(case.layer, seen.cycles, case.cycles, exact=case.exact_cycles)
    return replace(seen, defects=tuple(defects))


def _with_tile(work: Simulate, **fields: Any) -> Simulate:
    return structs.replace(work, tile=structs.replace(work.tile, **fields))
