"""What is recorded about a run when it is submitted."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from farm.errors import InputError
from farm.hashing import hash_fields
from farm.plan.request import Request
from farm.store.runs import new_id

INTERACTIVE = 10
BACKGROUND = 50
LAST_PRIORITY = 100

_OUTSIDE_SERIES = ("seed", "calyx", "calyx_flags", "runtime", "cache", "tolerance")


class JobCell(Struct, frozen=True):
    job: str
    job_run: str
    cell: str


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
        "series": _series(request),
        "compiler_flags": request.calyx_flags.strip(),
        **(structs.asdict(job) if job else {}),
    }


def _series(request: Request) -> str:
    """Fields at their default are left out, so that a new option starts no new series."""
    fields = msgspec.to_builtins(request)
    return hash_fields({name: fields[name] for name in fields if name not in _OUTSIDE_SERIES})
