"""Prometheus metrics. Each scrape reads the database, so no process holds a count of its own."""

import os
from collections import Counter
from typing import get_args

from msgspec import structs
from prometheus_client import generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily

from farm.errors import InputError
from farm.hashing import hash_fields
from farm.report.schedules import Schedules, series_name
from farm.store import SHARED_QUEUE, Database, QueueStatus, Run, TaskState, board_health, dashboard
from farm.verdict import EXACT, FMAX, AreaReport, Figure, Verdict

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SUBMITTED = "(submit)"
"""The `farm_job` of runs that belong to no job."""
MOST_CHECKS = 500
_LONGEST_LABEL = 160

# Prometheus keeps `job` for the name of the scrape.
_JOB = ("farm_job",)
_CHECK = ("farm_job", "cell", "model", "target")
_BOARD = ("board",)

_FAMILIES: dict[str, tuple[tuple[str, ...], str]] = {
    "export_timestamp_seconds": ((), "When these metrics were read from the database."),
    "runs": (("verdict",), "Finished runs. A retry withdraws a verdict, so this can fall."),
    "work_seconds": (("stage",), "Time that all finished runs spent in each stage."),
    "check_verdict": ((*_CHECK, "verdict"), "1 for the check's latest conclusive verdict."),
    "check_wrong": (_CHECK, "1 from a mismatch or a hang until the hardware is exact again."),
    "check_cycles": (_CHECK, "Cycles of all layers, if they were all exact."),
    "check_baseline_cycles": (_CHECK, "The accepted cycles of the same layers."),
    "check_slower_layers": (_CHECK, "Layers that were slower, and have not been accepted."),
    "check_error_ratio": (_CHECK, "Relative error against the float result."),
    "check_tolerance_ratio": (_CHECK, "The relative error that is allowed."),
    "check_duration_seconds": ((*_CHECK, "stage"), "Time in each stage, less what was reused."),
    "check_area": ((*_CHECK, "resource"), "Resources that the kernels take, where measured."),
    "check_fmax_hertz": (_CHECK, "The highest clock of the slowest kernel, where measured."),
    "check_baseline_fmax_hertz": (_CHECK, "The lowest of its kernels' accepted clocks."),
    "check_larger_kernels": ((*_CHECK, "resource"), "Kernels that take more than was accepted."),
    "check_slower_kernels": (_CHECK, "Kernels whose Fmax is lower than was accepted."),
    "check_timestamp_seconds": (_CHECK, "When the check's run finished."),
    "finding_info": ((*_CHECK, "layer", "bisection"), "What is known of a failing check."),
    "server_info": (("url",), "Where the pages are, for the links in alerts."),
    "checks_omitted": ((), "Checks left out to keep the number of series bounded."),
    "job_cells": ((*_JOB, "verdict"), "Cells of the job's last finished run."),
    "job_unchecked_cells": (_JOB, "Those of them that a fault or a time limit left unchecked."),
    "job_failed_steps": (_JOB, "Steps that failed in the job's last finished run."),
    "job_last_start_timestamp_seconds": (_JOB, "When the job last started."),
    "job_last_success_timestamp_seconds": (_JOB, "When the job last finished with a pass."),
    "job_due_timestamp_seconds": (_JOB, "The first cron time after the job's last start."),
    "job_overrun_seconds": (_JOB, "How far the job's unfinished run is past its allowed time."),
    "job_files_broken": ((), "Job files that cannot be read."),
    "tasks": (("state",), "Tasks that are not over."),
    "queue_oldest_seconds": ((), "How long the oldest queued task has waited."),
    "queue_stalled_seconds": ((), "How long tasks have been queued while none ended."),
    "runs_without_worker": ((), "Unfinished runs that no living worker will take."),
    "workers": (("kind",), "Living workers: shared by all runs, or private to one process."),
    "worker_slots": (("kind",), "Tasks that the living workers can run at once."),
    "board_state": ((*_BOARD, "state"), "1 for the state that the board is in."),
    "board_drained": (_BOARD, "1 if the board was taken out of service by hand."),
    "board_jobs_total": (_BOARD, "Jobs that the board has run."),
    "board_faults_total": (_BOARD, "Faults that the board has had."),
    "board_power_cycles_total": (_BOARD, "Times that the board was switched off and on."),
}


class Samples:
    """One scrape's values. It is a collector, in prometheus-client's sense."""

    def __init__(self) -> None:
        self._families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
        for name, (labels, meaning) in _FAMILIES.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            self._families[name] = kind(f"farm_{name}", meaning, labels=labels)

    def add(self, name: str, value: float | None, *labels: str) -> None:
        """Add a sample, unless its value is unknown, which must not be taken for a zero."""
        if value is not None:
            self._families[name].add_metric(labels, value)

    def collect(self) -> list[CounterMetricFamily | GaugeMetricFamily]:
        return list(self._families.values())


