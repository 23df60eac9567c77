"""Runs and their results."""

import os
import secrets
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa

from farm.errors import InputError
from farm.store.database import Now
from farm.store.schema import layers, results, runs
from farm.toolchain import Compiler, compiler_name
from farm.verdict import EXACT, LayerResult, RunResult, Verdict, signature_of

_SHOWN_FOR_EACH_RUN = ("--seed", "--calyx", "--calyx-flags", "--runtime", "--tolerance")


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"


class RunKind(StrEnum):
    """Lists, history, baselines and metrics hold only checks. The queue holds every kind."""

    CHECK = "check"
    SEARCH = "search"
    """Carries the tasks of a diagnosis, a pass matrix, an exploration or a synthesis."""
    FINDING = "finding"
    """Checks a failure that a job's exploration found. It joins the failure groups."""


LIVE = runs.c.state.in_([RunState.QUEUED, RunState.RUNNING])
IS_CHECK = runs.c.kind == RunKind.CHECK

INCONCLUSIVE = (Verdict.INFRASTRUCTURE, Verdict.CANCELLED, Verdict.INCOMPLETE)
"""These say nothing about the hardware, so they must not clear an earlier finding."""
# Put so that the index on verdicts, which nearly every row would match, is not chosen.
IS_CONCLUSIVE = runs.c.verdict.not_in(INCONCLUSIVE)

EMULATED = "board:emulated"
"""The target of every finished run on an emulated board, whatever that board is called."""


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """A row of `schema.runs`."""

    number: int
    id: str
    kind: RunKind
    state: RunState
    created: float
    started: float | None
    finished: float | None
    request: str
    command: str
    directory: str
    model: str
    target: str
    schedule: str
    seed: str
    series: str
    compiler: str
    compiler_version: str
    compiler_flags: str
    compiler_commit: str
    compiler_release: str
    job: str | None
    job_run: str | None
    cell: str | None
    plan: str | None
    compiler_bundle: str | None
    queue: str
    priority: int
    time_limit: float | None
    verdict: Verdict | None
    message: str
    signature: str | None
    format: str
    cycles: int
    macs: int
    error: float | None
    tolerance: float | None
    reference_seconds: float
    build_seconds: float
    simulation_seconds: float

    @property
    def compiler_name(self) -> str:
        return compiler_name(self.compiler_release, self.compiler_commit, self.compiler)


def new_id() -> str:
    return secrets.token_hex(6)


def compiler_columns(compiler: Compiler) -> dict[str, str]:
    """What `add_run` takes to record a run's compiler."""
    return {
        "compiler": compiler.digest,
        "compiler_version": compiler.name,
        "compiler_commit": compiler.commit,
        "compiler_release": compiler.version if compiler.is_release(compiler.version) else "",
    }


def add_run(connection: sa.Connection, **columns: Any) -> str:
    """Store a queued run, and return its id. `columns` are those of `schema.runs`."""
    values = {"id": new_id(), "state": RunState.QUEUED, "created": Now(), **columns}
    connection.execute(runs.insert().values(values))
    return str(values["id"])


