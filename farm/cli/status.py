from collections import Counter
from contextlib import closing

import click

from farm.artifacts import Workspace
from farm.cli.following import json_option
from farm.cli.printing import print_columns, print_json
from farm.cli.runs import run_state, run_summary
from farm.report import duration
from farm.scheduler import Progress, measure_progress
from farm.store import (
    SHARED_QUEUE,
    Run,
    WorkerRecord,
    list_workers,
    live_runs,
    open_database,
    queue_length,
    running_tasks,
)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the runs that are not over, in the order of the queue, and the workers."""
    with closing(open_database(Workspace().home)) as database, database.read() as connection:
        live = sorted(live_runs(connection), key=lambda run: (run.priority, run.number))
        progress = {run.id: measure_progress(connection, [run]) for run in live}
        workers = [worker for worker in list_workers(connection) if worker.alive]
        running = running_tasks(connection)
        queued, oldest = queue_length(connection)
    served = {worker.queue for worker in workers}
    busy = Counter(task.worker for task in running)
    if as_json:
        print_json(
            {
                "queued": queued,
                "running": len(running),
                "oldest_queued_seconds": oldest,
                "runs": [run_summary(run, served) | _counts(progress[run.id]) for run in live],
                "workers": [_worker_summary(worker, busy[worker.id]) for worker in workers],
            }
        )
        return
    waited = f", the oldest for {duration(oldest)}" if oldest is not None else ""
    click.echo(f"{len(running)} tasks running, {queued} queued{waited}\n")
    if live:
        header = ("run", "state", "priority", "tasks", "ETA", "command")
        print_columns([header, *(_run_row(r, served, progress[r.id]) for r in live)], {2, 3, 4})
        click.echo()
    if workers:
        header = ("worker", "takes", "busy", "memory", "host", "pid")
        print_columns([header, *(_worker_row(w, busy[w.id]) for w in workers)], {2, 3, 5})
    else:
        click.echo("no workers")
    if any(run.queue not in served for run in live):
        click.echo("\na stalled run has no worker; start `farm worker`, or use `farm cancel RUN`")


def _counts(progress: Progress) -> dict[str, object]:
    return {name: getattr(progress, name) for name in ("tasks", "settled", "seconds_left")}


def _worker_summary(worker: WorkerRecord, busy: int) -> dict[str, object]:
    copied = {name: getattr(worker, name) for name in ("host", "pid", "slots", "memory_bytes")}
    return {"worker": worker.id, "shared": worker.queue == SHARED_QUEUE, "busy": busy, **copied}


def _run_row(run: Run, served: set[str], progress: Progress) -> tuple[str, ...]:
    return (
        run.id,
        run_state(run, served),
        str(run.priority),
        f"{progress.settled}/{progress.tasks}",
        "" if progress.seconds_left is None else duration(progress.seconds_left),
        run.command.removeprefix("farm submit "),
    )


def _worker_row(worker: WorkerRecord, busy: int) -> tuple[str, ...]:
    return (
        worker.id,
        "any run" if worker.queue == SHARED_QUEUE else "its own runs",
        f"{busy}/{worker.slots}",
        f"{worker.memory_bytes / 2**30:.1f} GiB",
        worker.host,
        str(worker.pid),
    )
