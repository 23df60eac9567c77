"""The task that reduces a failing generated program, then blames it and confirms it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, cast

from msgspec import Struct, json, structs

from farm.diagnose import blame_case, open_case
from farm.errors import CancelledError
from farm.execute import Context, JudgedRun, Needs, run_plan
from farm.explore.language.features import features_of
from farm.explore.language.primitives import IllDefinedError
from farm.explore.language.simplification import simplifications, tidied
from farm.explore.language.tree import walk
from farm.explore.programs.batches import FailedProgram, symptom_of
from farm.explore.programs.faults import PROGRAM_FAULTS, avoiding
from farm.explore.programs.rig import ProgramCase, Rig, open_rig, write_case
from farm.plan import RecordResult, ReduceProgram, Request, make_plan
from farm.toolchain import Budget, Compiler, runaways_refused
from farm.verdict import EXACT, Blame, Verdict

_REDUCING_SHARE = 0.65
_COMPILE_SECONDS = 8
_RETRIES = 4
"""Calyx walks hash maps, so a fault may show in one compile and not in the next."""


class ReducedProgram(Struct, kw_only=True):
    """What a `ReduceProgram` task found in its time."""

    case: ProgramCase
    message: str
    complete: bool = False
    """Whether no single edit is left that keeps the failure."""
    shared: bool = False
    """Whether the base compiler, asked again, fails too."""
    blame: Blame | None = None
    second_opinion: str = ""
    """What Verilator makes of it."""
    alike: tuple[int, ...] = ()
    """The other failures that have all its features, and that its remedy cures."""


@dataclass
class _Reducer:
    rig: Rig
    compiler: Compiler
    base: Compiler | None
    failure: FailedProgram
    found: ReducedProgram

    def shrink(self) -> None:
        """Sweeps through the edits until a whole sweep finds nothing."""
        for setting in self.found.case.settings:
            case = self.found.case
            self._try([ProgramCase(case.specimen, tuple(s for s in case.settings if s != setting))])
        seen: set[ProgramCase] = set()
        while not self.found.complete:
            before, refused = self.found.case, set[object]()
            variants = self._variants(refused, seen)
            while chunk := list(islice(variants, 6 if self.rig.contained else 1)):
                if kept := self._try([case for _, case in chunk]):
                    refused -= {key for key, case in chunk if case in kept}
                    variants = self._variants(refused, seen)
            self.found.complete = self.found.case == before

    def _variants(
        self, refused: set[object], seen: set[ProgramCase]
    ) -> Iterator[tuple[object, ProgramCase]]:
        """Well-defined variants that are smaller. None falls into another, known fault."""
        current = self.found.case
        others = [fault for fault in PROGRAM_FAULTS if fault.name != self.failure.fault]
        # With a base, a known fault cannot pass for this one, since the base would fail too.
        # Nor can it where either is a crash, whose message tells them apart.
        crashed = self.failure.verdict is Verdict.BUILD_ERROR
        others = [f for f in others if not (self.base or crashed or f.crash)]
        others = [fault for fault in others if fault.avoided(current) == current]
        for key, make in simplifications(current.specimen):
            if key in refused:
                continue
            refused.add(key)
            with suppress(IllDefinedError):
                if (specimen := make()) is None or specimen == current.specimen:
                    continue
                case = ProgramCase(tidied(specimen), current.settings)
                if case in seen or not (case.answer and case.specimen.memories):
                    continue
                case = avoiding(others, case)
                if case.answer and _size(case) < _size(current):
                    seen.add(case)
                    yield key, case

    def _try(self, cases: list[ProgramCase]) -> list[ProgramCase]:
        """Goes on from the smallest of the cases that fail alike, and returns those."""
        pairs = zip(cases, self.rig.compare(cases, self.compiler, self.base), strict=True)
        kept = {
            case: pair[0].message
            for case, pair in pairs
            if pair and symptom_of(pair[0]) == self.failure.symptom
            if not pair[1] or pair[1].passed
        }
        if kept:
            self.found.case = min(kept, key=_size)
            self.found.message = kept[self.found.case]
        return list(kept)

    def base_fails(self) -> bool:
        if not self.base:
            return False
        outcomes = self.rig.observe([self.found.case] * _RETRIES, self.base)
        return not all(seen.passed for seen in outcomes)

    def alike(self, others: Sequence[FailedProgram]) -> tuple[int, ...]:
        blame, needed = self.found.blame, features_of(self.found.case.specimen)
        similar = [other for other in others if needed <= features_of(other.case.specimen)]
        if not (blame and blame.workaround and blame.cause == "pass"):
            return tuple(o.number for o in similar if o.symptom == self.failure.symptom)
        cure = tuple(f"-d {name}" for name in blame.passes)
        cured = [ProgramCase(o.case.specimen, (*o.case.settings, *cure)) for o in similar]
        outcomes = zip(similar, self.rig.observe(cured, self.compiler), strict=True)
        return tuple(other.number for other, seen in outcomes if seen.passed)


def _size(case: ProgramCase) -> tuple[int, int, int]:
    return len(case.source.split()), len(walk(case.specimen)), len(json.encode(case))


def reduce_program(work: ReduceProgram, needs: Needs, context: Context) -> RecordResult:
    """If it is stopped, it returns what it has found."""
    failure, *others = context.artifacts.record(work.failures, list[FailedProgram])
    found = ReducedProgram(case=failure.case, message=failure.message)
    seconds = min(work.seconds, work.deadline - time.time()) if work.deadline else work.seconds
    with (
        suppress(CancelledError),
        Budget(seconds) as budget,
        open_rig(context, work.runtime, work.compiler, work.base) as (rig, compiler, base),
        context.artifacts.scratch() as folder,
    ):
        reducer = _Reducer(rig, compiler, base, failure, found)
        found.shared = reducer.base_fails()
        if work.reduce and not found.shared:
            with Budget(_REDUCING_SHARE * seconds):
                reducer.shrink()
            found.shared = reducer.base_fails()
        if not found.shared:
            write_case(found.case, compiler, context, folder / "reduced")
            request = request_for(found.case, folder, work.runtime)

            def run(target: str) -> JudgedRun:
                wanted = structs.replace(request, target=target, cache=False)
                return run_plan(make_plan(wanted, context.workspace, compiler), context)

            with runaways_refused(_COMPILE_SECONDS):
                failed = _first_failure(lambda: run("icarus"))
            if failed:
                with open_case(failed, None, context) as case:
                    left = 0.6 * (seconds - budget.elapsed)
                    found.blame = blame_case(case, context, left, base).record
            found.alike = reducer.alike(others)
            if work.reduce and failure.verdict is not Verdict.BUILD_ERROR:
                second = run("verilator").result
                found.second_opinion = f"{second.verdict}: {second.message}".rstrip(": ")
    return context.result(found)


def _first_failure(run: Callable[[], JudgedRun]) -> JudgedRun | None:
    runs = (run() for _ in range(_RETRIES))
    return next((each for each in runs if each.result.verdict not in EXACT), None)


def request_for(case: ProgramCase, folder: Path, runtime: str, calyx: str | None = None) -> Request:
    """What runs the test in a finding's folder."""
    return Request(
        model=str(folder / "reduced.futil"),
        target="icarus",
        calyx=calyx,
        calyx_flags=case.flags,
        cycle_limit=case.cycle_limit,
        runtime=cast(Any, runtime),
    )
