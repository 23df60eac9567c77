"""Gives every cell of a job run a stored run, whatever goes wrong."""

import logging
import math
import time
from collections.abc import Callable

from msgspec.structs import replace

from farm.errors import CancelledError, FarmError
from farm.jobs.branches import BranchBuild, build_branch
from farm.jobs.claims import Claim
from farm.jobs.job import Cell
from farm.scheduler import JobCell, OnProgress, Session, failed_result, run_columns, unexpected
from farm.store import (
    DatabaseError,
    Run,
    add_run,
    finish_run,
    get_run,
    job_runs,
    live_runs,
    runs_of_job,
)
from farm.toolchain import raise_if_cancelled

# Should the job's own process die, the workers stop its runs this long after the deadline.
_BACKSTOP_SECONDS = 60

_log = logging.getLogger(__name__)


def explained(error: Exception) -> FarmError:
    """The farm's own error for any exception. An unexpected one is logged with its traceback."""
    if isinstance(error, FarmError):
        return error
    _log.error("a job met an unexpected error", exc_info=error)
    return unexpected(error)


class Cells:
    """Submits a job run's cells, waits for them, and stops them at its deadline."""

    def __init__(self, session: Session, claim: Claim) -> None:
        self._session = session
        self._claim = claim
        self._job = claim.job
        self._builds: dict[str, BranchBuild] = {}
        self._deadline, self._limit = self._first_limit()

    def run(self, on_progress: OnProgress | None) -> None:
        """Submit the cells that have no run, and wait until all end or the time is up."""
        for cell in self.missing():
            if most := self._job.parallel:
                self._wait(lambda: len(self.live()) < most, on_progress)
            if self._seconds_left() > 0:
                raise_if_cancelled()
                self._submit(cell)
        self._wait(lambda: False, on_progress)
        for run in self.live():
            reason = f"not finished: {self._limit}; go on with `farm retry {run.id}`"
            self._session.cancel(run.id, CancelledError(reason))
        self.abandon(CancelledError(f"not reached: {self._limit}; it goes first next time"))
        self._session.wait_all([run.id for run in self.runs()])

    def abandon(self, reason: FarmError) -> None:
        """Store `reason` for each cell that has no run."""
        for cell in self.missing():
            self._store_failure(cell, reason)

    def runs(self) -> list[Run]:
        with self._session.database.read() as connection:
            return runs_of_job(connection, self._claim.id)

    def live(self) -> list[Run]:
        with self._session.database.read() as connection:
            return live_runs(connection, self._claim.id)

    def missing(self) -> list[Cell]:
        """The cells without a run, longest waiting first, so that each gets its turn."""
        submitted = {run.cell for run in self.runs()}
        with self._session.database.read() as connection:
            turns = job_runs.cell_turns(connection, self._job.name) if self._limit else {}
        cells = (cell for cell in self._job.cells if cell.label not in submitted)
        # The others can run while a branch builds.
        return sorted(cells, key=lambda c: (turns.get(c.label, (0, False)), c.branch is not None))

    def compiler(self, calyx: str | None) -> str | None:
        """What `--calyx` takes for a value of the job's key of that name."""
        if calyx is None or calyx not in self._job.compilers:
            return calyx
        if isinstance(outcome := self._build(calyx, math.inf).outcome, FarmError):
            raise outcome
        return outcome.path

    def _submit(self, cell: Cell) -> None:
        request = self._job.request(cell, self._claim.moment)
        try:
            compiler = None
            if cell.branch:
                build = self._build(cell.branch, self._seconds_left())
                if isinstance(build.outcome, FarmError):
                    self._store_failure(cell, build.outcome)
                    return
                compiler = build.outcome
                request = replace(request, calyx=compiler.path)
            self._claim.renew()
            backstop = self._seconds_left() + _BACKSTOP_SECONDS
            seconds = min(self._job.cell_time_limit or math.inf, backstop)
            self._session.submit(
                request,
                priority=self._job.priority,
                time_limit=seconds if seconds < math.inf else None,
                compiler=compiler,
                job=JobCell(self._job.name, self._claim.id, cell.label),
            )
        except (CancelledError, DatabaseError):
            raise
        except Exception as error:  # noqa: BLE001 (one cell's fault must not cost the others)
            self._store_failure(cell, explained(error))

    def _build(self, name: str, seconds: float) -> BranchBuild:
        if name not in self._builds:
            workspace = self._session.workspace
            self._builds[name] = build_branch(name, self._claim, workspace, seconds)
        return self._builds[name]

    def _store_failure(self, cell: Cell, error: FarmError) -> None:
        request = self._job.request(cell, self._claim.moment)
        place = JobCell(self._job.name, self._claim.id, cell.label)
        commit = self._claim.progress.commits.get(cell.branch or "", "")
        with self._session.database.write() as connection:
            columns = run_columns(request, place)
            run_id = add_run(connection, **columns, compiler_commit=commit)
            finish_run(connection, failed_result(get_run(connection, run_id), error))

    def _wait(self, enough: Callable[[], bool], on_progress: OnProgress | None) -> None:
        def over() -> bool:
            raise_if_cancelled()
            return self._seconds_left() <= 0 or enough()

        if self._seconds_left() > 0:
            self._session.wait_until([run.id for run in self.runs()], over, on_progress)

    def _seconds_left(self) -> float:
        return self._deadline - time.time()

    def _first_limit(self) -> tuple[float, str]:
        job, start = self._job, self._claim.created
        limits = [(math.inf, "")]
        if job.time_limit:
            reason = f"the job passed its time limit of {job.time_limit:g} s"
            limits.append((start + job.time_limit, reason))
        if job.window:
            # The database's clock, which gave `start`, may be behind the one that fired the job.
            end = job.window.end(max(start, self._claim.moment), job.timezone)
            limits.append((end or 0, f"the job's window, {job.window} {job.timezone}, had closed"))
        return min(limits)
