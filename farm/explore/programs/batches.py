"""The task that runs a batch of generated programs, and sorts out the failures that are known."""

import time
from collections.abc import Sequence
from contextlib import suppress
from random import Random

from msgspec import Struct

from farm.calyx import PassCatalog
from farm.errors import CancelledError
from farm.execute import Context, Needs, Observation
from farm.explore.language.features import features_of
from farm.explore.language.generator import generate
from farm.explore.language.primitives import IllDefinedError
from farm.explore.programs.faults import PROGRAM_FAULTS, ProgramFault, avoiding
from farm.explore.programs.rig import ProgramCase, Rig, open_rig
from farm.explore.records import ProgramCycles
from farm.explore.settings import random_settings
from farm.plan import RecordResult, RunPrograms
from farm.toolchain import Compiler
from farm.verdict import Verdict

_WITH_SETTINGS = 0.3
_TRACED = 3
_AT_ONCE = 8
"""Between two looks at the clock, where no containers make a small lot dear."""


class FailedProgram(Struct, frozen=True, kw_only=True):
    """One failure, before it is reduced."""

    number: int
    case: ProgramCase
    verdict: Verdict
    message: str
    symptom: str
    """What failures that look alike share."""
    fault: str = ""
    """The recorded fault whose detour cures it, even if this compiler is not known for it."""
    shared: bool = False
    """Whether the base compiler fails too. Any change may alter how wrong hardware goes wrong."""


class BatchReport(Struct):
    """The result of a `RunPrograms` task, or the sum of several."""

    cases: int = 0
    passed: int = 0
    unchanged: int = 0
    compared: int = 0
    features: set[str] = set()
    """Of the programs that passed."""
    passes: set[str] = set()
    """Those that changed one of them."""
    cycles: list[ProgramCycles] = []
    failures: list[FailedProgram] = []

    def add(self, other: "BatchReport") -> None:
        self.cases += other.cases
        self.passed += other.passed
        self.unchanged += other.unchanged
        self.compared += other.compared
        self.features |= other.features
        self.passes |= other.passes
        self.cycles += other.cycles


def program_case(
    seed: int, number: int, settings: Sequence[str] = (), pinned: bool = True
) -> ProgramCase:
    """One program of a seed, with flags drawn from `settings`, for the pinned compiler or not."""
    random = Random(f"{seed}/{number}")
    while True:
        specimen = generate(random)
        draws = {fault.detour: random.random() for fault in PROGRAM_FAULTS}
        avoided = [f for f in PROGRAM_FAULTS if draws[f.detour] > f.exposure(pinned)]
        own = Random(random.getrandbits(64))
        flags = random_settings(own, settings) if own.random() < _WITH_SETTINGS else ()
        with suppress(IllDefinedError):
            case = avoiding(avoided, ProgramCase(specimen, flags))
            if case.answer:
                return case


def run_batch(work: RunPrograms, needs: Needs, context: Context) -> RecordResult:
    """Runs the batch until its deadline or a regression. If stopped, it keeps its results."""
    report = BatchReport()
    if _is_late(work):
        return context.result(report)
    pinned = any(each and each.is_release() for each in (work.compiler, work.base))
    with (
        suppress(CancelledError),
        open_rig(context, work.runtime, work.compiler, work.base) as (rig, compiler, base),
    ):
        numbers, cases = range(*work.numbers), dict[int, ProgramCase]()
        step = len(numbers) if rig.contained else _AT_ONCE
        for at in range(0, len(numbers), step):
            part = {
                n: program_case(work.seed, n, work.settings, pinned)
                for n in numbers[at : at + step]
            }
            found = _run(part, rig, compiler, base)
            report.add(found)
            report.failures += found.failures
            cases |= part
            if base and any(not (failure.shared or failure.fault) for failure in found.failures):
                return context.result(report)
            if _is_late(work):
                break
        if work.catalog:
            failed = {failure.number for failure in report.failures}
            sound = [case for number, case in cases.items() if number not in failed]
            catalog = context.artifacts.record(work.catalog, PassCatalog)
            report.passes = rig.changing_passes(_most_varied(sound), compiler, catalog)
    return context.result(report)


