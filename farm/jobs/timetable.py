"""Starts jobs at their cron times, and resumes those whose process died."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from farm.errors import CancelledError, FarmError
from farm.jobs.catalog import load_jobs
from farm.jobs.claims import Claim, lease_seconds, start_job, take_over
from farm.jobs.driver import Driver, give_up
from farm.jobs.job import Job
from farm.scheduler import Session
from farm.store import DatabaseError, StepResult, get_job_run, job_runs, list_job_runs
from farm.toolchain import cancel_scope
from farm.verdict import Verdict

_TICK_SECONDS = 2
_STOP_SECONDS = 30
# A job that kills its server, as by running it out of memory, must not do so for ever.
_MOST_DEATHS = 3
_STALE_SECONDS = 2 * 86400

_log = logging.getLogger(__name__)


class Timetable:
    """Starts and resumes job runs in threads, while it is entered. Many may share a database."""

    def __init__(self, session: Session, folder: Path | None = None) -> None:
        self._session = session
        self._database = session.database
        self._folder = folder
        self._stop = threading.Event()
        self._ticker = threading.Thread(target=self._keep_time, name="timetable", daemon=True)
        self._drivers: dict[str, threading.Thread] = {}
        self._since: dict[tuple[str, str | None, str], float] | None = None
        self._adopt_from = 0.0

    def __enter__(self) -> Self:
        catalog = load_jobs(self._session.workspace.home, self._folder)
        for job in catalog.jobs.values():
            if job.cron:
                _log.info("job %s is scheduled for %r, %s", job.name, job.cron, job.timezone)
        self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._ticker.join(_STOP_SECONDS)
        self.join(_STOP_SECONDS)

    def tick(self, now: float) -> None:
        """Start what is due at `now`."""
        self._drivers = {name: t for name, t in self._drivers.items() if t.is_alive()}
        if time.monotonic() >= self._adopt_from:
            self._adopt(now)
        catalog = load_jobs(self._session.workspace.home, self._folder)
        for name, problem in catalog.broken.items():
            self._report_broken(name, problem)
        since = {}
        for job in catalog.jobs.values():
            if job.cron:
                key = (job.name, job.cron, job.timezone)
                since[key] = self._fire(job, now, key)
        # A file that is broken for a while has a time to make up once it is mended.
        earlier = self._since or {}
        self._since = since | {k: t for k, t in earlier.items() if k[0] in catalog.broken}

    def join(self, seconds: float | None = None) -> None:
        """Wait for the job runs that this timetable drives."""
        for thread in list(self._drivers.values()):
            thread.join(seconds)

    def _keep_time(self) -> None:
        said = ""
        while not self._stop.is_set():
            try:
                self.tick(time.time())
                said = ""
            except Exception as error:  # noqa: BLE001 (the schedules must outlast any fault)
                if isinstance(error, DatabaseError):
                    # Every claim lapses in an outage, so the living get time to renew theirs.
                    self._adopt_from = time.monotonic() + lease_seconds()
                if said != (said := str(error)):
                    trace = not isinstance(error, FarmError)
                    _log.warning("cannot keep the schedules: %s", error, exc_info=trace)
            self._stop.wait(_TICK_SECONDS - time.time() % _TICK_SECONDS)

    def _fire(self, job: Job, now: float, key: tuple[str, str | None, str]) -> float:
        """Returns the moment after which the job's cron times count.

        Of the times missed while no server ran, or while the job was still going, the last is
        made up. A schedule that is new has no past.
        """
        with self._database.read() as connection:
            last, busy = job_runs.last_firing(connection, job.name)
        since: float = (last or now) if self._since is None else self._since.get(key, now)
        due = job.last_time(now)
        if due and due > max(since, last or 0) and not busy:  # noqa: SIM102
            if claim := start_job(self._database, job, due):
                _log.info("job %s starts as job run %s", job.name, claim.id)
                self._launch(claim)
        return since

    def _adopt(self, now: float) -> None:
        with self._database.read() as connection:
            abandoned = list_job_runs(connection, abandoned=True)
        for job_run in abandoned:
            if job_run.id in self._drivers or not (claim := take_over(self._database, job_run.id)):
                continue
            if claim.progress.deaths >= _MOST_DEATHS or now - claim.created > _STALE_SECONDS:
                _log.warning("giving up job run %s of %s", claim.id, job_run.job)
                give_up(self._session, claim)
            else:
                _log.info("resuming job run %s of %s", claim.id, job_run.job)
                self._launch(claim)

    def _launch(self, claim: Claim) -> None:
        thread = threading.Thread(target=self._drive, args=[claim], name=claim.id, daemon=True)
        self._drivers[claim.id] = thread
        thread.start()

    def _drive(self, claim: Claim) -> None:
        driver = Driver(self._session, claim)
        try:
            with cancel_scope(self._stop, f"job-{claim.id}"):
                driver.drive()
            with self._database.read() as connection:
                ended = get_job_run(connection, claim.id)
            _log.info("job run %s of %s ended: %s", ended.id, ended.job, ended.verdict)
        except CancelledError:
            with suppress(FarmError):
                driver.hand_over()
        except FarmError as error:
            _log.warning("job run %s has stopped, and will be resumed: %s", claim.id, error)

    def _report_broken(self, name: str, problem: str) -> None:
        step = StepResult(name="job file", verdict=Verdict.UNSUPPORTED, message=problem)
        with self._database.read() as connection:
            last = list_job_runs(connection, name, limit=1)
        if last and last[0].steps == (step,):
            return
        _log.warning("%s", problem)
        with self._database.write() as connection:
            if job_run := job_runs.add_job_run(connection, name, cells=0):
                job_runs.finish_job_run(connection, job_run, job_runs.JobProgress(steps=(step,)))
