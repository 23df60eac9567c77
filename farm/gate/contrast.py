"""Runs a plan under two compilers where their Verilog differs, and sorts out what changed."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import islice

from msgspec import structs

from farm.errors import BuildError
from farm.execute import (
    Executor,
    JudgedRun,
    compile_design,
    in_parallel,
    judge_run,
    judge_simulation,
)
from farm.gate.records import CycleChange, GateReport, GateStage
from farm.hashing import hash_fields
from farm.plan import Build, Plan, Request, Simulate, Work, make_plan
from farm.toolchain import Budget, Compiler
from farm.verdict import EXACT, WRONG_HARDWARE, Failure, LayerResult, Verdict

OUT_OF_TIME = "the time ran out"
STOPPED = "the search stopped at a regression"

# Few enough that a round which the time cuts off loses little.
_TESTS_PER_SLOT = 6
# A compiler or a design that takes this many times as long as the base's is taken to hang.
_COMPILER_PATIENCE, _DESIGN_PATIENCE = 50, 20
_SPARE_SECONDS, _SPARE_CYCLES = 10, 1000
# Icarus needs minutes to reach its own limit, and Calyx's tests take hundreds of cycles.
_MOST_INTERPRETED_CYCLES = 50_000
_FAILED = (*WRONG_HARDWARE, Verdict.UNSUPPORTED, Verdict.SLOWER)


@dataclass(frozen=True)
class BrokenLayer:
    """A layer that fails under the change, and not under the base."""

    name: str
    layer: LayerResult
    run: JudgedRun | None
    """None where there is nothing to diagnose, as for a compiler that never ends."""


class _EndlessCompileError(Exception):
    def __init__(self, build: Build) -> None:
        self.build = build


@dataclass
class Contrast:
    """Compares plans until its deadline or its first regression, and fills in the report."""

    executor: Executor
    report: GateReport
    deadline: float
    """On the monotonic clock."""
    change: Compiler
    base: Compiler
    options: Request
    """Has the `calyx` and the `runtime` of every request."""
    regressions: list[BrokenLayer] = field(default_factory=list)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def reason_to_stop(self) -> str:
        if self.regressions or self.report.findings:
            return STOPPED
        return OUT_OF_TIME if self.seconds_left <= 0 else ""

    def plan(self, name: str, request: Request) -> Plan | None:
        """The request's plan for the change. If the search is over first, `name` is not reached."""
        request = structs.replace(request, calyx=self.options.calyx, runtime=self.options.runtime)
        if not self.reason_to_stop:
            with Budget(self.seconds_left):
                return make_plan(request, self.executor.context.workspace, self.change)
        self.report.not_reached[name] = self.reason_to_stop or OUT_OF_TIME
        return None

    def compare(self, change: Plan, base: Plan, stage: GateStage, prefix: str = "") -> None:
        """Takes the layers of `change` in rounds. `prefix` goes before their names."""
        waiting = iter(dict.fromkeys(tile.layer for tile in change.tiles.values()))
        while names := list(islice(waiting, _TESTS_PER_SLOT * self.executor.slots)):
            pair = _Pair(self, change, base, stage, prefix)
            left = names if self.reason_to_stop else pair.compare(names)
            reason = self.reason_to_stop or OUT_OF_TIME
            self.report.not_reached |= {prefix + name: reason for name in left}

    def add_regression(self, stage: GateStage, regression: BrokenLayer) -> None:
        stage.broken += 1
        self.regressions.append(regression)
        self.report.broken[regression.name] = _described(regression.layer)

    def add_failure(
        self, stage: GateStage, plan: Plan, name: str, failure: Failure, prefix: str = ""
    ) -> None:
        """Adds a regression that came before any run."""
        request = structs.replace(plan.request, layer=None if plan.request.whole else name)
        layer = LayerResult(
            name=name, verdict=failure.verdict, message=failure.message, reproduce=request.command()
        )
        self.add_regression(stage, BrokenLayer(prefix + name, layer, None))


