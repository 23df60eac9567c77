"""Faults of Calyx and TVM that are already in docs/upstream-faults.md, each with a test."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec import structs

from farm.calyx import Stepper, open_calyx, without_early_static_starts
from farm.errors import BuildError
from farm.execute import Context, JudgedRun, run_plan
from farm.plan import Build, Plan
from farm.verdict import EXACT, Verdict


@dataclass(frozen=True)
class KnownFault:
    """A fault of one release of a tool, and how to recognize it."""

    name: str
    version: str
    """Of the tool. In any other, the same failure counts as new."""
    setting: str
    """What must be set to provoke it. Nothing under the default settings is ever excused."""
    verdicts: tuple[Verdict, ...]
    message: str = ""
    """A pattern."""
    undo: Callable[[str], str] | None = None
    """For a fault with no telling message: takes it out of the IR that the setting's pass made."""


KNOWN_FAULTS = (
    KnownFault(
        "inline-ref-conflict",
        "0.7.1",
        "-x inline:always",
        (Verdict.MISMATCH,),
        r"Multiple assignment to port `\w+\.write_en",
    ),
    KnownFault(
        "early-transitions-static-twice",
        "0.7.1",
        "-x tdcc:early-transitions",
        (Verdict.MISMATCH, Verdict.HANG),
        undo=without_early_static_starts,
    ),
    KnownFault(
        "inline-repeated-invoke",
        "0.7.1",
        "-x inline:always",
        (Verdict.BUILD_ERROR,),
        "invoked with multiple parameters",
    ),
    KnownFault(
        "unsharing-static-group",
        "0.7.1",
        "-p register-unsharing",
        (Verdict.BUILD_ERROR,),
        r"register_unsharing\.rs:164",
    ),
    KnownFault(
        "fast-math-function-call",
        "0.27.0.post1",
        "FastMathTransform",
        (Verdict.REFERENCE_ERROR,),
        "'GlobalVar' object has no attribute 'name'",
    ),
    KnownFault(
        "parallel-matmul-constant",
        "0.27.0.post1",
        "CombineParallelMatmul",
        (Verdict.REFERENCE_ERROR,),
        "Cannot treat type `ir.GenericConst` as type `ir.Var`",
    ),
)


def explain_run(failed: JudgedRun, settings: Collection[str], context: Context) -> str | None:
    """The known fault that a run failed by. `settings` are those that it cannot do without."""
    result = failed.result
    # In a whole network, the telling message may be another layer's than the first that fails.
    message = "\n".join([result.message, *(layer.message for layer in result.layers)])
    # Only a real release has its version for a name.
    for fault in _candidates(failed.plan.compiler.name, settings, result.verdict, message):
        if fault.undo is None or _is_sole_cause(fault, fault.undo, failed, context):
            return fault.name
    return None


def explain_message(version: str, setting: str, verdict: Verdict, message: str) -> str | None:
    """The known fault that a message alone gives away."""
    faults = _candidates(version, [setting], verdict, message)
    return next((fault.name for fault in faults if fault.undo is None), None)


def _candidates(
    version: str, settings: Collection[str], verdict: Verdict, message: str
) -> list[KnownFault]:
    return [
        fault
        for fault in KNOWN_FAULTS
        if fault.version == version
        and fault.setting in settings
        and verdict in fault.verdicts
        and re.search(fault.message, message)
    ]


def _is_sole_cause(
    fault: KnownFault, undo: Callable[[str], str], failed: JudgedRun, context: Context
) -> bool:
    """Whether undoing the fault makes the run exact, while only printing and parsing does not."""
    name = fault.setting.split()[1].partition(":")[0]

    def verdict_with(edit: Callable[[str], str]) -> Verdict | None:
        plan = edited_after(name, edit, failed.plan, context)
        return run_plan(plan, context).result.verdict if plan else None

    return verdict_with(undo) in EXACT and verdict_with(str) is failed.result.verdict


def edited_after(
    name: str, edit: Callable[[str], str], plan: Plan, context: Context
) -> Plan | None:
    """The plan with `edit` made to each program after that pass. None if Calyx stops earlier."""
    artifacts = context.artifacts
    calyx = open_calyx(plan.compiler, context.runtime(plan.request.runtime), artifacts)

    def edited(build: Build) -> Build:
        stepper = Stepper(calyx, build.program, build.flags)
        count = stepper.pipeline.index(name) + 1
        source = artifacts.put_bytes(edit(stepper.source_after(count)).encode())
        program, flags = (
            structs.replace(build.program, source=source),
            stepper.flags_for(stepper.pipeline[count:]),
        )
        return structs.replace(build, program=program, flags=flags)

    try:
        return plan.with_builds(edited)
    except BuildError:
        return None
