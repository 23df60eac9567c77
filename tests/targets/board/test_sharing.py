"""Submitters that compete for boards, give up or die."""

import subprocess
import sys
import threading

import pytest

from farm.errors import CancelledError
from farm.toolchain import cancel_scope
from tests.support import ROOT
from tests.targets.board.bench import GIVEN, PATIENCE, story, wait_until
from tests.targets.exerciser import Step, assert_exact, random_stimulus, simple

pytestmark = [pytest.mark.xdist_group("boards"), pytest.mark.timeout(300)]


def test_cancelling_stops_the_job_and_frees_the_board(first, declare, run, background, health):
    target, event = declare(first.declaration()), threading.Event()

    def spin():
        with cancel_scope(event, "run 7"):
            run(target, simple((Step.SPIN, 0, 0), cycle_limit=1 << 50))

    job = background(spin)
    first.wait_for_job()
    assert first.status()["holder"].endswith(" run 7")
    event.set()
    with pytest.raises(CancelledError):
        job.result(PATIENCE)
    assert not (first.folder / "run/unsettled.json").exists()
    assert story(health) == ("unknown", 0, 0)


SUBMITTER = """
import sys
from pathlib import Path
from farm.targets.board.target import BoardTarget
from tests.targets.exerciser import *
home, bundle = map(Path, sys.argv[1:3])
given = eval(sys.argv[3])
assert_exact(BoardTarget("bench", home, None).run(DESIGN, bundle, given, home), given)
"""


def submitter(home, bundle, stimulus):
    return subprocess.Popen([sys.executable, "-c", SUBMITTER, home, bundle, stimulus], cwd=ROOT)


def test_competing_submitters_take_turns(first, declare, run, background, health, home, bundle):
    target = declare(first.declaration())
    first.inject("stuck-driver")
    with submitter(home, bundle, "random_stimulus(9, 500, 64)") as other:
        try:
            first.wait_for_job()
            givens = [random_stimulus(seed, 500, 64) for seed in (3, 4)]
            jobs = [background(run, target, given) for given in givens]
            wait_until(lambda: first.status()["waiting"] == 2)
            assert first.status()["holder"].endswith(f"process {other.pid}")
            assert not any(job.done() for job in jobs)
        finally:
            first.inject("")
        for job, given in zip(jobs, givens, strict=True):
            assert_exact(job.result(PATIENCE), given)
    assert (other.returncode, story(health)) == (0, ("unknown", 0, 0))


def test_a_dead_submitters_lease_lapses(first, declare, run, health, home, bundle):
    target = declare(first.declaration(timeouts={"lease": 3}))
    with submitter(home, bundle, "simple((Step.SPIN, 0, 0), cycle_limit=1 << 50)") as other:
        try:
            first.wait_for_job()
        finally:
            other.kill()
    assert_exact(run(target), GIVEN)
    assert story(health) == ("unknown", 0, 0)


def test_work_takes_the_board_that_is_free(first, second, declare, run, background):
    target = declare(first.declaration(), second.declaration())
    first.inject("stuck-driver")
    job = background(run, target)
    first.wait_for_job()
    assert run(target).board == "second"
    assert first.status()["waiting"] == 0
    first.inject("")
    assert job.result(PATIENCE).board == "first"
