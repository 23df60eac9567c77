"""The farm's present state, as the metrics and the front page both show it."""

from collections import Counter
from collections.abc import Collection, Iterable

import sqlalchemy as sa
from msgspec import Struct

from farm.store.areas import compare_figures, last_measured
from farm.store.attachments import attachment
from farm.store.board_health import BoardHealth, select_board_health
from farm.store.database import Now
from farm.store.job_runs import JobRun, StepResult, job_times, list_job_runs
from farm.store.queue import QueueStatus, load_queue
from farm.store.runs import INCONCLUSIVE, IS_CHECK, IS_CONCLUSIVE, Run, select_runs
from farm.store.schema import BASELINE_OF_LAYER, baselines, layers, runs
from farm.verdict import BISECTION, EXACT, AreaReport, Bisection, Figure, Verdict

CONCLUSIVE = tuple(verdict for verdict in Verdict if verdict not in INCONCLUSIVE)

_WRONG = (Verdict.MISMATCH, Verdict.HANG)
_DAY = 86400
JOB_KEPT_SECONDS = 8 * _DAY
SUBMIT_KEPT_SECONDS = _DAY
MOST_JOBS = 50
MOST_SUBMITS = 50
_JOB_RUNS = 20


class JobStatus(Struct, frozen=True, kw_only=True):
    """A job's recent runs, and when it last passed."""

    recent: list[JobRun]
    """Newest first. Empty for a scheduled job that has never run."""
    succeeded: float | None

    @property
    def last_finished(self) -> JobRun | None:
        """Its last finished run. The record of an unreadable job file does not count as one."""
        real = (r for r in self.recent if r.cells or r.verdict is not Verdict.UNSUPPORTED)
        return next((job_run for job_run in real if job_run.finished), None)

    @property
    def failed_steps(self) -> list[StepResult]:
        steps = self.last_finished.steps if self.last_finished else ()
        return [step for step in steps if step.verdict not in (Verdict.PASS, Verdict.CANCELLED)]


class Drift(Struct, frozen=True):
    """A run against the baselines as they are now, which may have moved since its verdict."""

    slower_layers: int = 0
    baseline_cycles: int | None = None
    """None unless every layer with cycles has a baseline."""


class FailureSite(Struct, frozen=True):
    """Where a run failed, and since which commit, as far as is known."""

    layer: str
    bisection: Bisection | None


class Check(Struct, frozen=True, kw_only=True):
    """A job's cell, or a request submitted by hand, with its latest conclusive run."""

    run: Run
    drift: Drift
    area: AreaReport | None
    """Its newest, which may be of an earlier run."""
    figures: list[Figure]
    wrong: Run | None
    """Its last mismatch or hang, unless its hardware has been exact since."""

    @property
    def telling(self) -> Run:
        """The run that its alerts are about."""
        return self.wrong or self.run

    @property
    def failing(self) -> bool:
        settled = self.run.verdict in (Verdict.PASS, Verdict.SLOWER)
        return not settled or self.drift.slower_layers > 0


class Overview(Struct, frozen=True, kw_only=True):
    """The jobs, checks, queue and boards at one moment."""

    now: float
    jobs: dict[str, JobStatus]
    checks: list[Check]
    queue: QueueStatus
    boards: list[BoardHealth]


def load_overview(connection: sa.Connection, scheduled: Collection[str] = ()) -> Overview:
    """The present state. A job that is not `scheduled` drops out a while after its last run."""
    now = connection.execute(sa.select(Now())).scalar_one()
    times = job_times(connection)
    by_age = sorted(times, key=lambda job: times[job].started, reverse=True)
    recent = [job for job in by_age if times[job].started > now - JOB_KEPT_SECONDS]
    jobs = {
        job: JobStatus(
            recent=list_job_runs(connection, job, limit=_JOB_RUNS),
            succeeded=times[job].succeeded if job in times else None,
        )
        for job in sorted({*scheduled, *recent[:MOST_JOBS]})
    }
    numbers = _latest_of_cells(connection, jobs.values()) + _latest_of_submits(connection, now)
    chosen = select_runs(connection, runs.c.number.in_(numbers))
    ids = [run.id for run in chosen]
    drifts, areas = measure_drift(connection, ids), last_measured(connection, chosen)
    return Overview(
        now=now,
        jobs=jobs,
        checks=[
            Check(
                run=run,
                drift=drifts.get(run.id, Drift()),
                area=areas.get(run.id),
                figures=compare_figures(connection, areas[run.id]) if run.id in areas else [],
                wrong=_uncured_fault(connection, run),
            )
            for run in chosen
        ],
        queue=load_queue(connection),
        boards=select_board_health(connection),
    )


