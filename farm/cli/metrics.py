from contextlib import closing
from pathlib import Path

import click

from farm.artifacts import Workspace
from farm.cli.serving import check_jobs_folder, jobs_options, write_report
from farm.report import Schedules, export_metrics, read_schedules
from farm.store import open_database


@click.command()
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE.prom",
    help="Replace this file at one stroke, for node_exporter's textfile collector.",
)
@jobs_options
def metrics(output: str, jobs: Path | None, no_jobs: bool) -> None:
    """Print what `farm serve` gives at /metrics, without a server."""
    home = Workspace().home
    check_jobs_folder(home, jobs, no_jobs=no_jobs)
    with closing(open_database(home)) as database:
        text = export_metrics(database, Schedules() if no_jobs else read_schedules(home, jobs))
    write_report(output, text.decode())
