"""`farm run`, and a job run's report in the terminal."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from farm.artifacts import Workspace
from farm.cli.console import interruptible, marked, print_columns, print_json, say, write_report
from farm.cli.parameters import PATH, PATH_OR_NAME, REPORT_FILE, here_option, json_option
from farm.errors import CancelledError, InputError
from farm.report import count, explanation, relative_change, when
from farm.store import JobState, Report, job_report
from farm.text import as_unicode
from farm.verdict import Verdict

if TYPE_CHECKING:
    from farm.jobs import Job


@click.command()
@click.argument("name", metavar="[JOB]", type=PATH_OR_NAME, required=False)
@click.option("--jobs", "folder", type=PATH, metavar="DIR", help="The folder of your job files.")
@click.option("--junit", type=REPORT_FILE, metavar="FILE", help="Write JUnit XML.")
@click.option("--markdown", type=REPORT_FILE, metavar="FILE", help="Write a Markdown summary.")
@click.option("--dry-run", is_flag=True, help="Check the job file and list its cells.")
@click.option("--ignore-window", is_flag=True, help="Run outside the job's time window.")
@here_option
@json_option
def run(
    name: str | None,
    folder: Path | None,
    junit: str | None,
    markdown: str | None,
    dry_run: bool,
    ignore_window: bool,
    here: bool,
    as_json: bool,
) -> None:
    """Run JOB now. It is the name of a job, or a .toml file. Without it, list the jobs.

    The exit code is that of the worst verdict among the job's cells and steps.
    """
    from farm.jobs import find_job
    from farm.report import junit_xml, markdown_summary

    workspace = Workspace()
    if name is None:
        _list_jobs(workspace.home, folder, as_json=as_json)
        return
    job = find_job(name, workspace.home, folder)
    if dry_run:
        _describe(job, as_json=as_json)
        return
    if ignore_window:
        job = replace(job, window=None)
    if job.span and job.span.end(time.time(), job.timezone) is None:
        raise InputError(
            f"job {job.name} may run only in its window, {job.span} {job.timezone}; "
            "wait for it, or add --ignore-window"
        )
    # A wrong path should cost no run.
    for path in filter(None, (junit, markdown)):
        write_report(path, "")
    report = _run(job, workspace, here=here)
    try:
        if junit:
            write_report(junit, junit_xml(report))
        if markdown:
            write_report(markdown, markdown_summary(report))
    finally:
        (print_json if as_json else print_report)(report)
    sys.exit(report.verdict.exit_code)


def _run(job: "Job", workspace: Workspace, *, here: bool) -> Report:
    from farm.jobs import run_job
    from farm.report import progress_display
    from farm.scheduler import Session

    try:
        with interruptible(), Session(workspace, here=here) as session:
            with progress_display() as show:
                job_run = run_job(session, job, show)
            with session.database.read() as connection:
                return job_report(connection, job_run)
    except KeyboardInterrupt:
        raise CancelledError("the job was cancelled") from None


def _describe(job: "Job", *, as_json: bool) -> None:
    now = time.time()
    cells = [{"cell": c.label, "command": job.request(c, now).command()} for c in job.cells]
    if as_json:
        print_json({"job": job.name, "steps": job.steps, "cells": cells})
        return
    for cell in job.cells:
        say(cell.label)
    steps = f", then {', '.join(job.steps)}" if job.steps else ""
    say(f"{job.name}: {len(job.cells)} cells{steps}")


def _list_jobs(home: Path, folder: Path | None, *, as_json: bool) -> None:
    from farm.jobs import job_files, load_jobs, read_job

    served = load_jobs(home, folder).jobs
    listed, rows = [], [("job", "cells", "next", "description")]
    for name, path in job_files(home, folder).items():
        entry: dict[str, object] = {"job": name, "file": as_unicode(str(path))}
        try:
            job = read_job(path)
        except InputError as error:
            listed.append(entry | {"error": str(error)})
            rows.append((name, "", "", str(error)))
            continue
        due = job.next_time(time.time()) if name in served else None
        copied = {key: getattr(job, key) for key in ("description", "cron", "timezone")}
        listed.append(entry | copied | {"cells": len(job.cells), "next": due})
        rows.append((name, str(len(job.cells)), when(due) if due else "", job.description))
    if as_json:
        print_json(listed)
    else:
        print_columns(rows, right={1})


def print_report(report: Report) -> None:
    """Print a job run: its cells, its failures by cause, its steps and its verdict."""
    if report.cells:
        rows = [("run", "verdict", "cycles", "vs baseline", "cell")]
        for cell in report.cells:
            cycles = cell.result.cycles or None
            change = relative_change(cell.baseline_cycles, cycles)
            verdict = marked(cell.verdict, cell.result.target)
            rows.append((cell.run, verdict, count(cycles), change, cell.cell))
        print_columns(rows, right={2, 3})
        say()
    told = set()
    for group in report.failures:
        cells, shown = report.cells_of(group), report.example_of(group)
        others = f" and {len(cells) - 1} more" if len(cells) > 1 else ""
        say(f"{group.status} failure: {group.signature}")
        say(f"  in {shown.cell}{others}")
        say(f"  {shown.result.message}")
        told.add((shown.run, shown.result.message))
        if shown.diagnosis:
            say(f"  diagnosis: {shown.diagnosis}")
        say(f"  reproduce with: {shown.reproduce}")
    for cell in report.cells:
        if cell.cell in report.not_reached:
            say(f"{cell.cell}: {cell.result.message}")
        for test in cell.result.failed_tests:
            if (cell.run, f"{test.name}: {test.message}") not in told:
                say(f"in {cell.cell}: {explanation(test)}")
        for notice in cell.result.notices:
            say(f"note: {cell.cell}: {notice}")
    for step in report.steps:
        say(f"{step.name}: {step.verdict}: {step.message}")
        for line in step.details:
            say(f"  {line}")
    color = "green" if report.verdict is Verdict.PASS else "red"
    click.secho(report.verdict, fg=color, bold=True, nl=False)
    state = "" if report.state is JobState.FINISHED else f" ({report.state})"
    say(f": {report.job}, {report.tally or 'no cells'}, job run {report.job_run}{state}")
