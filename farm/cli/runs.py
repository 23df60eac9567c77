from contextlib import closing

import click

from farm.artifacts import Workspace
from farm.cli.following import json_option
from farm.cli.printing import marked, print_columns, print_json
from farm.report import when
from farm.store import Run, RunState, list_runs, open_database, served_queues
from farm.verdict import Verdict

_LISTED = 20


@click.command()
@click.option("--model", help="Only runs of this model.")
@click.option("--job", help="Only runs of this job.")
@click.option("--verdict", type=click.Choice([str(v) for v in Verdict]), help="Only this verdict.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    help=f"The most runs to list.  [default: {_LISTED}, and all with --json]",
)
@json_option
def runs(
    model: str | None, job: str | None, verdict: str | None, limit: int | None, as_json: bool
) -> None:
    """List stored runs, newest first."""
    limit = limit or (None if as_json else _LISTED)
    with closing(open_database(Workspace().home)) as database, database.read() as connection:
        found = list_runs(connection, model=model, job=job, verdict=verdict, limit=limit)
        served = served_queues(connection)
    if as_json:
        print_json([run_summary(run, served) for run in found])
    elif found:
        header = ("run", "submitted", "verdict", "cycles", "command")
        print_columns([header, *(_row(run, served) for run in found)], right={3})
    else:
        filtered = model or job or verdict
        click.echo("no runs match" if filtered else "no runs yet; try `farm submit lenet`")


def run_state(run: Run, served: set[str]) -> str:
    """`stalled` is for a live run that no living worker will take."""
    return run.state if run.state is RunState.FINISHED or run.queue in served else "stalled"


def run_summary(run: Run, served: set[str]) -> dict[str, object]:
    copied = ("model", "target", "cycles", "macs", "message", "command", "compiler", "job")
    return {
        "run": run.id,
        "state": run_state(run, served),
        "verdict": run.verdict or Verdict.INCOMPLETE,
        **{
            name: getattr(run, name)
            for name in (*copied, "priority", "created", "started", "finished")
        },
    }


def _row(run: Run, served: set[str]) -> tuple[str, ...]:
    return (
        run.id,
        when(run.created),
        marked(run.verdict or run_state(run, served), run.target),
        f"{run.cycles:,}" if run.cycles else "",
        run.command.removeprefix("farm submit "),
    )
