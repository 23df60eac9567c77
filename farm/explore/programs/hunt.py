"""An exploration of generated programs: batches in rounds, and a reduced test for each cause."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from itertools import count, takewhile
from pathlib import Path

from msgspec import structs

from farm.calyx import discover_passes
from farm.execute import Executor
from farm.explore.language.features import PROGRAM_FEATURES
from farm.explore.programs.batches import BatchReport, FailedProgram
from farm.explore.programs.faults import PROGRAM_FAULTS
from farm.explore.programs.findings import Archive, signature_of
from farm.explore.programs.reduction import ReducedProgram
from farm.explore.records import Exploration, Finding
from farm.explore.settings import default_settings
from farm.plan import ReduceProgram, RunPrograms, Task
from farm.toolchain import Compiler
from farm.verdict import Failure, Verdict, worst

logger = logging.getLogger(__name__)

_BATCH = 32
_BATCHES_PER_SLOT = 1, 4
"""In the first round, which shows a badly broken compiler at once, and in each later one."""
_REDUCTION_SECONDS = 120
_MOST_COMPARED = 40
_PROGRESS_SECONDS = 60
_UNUSABLE = ("-d compile-repeat",)
"""`no-opt` does without this pass, but no program with a `repeat` can."""
_UNSOUND = ("-x tdcc:early-transitions",)
"""Most static control goes wrong under it, so only a base can tell a new fault from the known."""
_IDLE = ("well-formed", "papercut", "wrap-main")
"""Passes that only check, and one whose work the farm does itself when it reads a program."""


def run_programs(
    executor: Executor,
    seed: int,
    seconds: float | None,
    *,
    compiler: Compiler,
    base: Compiler | None = None,
    runtime: str = "auto",
    cases: int | None = None,
    first: int = 0,
    folder: Path | None = None,
    grace: float = _REDUCTION_SECONDS,
    until_interrupted: bool = False,
    reduce: bool = True,
) -> Exploration:
    """Runs programs from number `first` on, and writes findings in `folder`.

    Failures that are found in time may take `grace` seconds more. With a `base`, only what it gets
    right is a finding, and the hunt ends at the first. With `until_interrupted`, so does Ctrl-C.
    """
    context = executor.context
    root = (folder or context.workspace.home / "explore" / f"programs-{seed}").absolute()
    archive = Archive(root, compiler, runtime, context)
    deadline = None if seconds is None else time.time() + seconds
    hunt = _Hunt(executor, archive, seed, base, deadline, grace, reduce)
    with suppress(KeyboardInterrupt) if until_interrupted else nullcontext():
        hunt.run(first, math.inf if cases is None else first + cases)
    return hunt.result()


class _Hunt:
    def __init__(
        self,
        executor: Executor,
        archive: Archive,
        seed: int,
        base: Compiler | None,
        deadline: float | None,
        grace: float,
        reduces: bool,
    ) -> None:
        self._reduces = reduces
        self._executor, self._context, self._archive = executor, executor.context, archive
        self._end, self._last = deadline or math.inf, deadline and deadline + grace
        compiler, runtime = archive.compiler, self._context.runtime(archive.runtime)
        self._catalog = discover_passes(compiler, runtime)
        catalogs = [self._catalog, *([discover_passes(base, runtime)] if base else [])]
        offered = [[setting.flags for setting in default_settings(c)] for c in catalogs]
        left_out = _UNUSABLE if base else _UNUSABLE + _UNSOUND
        self._batch = RunPrograms(
            compiler=executor.carry(compiler),
            base=base and executor.carry(base),
            runtime=archive.runtime,
            settings=tuple(s for s in offered[0] if s in offered[-1] and s not in left_out),
            seed=seed,
            numbers=(0, 0),
            deadline=deadline,
        )
        self._known = {f.name: f for f in PROGRAM_FAULTS if not base and f.is_known_in(compiler)}
        self._started = self._reported = time.monotonic()
        self._total, self._faults = BatchReport(), list[Failure]()
        self._pending: list[FailedProgram] = []
        self._findings: dict[str, Finding] = {}
        self._shared: dict[str, Finding] = {}
        self._resembling: dict[str, str] = {}
        """For each recorded fault that this compiler has, known or not, the key of its finding."""

    def run(self, first: int, end: float) -> None:
        starts = takewhile(lambda start: start < end, count(first, _BATCH))
        for turn in count():
            size = _BATCHES_PER_SLOT[bool(turn)] * self._executor.slots
            tasks = [
                self._task(start, end, at) for at, start in zip(range(size), starts, strict=False)
            ]
            if not tasks or time.time() > self._end or not self._run_round(tasks):
                return
            while self._pending and time.time() < (self._last or math.inf):
                self._reduce()
                if self._batch.base and self._findings:
                    return

    def result(self) -> Exploration:
        for failure in self._pending:
            self._file_reduced(failure, ReducedProgram(case=failure.case, message=failure.message))
        self._pending = []
        return self._summary()

    def _summary(self) -> Exploration:
        findings, total = tuple(self._findings.values()), self._total
        verdicts = [finding.verdict for finding in findings if not finding.known]
        verdicts += [fault.verdict for fault in self._faults]
        return Exploration(
            seed=self._batch.seed,
            verdict=worst(verdicts + [Verdict.PASS] * bool(total.passed or total.unchanged)),
            cases=total.cases,
            passed=total.passed,
            builds=total.cases - total.unchanged,
            compared=total.compared,
            seconds=time.monotonic() - self._started,
            findings=findings,
            uncovered_ops=(),
            uncovered_features=tuple(f for f in PROGRAM_FEATURES if f not in total.features),
            faults=tuple(fault.message for fault in self._faults),
            uncovered_passes=self._unreached(),
            shared=tuple(self._shared.values()),
            unchanged=total.unchanged,
            cycles=tuple(sorted(total.cycles, key=lambda each: each.case)),
        )

    def _unreached(self) -> tuple[str, ...]:
        spared = {*self._total.passes, *_IDLE}
        return tuple(name for name in dict.fromkeys(self._catalog.default) if name not in spared)

    def _task(self, start: int, end: float, place: int) -> Task:
        stop = int(min(start + _BATCH, end))
        traced = not place and self._unreached()
        catalog = self._context.artifacts.put_record(self._catalog) if traced else None
        work = structs.replace(self._batch, numbers=(start, stop), catalog=catalog)
        label = f"programs {start} to {stop - 1}"
        return Task(id=f"programs-{start}", work=work, label=label, seconds=5, memory_bytes=1 << 29)

    def _run_round(self, tasks: list[Task]) -> bool:
        """Returns whether any of the tasks ran."""
        faults, failures = len(self._faults), list[FailedProgram]()
        try:
            for task, result in self._executor.run(tasks, self._seconds_left()):
                if isinstance(result, Failure):
                    self._faults.append(Failure(result.verdict, f"{task.label}: {result.message}"))
                    continue
                report = self._context.record(result, BatchReport)
                self._total.add(report)
                failures += report.failures
        finally:
            # Even at Ctrl-C, and in the order of their numbers, whichever worker was first.
            for failure in sorted(failures, key=lambda failure: failure.number):
                self._sort(failure)
        if time.monotonic() > self._reported + _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            logger.info("%s", self._summary().summary)
        return len(self._faults) - faults < len(tasks)

    def _seconds_left(self) -> float | None:
        """With a moment for stopped tasks to hand in what they have."""
        return self._last and max(self._last - time.time(), 0) + 5

    def _sort(self, failure: FailedProgram) -> None:
        if failure.shared:
            self._share(failure)
        elif fault := self._known.get(failure.fault):
            _file(self._findings, fault.name, failure, lambda: self._archive.known(failure, fault))
        elif key := self._resembling.get(failure.fault):
            _file(self._findings, key, failure, lambda: self._findings[key])
        else:
            self._pending.append(failure)

    def _share(self, failure: FailedProgram) -> None:
        finding = Finding(
            signature=failure.symptom,
            verdict=failure.verdict,
            message=failure.message,
            cases=(failure.number,),
            folder="",
            command="",
        )
        _file(self._shared, failure.symptom, failure, lambda: finding)

    def _reduce(self) -> None:
        """Reduces the smallest failure of each kind, and last those like a recorded fault."""
        self._pending.sort(key=lambda f: (bool(f.fault), len(f.case.source)))
        kinds: dict[str, FailedProgram] = {}
        for failure in self._pending:
            kinds.setdefault(failure.fault or failure.symptom, failure)
        chosen = {f"program-{f.number}": f for f in list(kinds.values())[: self._executor.slots]}
        others = [f for f in self._pending if f not in chosen.values() and not f.fault]
        tasks = [self._reduction(name, [f, *others[:_MOST_COMPARED]]) for name, f in chosen.items()]
        for task, result in self._executor.run(tasks, self._seconds_left()):
            failure = chosen[task.id]
            found = ReducedProgram(case=failure.case, message=failure.message)
            if isinstance(result, Failure):
                logger.warning("%s is left as it is: %s", task.id, result.message)
            else:
                found = self._context.record(result, ReducedProgram)
            self._pending.remove(failure)
            if found.shared:
                self._share(failure)
                continue
            self._file_reduced(failure, found)
            for other in list(self._pending):
                if other.number in found.alike or (other.fault and other.fault == failure.fault):
                    self._pending.remove(other)
                    self._file_reduced(other, found, signature_of(failure, found))

    def _reduction(self, name: str, failures: list[FailedProgram]) -> Task:
        work = ReduceProgram(
            compiler=self._batch.compiler,
            base=self._batch.base,
            runtime=self._batch.runtime,
            failures=self._context.artifacts.put_record(failures),
            seconds=_REDUCTION_SECONDS,
            deadline=self._last,
            reduce=self._reduces,
        )
        return Task(
            id=name, work=work, label=f"reduction of {name}", seconds=30, memory_bytes=1 << 30
        )

    def _file_reduced(self, failure: FailedProgram, found: ReducedProgram, key: str = "") -> None:
        key = key or signature_of(failure, found)
        if key not in self._findings:
            logger.info("case %d: %s", failure.number, key)
        _file(self._findings, key, failure, lambda: self._archive.reduced(failure, found))
        if failure.fault:
            self._resembling[failure.fault] = key


def _file(
    findings: dict[str, Finding], key: str, failure: FailedProgram, new: Callable[[], Finding]
) -> None:
    """Adds a failure to the finding of its kind, or starts that."""
    if earlier := findings.get(key):
        findings[key] = structs.replace(earlier, cases=(*earlier.cases, failure.number))
    else:
        findings[key] = new()
