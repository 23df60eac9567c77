"""Stored runs and job runs, and what the metrics say of them."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from farm.plan import Request
from farm.report import Schedules, export_metrics
from farm.scheduler import JobCell, run_columns
from farm.store import BoardHealthStore, add_run, finish_run, get_run, judge_cycles, save_area
from farm.store.job_runs import JobProgress, add_job_run, finish_job_run
from farm.verdict import Area, AreaReport, CriticalPath, KernelArea, RunResult, Verdict, worst
from tests.store.records import layer

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def store_run(database, *layers, request=None, job=None, columns=None, **findings):
    request = request or Request(model="mlp")
    with database.write() as connection:
        known = run_columns(request, job) | (columns or {})
        run = get_run(connection, add_run(connection, **known))
        result = RunResult(
            run=run.id,
            model=run.model,
            verdict=worst(layer.verdict for layer in layers),
            cycles=sum(layer.cycles for layer in layers),
            layers=layers,
            **findings,
        )
        result = judge_cycles(connection, run, result)
        finish_run(connection, result)
    return result


def store_job(database, verdicts, name="nightly", *, cells=None, steps=(), **columns):
    """`verdicts` is by cell. With more `cells` than that, the job run is not over."""
    with database.write() as connection:
        job_run = add_job_run(connection, name, cells=cells or len(verdicts), **columns)
    results = [
        store_run(
            database,
            layer("fc", 100, Verdict(verdict)),
            request=Request(model=cell.split()[0]),
            job=JobCell(name, job_run, cell),
        )
        for cell, verdict in verdicts.items()
    ]
    if cells is None:
        with database.write() as connection:
            finish_job_run(connection, job_run, JobProgress(steps=steps))
    return results


def store_area(database, run, luts=1234, fmax_mhz=None, beside=None, timing_tool="nextpnr"):
    """`beside` has the Fmax of further kernels, by their layers."""
    area, kernels = Area(luts=luts, flip_flops=567, dsps=8, block_rams=1.5), []
    for name, mhz in ({"fc": fmax_mhz} | (beside or {})).items():
        path = mhz and CriticalPath(delay_ns=1000 / mhz, routing_ns=1, through=("sum", "<b>"))
        timing = {"fmax_mhz": mhz, "critical_path": path}
        kernels.append(KernelArea(layers=(name,), cycles=100, area=area, **timing))
    report = AreaReport(run=run, tool="yosys", kernels=tuple(kernels), timing_tool=timing_tool)
    with database.write() as connection:
        save_area(connection, report)


def quarantine(database, board, reason="no answer"):
    health = BoardHealthStore(database)
    health.register(board, "pynq-z2")
    health.claim(board, "token", 60, lift=True)
    health.conclude(board, "token", ("quarantined", reason))
    health.count(board, "faults")


class Scrape:
    def __init__(self, database, schedules=None):
        self.text = export_metrics(database, schedules or Schedules()).decode()
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def values(self, name, **labels):
        return [sample.value for sample in self._matching(name, labels)]

    def verdicts(self):
        held = (sample for sample in self._matching("check_verdict", {}) if sample.value)
        return {sample.labels["cell"]: sample.labels["verdict"] for sample in held}

    def _matching(self, name, labels):
        named = (sample for sample in self.samples if sample.name == f"farm_{name}")
        return [sample for sample in named if labels.items() <= sample.labels.items()]
