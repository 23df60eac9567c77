import click

from farm.cli.following import (
    detach_option,
    exit_detached,
    exit_with,
    follow,
    here_option,
    interruptible,
    json_option,
    run_argument,
)
from farm.scheduler import Session


@click.command()
@run_argument
@detach_option
@here_option
@json_option
def retry(name: str, detach: bool, here: bool, as_json: bool) -> None:
    """Run again what a fault, a time limit or a cancellation kept from finishing.

    The run keeps its id and its other results. A mismatch, a hang or a build error is a finding,
    and is never retried.
    """
    with interruptible(), Session(detach=detach, here=here) as session:
        run_id = session.find(name)
        try:
            session.retry(run_id)
            result = session.result(run_id) if detach else follow(session, run_id)
        except KeyboardInterrupt:
            session.cancel(run_id)
            exit_with(session.result(run_id), as_json=as_json)
    (exit_detached if detach else exit_with)(result, as_json=as_json)
