"""The files that `submit` and `show` write from a run: its outputs and its waves."""

import os
import shutil
from pathlib import Path

import click

from farm.artifacts import Workspace
from farm.errors import InfrastructureError, InputError
from farm.scheduler import task_results
from farm.store import Database, get_run
from farm.verdict import RunResult

outputs_option = click.option(
    "--outputs",
    type=click.Path(path_type=Path),
    metavar="FILE.npz",
    help="Write the hardware's outputs as real values, under the model's output names.",
)
waves_option = click.option(
    "--waves",
    type=click.Path(path_type=Path),
    metavar="FILE.fst",
    help="Write the waveform of one --layer. Further tiles go to FILE.1.fst and so on.",
)


def write_outputs(database: Database, workspace: Workspace, run_id: str, path: Path) -> None:
    # Showing a run needs neither of these, and they are slow to import.
    from farm.execute import check_outputs_path, save_outputs
    from farm.scheduler import load_graph

    with database.read() as connection:
        run = get_run(connection, run_id)
        results = task_results(connection, run_id)
    if run.plan is None:
        raise InputError(f"run {run_id} never started, so it has no outputs; see its message")
    plan = load_graph(workspace.artifacts, run).plan
    check_outputs_path(plan, path)
    save_outputs(plan, results, workspace, path)


def check_waves_path(path: Path) -> None:
    if path.is_dir() or not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"cannot write --waves {path}; name a file in a folder that you can write")


def write_waves(workspace: Workspace, result: RunResult, path: Path) -> None:
    check_waves_path(path)
    traces = [digest for layer in result.layers for digest in layer.waves]
    if not traces:
        raise InputError(f"run {result.run} recorded no waves; submit one --layer with --waves")
    for tile, digest in enumerate(traces):
        file = path.with_suffix(f".{tile}{path.suffix}") if tile else path
        try:
            shutil.copyfile(workspace.artifacts.path(digest), file)
        except OSError as error:
            raise InfrastructureError(f"cannot write {file}: {error}; free some space") from error
        click.echo(f"farm: wrote {file}", err=True)