def select_runs(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[Run]:
    """The runs of any kind that meet every condition, newest first."""
    query = sa.select(runs).where(*conditions).order_by(runs.c.number.desc()).limit(limit)
    return [_run(row) for row in connection.execute(query)]


def list_runs(
    connection: sa.Connection,
    *,
    model: str | None = None,
    job: str | None = None,
    verdict: str | None = None,
    by_hand: bool = False,
    before: int | None = None,
    limit: int | None = None,
) -> list[Run]:
    """The checks that match every filter that is given, newest first.

    `verdict` may also be `failed` or `unfinished`, and `before` is a run's number.
    """
    groups = {"failed": runs.c.verdict != Verdict.PASS, "unfinished": LIVE}
    filters = (
        (model, runs.c.model == model),
        (job, runs.c.job == job),
        (verdict, groups.get(verdict or "", runs.c.verdict == verdict)),
        (by_hand, runs.c.job.is_(None)),
        (before, runs.c.number < (before or 0)),
    )
    conditions = (condition for given, condition in filters if given)
    return select_runs(connection, IS_CHECK, *conditions, limit=limit)


def live_runs(connection: sa.Connection, job_run: str | None = None) -> list[Run]:
    """The runs of every kind that are not over, or only those of one job run. Newest first."""
    return select_runs(connection, LIVE, *([runs.c.job_run == job_run] if job_run else []))


def runs_of_job(
    connection: sa.Connection, job_run: str, kind: RunKind = RunKind.CHECK
) -> list[Run]:
    """A job run's cells, or its runs of another kind, oldest first."""
    return select_runs(connection, runs.c.job_run == job_run, runs.c.kind == kind)[::-1]


def previous_run(connection: sa.Connection, run: Run) -> Run | None:
    """The last finished check before `run` in its series."""
    earlier = runs.c.series == run.series, runs.c.number < run.number
    return next(iter(select_runs(connection, IS_CHECK, ~LIVE, *earlier, limit=1)), None)


def runs_since_good(connection: sa.Connection, run: Run) -> list[Run]:
    """A failed cell's earlier runs, back to and with the last that did not fail so.

    Newest first, and empty if there is none. If its compiler has a commit, that run's has one too.
    """
    earlier = IS_CHECK, runs.c.job == run.job, runs.c.cell == run.cell, runs.c.number < run.number
    good = [runs.c.verdict.in_(set(EXACT) - {run.verdict})]
    at_commit = [runs.c.compiler_commit != ""] if run.compiler_commit else []
    last = select_runs(connection, *earlier, *good, *at_commit, limit=1)
    return select_runs(connection, *earlier, runs.c.number >= last[0].number) if last else []


def runs_starting_with(connection: sa.Connection, prefix: str) -> list[Run]:
    """At most two runs whose ids start so, which is enough to tell whether one is meant."""
    starts = runs.c.id.startswith(prefix.lower(), autoescape=True)
    return select_runs(connection, starts, limit=2) if prefix else []


def get_run(connection: sa.Connection, run_id: str, *, lock: bool = False) -> Run:
    """The run with this id. With `lock`, nobody else changes it or its tasks until commit."""
    query = sa.select(runs).where(runs.c.id == run_id)
    return _run(connection.execute(query.with_for_update(key_share=True) if lock else query).one())


def find_run(connection: sa.Connection, name: str) -> Run:
    """The run that a user means by its id, the start of its id, or `last`."""
    if name == "last":
        if found := list_runs(connection, limit=1):
            return found[0]
        raise InputError("there are no runs yet; start one with `farm submit lenet`")
    found = runs_starting_with(connection, name)
    if not found:
        raise InputError(f"there is no run {name!r}; `farm runs` lists them")
    if len(found) > 1:
        raise InputError(f"several runs start with {name!r}; give more of the id")
    return found[0]


def load_result(connection: sa.Connection, run_id: str) -> RunResult | None:
    """A run's result, or None until it has finished."""
    document = connection.scalar(sa.select(results.c.document).where(results.c.run == run_id))
    return None if document is None else msgspec.json.decode(document, type=RunResult)


def finished_result(connection: sa.Connection, run_id: str) -> RunResult:
    """A run's result. Raises InputError until it has finished."""
    if (result := load_result(connection, run_id)) is None:
        raise InputError(f"run {run_id} is not over; follow it with `farm watch {run_id}`")
    return result


def finish_run(connection: sa.Connection, result: RunResult) -> None:
    """Store a run's result, and copy into columns what queries need of it."""
    document = msgspec.json.encode(result).decode()
    connection.execute(results.insert().values(run=result.run, document=document))
    copied = ("verdict", "message", "format", "cycles", "macs", "error", "tolerance")
    times = ("reference_seconds", "build_seconds", "simulation_seconds")
    found = {name: getattr(result, name) for name in (*copied, *times)}
    if result.target == EMULATED:
        found["target"] = EMULATED
    connection.execute(
        runs.update()
        .where(runs.c.id == result.run)
        .values(state=RunState.FINISHED, finished=Now(), signature=signature_of(result))
        .values(found)
    )
    fields = [
        column.name for column in layers.columns if column.name in LayerResult.__struct_fields__
    ]
    rows = [
        {"run": result.run, "position": position, **{name: getattr(layer, name) for name in fields}}
        for position, layer in enumerate(result.layers)
    ]
    if rows:
        connection.execute(layers.insert(), rows)


def reopen_run(connection: sa.Connection, run_id: str) -> None:
    """Withdraw a run's verdict, so that its remaining tasks can run."""
    for table in (results, layers):
        connection.execute(table.delete().where(table.c.run == run_id))
    connection.execute(
        runs.update()
        .where(runs.c.id == run_id)
        .values(state=RunState.QUEUED, started=None, finished=None)
        .values(verdict=None, message="", signature=None)
    )


def _run(row: sa.Row[*tuple[Any, ...]]) -> Run:
    return msgspec.convert(row, Run, from_attributes=True)


def of_model(name: str) -> sa.ColumnElement[bool]:
    """The condition for a model's runs, by the name that they show or the path of its file."""
    condition = runs.c.model == name
    if os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a long name)
        field = msgspec.json.encode({"model": str(Path(name).absolute())}).decode()[1:-1]
        condition |= runs.c.request.contains(field, autoescape=True)
    return condition


def series_label(command: str) -> str:
    """A run's command, less what varies within its series."""
    kept, words = [], iter(shlex.split(command)[2:])
    for word in words:
        if word in _SHOWN_FOR_EACH_RUN:
            next(words, None)
        elif word != "--no-cache":
            kept.append(word)
    return shlex.join(kept)
