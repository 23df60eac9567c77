"""The task that builds a bitstream, and how a plan for a board gets those that it lacks."""

import math
import time
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

from msgspec.structs import replace

from farm.design import Design
from farm.errors import BuildError, CancelledError, InfrastructureError, InputError
from farm.execute.build import compile_design
from farm.execute.executor import Executor
from farm.execute.runner import Context, Needs, error_of
from farm.execute.verdicts import judge_run
from farm.fpga import KINDS, VIVADO_POOL, SlowDesignError, VivadoSetup, open_vivado
from farm.hashing import hash_fields
from farm.plan import BuildBitstream, Plan, RecordResult, Task
from farm.targets import known_answer_design, traits_of
from farm.verdict import WRONG_HARDWARE, Failure, Verdict

KNOWN_ANSWER = "known-answer"

_CLOCK_MARGIN = 0.95


class UnbuiltError(CancelledError):
    """The work for a plan's bitstreams was cancelled, or ran out of time."""

    def __init__(self) -> None:
        super().__init__("not reached: its bitstreams were not built in time; start earlier")


def build_bitstream(work: BuildBitstream, needs: Needs, context: Context) -> RecordResult:
    """Runs Vivado, unless the library has the bundle. The result is a `Bitstream`."""
    workspace, kind = context.workspace, KINDS[work.kind]
    design = context.artifacts.record(work.design, Design)
    setup, library = work.vivado or VivadoSetup.of_this_host(), workspace.home / "bitstreams"
    try:
        vivado = open_vivado(setup, library, workspace.bitstreams, work.reuse)
        try:
            built = vivado.build(design, kind, work.clock_mhz or kind.clock_mhz)
        except SlowDesignError as error:
            if work.clock_mhz:
                raise
            # Cycles are what the farm measures, so a slower clock costs only time.
            built = vivado.build(design, kind, math.ceil(error.reachable_mhz * _CLOCK_MARGIN))
    except OSError as error:
        raise InfrastructureError(
            f"cannot write {error.filename}: {error.strerror}; check the disk and its permissions"
        ) from error
    return RecordResult(context.artifacts.put_record(built), built.reused)


def bitstream_task(design: Design, kind: str, label: str, context: Context, **options: Any) -> Task:
    """The task that builds a design's bundle. `options` are fields of `BuildBitstream`."""
    work = BuildBitstream(design=context.artifacts.put_record(design), kind=kind, **options)
    return Task(
        id=f"bitstream-{hash_fields(work)[:12]}",
        work=work,
        label=f"bitstream of {label}",
        seconds=1800,
        memory_bytes=8 << 30,
        pool=VIVADO_POOL,
    )


class BitstreamSupply:
    """Builds the bitstreams that plans lack. A design that Vivado refused is not tried twice."""

    def __init__(self) -> None:
        self._refusals: dict[str, Failure] = {}

    def provide(
        self, plan: Plan, executor: Executor, seconds: float = math.inf
    ) -> Callable[[Plan], Plan] | None:
        """Simulates a plan that lacks bitstreams, and builds them if its hardware is right.

        If it is wrong, this returns what turns such a plan into the run that shows it.
        """
        deadline, context = time.monotonic() + seconds, executor.context
        missing = _missing(plan, context)
        if missing.keys() - {KNOWN_ANSWER}:
            trial = _in_simulation(plan.with_compiler(executor.carry(plan.compiler)))
            ended = executor.run(trial.tasks, _seconds_until(deadline))
            result = judge_run(trial, {task.id: found for task, found in ended}, context.artifacts)
            if wrong := {layer.name for layer in result.layers if layer.verdict in WRONG_HARDWARE}:
                return partial(_unsynthesized, wrong)
            for layer in result.layers:
                if layer.verdict in (Verdict.INCOMPLETE, Verdict.CANCELLED):
                    raise UnbuiltError
                if layer.verdict.exit_code == Verdict.INFRASTRUCTURE.exit_code:
                    raise error_of(Failure(layer.verdict, layer.message))
        kind = plan.target.removeprefix("board:")
        tasks = [bitstream_task(design, kind, label, context) for label, design in missing.items()]
        self._raise_refusal(tasks)
        results = {task.id: found for task, found in executor.run(tasks, _seconds_until(deadline))}
        failures = {name: found for name, found in results.items() if isinstance(found, Failure)}
        self._refusals |= {n: f for n, f in failures.items() if f.verdict is Verdict.BUILD_ERROR}
        for failure in failures.values():
            raise error_of(failure)
        if len(results) < len(tasks):
            raise UnbuiltError
        return None

    def _raise_refusal(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if task.id in self._refusals:
                raise error_of(self._refusals[task.id])


def _missing(plan: Plan, context: Context) -> dict[str, Design]:
    """The distinct designs without a bitstream, by the names of their programs."""
    if not plan.builds:
        return {}
    designs = {KNOWN_ANSWER: known_answer_design()}
    try:
        for name, build in plan.builds.items():
            if (design := compile_design(build, context)) not in designs.values():
                designs[name] = design
        target = context.target(build.target)
        return {name: each for name, each in designs.items() if target.lacks_bitstream(each)}
    except (BuildError, InputError):
        # The run itself reports a design that does not compile or does not fit.
        return {}


def _in_simulation(plan: Plan) -> Plan:
    """A board's plan, with the same designs and tiles, on the target that repeats its runs."""
    name = traits_of(plan.request.target).rerun_on
    assert name is not None
    plan = plan.with_builds(lambda build: replace(build, target=replace(build.target, name=name)))
    return replace(plan, target=name, tasks=tuple(replace(task, pool="") for task in plan.tasks))


def _unsynthesized(wrong: Collection[str], plan: Plan) -> Plan:
    """The plan in simulation. It cannot pass, even if the failure does not come again."""
    plan = _in_simulation(plan)
    reason = f"no board ran this: it fails in {plan.target}, so no bitstream was built"
    layers = (
        replace(layer, baseline_key=None, refusal=reason if layer.name in wrong else layer.refusal)
        for layer in plan.layers
    )
    return replace(plan, layers=tuple(layers), notices=(reason, *plan.notices))


def _seconds_until(deadline: float) -> float | None:
    return None if deadline == math.inf else deadline - time.monotonic()
