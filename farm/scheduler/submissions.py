"""What is recorded about a run when it is submitted."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from farm.errors import InputError
from farm.plan import Request, series_key
from farm.store import new_id

INTERACTIVE = 10
BACKGROUND = 50
LAST_PRIORITY = 100


class JobCell(Struct, frozen=True):
    """A run's place in a job."""

    job: str
    job_run: str
    cell: str | None
    """None for a run that one of the job's steps made."""


def check_storable(request: Request) -> None:
    try:
        msgspec.json.encode(request)
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!a} is not valid UTF-8; rename it") from None


def run_columns(request: Request, job: JobCell | None) -> dict[str, Any]:
    return {
        "id": new_id(),
        "request": msgspec.json.encode(request).decode(),
        "command": request.command(),
        "directory": str(Path.cwd()),
        # As a plan would name it, so that a run which never got one is in the model's history.
        "model": Path(request.model).name,
        "target": request.target,
        "schedule": request.schedule,
        "seed": str(request.seed),
        "series": series_key(request),
        "compiler_flags": request.calyx_flags.strip(),
        **(structs.asdict(job) if job else {}),
    }
