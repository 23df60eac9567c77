import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import click

from farm.artifacts import Workspace
from farm.cli.following import interruptible
from farm.cli.serving import check_jobs_folder, jobs_options
from farm.report import Schedules, create_app, listen, read_schedules, read_token, serve_forever
from farm.scheduler import Session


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
    type=click.Path(path_type=Path),
    envvar="FARM_TOKEN_FILE",
    help="Holds the token that clients must send.  [default: FARM_TOKEN_FILE, or FARM_TOKEN]",
)
@jobs_options
def serve(host: str, port: int, token_file: Path | None, jobs: Path | None, no_jobs: bool) -> None:
    """Start jobs at their cron times, and serve read-only pages and /metrics."""
    workspace, started = Workspace(), time.time()
    token = read_token(token_file)
    check_jobs_folder(workspace.home, jobs, no_jobs=no_jobs)

    def schedules() -> Schedules:
        return Schedules() if no_jobs else read_schedules(workspace.home, jobs, started)

    with interruptible(), suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(closing(listen(host, port, guarded=token is not None)))
        session = stack.enter_context(Session(workspace))
        if not no_jobs:
            from farm.jobs import STEPS, Timetable

            stack.enter_context(Timetable(session, folder=jobs, steps=STEPS))
        serve_forever(create_app(session.database, workspace, schedules, token), listener)
