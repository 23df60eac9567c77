"""The commands that read stored runs: `runs`, `show` and `logs`."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import click

from farm.artifacts import Artifacts, LostArtifactError, Workspace
from farm.cli.console import marked, note, print_columns, print_json, print_result, say, say_lines
from farm.cli.parameters import PATH, json_option, run_argument
from farm.errors import InfrastructureError, InputError
from farm.plan import SimulationResult, TaskResult
from farm.report import when
from farm.scheduler import current_result, task_results
from farm.store import (
    Connection,
    Database,
    Run,
    RunState,
    StepResult,
    find_run,
    get_job_run,
    get_run,
    list_runs,
    load_result,
    open_database,
    served_queues,
    tasks_of_run,
)
from farm.verdict import Failure, RunResult, Verdict

_LISTED = 20
outputs_option = click.option(
    "--outputs",
    type=PATH,
    metavar="FILE.npz",
    help="Write the hardware's outputs as real values, under the model's output names.",
)
waves_option = click.option(
    "--waves",
    type=PATH,
    metavar="FILE.fst",
    help="Write the waveform of one --layer. Further tiles go to FILE.1.fst and so on.",
)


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
        say("no runs match" if filtered else "no runs yet; try `farm submit lenet`")


def run_state(run: Run, served: set[str]) -> str:
    """A run's state, which is `stalled` for a live run that no living worker will take."""
    return run.state if run.state is RunState.FINISHED or run.queue in served else "stalled"


def run_summary(run: Run, served: set[str]) -> dict[str, object]:
    """A run as `runs --json` and `status --json` list it."""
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


def write_outputs(database: Database, workspace: Workspace, run_id: str, path: Path) -> None:
    """Write a stored run's hardware outputs as an .npz file."""
    # Showing a run needs neither of these, and they are slow to import.
    from farm.execute import check_outputs_path, save_outputs
    from farm.scheduler import load_plan

    with database.read() as connection:
        run = get_run(connection, run_id)
        results = task_results(connection, run_id)
    if run.plan is None:
        raise InputError(f"run {run_id} never started, so it has no outputs; see its message")
    plan = load_plan(workspace.artifacts, run)
    check_outputs_path(plan, path)
    save_outputs(plan, results, workspace.artifacts, path)


def check_waves_path(path: Path) -> None:
    if path.is_dir() or not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"cannot write --waves {path}; name a file in a folder that you can write")


def write_waves(workspace: Workspace, result: RunResult, path: Path) -> None:
    """Write a run's waveforms, one file for each tile."""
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
        note(f"wrote {file}")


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


@click.command()
@run_argument
@click.option("--all", "everything", is_flag=True, help="Include the tasks that went well.")
def logs(name: str, everything: bool) -> None:
    """Print the message and the log of each task of a run that failed."""
    workspace = Workspace()
    with closing(open_database(workspace.home)) as database, database.read() as connection:
        run = find_run(connection, name)
        records = tasks_of_run(connection, run.id)
        results = task_results(connection, run.id)
        steps = _failed_steps(connection, run)
    say_lines(": ".join(filter(None, (f"run {run.id}", run.verdict or run.state, run.message))))
    for step in steps:
        if step.log:
            say_lines(f"\n== {step.name}")
            _print_log(workspace.artifacts, step.log)
    for record in sorted(records, key=lambda record: (record.started is None, record.started or 0)):
        result = results.get(record.id)
        if not (problem := _problem(result)) and not everything:
            continue
        facts = [record.state, *([f"worker {record.worker}"] if record.worker else [])]
        facts += ["reused"] * record.reused + [f"{record.faults} faults"] * bool(record.faults)
        say_lines(f"\n== {record.label} ({', '.join(facts)})")
        if problem:
            say_lines(problem)
        if isinstance(result, Failure | SimulationResult) and result.log:
            _print_log(workspace.artifacts, result.log)


def _failed_steps(connection: Connection, run: Run) -> list[StepResult]:
    """The failed compiler build of a job that left this cell without tasks, if there is one."""
    if run.job_run is None or (result := load_result(connection, run.id)) is None:
        return []
    job_run = get_job_run(connection, run.job_run)
    return [step for step in job_run.steps if step.message == result.message]


def _problem(result: TaskResult | None) -> str:
    if isinstance(result, Failure):
        return f"{result.verdict}: {result.message}"
    if not isinstance(result, SimulationResult):
        return ""
    if result.status != "done":
        return f"{result.status} after {result.cycles:,} cycles. {result.fault}".rstrip()
    return "\n".join(
        f"mismatch: {found.mismatches:,} of {found.elements:,} elements of {found.memory}"
        for found in result.comparisons
        if found.mismatches
    )


def _print_log(artifacts: Artifacts, digest: str) -> None:
    try:
        log = artifacts.text(digest).rstrip()
    except LostArtifactError:
        log = "(the log has left the store)"
    if log:
        say_lines(log)
