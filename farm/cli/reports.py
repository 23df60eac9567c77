"""The commands that publish results: `report`, `serve` and `metrics`."""

import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import click

from farm.artifacts import Workspace
from farm.cli.console import interruptible, note
from farm.cli.parameters import PATH, PATH_OR_NAME, REPORT_FILE, run_argument
from farm.errors import InputError
from farm.jobs import load_jobs
from farm.report import Schedules, read_schedules
from farm.store import (
    Connection,
    JobRun,
    Run,
    find_run,
    job_report,
    job_runs,
    open_database,
    run_report,
    runs_starting_with,
)


def _jobs_options(command: Callable[..., Any]) -> Callable[..., Any]:
    folder = click.option(
        "--jobs",
        type=PATH,
        metavar="FOLDER",
        help="The job files.  [default: FARM_JOBS, FARM_HOME/jobs, or the shipped ones]",
    )
    return folder(click.option("--no-jobs", is_flag=True, help="Ignore all schedules.")(command))


@click.command()
@run_argument
@click.option(
    "-o",
    "--html",
    "--output",
    "html",
    type=REPORT_FILE,
    metavar="FILE",
    help="One page that needs no other file.  [default: farm-RUN.html, unless another is asked]",
)
@click.option("--junit", type=REPORT_FILE, metavar="FILE", help="JUnit XML, for a CI system.")
@click.option(
    "--markdown",
    type=REPORT_FILE,
    metavar="FILE",
    help="A summary, for a pull request or a CI page.",
)
def report(name: str, html: str | None, junit: str | None, markdown: str | None) -> None:
    """Write a run as files. A FILE of - is standard output.

    RUN is a run's id, the start of its id, `last`, the id of a job run, or a job's name for its
    newest run.
    """
    from farm.report import job_page, junit_xml, markdown_summary, run_page

    if [html, junit, markdown].count("-") > 1:
        raise InputError("only one report can go to standard output; give the others a file")
    workspace = Workspace()
    with closing(open_database(workspace.home)) as database:
        with database.read() as connection:
            found = _find(connection, name)
            summary = (run_report if isinstance(found, Run) else job_report)(connection, found.id)
        if junit:
            _write_report(junit, junit_xml(summary))
        if markdown:
            _write_report(markdown, markdown_summary(summary))
        if html or not (junit or markdown):
            html = html or f"farm-{found.id}.html"
            if isinstance(found, Run):
                _write_report(html, run_page(database, workspace, found, served=False))
            else:
                _write_report(html, job_page(database, found.job, found.id, served=False))
            if html != "-":
                note(f"wrote {html}")


def _find(connection: Connection, name: str) -> Run | JobRun:
    job_run = None if name == "last" else job_runs.find_job_run(connection, name)
    if job_run is None:
        return find_run(connection, name)
    if job_run.job != name and runs_starting_with(connection, name):
        raise InputError(f"a run and a job run start with {name!r}; give more of the id")
    return job_run


@click.command()
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs a token.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8321,
    show_default=True,
    help="0 takes a free one.",
)
@click.option(
    "--token-file",
    type=PATH,
    envvar="FARM_TOKEN_FILE",
    help="Holds the token that clients must send.  [default: FARM_TOKEN_FILE, or FARM_TOKEN]",
)
@_jobs_options
def serve(host: str, port: int, token_file: Path | None, jobs: Path | None, no_jobs: bool) -> None:
    """Start jobs at their cron times, and serve read-only pages and /metrics."""
    from farm.report import create_app, listen, read_token, serve_forever
    from farm.scheduler import Session

    workspace, started = Workspace(), time.time()
    token = read_token(token_file)
    _check_jobs_folder(workspace.home, jobs, no_jobs=no_jobs)

    def schedules() -> Schedules:
        return Schedules() if no_jobs else read_schedules(workspace.home, jobs, started)

    with interruptible(), suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(closing(listen(host, port, guarded=token is not None)))
        session = stack.enter_context(Session(workspace))
        if not no_jobs:
            from farm.jobs import Timetable

            stack.enter_context(Timetable(session, folder=jobs))
        serve_forever(create_app(session.database, workspace, schedules, token), listener)


@click.command()
@click.option(
    "-o",
    "--output",
    default="-",
    type=PATH_OR_NAME,
    metavar="FILE.prom",
    help="Replace this file at one stroke, for node_exporter's textfile collector.",
)
@_jobs_options
def metrics(output: str, jobs: Path | None, no_jobs: bool) -> None:
    """Print what `farm serve` gives at /metrics, without a server."""
    from farm.report import export_metrics

    home = Workspace().home
    _check_jobs_folder(home, jobs, no_jobs=no_jobs)
    with closing(open_database(home)) as database:
        text = export_metrics(database, Schedules() if no_jobs else read_schedules(home, jobs))
    _write_report(output, text.decode())


def _check_jobs_folder(home: Path, folder: Path | None, *, no_jobs: bool) -> None:
    if folder and no_jobs:
        raise InputError("--jobs and --no-jobs contradict each other; give one of them")
    if not no_jobs:
        load_jobs(home, folder)


def _write_report(name: str, text: str) -> None:
    """Replace a file at one stroke, so that no reader sees a part. `-` is standard output."""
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
        with suppress(OSError):
            staged.unlink()
        raise InputError(f"cannot write {name}: {error.strerror}; choose another place") from None
