"""The steps that may follow a job's cells. Each queues its work, at the job's priority."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from farm.diagnose import DIAGNOSABLE, Diagnosis, diagnosis_task
from farm.errors import FarmError
from farm.execute import Executor, measure_areas
from farm.explore import LANES, run_exploration, run_matrix, run_programs
from farm.jobs.job import Job
from farm.jobs.regressions import bisect_regressions, find_regressions
from farm.plan import Request
from farm.scheduler import JobCell, Session, failed_run, load_plan, queue_executor
from farm.store import Run, RunKind, StepResult, attach, compare_figures, failure_groups, save_area
from farm.toolchain import resolve_compiler
from farm.verdict import BLAME, EXACT, REDUCTION, Failure, Verdict, worst

# A diagnosis ends by its deadline, and this is the time in which its result must come.
_SETTLING_SECONDS = 30


@dataclass(frozen=True)
class StepInput:
    """A job run whose cells are over."""

    session: Session
    job: Job
    job_run: str
    runs: list[Run]
    daily_seed: int
    compiler: Callable[[str | None], str | None]
    """Turns a step's `calyx` into the option's value, by building it if it names a branch."""
    front_end: Callable[[str | None], str | None]
    """The same for its `front_end`."""

    @property
    def place(self) -> JobCell:
        """Where the runs that a step makes belong: to the job run, and to none of its cells."""
        return JobCell(self.job.name, self.job_run, None)


def take_step(name: str, given: StepInput) -> StepResult:
    """Takes the step of one of the names in `Job.steps`."""
    title, step = STEPS[name]
    with queue_executor(given.session, title, given.job.priority, given.place) as executor:
        return step(given, executor)


def _diagnose(given: StepInput, executor: Executor) -> StepResult:
    """Blames, reduces and bisects failures. It passes, since their verdicts say what failed."""
    session, wanted, start = given.session, given.job.diagnose, time.monotonic()
    assert wanted is not None
    with session.database.read() as connection:
        new = {run for group in failure_groups(connection, given.runs) for run in group.new_runs}
        found = [find_regressions(connection, run) for run in given.runs if wanted.bisect]
    regressions = list(filter(None, found))
    said, details = list[str](), list[str]()
    if wanted.blame and new:
        failed = [run for run in given.runs if run.id in new and run.verdict in DIAGNOSABLE]
        # Bisection gets what this leaves.
        seconds = wanted.time_limit / (1 if all(each[0].earlier for each in regressions) else 2)
        lines = diagnose_runs(session, executor, failed, seconds, reduce=wanted.reduce)
        said.append(f"{len(failed) - len(lines)} of {len(new)} new failures diagnosed")
        details += (f"{run.cell}: {lines[run.id]}" for run in failed if run.id in lines)
    if regressions:
        seconds = wanted.time_limit - (time.monotonic() - start)
        details += bisect_regressions(regressions, session.database, executor.context, seconds)
        said.append(f"{len(regressions)} cell(s) regressed since their last good commit")
    return StepResult(
        name="diagnose",
        verdict=Verdict.PASS,
        message="; ".join(said) or ("nothing to bisect" if new else "no new failures"),
        details=tuple(details),
    )


def diagnose_runs(
    session: Session, executor: Executor, runs: list[Run], seconds: float, *, reduce: bool = True
) -> dict[str, str]:
    """Attaches what it finds to the runs, and returns why each of the others has no diagnosis.

    One run of each signature goes first, and those share the time. The others get what is left.
    """
    seen, turns = Counter[str | None](), {}
    for run in runs:
        seen[run.signature] += 1
        turns[run.id] = seen[run.signature]
    share = seconds * min(executor.slots / max(len(seen), 1), 1)
    options = {"reduce": reduce, "seconds": share, "deadline": time.time() + seconds}
    tasks, undiagnosed = [], dict.fromkeys(turns, "the time ran out before a cause was found")
    for run_id in sorted(turns, key=turns.__getitem__):
        try:
            failed = failed_run(session.database, session.workspace.artifacts, run_id)
            tasks.append(diagnosis_task(run_id, failed, executor, **options))
        except FarmError as error:
            undiagnosed[run_id] = str(error)
    for task, result in executor.run(tasks, seconds + _SETTLING_SECONDS):
        if isinstance(result, Failure):
            undiagnosed[task.id] = result.message
            continue
        found = executor.context.record(result, Diagnosis)
        with session.database.write() as connection:
            for kind, record in ((BLAME, found.blame), (REDUCTION, found.reduction)):
                if record:
                    attach(connection, task.id, kind, record)
        if found.blame and found.blame.cause != "unknown":
            del undiagnosed[task.id]
        elif found.blame:
            undiagnosed[task.id] = found.blame.summary
    return undiagnosed


def _area(given: StepInput, executor: Executor) -> StepResult:
    session, limit = given.session, given.job.cell_time_limit
    exact = [run for run in given.runs if run.verdict in EXACT]
    plans = [(load_plan(session.workspace.artifacts, r), session.result(r.id)) for r in exact]
    seconds = limit and limit * len(exact)
    reports = measure_areas(plans, executor, seconds=seconds, timing=given.job.timing)
    lines, faults = [], []
    for run, report in zip(exact, reports, strict=True):
        if isinstance(report, Failure):
            faults.append(report.verdict)
            lines.append(f"{run.cell}: {report.message}")
            continue
        with session.database.write() as connection:
            save_area(connection, report)
            worse = [figure for figure in compare_figures(connection, report) if figure.worse]
        size, clock = report.total, f", {report.fmax_mhz:g} MHz" if report.fmax_mhz else ""
        lines.append(
            f"{run.cell}: {size.luts:,} LUTs, {size.flip_flops:,} flip-flops, "
            f"{size.dsps:,} DSPs, {size.block_rams:g} block RAMs{clock}"
        )
        lines += (f"{run.cell}: worse than accepted: {figure.summary}" for figure in worse)
    return StepResult(
        name="area",
        verdict=worst([Verdict.PASS, *faults]),
        message=f"{len(exact) - len(faults)} of {len(exact)} exact cells synthesized",
        details=tuple(lines),
    )


def _passes(given: StepInput, executor: Executor) -> StepResult:
    wanted = given.job.passes
    assert wanted is not None
    base = Request(model="", lanes=LANES, whole=True, calyx=given.compiler(wanted.calyx))
    found = run_matrix(executor, wanted.models, wanted.time_limit, base=base)
    lines = [
        f"{_novelty(cell.known)}: {cell.program}, {cell.setting}: {cell.message}: {cell.command}"
        for cell in found.cells
        if cell.verdict
    ]
    lines += [f"{breach.name} on {breach.program}: {breach.message}" for breach in found.breaches]
    return StepResult(
        name="passes", verdict=found.verdict, message=found.summary, details=tuple(lines)
    )


def _explore(given: StepInput, executor: Executor) -> StepResult:
    wanted, session = given.job.explore, given.session
    assert wanted is not None
    seed = given.daily_seed if wanted.seed is None else wanted.seed
    front_end = given.front_end(wanted.front_end)
    base = Request(model="random", calyx=given.compiler(wanted.calyx), front_end=front_end)
    seconds, hunts = wanted.time_limit / (wanted.programs + wanted.networks), {}
    if wanted.programs:
        compiler = resolve_compiler(base.calyx)
        hunts["programs"] = run_programs(
            executor, seed, seconds, compiler=compiler, cases=wanted.cases
        )
    if wanted.networks:
        hunts["networks"] = run_exploration(executor, seed, seconds, base=base, cases=wanted.cases)
    findings = [finding for found in hunts.values() for finding in found.findings]
    # As a run of its own, a finding joins the failure groups, and can be shown and blamed.
    submit = partial(
        session.submit, priority=given.job.priority, job=given.place, kind=RunKind.FINDING
    )
    new = [f.request for f in findings if f.request and not f.known]
    session.wait_all(list(map(submit, new)))
    lines = (f"{_novelty(f.known)}: {f.signature}: {f.command}" for f in findings)
    summaries = (f"{kind}: " * wanted.programs + found.summary for kind, found in hunts.items())
    return StepResult(
        name="explore",
        verdict=worst(found.verdict for found in hunts.values()),
        message="; ".join(summaries),
        details=(*lines, *(fault for found in hunts.values() for fault in found.faults)),
    )


def _novelty(known: str | None) -> str:
    return f"known upstream ({known})" if known else "new"


STEPS: dict[str, tuple[str, Callable[[StepInput, Executor], StepResult]]] = {
    "diagnose": ("diagnosis", _diagnose),
    "area": ("synthesis", _area),
    "passes": ("pass matrix", _passes),
    "explore": ("exploration", _explore),
}
"""For each step, the title of its runs and its function."""
