import click

from farm.scheduler import Session


@click.command()
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
def cancel(names: tuple[str, ...]) -> None:
    """Stop runs. What they have found is kept, and `farm retry` goes on from there."""
    with Session() as session:
        for run_id in [session.find(name) for name in names]:
            outcome = "stopped" if session.cancel(run_id) else "was already over"
            click.echo(f"run {run_id} {outcome}: {session.result(run_id).verdict}")
