"""One process at a time drives a job run. Its claim lapses when it dies, and another carries on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from farm.errors import CancelledError
from farm.execute import WorkerLimits
from farm.jobs.job import Job
from farm.store import Connection, Database, DatabaseError, StepResult, job_runs, new_id

_RENEWALS_PER_LEASE = 5


class ClaimLostError(CancelledError):
    """Another process took this one for dead, and drives the job run now."""


def lease_seconds() -> float:
    """How long a claim lasts unless it is renewed."""
    return 3 * WorkerLimits.from_environment().timeout


class Claim:
    """One process's right to drive a job run, with the progress that it has stored."""

    def __init__(
        self, database: Database, connection: Connection, job_run: str, driver: str
    ) -> None:
        row = job_runs.load_job_run_state(connection, job_run)
        self.id = job_run
        self.job = msgspec.json.decode(row.definition, type=Job)
        self.created: float = row.created
        self.moment: float = row.scheduled or row.created
        """Its date gives the rotating seeds."""
        self.progress = row.progress
        self.lost = threading.Event()
        self._database = database
        self._driver = driver
        self._seconds = lease_seconds()

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renew the claim in a thread for as long as the block runs."""
        done = threading.Event()

        def keep() -> None:
            while not done.wait(self._seconds / _RENEWALS_PER_LEASE):
                with suppress(DatabaseError, ClaimLostError):
                    self.renew()

        keeper = threading.Thread(target=keep, name=f"claim {self.id}", daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()

    def renew(self) -> None:
        with self._database.write() as connection:
            self._renew(connection, self._seconds, None)

    def update(self, **changes: object) -> None:
        self.progress = replace(self.progress, **changes)
        with self._database.write() as connection:
            self._renew(connection, self._seconds, self.progress)

    def add_step(self, step: StepResult) -> None:
        others = (other for other in self.progress.steps if other.name != step.name)
        self.update(steps=(*others, step))

    def release(self) -> None:
        """Let the claim lapse now, so that another process can take over."""
        with self._database.write() as connection:
            self._renew(connection, -1, self.progress)

    def finish(self) -> None:
        with self._database.write() as connection:
            self._renew(connection, self._seconds, None)
            job_runs.finish_job_run(connection, self.id, self.progress)

    def _renew(
        self, connection: Connection, seconds: float, progress: job_runs.JobProgress | None
    ) -> None:
        if not job_runs.renew_claim(connection, self.id, self._driver, seconds, progress):
            self.lost.set()
            raise ClaimLostError(f"another process has taken over job run {self.id}")


def start_job(database: Database, job: Job, scheduled: float | None = None) -> Claim | None:
    """Store a new job run and claim it. None if it was started for that cron time already."""
    driver = new_id()
    with database.write() as connection:
        added = job_runs.add_job_run(
            connection,
            job.name,
            cells=len(job.cells),
            scheduled=scheduled,
            definition=msgspec.json.encode(job).decode(),
            driver=driver,
            lease=lease_seconds(),
        )
        return Claim(database, connection, added, driver) if added else None


def take_over(database: Database, job_run: str) -> Claim | None:
    """Claim an abandoned job run. None if it is not abandoned."""
    driver = new_id()
    with database.write() as connection:
        if not job_runs.claim_job_run(connection, job_run, driver, lease_seconds()):
            return None
        claim = Claim(database, connection, job_run, driver)
    if claim.progress.interrupted is None:
        claim.update(deaths=claim.progress.deaths + 1)
    return claim
