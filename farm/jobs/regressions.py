"""Failures of a followed branch, and their bisection from each cell's last good commit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from farm.diagnose import DIAGNOSABLE, Builder, bisect_case, front_end_builder, open_case
from farm.errors import CancelledError, FarmError
from farm.execute import Context
from farm.jobs.branches import front_end_step
from farm.jobs.job import Branch, Job
from farm.scheduler import failed_run
from farm.store import (
    Connection,
    Database,
    DatabaseError,
    Run,
    attach,
    attachment,
    job_runs,
    runs_since_good,
)
from farm.toolchain import Repository
from farm.verdict import BISECTION, Bisection


@dataclass(frozen=True)
class Regression:
    """A cell that fails at its branch's commit, and did not at an earlier one."""

    run: Run
    branch: Branch
    good: str
    bad: str
    earlier: Bisection | None
    """What an earlier night found for the same failure."""


def find_regressions(connection: Connection, run: Run) -> list[Regression]:
    """One for each followed branch that has moved since a failing cell's last good run."""
    if not (run.job_run and run.verdict in DIAGNOSABLE):
        return []
    state = job_runs.load_job_run_state(connection, run.job_run)
    job = msgspec.json.decode(state.definition, type=Job)
    cell = next((cell for cell in job.cells if cell.label == run.cell), None)
    if not (cell and (history := runs_since_good(connection, run))):
        return []
    good, moves = history[-1], []
    if cell.branch:
        moves.append((job.compilers[cell.branch], good.compiler_commit, run.compiler_commit))
    if cell.front_end and good.job_run:
        states = job_runs.load_job_run_state(connection, good.job_run), state
        before, now = (s.progress.commits.get(front_end_step(cell.front_end), "") for s in states)
        moves.append((job.front_ends[cell.front_end], before, now))
    alike = (other for other in history if other.signature == run.signature)
    records = (attachment(connection, other.id, BISECTION, Bisection) for other in alike)
    earlier = next((record for record in records if record and record.commit), None)
    return [
        Regression(run, at, old, new, earlier) for at, old, new in moves if "" != old != new != ""
    ]


def bisect_regressions(
    cells: list[list[Regression]], database: Database, context: Context, seconds: float
) -> list[str]:
    """Attaches a bisection to each cell's run, and returns lines on them. They go in turn.

    Where two branches have moved, the innocent one is soon seen to fail at its good commit too.
    """
    deadline, lines = time.monotonic() + seconds, list[str]()
    for regressions in cells:
        run, said = regressions[0].run, []
        for regression in regressions:
            try:
                record = regression.earlier or _bisect(regression, database, context, deadline)
            except (CancelledError, DatabaseError):
                raise
            except FarmError as error:
                said.append(f"cannot bisect {regression.good[:12]}..{regression.bad[:12]}: {error}")
                continue
            with database.write() as connection:
                attach(connection, run.id, BISECTION, replace(record, run=run.id))
            said = [record.summary]
            break
        lines += (f"{run.cell}: {line}" for line in said)
    return lines


@contextmanager
def branch_builder(branch: Branch, repository: Repository) -> Iterator[Builder]:
    """What bisection builds a branch's commits with."""
    build, limit = branch.build, branch.time_limit
    if branch.command:
        with front_end_builder(repository, branch.command, build, limit) as builder:
            yield builder
    else:
        yield partial(repository.build, command=build, binary=branch.binary, seconds=limit)


def _bisect(
    regression: Regression, database: Database, context: Context, deadline: float
) -> Bisection:
    run = failed_run(database, context.artifacts, regression.run.id)
    repository = Repository(regression.branch.repository, context.workspace.home)
    with (
        branch_builder(regression.branch, repository) as build,
        open_case(run, None, context) as case,
    ):
        ends, seconds = ([regression.good], regression.bad), deadline - time.monotonic()
        return bisect_case(case, context, repository, *ends, build, seconds)
