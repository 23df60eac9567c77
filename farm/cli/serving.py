"""What `serve`, `metrics` and `report` share."""

import contextlib
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from farm.errors import InputError
from farm.jobs import load_jobs


def jobs_options(command: Callable[..., Any]) -> Callable[..., Any]:
    folder = click.option(
        "--jobs",
        type=click.Path(path_type=Path),
        metavar="FOLDER",
        help="The job files.  [default: FARM_JOBS, FARM_HOME/jobs, or the shipped ones]",
    )
    return folder(click.option("--no-jobs", is_flag=True, help="Ignore all schedules.")(command))


def check_jobs_folder(home: Path, folder: Path | None, *, no_jobs: bool) -> None:
    if folder and no_jobs:
        raise InputError("--jobs and --no-jobs contradict each other; give one of them")
    if not no_jobs:
        load_jobs(home, folder)


def write_report(name: str, text: str) -> None:
    """`-` is standard output. Whoever reads a file meanwhile sees the old text or the new."""
    data = text.encode(errors="replace")
    if name == "-":
        click.echo(data, nl=False)
        return
    path = Path(name)
    staged = path.resolve().parent / f".farm-{secrets.token_hex(4)}"
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            staged.write_bytes(data)
            staged.replace(path.resolve())
    except OSError as error:
        with contextlib.suppress(OSError):
            staged.unlink()
        raise InputError(f"cannot write {name}: {error.strerror}; choose another place") from None
