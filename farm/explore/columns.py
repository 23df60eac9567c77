"""Runs one plan under each setting of Calyx's passes."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from typing import Any

from msgspec import structs

from farm.artifacts import Workspace
from farm.calyx import Calyx, Fingerprint, PassStep, Stepper, fingerprint, trace
from farm.declarations import ACCEPTED_BY, CALYX_PASSES, RELAX_PASSES, PassDeclaration
from farm.errors import BuildError, UnsupportedError
from farm.execute import LocalRun
from farm.explore.known_faults import explain_message, explain_run
from farm.explore.records import DEFAULT, Breach, CellStatus, PassCell
from farm.explore.settings import PassSetting, pipeline_flags
from farm.plan import Plan
from farm.reference import TvmProcess
from farm.verdict import EXACT, Failure, Verdict


class CalyxColumn:
    """Call `run_default` first. After that, threads may share it."""

    def __init__(
        self, label: str, plan: Plan, calyx: Calyx, oracle: TvmProcess, workspace: Workspace
    ) -> None:
        self.label = label
        self._calyx, self._oracle, self._workspace = calyx, oracle, workspace
        # A snapshot's cycle count holds under one setting only, and here a change is no failure.
        tiles = {name: structs.replace(t, expected_cycles=None) for name, t in plan.tiles.items()}
        self._plan = structs.replace(plan, tiles=tiles)
        self._traces: list[list[PassStep]] = []
        self._added: list[PassStep] = []
        self._cycles: int | None = None

    @property
    def features(self) -> set[str]:
        """What the programs have as they are written, or at any point of the pipeline."""
        return {name for steps in self._traces for step in steps for name in step.before}

    @property
    def changing(self) -> set[str]:
        return {step.name for steps in self._traces for step in steps if step.changed}

    def breaches(self) -> Iterator[Breach]:
        for step in (*(step for steps in self._traces for step in steps), *self._added):
            if declaration := CALYX_PASSES.get(step.name):
                for message in declaration.breaches(step.before, step.after):
                    yield Breach(name=step.name, program=self.label, message=message)

    def cell(self, setting: PassSetting | None, outcome: CellStatus, **fields: Any) -> PassCell:
        return PassCell(
            tool="calyx",
            name=setting.name if setting else "",
            setting=str(setting or DEFAULT),
            program=self.label,
            outcome=outcome,
            default_cycles=self._cycles,
            **fields,
        )

    def run_default(self) -> PassCell:
        checked = self._check("")
        if (result := checked.result).verdict not in EXACT:
            return self._failure(None, checked)
        self._traces = list(map(trace, self._steppers()))
        self._cycles = result.cycles
        return self.cell(None, "kept", cycles=result.cycles)

    def run(self, setting: PassSetting) -> PassCell:
        if setting.kind == "off" and setting.name not in self.changing:
            return self.cell(setting, "no-effect")
        try:
            flags = self._flags(setting)
        except UnsupportedError as error:
            return self.cell(setting, "unsupported", message=str(error))
        prints: list[Fingerprint] = []
        # If Calyx refuses, the run below says why.
        with suppress(BuildError):
            prints = list(map(fingerprint, self._steppers(flags)))
            if setting.kind == "added":
                steps = [step for stepper in self._steppers(flags) for step in trace(stepper)]
                steps = [step for step in steps if step.name == setting.name]
                self._added += steps
                if not any(step.changed for step in steps):
                    return self.cell(setting, "no-effect")
        if prints == self._default_prints:
            return self.cell(setting, "no-effect")
        checked = self._check(flags)
        if (result := checked.result).verdict not in EXACT:
            return self._failure(setting, checked)
        if result.cycles != self._cycles:
            return self.cell(setting, "cycles-changed", cycles=result.cycles)
        alike = [p.rough for p in prints] == [p.rough for p in self._default_prints]
        return self.cell(setting, "no-effect" if alike else "kept", cycles=result.cycles)

    @cached_property
    def _default_prints(self) -> list[Fingerprint]:
        return list(map(fingerprint, self._steppers()))

    def _steppers(self, flags: str = "") -> list[Stepper]:
        return [Stepper(self._calyx, program, flags) for program in self._plan.programs.values()]

    def _flags(self, setting: PassSetting) -> str:
        """Raises UnsupportedError if the declarations rule the setting out."""
        if setting.kind == "added":
            return self._with_added(setting.name)
        if setting.kind == "off":
            target = self._plan.request.target.partition(":")[0]
            for steps in self._traces:
                _require_support(steps, setting.name, target)
        return setting.flags

    def _with_added(self, name: str) -> str:
        """The pass goes to the first place after validation at which it takes every program."""
        catalog, declaration = self._calyx.catalog, CALYX_PASSES.get(name, PassDeclaration())
        default = catalog.default
        first = len(catalog.aliases.get("validate", ()))
        if declaration.after in default:
            first = default.index(declaration.after) + 1
        traces = [[s for s in steps if s.name in default] for steps in self._traces]
        objection = None
        for at in range(max(first, 1), len(default) + 1):
            objections = (declaration.objection(steps[at - 1].after) for steps in traces)
            if (objection := next(filter(None, objections), None)) is None:
                return pipeline_flags(catalog, [*default[:at], name, *default[at:]])
        raise UnsupportedError(f"{name} {objection}")

    def _check(self, flags: str) -> LocalRun:
        request = structs.replace(self._plan.request, calyx_flags=flags)
        plan = structs.replace(self._plan, request=request)
        return self._oracle.check(plan, self._workspace)

    def _failure(self, setting: PassSetting | None, failed: LocalRun) -> PassCell:
        result = failed.result
        return self.cell(
            setting,
            "failed",
            verdict=result.verdict,
            message=result.message,
            command=result.command,
            known=explain_run(failed, [str(setting)] if setting else [], self._oracle),
        )


def _require_support(steps: list[PassStep], missing: str, target: str) -> None:
    """What the missing pass would have removed must not reach something that rejects it."""
    left: set[str] = set()
    for step in steps:
        declaration = CALYX_PASSES.get(step.name, PassDeclaration())
        if step.name == missing:
            left |= step.before.intersection(declaration.removes)
        elif refused := sorted(left.intersection(declaration.rejects)):
            raise UnsupportedError(f"{step.name} does not take {', '.join(refused)}")
        else:
            left -= set(declaration.removes)
    if objection := ACCEPTED_BY[target].objection(left):
        raise UnsupportedError(f"{target} {objection}")


class RelaxColumn:
    def __init__(self, plan: Plan, oracle: TvmProcess) -> None:
        self.label = plan.model
        self.features: set[str] = set()
        self.breaches: list[Breach] = []
        self._plan, self._oracle = plan, oracle

    def cell(self, name: str, outcome: CellStatus, **fields: Any) -> PassCell:
        return PassCell(
            tool="tvm",
            name=name,
            setting=name or DEFAULT,
            program=self.label,
            outcome=outcome,
            **fields,
        )

    def run(self, name: str = "") -> PassCell:
        """With no name, the default pipeline."""
        assert self._plan.reference
        applied = self._oracle.apply(self._plan.reference, name)
        if isinstance(applied, Failure):
            if applied.verdict is Verdict.UNSUPPORTED:
                return self.cell(name, "unsupported", message=applied.message)
            return self._failure(name, applied.message)
        if not applied.changed:
            return self.cell(name, "no-effect")
        if declaration := RELAX_PASSES.get(name):
            messages = declaration.breaches(applied.before, applied.after)
            self.breaches += [Breach(name=name, program=self.label, message=m) for m in messages]
        self.features |= applied.before
        return (
            self._failure(name, applied.difference)
            if applied.difference
            else self.cell(name, "kept")
        )

    def _failure(self, name: str, message: str) -> PassCell:
        verdict, request = Verdict.REFERENCE_ERROR, self._plan.request
        words = [
            "farm",
            "passes",
            request.model,
            *(["--pass", name] if name else ["--tool", "tvm"]),
        ]
        known = explain_message(version("apache-tvm"), name, verdict, message)
        command = shlex.join(words)
        return self.cell(
            name, "failed", verdict=verdict, message=message, command=command, known=known
        )