def _is_late(work: RunPrograms) -> bool:
    return work.deadline is not None and time.time() > work.deadline


def _run(
    cases: dict[int, ProgramCase], rig: Rig, compiler: Compiler, base: Compiler | None
) -> BatchReport:
    report, failed = BatchReport(cases=len(cases)), dict[int, Observation]()
    for (number, case), pair in zip(
        cases.items(), rig.compare([*cases.values()], compiler, base), strict=True
    ):
        if pair is None:
            report.unchanged += 1
            report.features |= features_of(case.specimen)
            continue
        seen, before = pair
        if seen.passed:
            report.passed += 1
            report.compared += sum(comparison.elements for _, comparison in seen.compared)
            report.features |= features_of(case.specimen)
            if before and before.passed:
                report.cycles.append(ProgramCycles(number, before.cycles, seen.cycles))
        elif before and not before.passed:
            report.failures.append(_failure(number, case, seen, shared=True))
        else:
            failed[number] = seen
    report.failures += explained({n: (cases[n], seen) for n, seen in failed.items()}, rig, compiler)
    return report


def explained(
    failed: dict[int, tuple[ProgramCase, Observation]], rig: Rig, compiler: Compiler
) -> list[FailedProgram]:
    """Takes one detour after another, until each program is exact or has no detour left.

    What still fails then is new, and is reported in that form, free of the known faults.
    """
    found = []
    while failed:
        detours = {number: _next_detour(*failure, compiler) for number, failure in failed.items()}
        found += [_failure(n, *failed[n]) for n, detour in detours.items() if not detour]
        taken = [(number, *detour) for number, detour in detours.items() if detour]
        outcomes = rig.observe([case for _, _, case in taken], compiler)
        still = {}
        for (number, fault, case), seen in zip(taken, outcomes, strict=True):
            if seen.passed:
                found.append(_failure(number, *failed[number], fault=fault.name))
            else:
                still[number] = case, seen
        failed = still
    return found


def _next_detour(
    case: ProgramCase, seen: Observation, compiler: Compiler
) -> tuple[ProgramFault, ProgramCase] | None:
    """On a compiler whose faults are recorded, only those are tried."""
    known = [fault for fault in PROGRAM_FAULTS if fault.is_known_in(compiler)]
    for fault in known or PROGRAM_FAULTS:
        with suppress(IllDefinedError):
            if fault.could_cause(seen) and (other := fault.avoided(case)) != case and other.answer:
                return fault, other
    return None


def _failure(
    number: int, case: ProgramCase, seen: Observation, fault: str = "", shared: bool = False
) -> FailedProgram:
    return FailedProgram(
        number=number,
        case=case,
        verdict=seen.symptom.verdict,
        message=seen.message,
        symptom=symptom_of(seen),
        fault=fault,
        shared=shared,
    )


def symptom_of(seen: Observation) -> str:
    """How a program fails, in words that stay the same as it shrinks."""
    verdict, detail = seen.symptom.verdict, seen.symptom.detail
    if verdict is Verdict.BUILD_ERROR:
        return f"{verdict} ({detail.removeprefix('Calyx refused the program: ')[:120]})"
    if verdict is Verdict.MISMATCH and not (
        seen.symptom.is_about_values or seen.symptom.is_about_cycles
    ):
        return f"{verdict} ({'unknown bits' if '(X)' in seen.message else 'a failed check'})"
    return f"{verdict} ({detail})" if detail else str(verdict)


def _most_varied(cases: list[ProgramCase]) -> list[ProgramCase]:
    """A few programs with many features between them, since tracing one costs several compiles."""
    left = {case: features_of(case.specimen) for case in cases}
    chosen, reached = list[ProgramCase](), set[str]()
    while left and len(chosen) < _TRACED:
        chosen.append(best := max(left, key=lambda case: len(left[case] - reached)))
        reached |= left.pop(best)
    return chosen
