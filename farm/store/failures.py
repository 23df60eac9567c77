"""Groups failures by signature, and tells new ones from those that are known."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import sqlalchemy as sa
from msgspec import Struct

from farm.store.database import Now
from farm.store.runs import IS_CHECK, Run, RunKind, select_runs
from farm.store.schema import runs
from farm.verdict import EXACT, Verdict

UNREACHED = (Verdict.CANCELLED, Verdict.INCOMPLETE)
"""These say that a run was cut short, and nothing about what it checks."""

# A cell that was removed while it failed never passes again.
_REMEMBERED_SECONDS = 35 * 86400
_RECENT_SECONDS = 30 * 86400
_GROUPED = runs.c.kind != RunKind.SEARCH


class FailureGroup(Struct, frozen=True, kw_only=True):
    """The failed runs that share a signature."""

    signature: str
    verdict: Verdict
    new: bool
    """When it last happened, nothing had failed so before, or all of that had passed since."""
    fixed: bool
    """Everything that failed so has passed since."""
    runs: tuple[str, ...]
    """Newest first."""
    new_runs: tuple[str, ...]
    """Those that make it new."""
    message: str
    """Of the newest run."""
    first_seen: float

    @property
    def status(self) -> str:
        return "fixed" if self.fixed else "new" if self.new else "known"


def failure_groups(connection: sa.Connection, chosen: Sequence[Run]) -> list[FailureGroup]:
    """The failures among `chosen`: the new, then the known, then the fixed."""
    by_signature: dict[str, list[Run]] = defaultdict(list)
    for run in sorted(chosen, key=lambda run: -run.number):
        if run.signature and run.verdict not in UNREACHED and run.kind is not RunKind.SEARCH:
            by_signature[run.signature].append(run)
    groups = [_group(connection, *item) for item in by_signature.items()]
    order = ("new", "known", "fixed")
    return sorted(groups, key=lambda g: (order.index(g.status), list(Verdict).index(g.verdict)))


def recent_failures(connection: sa.Connection, kind: RunKind | None = None) -> list[FailureGroup]:
    """The failures of the last 30 days, or only those of one kind of run."""
    recent = runs.c.signature.is_not(None), runs.c.created > Now() - _RECENT_SECONDS
    chosen = select_runs(connection, *recent, runs.c.kind == kind if kind else _GROUPED)
    return failure_groups(connection, chosen)


def failures_among(connection: sa.Connection, ids: Collection[str]) -> list[FailureGroup]:
    """The failure groups of the runs with these ids."""
    failed = select_runs(connection, runs.c.signature.is_not(None), runs.c.id.in_(ids))
    return failure_groups(connection, failed)


def _group(connection: sa.Connection, signature: str, members: list[Run]) -> FailureGroup:
    last = members[0]
    together = [run for run in members if last.job_run and run.job_run == last.job_run] or [last]
    new = tuple(run.id for run in together if not _was_known(connection, run))
    alike = (runs.c.signature == signature) & _GROUPED
    first_seen = sa.select(sa.func.min(runs.c.created)).where(alike)
    return FailureGroup(
        signature=signature,
        verdict=last.verdict or Verdict.INCOMPLETE,
        new=bool(new),
        fixed=not _any_uncured(connection, alike),
        runs=tuple(run.id for run in members),
        new_runs=new,
        message=last.message,
        first_seen=connection.execute(first_seen).scalar_one(),
    )


def _was_known(connection: sa.Connection, run: Run) -> bool:
    """Whether the same failure was there, uncured, before this run's job run began.

    Only its own job, target and schedule count, so that an experiment cannot silence the nightly.
    A finding, whose network may never be run again, cannot make a cell's failure known.
    """
    start = run.number
    if run.job_run:
        first = sa.select(sa.func.min(runs.c.number)).where(runs.c.job_run == run.job_run)
        start = connection.execute(first).scalar_one()
    return _any_uncured(
        connection,
        runs.c.signature == run.signature,
        IS_CHECK if run.kind is RunKind.CHECK else _GROUPED,
        runs.c.number < start,
        runs.c.created > run.created - _REMEMBERED_SECONDS,
        runs.c.job.is_not_distinct_from(run.job),
        runs.c.target == run.target,
        runs.c.schedule == run.schedule,
        before=start,
    )


def _any_uncured(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], before: int | None = None
) -> bool:
    """Whether any run that meets the conditions is a failure that has not been cured.

    The cure is a later pass of its cell or, if it has none, of its command. Wrong hardware is also
    cured by exact hardware that is, say, slower.
    """
    later = runs.alias("later")
    now_exact = later.c.verdict.in_(EXACT) & runs.c.verdict.not_in(EXACT)
    rest_ran = (later.c.verdict == Verdict.UNSUPPORTED) & (later.c.cycles > 0)
    now_refused = rest_ran & (later.c.signature != runs.c.signature)
    better = (later.c.verdict == Verdict.PASS) | now_exact | now_refused
    passed = [later.c.number > runs.c.number, later.c.kind != RunKind.SEARCH, better]
    if before is not None:
        passed.append(later.c.number < before)
    same_cell = sa.exists().where(later.c.job == runs.c.job, later.c.cell == runs.c.cell, *passed)
    same_command = sa.exists().where(
        later.c.series == runs.c.series,
        later.c.seed == runs.c.seed,
        later.c.compiler_flags == runs.c.compiler_flags,
        *passed,
    )
    cured = sa.case((runs.c.cell.is_(None), same_command), else_=same_cell)
    query = sa.select(runs.c.number).where(*conditions, ~cured)
    return connection.scalar(query.order_by(runs.c.number.desc()).limit(1)) is not None
