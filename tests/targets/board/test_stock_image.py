"""What a stock PYNQ image does under the agent, in each release that the docs name."""

import json
import subprocess

import pytest

from farm.targets import PYNQ_RELEASES, console_logs
from tests.support import ROOT
from tests.targets.board.bench import GIVEN, PATIENCE, failure_of, quarantined, story, wait_until
from tests.targets.exerciser import assert_exact

pytestmark = [pytest.mark.xdist_group("boards"), pytest.mark.timeout(300)]

STATE_FILES = {"3.0.1": "global_pl_state.json", "3.1.1": "global_pl_state_.json"}


@pytest.fixture(params=PYNQ_RELEASES)
def release(request):
    return request.param


@pytest.fixture
def stock(release, request):
    return request.getfixturevalue(("first", "second")[PYNQ_RELEASES.index(release)])


def test_jobs_follow_each_other_and_leave_no_state_that_breaks_the_next_user(
    stock, release, declare, run, health
):
    assert f"| {release} |" in (ROOT / "docs/boards.md").read_text()
    script = "import pynq; print(pynq.__version__, type(pynq.Device.active_device).__name__)"
    said = subprocess.check_output([*stock.machine.board.launcher, "-c", script], text=True)
    assert said.split() in ([release, "EmbeddedDevice"], [release[:3], "EmbeddedDevice"])

    (package,) = stock.folder.glob("pynq-venv/lib/*/site-packages/pynq/pl_server")
    left = {"bitfile_name": "/deleted/mine.bit", "active_name": "", "timestamp": ""}
    (package / STATE_FILES[release]).write_text(json.dumps(left))
    target = declare(stock.declaration())
    for _ in range(2):
        assert_exact(run(target), GIVEN)
        assert not list(package.glob("global_pl_state*"))
    assert story(health, stock.name) == ("unknown", 0, 0)


def test_a_fabric_that_is_faster_than_its_bitstream_allows_is_slowed(stock, declare, run):
    target = declare(stock.declaration())
    assert "slowed" not in run(target).log
    stock.inject("fast-clock")
    assert "slowed the fabric from 133.3 to 100.0 MHz" in run(target).log


def test_a_job_waits_for_the_boot_scripts(first, declare, run, background, health):
    first.inject("booting")
    job = background(run, declare(first.declaration()))
    wait_until((first.folder / "run/asked-while-booting").exists)
    first.inject("")
    assert_exact(job.result(PATIENCE), GIVEN)
    assert story(health) == ("unknown", 0, 0)


def test_a_boot_that_never_ends_is_named_and_its_console_is_kept(first, declare, run, home):
    first.inject("booting")
    console = ["sh", "-c", "echo Starting kernel; exec sleep 600"]
    target = declare(first.declaration(power=[], timeouts={"boot": 0.1}, console=console))
    reason = "bootpy.service has not ended in 0.1 s; check the board"
    assert failure_of(run, target) == quarantined(reason)
    assert [log.read_text() for log in console_logs(first.board, home)] == ["Starting kernel\n"]


def test_a_broken_console_command_does_not_fail_a_check(first, declare, caplog):
    assert declare(first.declaration(console="no-such-program")).check()["first"].state == "healthy"
    assert "the console command of board first failed: cannot start no-such" in caplog.text
