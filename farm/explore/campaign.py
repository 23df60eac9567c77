"""An exploration: random cases until the time is over, and a small case of each failure."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import count, islice
from pathlib import Path

from msgspec import structs

from farm.calyx import discover_passes
from farm.diagnose import DEFAULT_SECONDS, Diagnosis, copy_artifacts, diagnosis_task
from farm.execute import Executor, JudgedRun
from farm.explore.networks import case_family
from farm.explore.records import Exploration, Finding
from farm.explore.settings import default_settings
from farm.explore.sketch import USABLE_OPS
from farm.explore.trials import FailedCase, FamilyReport
from farm.frontend import resolve_front_end, with_paths_from
from farm.graph import FEATURES
from farm.plan import Explore, Request, Task
from farm.toolchain import resolve_compiler
from farm.verdict import Failure, Verdict, worst

logger = logging.getLogger(__name__)

_PROGRESS_SECONDS = 60
# Slots idle at the end of each round, and findings are reduced only then.
_FAMILIES_PER_SLOT = 8
# A failure that is found in time is narrowed and reduced, even if that takes longer.
_GRACE_SECONDS = 5 * DEFAULT_SECONDS


def run_exploration(
    executor: Executor,
    seed: int,
    seconds: float | None,
    *,
    base: Request | None = None,
    cases: int | None = None,
    folder: Path | None = None,
    until_interrupted: bool = False,
) -> Exploration:
    """Explores with the compiler and the runtime of `base`, and writes findings in `folder`.

    With `until_interrupted`, Ctrl-C ends the hunt as the time limit would.
    """
    base, context = base or Request(model="random"), executor.context
    if base.front_end:
        resolve_front_end(base.front_end)
        base = structs.replace(base, front_end=with_paths_from(Path.cwd(), base.front_end))
    compiler = executor.carry(resolve_compiler(base.calyx))
    catalog = discover_passes(compiler, context.runtime(base.runtime))
    first = Explore(
        base=base,
        compiler=compiler,
        settings=tuple(setting.flags for setting in default_settings(catalog)),
        seed=seed,
        family=0,
        numbers=(0, 0),
        folder=str((folder or context.workspace.home / "explore" / f"seed-{seed}").absolute()),
        deadline=None if seconds is None else time.time() + seconds,
    )
    campaign = Campaign(executor, seed)
    with suppress(KeyboardInterrupt) if until_interrupted else nullcontext():
        campaign.run(_family_tasks(first, cases), first.deadline)
    return campaign.result()


def _family_tasks(first: Explore, cases: int | None) -> Iterator[Task]:
    end = 0
    for family in count():
        size = len(list(case_family(first.seed, family, first.base, first.settings)))
        start, end = end, end + size if cases is None else min(end + size, cases)
        if start == end:
            return
        yield Task(
            id=f"family-{family}",
            work=structs.replace(first, family=family, numbers=(start, end)),
            label=f"cases {start} to {end - 1}",
            seconds=10,
            memory_bytes=1 << 30,
        )


class Campaign:
    """Runs the tasks of an exploration in rounds, and gathers their reports."""

    def __init__(self, executor: Executor, seed: int) -> None:
        self._executor, self._context, self._seed = executor, executor.context, seed
        self._started = self._reported = time.monotonic()
        self._total = FamilyReport()
        self._faults: list[Failure] = []
        self._findings: dict[tuple[str, str | None], Finding] = {}
        """By signature and known fault, so that a new failure cannot hide among the known ones."""

    def run(self, tasks: Iterable[Task], deadline: float | None) -> None:
        tasks, end = iter(tasks), deadline or math.inf
        while time.time() < end:
            batch = list(islice(tasks, _FAMILIES_PER_SLOT * self._executor.slots))
            faults, failures = len(self._faults), list[FailedCase]()
            try:
                self._run_round(batch, deadline and end - time.time() + _GRACE_SECONDS, failures)
            finally:
                # Even at Ctrl-C, and in the order of their numbers, whichever worker was first.
                new = [c for c in sorted(failures, key=lambda c: c.finding.cases) if self._file(c)]
            self._reduce([case for case in new if case.run and not case.finding.known])
            if len(self._faults) - faults == len(batch):
                return

    def result(self) -> Exploration:
        findings, total = tuple(self._findings.values()), self._total
        verdicts = [finding.verdict for finding in findings if not finding.known]
        verdicts += [fault.verdict for fault in self._faults]
        return Exploration(
            seed=self._seed,
            verdict=worst(verdicts + [Verdict.PASS] * bool(total.passed)),
            cases=total.cases,
            passed=total.passed,
            declined=total.declined,
            builds=len(total.builds),
            compared=total.compared,
            seconds=time.monotonic() - self._started,
            findings=findings,
            uncovered_ops=tuple(op for op in USABLE_OPS if op not in total.covered),
            uncovered_features=tuple(name for name in FEATURES if name not in total.covered),
            faults=tuple(fault.message for fault in self._faults),
        )

    def _run_round(self, tasks: list[Task], seconds: float | None, found: list[FailedCase]) -> None:
        for task, result in self._executor.run(tasks, seconds):
            if isinstance(result, Failure):
                self._faults.append(Failure(result.verdict, f"{task.label}: {result.message}"))
                continue
            report = self._context.record(result, FamilyReport)
            self._total.add(report)
            found += report.failures
            if time.monotonic() > self._reported + _PROGRESS_SECONDS:
                self._reported = time.monotonic()
                logger.info("%s", self.result().summary)

    def _file(self, case: FailedCase) -> bool:
        """Adds a failure to the finding of its kind, and returns whether it is the first."""
        finding = case.finding
        if earlier := self._findings.get(kind := (finding.signature, finding.known)):
            self._findings[kind] = structs.replace(earlier, cases=earlier.cases + finding.cases)
            return False
        logger.info("case %d: %s", *finding.cases, finding.signature)
        copy_artifacts(case.files, self._context.artifacts, Path(finding.folder))
        self._findings[kind] = finding
        return True

    def _reduce(self, cases: list[FailedCase]) -> None:
        artifacts, options = self._context.artifacts, {"blame": False, "reduce": True}
        by_task = {f"case-{case.finding.cases[0]}": case for case in cases}
        tasks = [
            diagnosis_task(
                name,
                artifacts.record(case.run, JudgedRun),
                self._executor,
                seconds=DEFAULT_SECONDS,
                **options,
            )
            for name, case in by_task.items()
        ]
        for task, result in self._executor.run(tasks, _GRACE_SECONDS * len(tasks)):
            if isinstance(result, Failure):
                logger.warning("%s is left as it is: %s", task.id, result.message)
                continue
            found, first = self._context.record(result, Diagnosis), by_task[task.id].finding
            assert found.reduction
            assert found.request
            folder, kind = Path(first.folder), (first.signature, first.known)
            copy_artifacts(found.reduction.files, artifacts, folder)
            request = structs.replace(found.request, model=str(folder / found.request.model))
            self._findings[kind] = structs.replace(
                self._findings[kind],
                command=request.command(),
                request=request,
                reduced=True,
                passes=found.reduction.passes,
            )
