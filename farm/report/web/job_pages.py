"""The front page, and the page of one job."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from farm.errors import InputError
from farm.report.schedules import Schedules
from farm.report.web.pages import counted, render
from farm.store import (
    Connection,
    Database,
    JobRun,
    Run,
    RunKind,
    dashboard,
    diagnosis_line,
    failure_groups,
    failures,
    job_runs,
    list_job_runs,
    list_runs,
    load_result,
    runs_of_job,
)
from farm.verdict import Verdict

_NIGHTS = 30
_LATEST_RUNS = 8
_LATE_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class CellGrid:
    """A job run's cells: models down, and the options that vary across."""

    job_run: JobRun
    shared: list[str]
    columns: list[tuple[str, ...]]
    rows: dict[str, dict[tuple[str, ...], Run]]
    drifts: dict[str, dashboard.Drift]


def front_page(database: Database, schedules: Schedules) -> str:
    """The HTML overview of jobs, failing checks, the queue and the boards."""
    with database.read() as connection:
        overview = dashboard.load_overview(connection, schedules.scheduled)
        matrices = {
            name: _matrix(connection, job.recent[0])
            for name, job in overview.jobs.items()
            if job.recent
        }
        latest = list_runs(connection, by_hand=True, limit=_LATEST_RUNS)
        findings = failures.recent_failures(connection, RunKind.FINDING)
    return render(
        "front",
        overview=overview,
        schedules=schedules,
        matrices=matrices,
        latest=latest,
        findings=[group for group in findings if not group.fixed],
        failing=[c for v in Verdict for c in overview.checks if c.failing and c.run.verdict is v],
        troubles=_troubles(overview, schedules),
    )


def job_page(database: Database, name: str, job_run: str | None, *, served: bool = True) -> str:
    """The HTML page of a job's newest run, or of the one that `job_run` names."""
    with database.read() as connection:
        recent = list_job_runs(connection, name, limit=_NIGHTS)
        shown = (
            [r for r in list_job_runs(connection, name) if r.id == job_run] if job_run else recent
        )
        if not shown:
            raise InputError(f"there is no such run of the job {name!r}; the overview lists jobs")
        matrix = _matrix(connection, shown[0])
        cells = [run for row in matrix.rows.values() for run in row.values()]
        cells += runs_of_job(connection, shown[0].id, RunKind.FINDING)
        groups = failure_groups(connection, cells)
        causes = {run.id: diagnosis_line(connection, run.id) for run in cells if run.signature}
        results = {run.id: load_result(connection, run.id) for run in cells if run.cell}
        past = job_runs.cell_verdicts(connection, [night.id for night in recent])
    return render(
        "job",
        served=served,
        matrix=matrix,
        cells={run.id: run for run in cells},
        groups=groups,
        causes=causes,
        results={run: r for run, r in results.items() if r and (r.failed_tests or r.notices)},
        nights=recent[::-1],
        past=past,
    )


def _matrix(connection: Connection, job_run: JobRun) -> CellGrid:
    cells = runs_of_job(connection, job_run.id)
    labels = [(run.cell or run.model).split(" --") for run in cells]
    shared = _shared([options for _, *options in labels])
    rows: dict[str, dict[tuple[str, ...], Run]] = defaultdict(dict)
    for run, (model, *options) in zip(cells, labels, strict=True):
        column = tuple(option for option in options if option not in shared)
        # No run may hide behind another.
        rows[f"{model} ({run.id})" if column in rows[model] else model][column] = run
    return CellGrid(
        job_run=job_run,
        shared=shared,
        columns=sorted({c for row in rows.values() for c in row}, key=lambda c: (len(c), c)),
        rows=rows,
        drifts=dashboard.measure_drift(connection, [run.id for run in cells]),
    )


def _shared(options: Sequence[list[str]]) -> list[str]:
    return [o for o in options[0] if all(o in others for others in options)] if options else []


def _troubles(overview: dashboard.Overview, schedules: Schedules) -> list[str]:
    """What is wrong with the farm itself, as against the hardware that it checks."""
    found = list(schedules.catalog.broken.values())
    for name, job in overview.jobs.items():
        if (schedules.due(name, job) or overview.now) < overview.now - _LATE_SECONDS:
            found.append(f"The job {name} was due over an hour ago, and has not started.")
        if schedules.overrun(name, job, overview.now) > _LATE_SECONDS:
            found.append(f"The job {name} should have finished over an hour ago.")
        if unchecked := schedules.unchecked(name, job):
            found.append(f"The job {name} left {counted(unchecked, 'cell')} unchecked.")
        found += [f"The job {name} failed in {s.name}: {s.message}" for s in job.failed_steps]
    if overview.queue.runs_without_worker:
        found.append("Some runs have no worker; start `farm worker`.")
    if overview.queue.stalled_seconds > _LATE_SECONDS:
        found.append("Tasks have waited for an hour in which no task ended.")
    quarantined = (b for b in overview.boards if b.state == "quarantined" and not b.drained)
    return found + [f"The board {board.name} is quarantined." for board in quarantined]
