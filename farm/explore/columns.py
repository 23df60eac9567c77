"""The task that fills cells in one column of the pass matrix: one plan, under one tool's passes."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from msgspec import Struct, structs

from farm.calyx import (
    Calyx,
    Fingerprint,
    PassCatalog,
    PassStep,
    Stepper,
    fingerprint,
    open_calyx,
    trace,
)
from farm.declarations import (
    CALYX_PASSES,
    RELAX_PASSES,
    VERILOG_BACKEND,
    PassDeclaration,
)
from farm.errors import BuildError, UnsupportedError
from farm.execute import Context, JudgedRun, Needs, local_compiler, run_plan
from farm.explore.known_faults import explain_message, explain_run
from farm.explore.records import DEFAULT, Breach, CellStatus, PassCell
from farm.explore.settings import PassSetting, all_settings, pipeline_flags
from farm.plan import Plan, RecordResult, TryPasses
from farm.verdict import EXACT, Failure, Verdict


class DefaultRun(Struct, frozen=True):
    """What Calyx's default pipeline does to a plan's programs, to compare each setting with."""

    catalog: PassCatalog
    cycles: int
    traces: list[list[PassStep]]
    fingerprints: list[Fingerprint]

    @property
    def changing(self) -> set[str]:
        """The passes that change a program."""
        return {step.name for steps in self.traces for step in steps if step.changed}


class ColumnPart(Struct):
    """The result of a `TryPasses` task."""

    cells: list[PassCell] = []
    breaches: list[Breach] = []
    features: set[str] = set()
    """What the programs have as they are written, or at any point of the pipeline."""
    default: DefaultRun | None = None


def try_passes(work: TryPasses, needs: Needs, context: Context) -> RecordResult:
    plan, part = context.artifacts.record(work.plan, Plan), ColumnPart()
    first = next((context.record(result, ColumnPart) for result in needs.values()), None)
    if first and first.cells[0].outcome != "kept":
        # Beside a default that fails, no setting says anything.
        return context.result(part)
    if work.tool == "tvm":
        for name in work.settings or [""]:
            part.cells.append(_try_relax_pass(name, plan, part, context))
        return context.result(part)
    with local_compiler(plan.compiler, context.artifacts) as compiler:
        default, runtime = first and first.default, context.runtime(plan.request.runtime)
        if default:
            calyx = Calyx(compiler, default.catalog, runtime, context.artifacts)
        else:
            calyx = open_calyx(compiler, runtime, context.artifacts)
        column = _CalyxColumn(work.label, plan.with_compiler(compiler), calyx, part, context)
        if default:
            settings = (s for s in all_settings(default.catalog) if str(s) in work.settings)
            for setting in settings:
                part.cells.append(
                    structs.replace(column.run(setting, default), default_cycles=default.cycles)
                )
        else:
            part.cells.append(column.run_default())
    return context.result(part)


def calyx_cell(
    label: str, setting: PassSetting | None, status: CellStatus, **rest: Any
) -> PassCell:
    name, text = setting.name if setting else "", str(setting or DEFAULT)
    return PassCell(tool="calyx", name=name, setting=text, program=label, outcome=status, **rest)


def relax_cell(label: str, name: str, status: CellStatus, **rest: Any) -> PassCell:
    text = name or DEFAULT
    return PassCell(tool="tvm", name=name, setting=text, program=label, outcome=status, **rest)


class _CalyxColumn:
    """Runs a plan under settings of Calyx's passes, and notes what else it sees in `part`."""

    def __init__(
        self, label: str, plan: Plan, calyx: Calyx, part: ColumnPart, context: Context
    ) -> None:
        self._label, self._plan, self._calyx = label, plan, calyx
        self._part, self._context = part, context

    def run_default(self) -> PassCell:
        run = run_plan(self._plan.with_flags(""), self._context)
        if run.result.verdict not in EXACT:
            return self._failure(None, run)
        traces, cycles = list(map(trace, self._steppers())), run.result.cycles
        prints = list(map(fingerprint, self._steppers()))
        self._part.default = DefaultRun(self._calyx.catalog, cycles, traces, prints)
        self._part.features = {name for steps in traces for step in steps for name in step.before}
        self._part.breaches += self._breaches(step for steps in traces for step in steps)
        return calyx_cell(self._label, None, "kept", cycles=cycles, default_cycles=cycles)

    def run(self, setting: PassSetting, default: DefaultRun) -> PassCell:
        no_effect = calyx_cell(self._label, setting, "no-effect")
        if setting.kind == "off" and setting.name not in default.changing:
            return no_effect
        try:
            flags = _flags(setting, default)
        except UnsupportedError as error:
            return calyx_cell(self._label, setting, "unsupported", message=str(error))
        prints: list[Fingerprint] = []
        # If Calyx refuses, the run below says why.
        with suppress(BuildError):
            prints = list(map(fingerprint, self._steppers(flags)))
            if setting.kind == "added":
                steps = [step for stepper in self._steppers(flags) for step in trace(stepper)]
                steps = [step for step in steps if step.name == setting.name]
                self._part.breaches += self._breaches(steps)
                if not any(step.changed for step in steps):
                    return no_effect
        if prints == default.fingerprints:
            return no_effect
        run = run_plan(self._plan.with_flags(flags), self._context)
        if run.result.verdict not in EXACT:
            return self._failure(setting, run)
        status: CellStatus = "cycles-changed"
        if run.result.cycles == default.cycles:
            alike = [p.rough for p in prints] == [p.rough for p in default.fingerprints]
            status = "no-effect" if alike else "kept"
        return calyx_cell(self._label, setting, status, cycles=run.result.cycles)

    def _steppers(self, flags: str = "") -> list[Stepper]:
        return [Stepper(self._calyx, program, flags) for program in self._plan.programs.values()]

    def _breaches(self, steps: Iterable[PassStep]) -> Iterator[Breach]:
        for step in steps:
            if declaration := CALYX_PASSES.get(step.name):
                for message in declaration.breaches(step.before, step.after):
                    yield Breach(name=step.name, program=self._label, message=message)

    def _failure(self, setting: PassSetting | None, run: JudgedRun) -> PassCell:
        return calyx_cell(
            self._label,
            setting,
            "failed",
            verdict=run.result.verdict,
            message=run.result.message,
            command=run.result.command,
            known=explain_run(run, [str(setting)] if setting else [], self._context),
        )


