"""Sees a job run through: its cells, then its steps. All of its state is in the database."""

import logging
import time
from contextlib import suppress

from msgspec.structs import replace

from farm.errors import CancelledError, FarmError, InfrastructureError, InputError
from farm.jobs.cells import Cells, explained
from farm.jobs.claims import Claim, ClaimLostError, start_job, take_over
from farm.jobs.job import Job
from farm.jobs.steps import StepInput, take_step
from farm.scheduler import OnProgress, Session
from farm.store import (
    DatabaseError,
    JobState,
    StepResult,
    get_job_run,
    list_job_runs,
    served_queues,
)
from farm.toolchain import cancel_scope, current_owner, raise_if_cancelled
from farm.verdict import verdict_of

_POLL_SECONDS = 1

_log = logging.getLogger(__name__)


class Driver:
    """Drives the job run that it has the claim to."""

    def __init__(self, session: Session, claim: Claim) -> None:
        self._session = session
        self._claim = claim
        self._cells = Cells(session, claim)

    def drive(self, on_progress: OnProgress | None = None) -> None:
        """Runs what is left of the job. Raises only CancelledError, if stopped or taken over."""
        with self._claim.kept(), cancel_scope(self._claim.lost, current_owner()):
            while True:
                try:
                    self._carry_on(on_progress)
                    return
                except DatabaseError as error:
                    if self._session.database.embedded:
                        raise
                    _log.debug("%s (waiting for it)", error)
                    time.sleep(_POLL_SECONDS)
                    raise_if_cancelled()

    def end(self, reason: FarmError, *, spare_served: bool = False) -> None:
        """End the job run now, and give `reason` to whatever is left undone."""
        self._claim.renew()
        with self._session.database.read() as connection:
            spared = served_queues(connection) if spare_served else set()
        for run in self._cells.live():
            if run.queue not in spared:
                self._session.cancel(run.id, reason)
        self._cells.abandon(reason)
        for name in self._steps_left():
            self._claim.add_step(_failed(name, reason))
        self._claim.finish()

    def hand_over(self) -> None:
        """Leave the job run to the next server, which goes on from the tasks that are done."""
        live = [run.id for run in self._cells.live()]
        self._claim.update(interrupted=(*(self._claim.progress.interrupted or ()), *live))
        reason = CancelledError("the server was stopped; the run goes on when one starts")
        for run_id in live:
            self._session.cancel(run_id, reason)
        self._claim.release()

    def _carry_on(self, on_progress: OnProgress | None) -> None:
        try:
            for run_id in self._claim.progress.interrupted or ():
                with suppress(InputError):  # It ended by itself meanwhile, or cannot go on.
                    self._session.retry(run_id)
            self._claim.update(interrupted=None)
            self._cells.run(on_progress)
        except (CancelledError, DatabaseError):
            raise
        except Exception as error:  # noqa: BLE001 (a job run must end, even after a bug of ours)
            self.end(explained(error))
            return
        for name in self._steps_left():
            raise_if_cancelled()
            self._claim.add_step(self._take_step(name))
        self._claim.finish()

    def _take_step(self, name: str) -> StepResult:
        job, start = self._claim.job, time.monotonic()
        seed = job.daily_seed(self._claim.moment)
        cells = self._cells
        given = StepInput(
            self._session, job, self._claim.id, cells.runs(), seed, cells.compiler, cells.front_end
        )
        _log.info("job %s: %s", job.name, name)
        try:
            result = take_step(name, given)
        except (CancelledError, DatabaseError):
            raise
        except Exception as error:  # noqa: BLE001 (one step's fault must not cost the others)
            result = _failed(name, explained(error))
        return replace(result, seconds=time.monotonic() - start)

    def _steps_left(self) -> list[str]:
        done = {step.name for step in self._claim.progress.steps}
        return [name for name in self._claim.job.steps if name not in done]


def run_job(session: Session, job: Job, on_progress: OnProgress | None = None) -> str:
    """Run a job now, and return its job run's id once that is over. Ctrl-C ends it early."""
    database = session.database
    with database.read() as connection:
        earlier = list_job_runs(connection, job.name, abandoned=True)
    for job_run in earlier:
        if old := take_over(database, job_run.id):
            give_up(session, old)
    claim = start_job(database, job)
    assert claim is not None, "only a cron time can have been taken"
    job_run_id = claim.id
    _log.info("job %s: %d cells, job run %s", job.name, len(job.cells), job_run_id)
    while True:
        if claim:
            driver = Driver(session, claim)
            try:
                driver.drive(on_progress)
                return job_run_id
            except KeyboardInterrupt:
                with suppress(ClaimLostError):
                    driver.end(CancelledError("the job was cancelled; run it again"))
                return job_run_id
            except CancelledError:
                if not claim.lost.is_set():
                    raise
                _log.info("a server has taken over the job run; waiting for it")
        time.sleep(_POLL_SECONDS)
        with database.read() as connection:
            current = get_job_run(connection, job_run_id)
        if current.state is JobState.FINISHED:
            return job_run_id
        claim = take_over(database, job_run_id)


def give_up(session: Session, claim: Claim) -> None:
    """Close a job run whose process died. Runs that living workers have are left to them."""
    reason = InfrastructureError(
        f"the process that ran the job died; see its log, and run `farm run {claim.job.name}`"
    )
    Driver(session, claim).end(reason, spare_served=True)


def _failed(name: str, error: FarmError) -> StepResult:
    return StepResult(name=name, verdict=verdict_of(error), message=str(error))
