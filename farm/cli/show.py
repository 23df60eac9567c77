from contextlib import closing
from pathlib import Path

import click

from farm.artifacts import Workspace
from farm.cli.following import json_option, print_result, run_argument
from farm.cli.run_files import (
    outputs_option,
    waves_option,
    write_outputs,
    write_waves,
)
from farm.scheduler import current_result
from farm.store import find_run, open_database


@click.command()
@run_argument
@outputs_option
@waves_option
@json_option
def show(name: str, outputs: Path | None, waves: Path | None, as_json: bool) -> None:
    """Show one run. RUN is its id, the start of its id, or `last`."""
    workspace = Workspace()
    with closing(open_database(workspace.home)) as database:
        with database.read() as connection:
            run = find_run(connection, name)
        if outputs:
            write_outputs(database, workspace, run.id, outputs)
        result = current_result(database, workspace, run)
    if waves:
        write_waves(workspace, result, waves)
    print_result(result, as_json=as_json)
