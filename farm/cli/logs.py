from contextlib import closing

import click

from farm.artifacts import Artifacts, LostArtifactError, Workspace
from farm.cli.following import run_argument
from farm.cli.printing import say_lines
from farm.plan import SimulationResult, TaskResult
from farm.scheduler import task_results
from farm.store import (
    Connection,
    Run,
    StepResult,
    find_run,
    get_job_run,
    load_result,
    open_database,
    tasks_of_run,
)
from farm.verdict import Failure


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
    """A cell whose compiler did not build has no tasks, only the message of that step."""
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
