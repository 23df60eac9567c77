import sys

import click

from farm.cli.following import exit_with, follow, interruptible, json_option, run_argument
from farm.scheduler import Session
from farm.verdict import Verdict


@click.command()
@run_argument
@json_option
def watch(name: str, as_json: bool) -> None:
    """Follow a run until it ends, and exit as `farm submit` would.

    Ctrl-C stops the watching, and not the run. On SQLite, a run whose worker is gone is finished
    by this command.
    """
    with interruptible(), Session() as session:
        run_id = session.find(name)
        try:
            result = follow(session, run_id)
        except KeyboardInterrupt:
            click.echo(f"farm: run {run_id} is not over; `farm cancel` would stop it", err=True)
            sys.exit(Verdict.INCOMPLETE.exit_code)
    exit_with(result, as_json=as_json)