def _flags(setting: PassSetting, default: DefaultRun) -> str:
    """The flags for a setting. Raises UnsupportedError if the declarations rule it out."""
    if setting.kind == "added":
        return _with_added(setting.name, default)
    if setting.kind == "off":
        for steps in default.traces:
            _require_support(steps, setting.name)
    return setting.flags


def _with_added(name: str, run: DefaultRun) -> str:
    """Flags that run a pass at the first place after validation at which it takes every program."""
    declaration, default = CALYX_PASSES.get(name, PassDeclaration()), run.catalog.default
    first = len(run.catalog.aliases.get("validate", ()))
    if declaration.after in default:
        first = default.index(declaration.after) + 1
    traces = [[step for step in steps if step.name in default] for steps in run.traces]
    objection = None
    for at in range(max(first, 1), len(default) + 1):
        objections = (declaration.objection(steps[at - 1].after) for steps in traces)
        if (objection := next(filter(None, objections), None)) is None:
            return pipeline_flags(run.catalog, [*default[:at], name, *default[at:]])
    raise UnsupportedError(f"{name} {objection}")


def _require_support(steps: Sequence[PassStep], missing: str) -> None:
    """Raises UnsupportedError if what a missing pass removes reaches something that rejects it."""
    left: set[str] = set()
    for step in steps:
        declaration = CALYX_PASSES.get(step.name, PassDeclaration())
        if step.name == missing:
            left |= step.before.intersection(declaration.removes)
        elif refused := sorted(left.intersection(declaration.rejects)):
            raise UnsupportedError(f"{step.name} does not take {', '.join(refused)}")
        else:
            left -= set(declaration.removes)
    if objection := VERILOG_BACKEND.objection(left):
        raise UnsupportedError(f"the Verilog backend {objection}")


def _try_relax_pass(name: str, plan: Plan, part: ColumnPart, context: Context) -> PassCell:
    """Runs a model in TVM with one Relax pass added or, with no name, none."""
    assert plan.reference
    applied, label = context.tvm.apply(plan.reference, name), plan.model
    if isinstance(applied, Failure):
        if applied.verdict is Verdict.UNSUPPORTED:
            return relax_cell(label, name, "unsupported", message=applied.message)
        message: str | None = applied.message
    elif not applied.changed:
        return relax_cell(label, name, "no-effect")
    else:
        if declaration := RELAX_PASSES.get(name):
            messages = declaration.breaches(applied.before, applied.after)
            part.breaches += [Breach(name=name, program=label, message=m) for m in messages]
        part.features |= applied.before
        message = applied.difference
    if not message:
        return relax_cell(label, name, "kept")
    verdict, choice = Verdict.REFERENCE_ERROR, ["--pass", name] if name else ["--tool", "tvm"]
    command = shlex.join(["farm", "passes", plan.request.model, *choice])
    known = explain_message(version("apache-tvm"), name, verdict, message)
    return relax_cell(
        label, name, "failed", verdict=verdict, message=message, command=command, known=known
    )
