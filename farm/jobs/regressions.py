"""Failures of a followed branch, and their bisection from each cell's last good commit."""

import time
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from farm.diagnose import DIAGNOSABLE, bisect_case, open_case
from farm.errors import CancelledError, FarmError
from farm.execute import Context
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
    earlier: Bisection | None
    """What an earlier night found for the same failure."""


def find_regression(connection: Connection, run: Run) -> Regression | None:
    """The regression that a run shows, if it is a cell of a followed branch."""
    if not (run.job_run and run.compiler_commit and run.verdict in DIAGNOSABLE):
        return None
    definition = job_runs.load_job_run_state(connection, run.job_run).definition
    job = msgspec.json.decode(definition, type=Job)
    name = next((cell.branch for cell in job.cells if cell.label == run.cell), None)
    history = runs_since_good(connection, run)
    if not (name and history) or history[-1].compiler_commit == run.compiler_commit:
        return None
    alike = (other for other in history if other.signature == run.signature)
    records = (attachment(connection, other.id, BISECTION, Bisection) for other in alike)
    earlier = next((record for record in records if record and record.commit), None)
    return Regression(run, job.compilers[name], history[-1].compiler_commit, earlier)


def bisect_regressions(
    regressions: list[Regression], database: Database, context: Context, seconds: float
) -> list[str]:
    """Attaches a bisection to each run, and returns a line on each. They share the time in turn."""
    deadline, lines = time.monotonic() + seconds, []
    for regression in regressions:
        run = regression.run
        try:
            record = regression.earlier or _bisect(regression, database, context, deadline)
        except (CancelledError, DatabaseError):
            raise
        except FarmError as error:
            span = f"{regression.good[:12]}..{run.compiler_commit[:12]}"
            lines.append(f"{run.cell}: cannot bisect {span}: {error}")
            continue
        with database.write() as connection:
            attach(connection, run.id, BISECTION, replace(record, run=run.id))
        lines.append(f"{run.cell}: {record.summary}")
    return lines


def _bisect(
    regression: Regression, database: Database, context: Context, deadline: float
) -> Bisection:
    run, branch = regression.run, regression.branch
    repository = Repository(branch.repository, context.workspace.home)
    build = partial(
        repository.build, command=branch.build, binary=branch.binary, seconds=branch.time_limit
    )
    with open_case(failed_run(database, context.artifacts, run.id), None, context) as case:
        ends, seconds = ([regression.good], run.compiler_commit), deadline - time.monotonic()
        return bisect_case(case, context, repository, *ends, build, seconds)
