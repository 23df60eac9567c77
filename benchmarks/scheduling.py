"""What scheduling costs a task, and what a second worker gains.

    .venv/bin/python -m benchmarks.scheduling [--postgresql] [overhead] [scaling]

`overhead` sends tasks that do nothing through the real queue and results database, on one slot.
`scaling` gives VGG-16 to one and to two real one-slot workers, with only its simulations to do.
It needs two idle cores.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

from farm.artifacts import Workspace
from farm.execute import open_context, run_task
from farm.plan import Request, make_plan
from farm.scheduler import Session
from tests.postgres import shared_server
from tests.scheduler.synthetic import Pipeline
from tests.support import FARM

TASKS = 2000
JOB = [Request(model="vgg16", runtime="native")]


@contextmanager
def new_farm(postgresql: bool, **variables: str) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as home:
        database = shared_server().new_database() if postgresql else ""
        places = {"FARM_HOME": home, "FARM_STORE": "", "FARM_DATABASE": database}
        with mock.patch.dict(os.environ, places | variables):
            yield Workspace()


def overhead(postgresql: bool) -> None:
    pipeline = Pipeline()
    pipeline.seconds = {f"tile{number}": 1 for number in range(TASKS - 1)}
    with (
        new_farm(postgresql, FARM_SLOTS="1") as workspace,
        mock.patch("farm.scheduler.session.make_plan", pipeline.make_plan),
        mock.patch("farm.scheduler.session.pack_compiler", lambda compiler, artifacts: compiler),
        mock.patch("farm.scheduler.attempts.run_task", pipeline.run_task),
    ):
        wall, cpu = time.monotonic(), time.process_time()
        with Session(workspace) as session:
            result = session.wait(session.submit(Request(model="empty")), lambda progress: None)
        wall, cpu = time.monotonic() - wall, time.process_time() - cpu
    assert (result.verdict, len(pipeline.started)) == ("pass", TASKS), result.message
    print(
        f"{TASKS} empty tasks: {1000 * wall / TASKS:.1f} ms each (aim: 50 at most), "
        f"{1000 * cpu / TASKS:.1f} ms of it the farm's CPU time"
    )


def scaling(postgresql: bool) -> None:
    with new_farm(postgresql=False) as prepared, open_context(prepared) as context:
        for request in JOB:
            plan = make_plan(request, prepared)
            for task in plan.tasks:
                if task.kind != "simulate":
                    run_task(task.work, {}, context)
        one, two = (time_job(prepared, workers, postgresql) for workers in (1, 2))
    print(f"two workers are {one / two:.2f} times as fast as one (aim: 1.7 at least)")


def time_job(prepared: Workspace, workers: int, postgresql: bool) -> float:
    with new_farm(postgresql) as workspace, Session(workspace) as session, ExitStack() as stack:
        shutil.copytree(prepared.artifacts.root, workspace.artifacts.root)
        for _ in range(workers):
            worker = subprocess.Popen([FARM, "worker", "--slots", "1"], stderr=subprocess.PIPE)
            stack.enter_context(worker)
            stack.callback(worker.terminate)
            assert worker.stderr is not None
            assert b"is ready" in worker.stderr.readline()
        start = time.monotonic()
        results = session.wait_all([session.submit(request) for request in JOB])
        seconds = time.monotonic() - start
    assert all(result.verdict == "pass" for result in results), [r.message for r in results]
    simulating = sum(result.simulation_seconds for result in results)
    print(f"{workers} worker(s): {seconds:.1f} s, for {simulating:.1f} s of simulation")
    return seconds


def main() -> None:
    parts = {"overhead": overhead, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=" or ".join(parts))
    parser.add_argument("--postgresql", action="store_true", help="start and use a server")
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.postgresql)


if __name__ == "__main__":
    main()
