"""Each time that a job was started, and which process is seeing it through."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from farm.errors import InputError
from farm.store.database import Now, upsert
from farm.store.runs import IS_CHECK, new_id
from farm.store.schema import job_runs, runs
from farm.verdict import Verdict, worst

_ABANDONED = job_runs.c.finished.is_(None) & (job_runs.c.expires < Now())
_IDS_PER_QUERY = 5000


class JobState(StrEnum):
    RUNNING = "running"
    ABANDONED = "abandoned"
    FINISHED = "finished"


class StepResult(Struct, frozen=True, kw_only=True):
    """The outcome of something that a job does beside its cells, such as building a compiler."""

    name: str
    verdict: Verdict
    message: str = ""
    details: tuple[str, ...] = ()
    seconds: float = 0.0
    log: str | None = None
    """The artifact that holds the log of a failure."""


class JobProgress(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a job run has done beside its cells. It is stored, so a new field needs a default."""

    steps: tuple[StepResult, ...] = ()
    commits: dict[str, str] = {}
    """What each followed branch was resolved to."""
    interrupted: tuple[str, ...] | None = None
    """Set by a server that stops in good order: the runs that it had to cancel."""
    deaths: int = 0


class JobRun(Struct, frozen=True, kw_only=True):
    """One start of a job, with its cells counted by verdict."""

    id: str
    job: str
    state: JobState
    verdict: Verdict
    """Of the cells and the steps together. It is never a pass before the end."""
    message: str
    created: float
    scheduled: float | None
    finished: float | None
    cells: int
    counts: dict[Verdict, int]
    """Cells without a verdict yet count as incomplete."""
    steps: tuple[StepResult, ...]


class JobRunState(Struct, frozen=True):
    """What a process needs to drive a job run. `definition` is the job as JSON."""

    definition: str
    created: float
    scheduled: float | None
    progress: JobProgress


class JobTimes(Struct, frozen=True):
    """When a job last started, finished and passed."""

    started: float
    finished: float | None
    succeeded: float | None


def add_job_run(
    connection: sa.Connection,
    job: str,
    *,
    cells: int,
    scheduled: float | None = None,
    lease: float | None = None,
    **columns: object,
) -> str | None:
    """Store a job run, claimed for `lease` seconds. None if that cron time has one already."""
    values = {"id": new_id(), "created": Now(), "cells": cells, "scheduled": scheduled, **columns}
    if lease is not None:
        values["expires"] = Now() + lease
    insert = upsert(connection, job_runs).values(job=job, **values).on_conflict_do_nothing()
    added: str | None = connection.scalar(insert.returning(job_runs.c.id))
    return added


def load_job_run_state(connection: sa.Connection, job_run: str) -> JobRunState:
    row = connection.execute(sa.select(job_runs).where(job_runs.c.id == job_run)).one()
    progress = msgspec.json.decode(row.progress, type=JobProgress)
    return JobRunState(row.definition, row.created, row.scheduled, progress)


def last_firing(connection: sa.Connection, job: str) -> tuple[float | None, bool]:
    """The last cron time for which a job was started, and whether any run of it is unfinished."""
    unfinished = sa.func.count().filter(job_runs.c.finished.is_(None))
    query = sa.select(sa.func.max(job_runs.c.scheduled), unfinished).where(job_runs.c.job == job)
    last, busy = connection.execute(query).one()
    return last, busy > 0


def finish_job_run(
    connection: sa.Connection, job_run: str, progress: JobProgress | None = None
) -> None:
    progress = progress or JobProgress()
    failed = (step for step in progress.steps if step.verdict is not Verdict.PASS)
    message = next((f"{step.name}: {step.message}" for step in failed), "")
    connection.execute(
        job_runs.update()
        .where(job_runs.c.id == job_run)
        .values(finished=Now(), driver=None, expires=None)
        .values(message=message, progress=_encoded(progress))
    )


def claim_job_run(connection: sa.Connection, job_run: str, driver: str, seconds: float) -> bool:
    """Take over an abandoned job run. Of several that try, one succeeds."""
    claim = job_runs.update().where(job_runs.c.id == job_run, _ABANDONED)
    return bool(connection.execute(claim.values(driver=driver, expires=Now() + seconds)).rowcount)


def renew_claim(
    connection: sa.Connection,
    job_run: str,
    driver: str,
    seconds: float,
    progress: JobProgress | None = None,
) -> bool:
    """Prolong a claim and store progress. False, with no change, if another has taken over."""
    update = job_runs.update().where(job_runs.c.id == job_run, job_runs.c.driver == driver)
    if progress is not None:
        update = update.values(progress=_encoded(progress))
    return bool(connection.execute(update.values(expires=Now() + seconds)).rowcount)


def cell_turns(connection: sa.Connection, job: str) -> dict[str, tuple[float, bool]]:
    """For each cell, when the last job run that started it began, and whether it was finished."""
    started = (IS_CHECK, runs.c.job == job, runs.c.started.is_not(None))
    last = sa.select(sa.func.max(runs.c.number)).where(*started).group_by(runs.c.cell)
    query = (
        sa.select(runs.c.cell, job_runs.c.created, runs.c.verdict)
        .join_from(runs, job_runs, job_runs.c.id == runs.c.job_run)
        .where(runs.c.number.in_(last))
    )
    rows = connection.execute(query)
    return {cell: (created, verdict != Verdict.CANCELLED) for cell, created, verdict in rows}


