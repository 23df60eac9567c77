"""The commands that keep the queue going: `status`, `worker` and `gc`."""

import dataclasses
from contextlib import closing, suppress

import click
from msgspec import structs

from farm.artifacts import Workspace
from farm.cli.console import interruptible, print_columns, print_json, say, say_lines
from farm.cli.parameters import json_option
from farm.cli.runs import run_state, run_summary
from farm.execute import WorkerLimits, parse_size
from farm.report import duration
from farm.scheduler import Progress, measure_progress
from farm.store import (
    SHARED_QUEUE,
    Run,
    TaskState,
    WorkerRecord,
    collect_garbage,
    live_runs,
    load_queue,
    open_database,
)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the runs that are not over, in the order of the queue, and the workers."""
    with closing(open_database(Workspace().home)) as database, database.read() as connection:
        live = sorted(live_runs(connection), key=lambda run: (run.priority, run.number))
        progress = {run.id: measure_progress(connection, [run]) for run in live}
        queue = load_queue(connection)
    workers, busy, queued = queue.workers, queue.busy, queue.tasks[TaskState.QUEUED]
    oldest = queue.oldest_seconds if queued else None
    served = {worker.queue for worker in workers}
    if as_json:
        print_json(
            {
                "queued": queued,
                "running": busy.total(),
                "oldest_queued_seconds": oldest,
                "runs": [run_summary(run, served) | _counts(progress[run.id]) for run in live],
                "workers": [_worker_summary(worker, busy[worker.id]) for worker in workers],
            }
        )
        return
    waited = f", the oldest for {duration(oldest)}" if oldest is not None else ""
    say_lines(f"{busy.total()} tasks running, {queued} queued{waited}\n")
    if live:
        header = ("run", "state", "priority", "tasks", "ETA", "command")
        print_columns([header, *(_run_row(r, served, progress[r.id]) for r in live)], {2, 3, 4})
        say()
    if workers:
        header = ("worker", "takes", "busy", "memory", "host", "pid")
        print_columns([header, *(_worker_row(w, busy[w.id]) for w in workers)], {2, 3, 5})
    else:
        say("no workers")
    if any(run.queue not in served for run in live):
        say_lines("\na stalled run has no worker; start `farm worker`, or use `farm cancel RUN`")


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


@click.command()
@click.option(
    "--slots",
    type=click.IntRange(1, 9999),
    help="Tasks to run at once.  [default: FARM_SLOTS, or the number of cores]",
)
@click.option(
    "--memory",
    metavar="SIZE",
    help="What this host's tasks may use together.  [default: FARM_MEMORY, or 80% of it all]",
)
@click.option(
    "--board-slots",
    type=click.IntRange(0, 9999),
    default=WorkerLimits.board_slots,
    show_default=True,
    help="Board tasks to run at once. Give 0 on a host that cannot reach the boards.",
)
@click.option(
    "--vivado-slots",
    type=click.IntRange(0, 9999),
    help="Bitstreams to build at once.  [default: 1 with FARM_VIVADO, FARM_VIVADO_HOST or "
    "vivado on PATH, or else 0]",
)
@click.option("--until-idle", is_flag=True, help="Exit once no run is left.")
def worker(
    slots: int | None,
    memory: str | None,
    board_slots: int,
    vivado_slots: int | None,
    until_idle: bool,
) -> None:
    """Take tasks from the queue, until Ctrl-C or SIGTERM hands them back."""
    from farm.scheduler import serve_queue

    settings = WorkerLimits.from_environment()
    settings = dataclasses.replace(
        settings,
        slots=slots or settings.slots,
        memory_bytes=parse_size(memory, "--memory") if memory else settings.memory_bytes,
        board_slots=board_slots,
        vivado_slots=settings.vivado_slots if vivado_slots is None else vivado_slots,
    )
    with interruptible(), suppress(KeyboardInterrupt):
        serve_queue(Workspace(), settings, SHARED_QUEUE, until_idle=until_idle)


@click.command()
@click.option(
    "--max-size",
    metavar="SIZE",
    default="20G",
    show_default=True,
    envvar="FARM_STORE_MAX_SIZE",
    show_envvar=True,
    help="The size to bring the store down to.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@json_option
def gc(max_size: str, dry_run: bool, as_json: bool) -> None:
    """Shrink the artifact store, least recently used first.

    Results, the logs of failures and all that a live run needs are never removed. The rest is
    made again when a run wants it. Compilers that were built from git, and have not been used for
    two weeks, go too.
    """
    from farm.toolchain import remove_idle_compilers

    cap = parse_size(max_size, "--max-size")
    workspace = Workspace()
    with closing(open_database(workspace.home)) as database:
        done = collect_garbage(database, workspace.artifacts, cap, dry_run=dry_run)
    compilers = remove_idle_compilers(workspace.home, dry_run=dry_run)
    if as_json:
        files, size = done.removed_files + len(compilers), done.removed_bytes + sum(compilers)
        print_json(structs.replace(done, removed_files=files, removed_bytes=size))
        return
    removed = "would remove" if dry_run else "removed"
    say(
        f"{removed} {done.removed_files:,} files, "
        f"{_size(done.removed_bytes)}, leaving {_size(done.kept_bytes)} "
        f"in {workspace.artifacts.root}"
    )
    if done.kept_bytes > cap:
        say("that is over the cap: the rest is logs of failures, or in use")
    if compilers:
        say(f"{removed} {_size(sum(compilers))} in {workspace.home / 'compilers'}")


def _size(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"
