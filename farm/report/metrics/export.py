"""From the database to Prometheus's text format."""

from typing import get_args

from msgspec import structs
from prometheus_client import generate_latest

from farm.hashing import hash_fields
from farm.report.metrics.families import Samples
from farm.report.standing import Schedules, series_name
from farm.store import (
    CONCLUSIVE,
    SHARED_QUEUE,
    BoardHealth,
    Check,
    Database,
    Overview,
    Queue,
    State,
    TaskState,
    load_overview,
    total_work,
)
from farm.verdict import EXACT, Verdict

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SUBMITTED = "(submit)"
"""The `farm_job` of runs that belong to no job."""
MOST_CHECKS = 500
_LONGEST_LABEL = 160


def export_metrics(database: Database, schedules: Schedules) -> bytes:
    with database.read() as connection:
        overview = load_overview(connection, schedules.scheduled)
        verdicts, seconds = total_work(connection)
    samples = Samples()
    samples.add("export_timestamp_seconds", overview.now)
    for verdict in Verdict:
        samples.add("runs", verdicts[verdict], verdict)
    for stage, total in seconds.items():
        samples.add("work_seconds", total, stage)
    checks = sorted(overview.checks, key=lambda check: not check.failing)
    samples.add("checks_omitted", len(checks[MOST_CHECKS:]))
    for check in checks[:MOST_CHECKS]:
        _add_check(samples, check)
    _add_jobs(samples, overview, schedules)
    _add_queue(samples, overview.queue)
    for board in overview.boards:
        _add_board(samples, board)
    return generate_latest(samples)


def _add_check(samples: Samples, check: Check) -> None:
    run = check.run
    # Two files of one name are different series, and must not share their labels.
    cell = run.cell or f"{series_name(run)} [{run.series[:8]}]"
    labels = [_label(text) for text in (run.job or SUBMITTED, cell, run.model, run.target)]
    for verdict in CONCLUSIVE:
        samples.add("check_verdict", run.verdict is verdict, *labels, verdict)
    if run.verdict in EXACT:
        samples.add("check_cycles", run.cycles, *labels)
        samples.add("check_baseline_cycles", check.drift.baseline_cycles, *labels)
    samples.add("check_slower_layers", check.drift.slower_layers, *labels)
    samples.add("check_error_ratio", run.error, *labels)
    samples.add("check_tolerance_ratio", run.tolerance, *labels)
    samples.add("check_duration_seconds", run.reference_seconds, *labels, "reference")
    samples.add("check_duration_seconds", run.build_seconds, *labels, "build")
    samples.add("check_duration_seconds", run.simulation_seconds, *labels, "simulation")
    samples.add("check_timestamp_seconds", run.finished, *labels)
    for resource, amount in (structs.asdict(check.area) if check.area else {}).items():
        samples.add("check_area", amount, *labels, resource)


def _add_jobs(samples: Samples, overview: Overview, schedules: Schedules) -> None:
    samples.add("job_files_broken", len(schedules.catalog.broken))
    for name, standing in overview.jobs.items():
        job = _label(name)
        samples.add("job_due_timestamp_seconds", schedules.due(name, standing), job)
        samples.add("job_overrun_seconds", schedules.overrun(name, standing, overview.now), job)
        samples.add("job_last_success_timestamp_seconds", standing.succeeded, job)
        if standing.recent:
            samples.add("job_last_start_timestamp_seconds", standing.recent[0].created, job)
        if last := standing.last_finished:
            for verdict in Verdict:
                samples.add("job_cells", last.counts.get(verdict, 0), job, verdict)
            samples.add("job_unchecked_cells", schedules.unchecked(name, standing), job)
            samples.add("job_failed_steps", len(standing.failed_steps), job)


def _add_queue(samples: Samples, queue: Queue) -> None:
    for state in (TaskState.WAITING, TaskState.QUEUED, TaskState.RUNNING):
        samples.add("tasks", queue.tasks[state], state)
    samples.add("queue_oldest_seconds", queue.oldest_seconds)
    samples.add("queue_stalled_seconds", queue.stalled_seconds)
    samples.add("runs_without_worker", queue.runs_without_worker)
    for kind, shared in (("shared", True), ("private", False)):
        slots = [w.slots for w in queue.workers if (w.queue == SHARED_QUEUE) is shared]
        samples.add("workers", len(slots), kind)
        samples.add("worker_slots", sum(slots), kind)


def _add_board(samples: Samples, board: BoardHealth) -> None:
    name = _label(board.name)
    for state in get_args(State):
        samples.add("board_state", board.state == state, name, state)
    samples.add("board_drained", board.drained, name)
    samples.add("board_jobs_total", board.jobs, name)
    samples.add("board_faults_total", board.faults, name)
    samples.add("board_power_cycles_total", board.power_cycles, name)


def _label(text: str) -> str:
    """Short and on one line, and still different for different texts."""
    if len(text) <= _LONGEST_LABEL and text.isprintable():
        return text
    shown = "".join(c if c.isprintable() else "?" for c in text[: _LONGEST_LABEL - 12])
    return f"{shown}…[{hash_fields(text)[:8]}]"
