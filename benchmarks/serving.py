"""Times /metrics and every page of a real `farm serve` over a database of many runs.

    python -m benchmarks.serving [--runs 10000]

The runs are made up, and stored as the scheduler stores them: nightlies of 40 cells with 20 layers
and 40 tasks each, and a few runs submitted by hand. With FARM_DATABASE, which must name an empty
database, it measures PostgreSQL.
"""

import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path

import click
import psutil
import sqlalchemy as sa

from farm.plan import Request
from farm.scheduler import JobCell, run_columns
from farm.store import (
    Database,
    add_run,
    finish_run,
    get_run,
    judge_cycles,
    open_database,
    schema,
    select_runs,
)
from farm.store.job_runs import add_job_run, finish_job_run
from farm.verdict import LayerResult, RunResult, Verdict, worst

LIMIT_SECONDS = 1
_MODELS = [f"net{number}" for number in range(10)]
_CELLS = list(product(_MODELS, ("pipelined", "sequential"), (False, True)))
_BY_HAND = 10
_LAYERS = 20
_REPEATS = 5


def fill(database: Database, runs: int) -> None:
    chance, nights = random.Random(0), -(-runs // (len(_CELLS) + _BY_HAND))
    for night in range(nights):
        created = time.time() - (nights - night - 0.9) * 86400
        with database.write() as connection:
            job_run = add_job_run(connection, "nightly", cells=len(_CELLS), created=created)
            assert job_run
            for at, (model, schedule, whole) in enumerate(_CELLS + _CELLS[:_BY_HAND]):
                request = Request(model=model, schedule=schedule, whole=whole)
                label = request.command().removeprefix("farm submit ")
                cell = JobCell("nightly", job_run, label) if at < len(_CELLS) else None
                columns = run_columns(request, cell, ordinary=True) | {
                    "created": created,
                    "compiler": f"{night // 45:x}".ljust(64, "c"),
                    "compiler_version": f"0.7.{night // 45}",
                }
                _store_run(connection, add_run(connection, **columns), chance)
            finish_job_run(connection, job_run)


def _store_run(connection: sa.Connection, run_id: str, chance: random.Random) -> None:
    run = get_run(connection, run_id)
    layers = tuple(
        LayerResult(
            name=f"conv{position}",
            verdict=Verdict.MISMATCH if chance.random() < 0.002 else Verdict.PASS,
            cycles=1000 * (position + 1) + 500 * (chance.random() < 0.002),
            error=chance.uniform(1e-5, 1e-4),
            baseline_key=f"{run.series}/{position}",
        )
        for position in range(_LAYERS)
    )
    result = RunResult(
        run=run.id,
        model=run.model,
        verdict=worst(layer.verdict for layer in layers),
        cycles=sum(layer.cycles for layer in layers),
        layers=layers,
        error=layers[-1].error,
        tolerance=0.02,
    )
    finish_run(connection, judge_cycles(connection, run, result))
    done = {"run": run.id, "kind": "simulate", "label": "", "estimate": 1, "state": "done"}
    connection.execute(schema.tasks.insert(), [done | {"id": str(n)} for n in range(2 * _LAYERS)])


@contextmanager
def _server(home: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [Path(sys.executable).with_name("farm"), "serve", "--port", "0", "--no-jobs"]
    environment = os.environ | {"FARM_HOME": str(home), "FARM_TOKEN": "", "FARM_TOKEN_FILE": ""}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline() if process.stderr else ""
            if not (address := re.search(r"http://\S+(?=/)", line)):
                raise click.ClickException(f"the server did not start: {line}")
            yield address[0], psutil.Process(process.pid)
        finally:
            process.terminate()


def _measure(address: str, server: psutil.Process) -> tuple[list[float], float, int]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    seconds, cpu = [], sum(server.cpu_times()[:2])
    for _ in range(_REPEATS):
        start = time.perf_counter()
        with opener.open(address) as response:
            size = len(response.read())
        seconds.append(time.perf_counter() - start)
    return seconds, (sum(server.cpu_times()[:2]) - cpu) / _REPEATS, size


@click.command()
@click.option("--runs", type=click.IntRange(1), default=10_000, show_default=True)
def main(runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with closing(open_database(Path(folder))) as database:
            with database.read() as connection:
                if select_runs(connection, limit=1):
                    raise click.ClickException("FARM_DATABASE holds runs; name an empty database")
            fill(database, runs)
            with database.read() as connection:
                last = select_runs(connection, limit=1)[0]
        paths = ["/metrics", "/", "/jobs/nightly", "/runs", "/runs?verdict=failed", "/runs/last"]
        paths += ["/history", f"/history/{last.series}"]
        click.echo(f"{last.number:,} runs; the slowest of {_REPEATS} includes the first request")
        click.echo(f"{'path':24}{'median':>9}{'slowest':>9}{'CPU':>9}{'size':>9}")
        slowest = 0.0
        with _server(Path(folder)) as (address, server):
            for path in paths:
                seconds, cpu, size = _measure(address + path, server)
                slowest = max(slowest, *seconds)
                times = (statistics.median(seconds), max(seconds), cpu)
                columns = "".join(f"{1000 * value:6.0f} ms" for value in times)
                click.echo(f"{path[:22]:24}{columns}{size / 1000:6.0f} kB")
    click.echo(f"the slowest took {slowest / LIMIT_SECONDS:.0%} of the {LIMIT_SECONDS} s allowed")
    sys.exit(slowest > LIMIT_SECONDS)


if __name__ == "__main__":
    main()
