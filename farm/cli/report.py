from contextlib import closing

import click

from farm.artifacts import Workspace
from farm.cli.following import run_argument
from farm.cli.parameters import REPORT_FILE
from farm.cli.serving import write_report
from farm.errors import InputError
from farm.report import job_page, junit_xml, markdown_summary, run_page
from farm.store import (
    Connection,
    JobRun,
    Run,
    find_job_run,
    find_run,
    job_report,
    open_database,
    run_report,
    runs_starting_with,
)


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
    if [html, junit, markdown].count("-") > 1:
        raise InputError("only one report can go to standard output; give the others a file")
    workspace = Workspace()
    with closing(open_database(workspace.home)) as database:
        with database.read() as connection:
            found = _find(connection, name)
            summary = (run_report if isinstance(found, Run) else job_report)(connection, found.id)
        if junit:
            write_report(junit, junit_xml(summary))
        if markdown:
            write_report(markdown, markdown_summary(summary))
        if html or not (junit or markdown):
            html = html or f"farm-{found.id}.html"
            if isinstance(found, Run):
                write_report(html, run_page(database, workspace, found, served=False))
            else:
                write_report(html, job_page(database, found.job, found.id, served=False))
            if html != "-":
                click.echo(f"farm: wrote {html}", err=True)


def _find(connection: Connection, name: str) -> Run | JobRun:
    job_run = None if name == "last" else find_job_run(connection, name)
    if job_run is None:
        return find_run(connection, name)
    if job_run.job != name and runs_starting_with(connection, name):
        raise InputError(f"a run and a job run start with {name!r}; give more of the id")
    return job_run
