"""The cocotb target, on a design whose memories are behind ports."""

import pytest

from farm.errors import InputError
from farm.targets.cocotb.target import CocotbTarget
from tests.targets.exerciser import (
    BROKEN_RULES,
    DESIGN,
    Step,
    assert_exact,
    random_stimulus,
    simple,
    stimulus,
)

pytestmark = pytest.mark.xdist_group("cocotb-ports")


@pytest.fixture(scope="module")
def run(native, tmp_path_factory):
    builds = {}

    def run(given, simulator="icarus", runtime=native, **options):
        target = CocotbTarget(runtime, simulator, **options)
        key = target.build_key(DESIGN)
        if key not in builds:
            builds[key] = target.build(DESIGN, tmp_path_factory.mktemp("a build"))
        return target.run(DESIGN, builds[key], given, tmp_path_factory.mktemp("a run"))

    return run


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_memories_behave_as_calyx_defines_them(run, simulator):
    given = random_stimulus(2, 300, words=50)
    assert_exact(run(given, simulator), given)


@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_a_design_that_breaks_a_rule_is_told_which(run, rule):
    given, fault = BROKEN_RULES[rule]
    execution = run(given)
    assert (execution.status, execution.fault) == ("fault", fault)


def test_a_second_run_must_give_the_same(run):
    assert run(simple(halt=Step.HALT | Step.KEEP_SUM)).fault == (
        "left 0x19 instead of 0x1 at address 0 of result, when run again without a reset"
    )


def test_verilator_checks_the_rules_too(run):
    execution = run(simple((Step.WRITE_BLOCKS, 9, 0)), "verilator")
    assert execution.fault == "used address 9 of blocks, which has 8 words"


def test_the_cycle_limit_is_exact(run):
    assert run(simple(cycle_limit=2)).status == "done"
    execution = run(stimulus([(Step.SPIN, 0, 0)], cycle_limit=77))
    assert (execution.status, execution.cycles) == ("hang", 77)


OWN_TESTS = b"""
import cocotb
from farm_bench import Bench

@cocotb.test()
async def takes_other_data(dut):
    bench = await Bench.start(dut)
    await bench.write("narrow", [-1] * 8)
    assert await bench.run() == 4
    assert await bench.read("result") == [25 + 0xFFF]
    assert dut.core.sum.value == 1

@cocotb.test()
async def starts_afresh(dut):
    bench = await Bench.start(dut)
    assert await bench.read("narrow") == [0xFFF] * 8, "the data came back"
"""


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.full)])
def test_a_users_test_can_fail_a_design_and_cannot_change_its_outputs(run, simulator):
    given = simple((Step.READ_NARROW, 0, 0), (0, 0, 0))
    execution = run(given, simulator, tests={"mine": OWN_TESTS})
    assert execution.status == "fault"
    assert execution.fault == "failed the cocotb test mine.starts_afresh: the data came back"
    assert execution.images["result"][0, 0] == 25 + given.images["narrow"][0, 0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"\nimport absent", "mine.py:2: ModuleNotFoundError: No module named 'absent'; correct"),
        (b"async def test(dut): assert False", "there is no test in mine; mark each"),
        (
            b"import cocotb\n@cocotb.test(skip=True)\nasync def test(dut): assert False",
            "every test in mine is skipped; let one run, or drop the module",
        ),
    ],
    ids=["import", "no test", "skipped"],
)
def test_a_users_module_that_tests_nothing_is_refused(run, source, message):
    with pytest.raises(InputError, match=message):
        run(simple(), tests={"mine": source})


def test_a_failure_with_a_blank_message_is_still_a_failure(run):
    source = b"import cocotb\n@cocotb.test()\nasync def test(dut): raise ValueError(' ')"
    execution = run(simple(), tests={"mine": source})
    assert (execution.status, execution.fault) == (
        "fault",
        "failed the cocotb test mine.test: ValueError",
    )


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ("(expect_error=ValueError)\nasync def test(dut): pass", "it ended without the error or"),
        ("(expect_fail=True)\nasync def test(dut): pass", "it ended without the error or"),
        ("(expect_error=ValueError)\nasync def test(dut): {}[None]", "KeyError: None"),
        ("()\nasync def test(): pass", "it could not be started; a test must"),
    ],
    ids=["no error", "no failure", "another error", "no dut"],
)
def test_a_failure_without_a_message_of_its_own_is_explained(run, test, reason):
    execution = run(simple(), tests={"mine": f"import cocotb\n@cocotb.test{test}".encode()})
    assert execution.fault.startswith(f"failed the cocotb test mine.test: {reason}")


def test_the_toolchain_image_runs_it(run, docker_runtime):
    assert_exact(run(simple(), runtime=docker_runtime), simple())