@dataclass(frozen=True)
class _Pair:
    """One check as it is planned for each compiler. Its methods return the layers left untried."""

    contrast: Contrast
    change: Plan
    base: Plan
    stage: GateStage
    prefix: str

    def compare(self, names: list[str]) -> list[str]:
        contrast = self.contrast
        try:
            with Budget(contrast.seconds_left) as budget:
                theirs = self._hardware(self.base, names, self._digest)
                ours = self._hardware(self.change, names, self._digest_in_time)
        except _EndlessCompileError as error:
            name = next(
                n for n in names if error.build in [w.build for w in _tiles(self.change, n)]
            )
            message = f"the compiler did not finish in {_COMPILER_PATIENCE} times the base's time"
            contrast.add_failure(
                self.stage, self.change, name, Failure(Verdict.HANG, message), self.prefix
            )
            return [other for other in names if other != name]
        if budget.expired:
            return names
        differing = [name for name in names if name not in ours or ours[name] != theirs.get(name)]
        self.stage.identical += len(names) - len(differing)
        # Half a large network would use up the time, and prove nothing.
        seconds = 2 * sum(w.tile.seconds for name in differing for w in _tiles(self.change, name))
        if contrast.reason_to_stop or seconds / contrast.executor.slots > contrast.seconds_left:
            return differing
        return self._simulate(differing) if differing else []

    def _hardware(
        self, plan: Plan, names: list[str], digest: Callable[[Build], str | None]
    ) -> dict[str, object]:
        """All that decides each layer's result. A layer that the compiler refused is left out."""
        tiles = {name: _tiles(plan, name) for name in names}
        builds = {work.tile.program: work.build for works in tiles.values() for work in works}
        found = in_parallel(digest, builds.values(), self.contrast.executor.context)
        digests = dict(zip(builds, found, strict=True))
        return {
            name: [(digests[w.tile.program], structs.replace(w.tile, program="")) for w in works]
            for name, works in tiles.items()
            if all(digests[work.tile.program] for work in works)
        }

    def _digest(self, build: Build) -> str | None:
        try:
            design = compile_design(build, self.contrast.executor.context)
        except BuildError:
            return None
        return hash_fields(design, build.target)

    def _digest_in_time(self, build: Build) -> str | None:
        """Raises _EndlessCompileError if the compiler takes far longer than the base does."""
        with Budget(_SPARE_SECONDS):
            return self._digest(build)
        started = time.monotonic()
        self._digest(structs.replace(build, compiler=self.base.compiler, reuse=False))
        if (seconds := _COMPILER_PATIENCE * (time.monotonic() - started)) > _SPARE_SECONDS:
            with Budget(seconds):
                return self._digest(build)
        raise _EndlessCompileError(build)

    def _simulate(self, names: list[str]) -> list[str]:
        """The base goes first, since its cycles say when the change's design is hung."""

        def usual_limit(work: Simulate) -> int:
            is_quick = work.build.target.traits.compiled or self.base.reference
            return work.tile.cycle_limit if is_quick else _MOST_INTERPRETED_CYCLES

        def limit(work: Simulate) -> int:
            known = before[work.tile.layer]
            exact = known.verdict in EXACT
            return _SPARE_CYCLES + _DESIGN_PATIENCE * known.cycles if exact else usual_limit(work)

        earlier = self._run(self.base, names, usual_limit)
        before = {layer.name: layer for layer in earlier.result.layers}
        run, left = self._run(self.change, names, limit), []
        for layer in run.result.layers:
            if not layer.view and not self._file(layer, run, before[layer.name], earlier):
                left.append(layer.name)
        return left

    def _run(self, plan: Plan, names: list[str], limit: Callable[[Simulate], int]) -> JudgedRun:
        def limited(work: Work) -> Work:
            if not isinstance(work, Simulate) or work.tile.cycle_limit < limit(work):
                return work
            return structs.replace(work, tile=structs.replace(work.tile, cycle_limit=limit(work)))

        executor = self.contrast.executor
        part = part_of(plan, names).with_work(limited).with_compiler(executor.carry(plan.compiler))
        ended = executor.run(part.tasks, self.contrast.seconds_left)
        results = {task.id: result for task, result in ended}
        return JudgedRun(part, results, judge_run(part, results, executor.context.artifacts))

    def _file(
        self, ours: LayerResult, run: JudgedRun, theirs: LayerResult, earlier: JudgedRun
    ) -> bool:
        """Files a layer's two results. Returns False if the time did not allow a judgement."""
        report, stage, name = self.contrast.report, self.stage, self.prefix + ours.name
        unjudged = [x for x in (ours, theirs) if x.verdict not in (*EXACT, *_FAILED)]
        if faults := [x for x in unjudged if x.verdict is not Verdict.INCOMPLETE]:
            report.faults.append(f"{name}: {_described(faults[0])}")
        elif unjudged:
            return False
        elif _gravity(ours, run) > _gravity(theirs, earlier):
            self.contrast.add_regression(stage, BrokenLayer(name, ours, run))
        elif _gravity(ours, run):
            stage.shared += 1
            report.shared[name] = _described(ours)
        else:
            stage.passed += 1
            if _gravity(theirs, earlier):
                report.fixed[name] = _described(theirs)
            elif ours.cycles != theirs.cycles:
                report.cycles.append(CycleChange(name, theirs.cycles, ours.cycles))
        return True


def part_of(plan: Plan, names: Collection[str]) -> Plan:
    """The plan of only the tiles that count for these layers."""
    chosen = {n: work for n, work in plan.simulations.items() if work.tile.layer in names}
    wanted = {*chosen, *(need for task in plan.tasks if task.id in chosen for need in task.needs)}
    rows = {*names, *(b.layer for work in chosen.values() for b in work.tile.bindings)}
    return structs.replace(
        plan.with_tasks(task for task in plan.tasks if task.id in wanted),
        layers=tuple(layer for layer in plan.layers if layer.name in rows),
        outputs={},
    )


def _tiles(plan: Plan, name: str) -> list[Simulate]:
    return [work for work in plan.simulations.values() if work.tile.layer == name]


def _gravity(layer: LayerResult, run: JudgedRun) -> int:
    """0 if it is right, 1 if only its cycles are not those of its snapshot, and else 2."""
    if layer.verdict not in _FAILED:
        return 0
    own = {n: work for n, work in run.plan.simulations.items() if work.tile.layer == layer.name}
    seen = [judge_simulation(name, work, run.results.get(name)) for name, work in own.items()]
    return 1 if seen and all(each.symptom.is_about_cycles for each in seen) else 2


def _described(layer: LayerResult) -> str:
    return f"{layer.verdict}: {layer.message}"
