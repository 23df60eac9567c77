"""Finds job files: a lab's own, and those that come with the farm."""

from dataclasses import dataclass
from pathlib import Path

from farm.errors import InputError
from farm.jobs.job import Job
from farm.jobs.reader import read_job
from farm.resources import path_variable, resource_folder
from farm.targets import BOARD_POOL, boards_file, traits_of
from farm.text import as_unicode
from farm.toml_files import suggest


@dataclass(frozen=True)
class JobCatalog:
    """The jobs in a folder, and the files in it that cannot be read."""

    jobs: dict[str, Job]
    broken: dict[str, str]
    """Why each of the other files cannot be read, by its job's name."""


def load_jobs(home: Path, folder: Path | None = None) -> JobCatalog:
    """The jobs that a server schedules: the lab's own if it has a folder, or else those shipped."""
    own = _own_folder(home, folder)
    jobs, broken = {}, {}
    for name, path in _files(own or resource_folder("jobs")).items():
        try:
            jobs[name] = read_job(path)
        except InputError as error:
            broken[name] = str(error)
    # A lab without boards should not hear every night that it has none.
    if not own and not boards_file(home).exists():
        jobs = {name: job for name, job in jobs.items() if not _needs_boards(job)}
    return JobCatalog(jobs, broken)


def job_files(home: Path, folder: Path | None = None) -> dict[str, Path]:
    """Every job that can be run by name. A lab's own hides a shipped one."""
    own = _own_folder(home, folder)
    return _files(resource_folder("jobs")) | (_files(own) if own else {})


def find_job(name: str, home: Path, folder: Path | None = None) -> Job:
    """The job that a user means by its name or by its file."""
    if name.lower().endswith(".toml") or "/" in name:
        return read_job(Path(name))
    files = job_files(home, folder)
    if name not in files:
        raise InputError(f"there is no job {name!r}; {suggest(name, sorted(files))}")
    return read_job(files[name])


def _own_folder(home: Path, folder: Path | None) -> Path | None:
    if named := folder or path_variable("FARM_JOBS"):
        return named
    return home / "jobs" if (home / "jobs").is_dir() else None


def _files(folder: Path) -> dict[str, Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(
            f"cannot read the folder of jobs {folder}: {error.strerror}; check --jobs or FARM_JOBS"
        ) from error
    # Editors and macOS leave hidden files with the same suffix.
    files = (p for p in paths if p.suffix.lower() == ".toml" and not p.name.startswith("."))
    return {as_unicode(path.stem): path for path in files}


def _needs_boards(job: Job) -> bool:
    return any(traits_of(cell.request.target).pool == BOARD_POOL for cell in job.cells)
