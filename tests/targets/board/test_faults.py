"""A board that fails, and who gets the blame."""

import numpy as np
import pytest

from tests.targets.board.bench import (
    GIVEN,
    PATIENCE,
    agents_under,
    failure_of,
    quarantined,
    story,
    wait_until,
)
from tests.targets.exerciser import Step, assert_exact, expected, simple

pytestmark = [pytest.mark.xdist_group("boards"), pytest.mark.timeout(300)]


def test_a_reboot_in_mid_run_costs_a_second_run(first, declare, run, background, health):
    first.inject("stuck-driver")
    job = background(run, declare(first.declaration()))
    first.wait_for_job()
    first.reboot()
    wait_until(lambda: not (first.folder / "run/unsettled.json").exists())
    first.inject("")
    assert_exact(job.result(PATIENCE), GIVEN)
    assert story(health) == ("healthy", 1, 0)


def test_a_wrong_bitstream_is_never_run(first, declare, run, health):
    target = declare(first.declaration())
    target.check()
    first.inject("stale-bitstream")
    message = failure_of(run, target)
    assert message.startswith("board first: the FPGA holds the wrong bitstream: register 0x20 ")
    assert (health.get("first").faults, health.get("first").jobs) == (2, 0)


def test_a_hung_core_is_cured_by_one_power_cycle(first, declare, run, health):
    first.inject("bus-hang")
    assert_exact(run(declare(first.declaration(timeouts={"stall": 1.5}))), GIVEN)
    assert story(health) == ("healthy", 1, 1)


@pytest.mark.parametrize(
    ("given", "status"),
    [
        (simple((Step.SPIN, 0, 0), cycle_limit=5000), "hang"),
        (simple((Step.WRITE_NARROW, 3, 0)), "fault"),
    ],
)
def test_a_good_board_blames_the_design(first, declare, run, health, given, status):
    assert run(declare(first.declaration()), given).status == status
    assert (story(health), health.get("first").jobs) == (("unknown", 0, 0), 3)


def test_a_bad_board_is_quarantined_and_its_work_moves(first, second, declare, run, health):
    """Flipped bits derail the script, which looks like a fault or a mismatch of the design."""
    target = declare(first.declaration(cured_by_power=False), second.declaration())
    first.inject("flipped-bit")
    execution = run(target)
    if execution.board == "first":
        assert not np.array_equal(execution.images["result"], expected(GIVEN)[0]["result"])
        assert "the known-answer design got" in failure_of(target.confirm_healthy, execution)
        execution = run(target)
    assert_exact(execution, GIVEN)
    assert (execution.board, story(health)) == ("second", ("quarantined", 1, 1))
    assert health.get("first").reason.startswith("the known-answer design got ")


def test_a_mismatch_is_the_designs_only_if_it_comes_again(first, declare, run, health):
    target = declare(first.declaration())
    execution = run(target)
    target.confirm_healthy(execution)
    execution.images["result"][0] ^= 1
    assert failure_of(target.confirm_healthy, execution) == (
        "board first: the same design and data gave two results; check its power and its clock"
    )
    assert story(health) == ("healthy", 1, 0)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("bus-error", "the board's memory answered the shell with an AXI error"),
        (
            "no-memory",
            "there are no 49152 bytes of contiguous memory (Allocate failed: 4294967295)",
        ),
    ],
)
def test_memory_trouble_is_the_boards(first, declare, run, health, fault, reason):
    first.inject(fault)
    message = failure_of(run, declare(first.declaration(power=[])))
    assert message == quarantined(f"{reason}; check the board")
    assert story(health) == ("quarantined", 1, 0)


def test_a_failing_power_command_is_reported(first, declare, run):
    first.inject("bus-error")
    target = declare(first.declaration(power="sh -c 'echo no such outlet; exit 1'"))
    assert failure_of(run, target) == quarantined(
        "its power command failed: no such outlet; cycle its power by hand"
    )


def test_the_board_keeps_the_deadline_of_a_stuck_driver(first, declare, run, background, health):
    first.inject("stuck-driver")
    job = background(run, declare(first.declaration(timeouts={"job": 3, "stall": 0.5})))
    first.wait_for_job()
    wait_until(lambda: health.get("first").faults)
    first.inject("")
    assert_exact(job.result(PATIENCE), GIVEN)
    assert story(health) == ("healthy", 1, 0)


def test_a_killed_agent_is_replaced(first, declare, run, background, health):
    first.inject("stuck-driver")
    job = background(run, declare(first.declaration()))
    first.wait_for_job()
    for process in agents_under(first.folder):
        process.kill()
    first.inject("")
    assert_exact(job.result(PATIENCE), GIVEN)
    assert story(health) == ("healthy", 1, 0)
