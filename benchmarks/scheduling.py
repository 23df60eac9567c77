"""What scheduling costs a task, what a second worker gains, and how many one database can feed.

    .venv/bin/python -m benchmarks.scheduling [--postgresql] [overhead] [dispatch] [scaling]

`overhead` sends tasks that do nothing through the real queue and results database, on one slot.
`dispatch` gives such tasks to one and to two worker processes.
`scaling` gives VGG-16 to one and to two real one-slot workers, with only its simulations to do.
It needs two idle cores.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import psutil

from farm.artifacts import Workspace
from farm.execute import open_context, run_task
from farm.plan import Request, make_plan
from farm.scheduler import Session
from farm.scheduler.coordinator import Coordinator
from tests.postgres import shared_server
from tests.scheduler.synthetic import Pipeline
from tests.support import FARM

TASKS = 1000
JOB = Request(model="vgg16", runtime="native")
_FARM_OF_EMPTY_TASKS = """
from benchmarks.scheduling import empty_tasks
from farm.cli.main import main
with empty_tasks():
    main()
"""


@contextmanager
def new_farm(postgresql: bool, **variables: str) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as home:
        database = shared_server().new_database() if postgresql else ""
        places = {"FARM_HOME": home, "FARM_STORE": "", "FARM_DATABASE": database}
        with mock.patch.dict(os.environ, places | variables):
            yield Workspace()


@contextmanager
def empty_tasks() -> Iterator[Pipeline]:
    pipeline = Pipeline()
    # Tiles that are expected to be short would share tasks.
    pipeline.seconds = {f"tile{number}": 10 for number in range(TASKS - 1)}
    with (
        mock.patch("farm.scheduler.session.make_plan", pipeline.make_plan),
        mock.patch("farm.scheduler.session.pack_compiler", lambda compiler, artifacts: compiler),
        mock.patch("farm.scheduler.session.recall_results", return_value={}),
        mock.patch("farm.scheduler.attempts.run_task", pipeline.run_task),
    ):
        yield pipeline


@contextmanager
def one_slot_workers(count: int, *program: Path | str) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            worker = subprocess.Popen([*program, "worker", "--slots", "1"], stderr=subprocess.PIPE)
            stack.enter_context(worker)
            stack.callback(worker.terminate)
            assert worker.stderr is not None
            assert b"is ready" in worker.stderr.readline()
        yield


def overhead(postgresql: bool) -> None:
    locked: list[float] = []

    def clocked(name: str) -> AbstractContextManager[object]:
        method = getattr(Coordinator, name)

        def call(*arguments: object) -> object:
            started, result = time.monotonic(), method(*arguments)
            locked.append(time.monotonic() - started)
            return result

        return mock.patch.object(Coordinator, name, call)

    with new_farm(postgresql, FARM_SLOTS="1") as workspace, empty_tasks() as pipeline:
        wall, cpu = time.monotonic(), time.process_time()
        with clocked("begin"), clocked("settle"), Session(workspace) as session:
            result = session.wait(session.submit(Request(model="empty")), lambda progress: None)
        wall, cpu = time.monotonic() - wall, time.process_time() - cpu
    assert (result.verdict, len(pipeline.started)) == ("pass", TASKS), result.message
    print(
        f"{TASKS} empty tasks: {1000 * wall / TASKS:.1f} ms each (aim: 50 at most), "
        f"{1000 * cpu / TASKS:.1f} ms of it the farm's CPU time. A task locks its run for at most "
        f"{1000 * sum(locked) / TASKS:.1f} ms, which allows {TASKS / sum(locked):.0f} a second."
    )


def dispatch(postgresql: bool) -> None:
    for workers in (1, 2):
        with (
            new_farm(postgresql) as workspace,
            empty_tasks(),
            Session(workspace) as session,
            one_slot_workers(workers, sys.executable, "-c", _FARM_OF_EMPTY_TASKS),
        ):
            wall, server = time.monotonic(), -server_cpu(postgresql)
            result = session.wait(session.submit(Request(model="empty")))
            wall, server = time.monotonic() - wall, server + server_cpu(postgresql)
        assert result.verdict == "pass", result.message
        print(f"{workers} worker(s): {TASKS / wall:.0f} empty tasks a second")
        if postgresql:
            print(f"  for each second of PostgreSQL's own CPU time: {TASKS / server:.0f}")


def server_cpu(postgresql: bool) -> float:
    """The CPU time so far of the server's processes, with those that have ended."""
    if not postgresql:
        return 0
    pid_file = shared_server().folder / "data/postmaster.pid"
    server = psutil.Process(int(pid_file.read_text().split()[0]))
    return sum(sum(process.cpu_times()[:4]) for process in (server, *server.children()))


def scaling(postgresql: bool) -> None:
    with new_farm(postgresql=False) as prepared:
        plan = make_plan(JOB, prepared)
        with open_context(prepared) as context:
            for task in plan.tasks:
                if task.kind in ("reference", "build"):
                    run_task(task.work, {}, context)
        one, two = (time_job(prepared, workers, postgresql) for workers in (1, 2))
    print(f"two workers are {one / two:.2f} times as fast as one (aim: 1.7 at least)")
    print(f"one worker takes {one / len(plan.simulations):.2f} s for a tile")


def time_job(prepared: Workspace, workers: int, postgresql: bool) -> float:
    with new_farm(postgresql) as workspace, Session(workspace) as session:
        shutil.copytree(prepared.artifacts.root, workspace.artifacts.root)
        with one_slot_workers(workers, FARM):
            start = time.monotonic()
            result = session.wait(session.submit(JOB))
            seconds = time.monotonic() - start
    assert result.verdict == "pass", result.message
    print(
        f"{workers} worker(s): {seconds:.1f} s, for {result.simulation_seconds:.1f} s of simulation"
    )
    return seconds


def main() -> None:
    parts = {"overhead": overhead, "dispatch": dispatch, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--postgresql", action="store_true", help="start and use a server")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.postgresql)


if __name__ == "__main__":
    main()
