"""When the job files expect jobs to run, and the names under which runs are shown."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from farm.errors import InputError
from farm.jobs import JobCatalog, load_jobs
from farm.store import Run, dashboard
from farm.verdict import Verdict

_DAY = 86400
# What runs of one series may differ in, and what is shown apart from the other options.
_LEFT_OUT = ("model", "target", "seed", "calyx", "calyx_flags", "runtime", "cache", "tolerance")


@dataclass(frozen=True, kw_only=True)
class Schedules:
    """The job files, from which follow the times that jobs are due and may take."""

    catalog: JobCatalog = field(default_factory=lambda: JobCatalog(jobs={}, broken={}))
    since: float | None = None
    """When the server started, from which a job that never ran is expected."""

    @property
    def scheduled(self) -> list[str]:
        return [name for name, job in self.catalog.jobs.items() if job.cron]

    def due(self, name: str, standing: dashboard.JobStatus) -> float | None:
        """The first cron time after the job's last start. It stays in the past if it is missed."""
        job = self.catalog.jobs.get(name)
        after = standing.recent[0].created if standing.recent else self.since
        return job.next_time(after) if job and after else None

    def overrun(self, name: str, standing: dashboard.JobStatus, now: float) -> float:
        """Seconds for which the job's newest run has gone on past the time that it may take."""
        if not standing.recent or standing.recent[0].finished:
            return 0
        job = self.catalog.jobs.get(name)
        allowed = job.allowance if job and (job.time_limit or job.window) else _DAY
        return max(now - standing.recent[0].created - allowed, 0)

    def unchecked(self, name: str, standing: dashboard.JobStatus) -> int:
        """Cells that the job's last run gave no answer for. A window is meant to cut some off."""
        job = self.catalog.jobs.get(name)
        counts = standing.last_finished.counts if standing.last_finished else {}
        excused = (
            (*dashboard.CONCLUSIVE, Verdict.CANCELLED)
            if job and job.window
            else dashboard.CONCLUSIVE
        )
        return sum(count for verdict, count in counts.items() if verdict not in excused)


def read_schedules(home: Path, folder: Path | None, since: float | None = None) -> Schedules:
    """Read the job files. A folder that has gone counts as one broken file."""
    try:
        catalog = load_jobs(home, folder)
    except InputError as error:
        catalog = JobCatalog(jobs={}, broken={"jobs": str(error)})
    return Schedules(catalog=catalog, since=since)


def request_options(run: Run) -> dict[str, str]:
    """Each option that a run was given, in words, by the name of its field."""
    words = {}
    for name, value in msgspec.json.decode(run.request).items():
        option = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            words[name] = option if value else f"--no-{option[2:]}"
        else:
            values = value if isinstance(value, list) else [value]
            words[name] = " ".join(f"{option} {item}" for item in values)
    return words


def series_name(run: Run) -> str:
    """A run's model, with the options that set its series of history apart."""
    options = request_options(run)
    return " ".join([run.model, *(options[name] for name in options if name not in _LEFT_OUT)])
