"""`farm gate`."""

import secrets
import sys
from pathlib import Path
from typing import Any

import click

from farm.artifacts import Workspace
from farm.cli.console import interruptible, print_columns, print_json, say, write_report
from farm.cli.options import queue_option, runtime_option
from farm.cli.parameters import PATH_OR_NAME, REPORT_FILE, json_option
from farm.execute import parse_duration
from farm.gate import PARTS, GateOptions, GateReport, run_gate
from farm.report import gate_junit, gate_markdown, gate_sections
from farm.scheduler import open_executor


@click.command()
@click.argument("change", type=PATH_OR_NAME)
@click.option(
    "--base",
    type=PATH_OR_NAME,
    required=True,
    metavar="VERSION|PATH",
    help="The compiler without the change.",
)
@click.option(
    "--time", "duration", metavar="TIME", default="10m", help="For all, such as 90s or 1h [10m]."
)
@click.option("--seed", type=click.IntRange(0), help="Decides the generated programs [random].")
@runtime_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="The folder for reduced tests [FARM_HOME/gate/seed-N].",
)
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run only these tests.")
@click.option("--reduce/--no-reduce", default=True, help="--no-reduce only names the pass.")
@click.option("--fail-slower", is_flag=True, help="Fail if any test takes more cycles.")
@click.option("--markdown", type=REPORT_FILE, metavar="FILE", help="Write a Markdown summary.")
@click.option("--junit", type=REPORT_FILE, metavar="FILE", help="Write JUnit XML.")
@queue_option
@json_option
def gate(
    duration: str,
    seed: int | None,
    markdown: str | None,
    junit: str | None,
    queue: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Look for what CHANGE, a Calyx compiler, gets wrong and --base gets right.

    Each is a release, a checkout, a binary or a wrapper script. The search stops at its first
    regressions, which are blamed and reduced. The exit code is then 1, and 0 if there is none.
    """
    seed = secrets.randbelow(1 << 31) if seed is None else seed
    options = GateOptions(seconds=parse_duration(duration, "--time"), seed=seed, **given)
    # A wrong path should cost no run.
    for path in filter(None, (junit, markdown)):
        write_report(path, "")
    with interruptible(), open_executor(Workspace(), "gate", queued=queue) as executor:
        report = run_gate(executor, options)
    try:
        if junit:
            write_report(junit, gate_junit(report))
        if markdown:
            write_report(markdown, gate_markdown(report))
    finally:
        (print_json if as_json else _print_gate)(report)
    sys.exit(report.verdict.exit_code)


def _print_gate(report: GateReport) -> None:
    for section in gate_sections(report):
        click.secho(section.title, bold=True)
        for line in section.lines:
            say(f"  {line}")
        for line in section.listing:
            say(f"    {line}")
        if section.table:
            rows = [(f"  {name}", *numbers) for name, *numbers in section.table]
            print_columns(rows, right=set(range(1, len(rows[0]))))
        say()
    color = {0: "green", 1: "red"}.get(report.verdict.exit_code, "yellow")
    click.secho(report.verdict, fg=color, bold=True, nl=False)
    say(f": {report.summary}")