def _select_job_runs(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[JobRun]:
    """The job runs that meet every condition, newest first."""
    columns = [column for column in job_runs.columns if column.name != "definition"]
    query = sa.select(*columns, _ABANDONED.label("abandoned")).where(*conditions)
    rows = connection.execute(query.order_by(job_runs.c.created.desc()).limit(limit)).all()
    verdicts = _count_verdicts(connection, [row.id for row in rows])
    found = []
    for row in rows:
        stored = verdicts[row.id]
        counts = Counter({verdict: count for verdict, count in stored.items() if verdict})
        counts += Counter({Verdict.INCOMPLETE: max(row.cells, stored.total()) - counts.total()})
        steps = msgspec.json.decode(row.progress, type=JobProgress).steps
        over = row.finished is not None and not stored[None]
        earned = [*counts, *(step.verdict for step in steps), *[Verdict.INCOMPLETE] * (not over)]
        live = JobState.ABANDONED if row.abandoned else JobState.RUNNING
        found.append(
            JobRun(
                id=row.id,
                job=row.job,
                state=JobState.FINISHED if over else live,
                verdict=worst(earned),
                message=row.message,
                created=row.created,
                scheduled=row.scheduled,
                finished=row.finished,
                cells=row.cells,
                counts={verdict: counts[verdict] for verdict in Verdict if counts[verdict]},
                steps=steps,
            )
        )
    return found


def list_job_runs(
    connection: sa.Connection,
    job: str | None = None,
    *,
    abandoned: bool = False,
    limit: int | None = None,
) -> list[JobRun]:
    """The runs of one job or of all, newest first. `abandoned` keeps those whose driver died."""
    conditions = [job_runs.c.job == job] * (job is not None) + [_ABANDONED] * abandoned
    return _select_job_runs(connection, *conditions, limit=limit)


def get_job_run(connection: sa.Connection, job_run: str) -> JobRun:
    (found,) = _select_job_runs(connection, job_runs.c.id == job_run)
    return found


def cell_verdicts(
    connection: sa.Connection, ids: Sequence[str]
) -> dict[str, dict[str, tuple[str, str]]]:
    """By cell and then by job run: the id of the cell's run, and its verdict or else its state."""
    found: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    query = sa.select(runs.c.cell, runs.c.job_run, runs.c.id, runs.c.verdict, runs.c.state)
    for row in connection.execute(query.where(IS_CHECK, runs.c.job_run.in_(ids))):
        found[row.cell][row.job_run] = row.id, row.verdict or row.state
    return found


def find_job_run(connection: sa.Connection, name: str) -> JobRun | None:
    """The last run of the job of that name, or else the job run whose id starts so."""
    if found := list_job_runs(connection, name, limit=1):
        return found[0]
    starts = job_runs.c.id.startswith(name.lower(), autoescape=True)
    found = _select_job_runs(connection, starts, limit=2) if name else []
    if len(found) > 1:
        raise InputError(f"several job runs start with {name!r}; give more of the id")
    return found[0] if found else None


def require_job_run(connection: sa.Connection, name: str) -> JobRun:
    """As `find_job_run`, but raises InputError if there is none."""
    if (job_run := find_job_run(connection, name)) is None:
        raise InputError(f"there is no run of a job {name!r}; `farm history` lists them")
    return job_run


def tally(counts: Mapping[Verdict, int]) -> str:
    """Counts in words, such as `1 mismatch, 3 pass`."""
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())


def job_times(connection: sa.Connection) -> dict[str, JobTimes]:
    """When each job last started, ended, and ended with a pass."""
    passes = sa.func.count().filter(runs.c.verdict == Verdict.PASS)
    cells = (
        sa.select(runs.c.job_run, sa.func.count().label("total"), passes.label("passes"))
        .where(IS_CHECK, runs.c.job_run.is_not(None))
        .group_by(runs.c.job_run)
        .subquery()
    )
    total, passed = (sa.func.coalesce(column, 0) for column in (cells.c.total, cells.c.passes))
    # A step that failed leaves a message.
    good = (job_runs.c.message == "") & (passed == total) & (passed >= job_runs.c.cells)
    query = (
        sa.select(
            job_runs.c.job,
            sa.func.max(job_runs.c.created),
            sa.func.max(job_runs.c.finished),
            sa.func.max(job_runs.c.finished).filter(good),
        )
        .outerjoin(cells, cells.c.job_run == job_runs.c.id)
        .group_by(job_runs.c.job)
    )
    return {job: JobTimes(*times) for job, *times in connection.execute(query)}


def _count_verdicts(
    connection: sa.Connection, ids: Sequence[str]
) -> dict[str, Counter[Verdict | None]]:
    counts: dict[str, Counter[Verdict | None]] = defaultdict(Counter)
    for start in range(0, len(ids), _IDS_PER_QUERY):
        query = (
            sa.select(runs.c.job_run, runs.c.verdict, sa.func.count())
            .where(IS_CHECK, runs.c.job_run.in_(ids[start : start + _IDS_PER_QUERY]))
            .group_by(runs.c.job_run, runs.c.verdict)
        )
        for job_run, verdict, count in connection.execute(query):
            counts[job_run][Verdict(verdict) if verdict else None] = count
    return counts


def _encoded(progress: JobProgress) -> str:
    return msgspec.json.encode(progress).decode()