def measure_drift(connection: sa.Connection, run_ids: Collection[str]) -> dict[str, Drift]:
    """How each run compares with the present baselines, by its id."""
    was_over = layers.c.cycles > layers.c.baseline_cycles
    is_over = layers.c.cycles > baselines.c.cycles
    # A Calyx test can expect a cycle count of its own, and no baseline excuses a miss of that.
    missed_expectation = (layers.c.verdict == Verdict.SLOWER) & was_over.is_not(True)
    query = (
        sa.select(
            layers.c.run,
            sa.func.count().filter((was_over & is_over) | missed_expectation),
            sa.func.count().filter(baselines.c.cycles.is_(None)),
            sa.func.sum(baselines.c.cycles),
        )
        .outerjoin_from(layers, baselines, BASELINE_OF_LAYER)
        .where(layers.c.run.in_(run_ids), layers.c.cycles > 0)
        .group_by(layers.c.run)
    )
    return {
        run: Drift(slower, None if unknown else int(accepted))
        for run, slower, unknown, accepted in connection.execute(query)
    }


def locate_failure(connection: sa.Connection, run: Run) -> FailureSite:
    """The first layer that has the run's verdict, and the run's bisection."""
    culprits = sa.select(layers.c.name).where(
        layers.c.run == run.id, layers.c.verdict == run.verdict
    )
    layer = connection.scalar(culprits.order_by(layers.c.position).limit(1))
    return FailureSite(layer or "", attachment(connection, run.id, BISECTION, Bisection))


def total_work(connection: sa.Connection) -> tuple[Counter[str], dict[str, float]]:
    """Of all checks that have finished: their number by verdict, and seconds by stage."""
    stages = ("reference", "build", "simulation")
    sums = (sa.func.sum(runs.c[f"{stage}_seconds"]) for stage in stages)
    query = sa.select(runs.c.verdict, sa.func.count(), *sums)
    rows = connection.execute(
        query.where(IS_CHECK, runs.c.verdict.is_not(None)).group_by(runs.c.verdict)
    ).all()
    return (
        Counter({row[0]: row[1] for row in rows}),
        {stage: sum(row[at] for row in rows) for at, stage in enumerate(stages, 2)},
    )


def _uncured_fault(connection: sa.Connection, latest: Run) -> Run | None:
    """A run that was refused, or did not build, says nothing of whether a fault is still there."""
    decisive = (*_WRONG, *EXACT)
    found = [latest]
    if latest.verdict not in decisive:
        of_cell = (runs.c.job == latest.job) & (runs.c.cell == latest.cell)
        of_series = runs.c.job.is_(None) & (runs.c.series == latest.series)
        same = of_cell if latest.job else of_series
        found = select_runs(connection, IS_CHECK, same, runs.c.verdict.in_(decisive), limit=1)
    return next((run for run in found if run.verdict in _WRONG), None)


def _latest_of_cells(connection: sa.Connection, jobs: Iterable[JobStatus]) -> list[int]:
    """The number of each cell's latest conclusive run, unless a whole job run has lacked it."""
    current = []
    for job in jobs:
        for job_run in job.recent:
            current.append(job_run.id)
            if job_run.cells and Verdict.INCOMPLETE not in job_run.counts:
                break
    cell = runs.c.job, runs.c.cell
    cells = sa.select(*cell).where(runs.c.job_run.in_(current)).distinct().subquery()
    latest = (
        sa.select(runs.c.number)
        .where(runs.c.job == cells.c.job, runs.c.cell == cells.c.cell)
        .where(IS_CONCLUSIVE)
        .order_by(runs.c.number.desc())
        .limit(1)
    )
    found = connection.scalars(sa.select(latest.scalar_subquery()).select_from(cells))
    return [number for number in found if number is not None]


def _latest_of_submits(connection: sa.Connection, now: float) -> list[int]:
    latest = sa.func.max(runs.c.number)
    query = (
        sa.select(latest)
        .where(IS_CHECK, runs.c.job.is_(None), IS_CONCLUSIVE)
        .where(runs.c.finished > now - SUBMIT_KEPT_SECONDS)
        .group_by(runs.c.series)
        .order_by(latest.desc())
        .limit(MOST_SUBMITS)
    )
    return list(connection.scalars(query))