def export_metrics(database: Database, schedules: Schedules, url: str = "") -> bytes:
    """Every metric, in Prometheus's text format. `url` stands in for a FARM_URL that is not set."""
    with database.read() as connection:
        overview = dashboard.load_overview(connection, schedules.scheduled)
        verdicts, seconds = dashboard.total_work(connection)
        checks = sorted(overview.checks, key=lambda check: (not check.wrong, not check.failing))
        failed = [check.telling for check in checks[:MOST_CHECKS] if check.failing]
        findings = [dashboard.locate_failure(connection, run) for run in failed]
    samples = Samples()
    if url := os.environ.get("FARM_URL") or url:
        samples.add("server_info", 1, url.rstrip("/"))
    samples.add("export_timestamp_seconds", overview.now)
    for verdict in Verdict:
        samples.add("runs", verdicts[verdict], verdict)
    for stage, total in seconds.items():
        samples.add("work_seconds", total, stage)
    samples.add("checks_omitted", len(checks[MOST_CHECKS:]))
    for check in checks[:MOST_CHECKS]:
        _add_check(samples, check)
    for run, finding in zip(failed, findings, strict=True):
        known = finding.layer, finding.bisection.summary if finding.bisection else ""
        samples.add("finding_info", 1, *_labels_of(run), *map(_label, known))
    _add_jobs(samples, overview, schedules)
    _add_queue(samples, overview.queue)
    for board in overview.boards:
        _add_board(samples, board)
    return generate_latest(samples)


def run_of_check(database: Database, schedules: Schedules, job: str, cell: str) -> Run:
    """The run that the alerts with these `farm_job` and `cell` labels are about."""
    with database.read() as connection:
        checks = dashboard.load_overview(connection, schedules.scheduled).checks
    for check in checks:
        if _labels_of(check.telling)[:2] == [job, cell]:
            return check.telling
    raise InputError("that check is no longer run; look for it in the list of runs")


def _labels_of(run: Run) -> list[str]:
    # Two files of one name are different series, and must not share their labels.
    cell = run.cell or f"{series_name(run)} [{run.series[:8]}]"
    return [_label(text) for text in (run.job or SUBMITTED, cell, run.model, run.target)]


def _add_check(samples: Samples, check: dashboard.Check) -> None:
    run, labels = check.run, _labels_of(check.run)
    # A refused run may name its target otherwise, and new labels would resolve the alert.
    samples.add("check_wrong", check.wrong is not None, *_labels_of(check.telling))
    for verdict in dashboard.CONCLUSIVE:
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
    if check.area:
        _add_hardware(samples, check.area, check.figures, labels)


def _add_hardware(
    samples: Samples, report: AreaReport, figures: list[Figure], labels: list[str]
) -> None:
    worse = Counter(figure.resource for figure in figures if figure.worse)
    for resource, amount in structs.asdict(report.total).items():
        samples.add("check_area", amount, *labels, resource)
        samples.add("check_larger_kernels", worse[resource], *labels, resource)
    if report.fmax_mhz:
        accepted = [f.accepted * 1e6 for f in figures if f.resource == FMAX and f.accepted]
        samples.add("check_fmax_hertz", report.fmax_mhz * 1e6, *labels)
        samples.add("check_baseline_fmax_hertz", min(accepted, default=None), *labels)
        samples.add("check_slower_kernels", worse[FMAX], *labels)


def _add_jobs(samples: Samples, overview: dashboard.Overview, schedules: Schedules) -> None:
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


def _add_queue(samples: Samples, queue: QueueStatus) -> None:
    for state in (TaskState.WAITING, TaskState.QUEUED, TaskState.RUNNING):
        samples.add("tasks", queue.tasks[state], state)
    samples.add("queue_oldest_seconds", queue.oldest_seconds)
    samples.add("queue_stalled_seconds", queue.stalled_seconds)
    samples.add("runs_without_worker", queue.runs_without_worker)
    for kind, shared in (("shared", True), ("private", False)):
        slots = [w.slots for w in queue.workers if (w.queue == SHARED_QUEUE) is shared]
        samples.add("workers", len(slots), kind)
        samples.add("worker_slots", sum(slots), kind)


def _add_board(samples: Samples, board: board_health.BoardHealth) -> None:
    name = _label(board.name)
    for state in get_args(board_health.State):
        samples.add("board_state", board.state == state, name, state)
    samples.add("board_drained", board.drained, name)
    samples.add("board_jobs_total", board.jobs, name)
    samples.add("board_faults_total", board.faults, name)
    samples.add("board_power_cycles_total", board.power_cycles, name)


def _label(text: str) -> str:
    """A label value that is short and on one line, and still differs for different texts."""
    if len(text) <= _LONGEST_LABEL and text.isprintable():
        return text
    shown = "".join(c if c.isprintable() else "?" for c in text[: _LONGEST_LABEL - 12])
    return f"{shown}…[{hash_fields(text)[:8]}]"
