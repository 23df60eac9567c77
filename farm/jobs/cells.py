"""Gives every cell of a job run a stored run, whatever goes wrong."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from farm.errors import CancelledError, FarmError
from farm.execute import BitstreamSupply, UnbuiltError
from farm.fpga import VIVADO_POOL
from farm.jobs.branches import BranchBuild, build_compiler, build_front_end
from farm.jobs.claims import Claim
from farm.jobs.job import IN_CHECKOUT, Cell
from farm.plan import make_plan, without_wide_lanes
from farm.scheduler import (
    JobCell,
    OnProgress,
    Session,
    failed_result,
    queue_executor,
    run_columns,
    unexpected,
)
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
from farm.targets import BOARD_POOL, traits_of
from farm.toolchain import Compiler, Repository, raise_if_cancelled

# Should the job's own process die, the workers stop its runs this long after the deadline.
_BACKSTOP_SECONDS = 60

_Submission = Callable[..., str]
"""Submits a prepared cell, given its time limit and its place."""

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
        self._builds: dict[str, BranchBuild[Compiler]] = {}
        self._front_ends: dict[str, BranchBuild[str]] = {}
        self._bitstreams = BitstreamSupply()
        self._sources: dict[str, Path] = {}
        self._deadline, self._limit = self._first_limit()

    def run(self, on_progress: OnProgress | None) -> None:
        """Submit the cells that have no run, and wait until all end or the time is up."""
        ready: deque[tuple[Cell, _Submission]] = deque()
        for cell in self.missing():
            if self._seconds_left() > 0:
                raise_if_cancelled()
                with self._failure_stored(cell):
                    ready.append((cell, self._prepare(cell)))
            if self._is_open():
                self._submit_all(ready, on_progress)
        while ready and not self._is_open() and self._seconds_left() > 0:
            raise_if_cancelled()
            time.sleep(1)
        self._submit_all(ready, on_progress)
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
        return self._build(calyx, math.inf).built().path

    def front_end(self, value: str | None, seconds: float = math.inf) -> str | None:
        """What `--front-end` takes for a value of the job's key of that name."""
        if value is None or value not in self._job.front_ends:
            return value
        if value not in self._front_ends:
            workspace = self._session.workspace
            self._front_ends[value] = build_front_end(value, self._claim, workspace, seconds)
        return self._front_ends[value].built()

    def _prepare(self, cell: Cell) -> _Submission:
        """Build a cell's compiler, its front end and its bitstreams, which needs no board."""
        request, compiler, adapt = self._job.request(cell, self._claim.moment), None, None
        if cell.branch:
            compiler = self._build(cell.branch, self._seconds_left()).built()
            request = replace(request, calyx=compiler.path)
            if request.model.startswith(IN_CHECKOUT):
                request = replace(request, model=self._in_checkout(cell.branch, request.model))
        if cell.front_end:
            command = self.front_end(cell.front_end, self._seconds_left())
            request = replace(request, front_end=command)
        session, priority = self._session, self._job.priority
        if self._job.area:
            request = without_wide_lanes(request, session.workspace)
        if traits_of(request.target).pool == BOARD_POOL and session.offers(VIVADO_POOL):
            place = JobCell(self._job.name, self._claim.id, None)
            with queue_executor(session, "bitstreams", priority, place) as executor:
                plan = make_plan(request, session.workspace, compiler)
                adapt = self._bitstreams.provide(plan, executor, self._seconds_left())
        return partial(session.submit, request, priority=priority, compiler=compiler, adapt=adapt)

    def _submit_all(
        self, ready: deque[tuple[Cell, _Submission]], on_progress: OnProgress | None
    ) -> None:
        while ready:
            cell, submit = ready.popleft()
            if most := self._job.parallel:
                self._wait(lambda: len(self.live()) < most, on_progress)
            if self._seconds_left() <= 0:
                return
            raise_if_cancelled()
            with self._failure_stored(cell):
                self._claim.renew()
                backstop = self._seconds_left() + _BACKSTOP_SECONDS
                seconds = min(self._job.cell_time_limit or math.inf, backstop)
                place = JobCell(self._job.name, self._claim.id, cell.label)
                submit(time_limit=seconds if seconds < math.inf else None, job=place)

    @contextmanager
    def _failure_stored(self, cell: Cell) -> Iterator[None]:
        try:
            yield
        except UnbuiltError as error:
            self._store_failure(cell, error)
        except (CancelledError, DatabaseError):
            raise
        except Exception as error:  # noqa: BLE001 (one cell's fault must not cost the others)
            self._store_failure(cell, explained(error))

    def _is_open(self) -> bool:
        """Whether the head start is over."""
        job = self._job
        return not (job.head_start and job.window) or bool(
            job.window.end(time.time(), job.timezone)
        )

    def _build(self, name: str, seconds: float) -> BranchBuild[Compiler]:
        if name not in self._builds:
            workspace = self._session.workspace
            self._builds[name] = build_compiler(name, self._claim, workspace, seconds)
        return self._builds[name]

    def _in_checkout(self, name: str, model: str) -> str:
        """The path of a branch's file. It is the same each night, and so is its series."""
        if name not in self._sources:
            location, commit = self._job.compilers[name].repository, self._builds[name].commit
            repository = Repository(location, self._session.workspace.home)
            self._sources[name] = repository.sources(commit, f"{self._job.name} {name}")
        return str(self._sources[name] / model.removeprefix(IN_CHECKOUT))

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
        if job.span:
            # The database's clock, which gave `start`, may be behind the one that fired the job.
            end = job.span.end(max(start, self._claim.moment), job.timezone)
            limits.append((end or 0, f"the job's window, {job.window} {job.timezone}, had closed"))
        return min(limits)
