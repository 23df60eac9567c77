"""Small tests share one build, and each still gets the verdict that it would get alone."""

import json
from contextlib import closing

import pytest

from farm.artifacts import Workspace
from farm.errors import BuildError
from farm.execute import open_context, run_task
from farm.plan import BuildResult, make_plan, settled_by
from farm.store import open_database, select_tasks
from farm.targets.verilator.target import VerilatorTarget
from tests.checks import check
from tests.execute.helpers import by_name, conv_and_pool, editing_compiler, request
from tests.jobs.helpers import ADDER, write_adder
from tests.support import farm

OWN_ADDER = """\
extern "NAME.sv" {
  primitive own_add(@clk clk: 1, @reset reset: 1, left: 32, right: 32) -> (out: 32);
}
component main"""
MODULE = """\
module own_add(input logic clk, reset, input logic [31:0] left, right, output logic [31:0] out);
  BODY
endmodule
"""
# One name for all of these modules, so that designs which met in a build would clash.
BODIES = {
    "sum": "assign out = left + right;",
    "difference": "assign out = left - right;",
    "unparsable": "assign out = ;",
    "finishing": "assign out = left + right;\n  always @(posedge clk) if (!reset) $finish;",
}
VERDICTS = {
    "first": "pass",
    "sum": "pass",
    "difference": "mismatch",
    "unparsable": "build-error",
    "finishing": "mismatch",
    "misspelt": "build-error",
    "endless": "hang",
}


def write_variant(folder, name, old, new, expected=42):
    write_adder(folder, name, expected)
    (folder / f"{name}.futil").write_text(ADDER.replace(old, new))


def write_steps(folder, *steps):
    folder.mkdir(exist_ok=True)
    for step in steps:
        write_variant(folder, f"step{step}", "32'd1", f"32'd{step}", 41 + step)
    return folder


def binaries(checked):
    return {r.binary for r in checked.results.values() if isinstance(r, BuildResult)}


@pytest.fixture
def empty(tmp_path):
    return Workspace(tmp_path / "home")


@pytest.fixture
def suite(tmp_path):
    (folder := tmp_path / "suite").mkdir()
    write_adder(folder, "first")
    for name, body in BODIES.items():
        write_variant(folder, name, "std_add(32)", "own_add()")
        test = folder / f"{name}.futil"
        test.write_text(test.read_text().replace("component main", OWN_ADDER.replace("NAME", name)))
        (folder / f"{name}.sv").write_text(MODULE.replace("BODY", body))
    write_variant(folder, "misspelt", "{ increment; }", "{ decrement; }")
    write_variant(folder, "endless", "y.write_en = 1'd1;", "y.write_en = 1'd0;")
    return folder


@pytest.mark.parametrize("target", ["verilator", "icarus"])
def test_a_bad_test_changes_no_other_verdict(suite, empty, target):
    checked = check(request(suite, target=target, cycle_limit=500), empty)
    tests = by_name(checked.result)
    assert {name: test.verdict for name, test in tests.items()} == VERDICTS
    assert "called $finish" in tests["finishing"].message
    assert "expected 42, got 40" in tests["difference"].message
    assert "decrement" in tests["misspelt"].message
    assert len(binaries(checked)) == {"verilator": 1, "icarus": 5}[target]


def test_only_the_tests_that_were_refused_get_a_turn_in_the_queue(suite, tmp_path):
    options = "--target", "icarus", "--runtime", "native", "--cycle-limit", 500, "--json"
    result = json.loads(farm("submit", suite, *options, home=tmp_path / "home").stdout)
    assert {test["name"]: test["verdict"] for test in result["layers"]} == VERDICTS
    assert not any(test["reused"] for test in result["layers"])
    with closing(open_database(tmp_path / "home")) as database, database.read() as connection:
        queued = [task.kind for task in select_tasks(connection) if task.attempt]
    assert sorted(queued) == ["build", "build", "together"]


def test_a_small_models_tiles_run_together_and_are_still_compared(tmp_path, empty, compiler):
    sound = check(request(), empty, conv_and_pool())
    *_, shared = (task for task in sound.plan.tasks if task.kind == "together")
    assert sound.result.verdict == "pass"
    settled = settled_by(sound.results[shared.id], sound.plan.tasks)
    assert settled.keys() >= sound.plan.simulations.keys()
    faulty = editing_compiler(tmp_path, compiler, r"out = left \+ right", "out = left - right")
    assert check(request(calyx=faulty), empty, conv_and_pool()).result.verdict != "pass"


@pytest.mark.usefixtures("docker_runtime")
def test_a_larger_models_short_tiles_share_a_container(tmp_path, empty, compiler, monkeypatch):
    monkeypatch.setattr("farm.plan.draft._BRIEF_SECONDS", -1)
    sound = check(request(runtime="docker"), empty, conv_and_pool())
    groups = [task for task in sound.plan.tasks if task.kind == "together"]
    assert (sound.result.verdict, bool(groups)) == ("pass", True)
    for group in groups:
        assert not group.work.builds
        assert len(settled_by(sound.results[group.id], sound.plan.tasks)) > len(
            group.work.simulations
        )
    faulty = editing_compiler(tmp_path, compiler, r"left > right", "left < right")
    wrong = check(request(calyx=faulty, runtime="docker"), empty, conv_and_pool())
    assert wrong.result.verdict == "mismatch"


def test_a_test_that_takes_long_is_left_to_run_alone(tmp_path, empty, monkeypatch):
    monkeypatch.setattr("farm.execute.sharing._RUN_CPU_SECONDS", 1)
    suite = write_steps(tmp_path / "suite", 1)
    write_variant(suite, "endless", "y.write_en = 1'd1;", "y.write_en = 1'd0;")
    plan = make_plan(request(suite, target="icarus", cycle_limit=20_000_000), empty)
    with open_context(empty) as context:
        settled = settled_by(run_task(plan.tasks[0].work, {}, context), plan.tasks)
    assert [task.label for task in plan.tasks[1:] if task.id not in settled] == ["endless"]


@pytest.mark.usefixtures("docker_runtime")
def test_containers_share_a_build_too(tmp_path, empty):
    checked = check(request(write_steps(tmp_path / "suite", 1, 2), runtime="docker"), empty)
    assert (checked.result.verdict, len(binaries(checked))) == ("pass", 1)


def test_only_the_test_that_changed_runs_again(tmp_path, empty):
    suite = write_steps(tmp_path / "suite", 1, 2, 3)
    assert check(request(suite), empty).result.verdict == "pass"
    write_variant(suite, "step2", "32'd1", "32'd7", expected=43)
    tests = check(request(suite), empty).result.layers
    assert [(test.verdict, test.reused) for test in tests] == [
        ("pass", True),
        ("mismatch", False),
        ("pass", True),
    ]


def test_a_shared_simulator_runs_each_design_on_new_data(tmp_path, empty):
    suite = write_steps(tmp_path / "suite", 1, 2)
    check(request(suite), empty)
    data = suite / "step2.futil.data"
    data.write_text(data.read_text().replace("41", "50"))
    (suite / "step2.expect").write_text(json.dumps({"y": [52]}))
    alone = check(request(suite / "step2.futil"), empty).result
    assert (alone.verdict, alone.layers[0].reused, alone.build_seconds) == ("pass", False, 0)


def test_designs_that_cannot_be_joined_are_built_apart(tmp_path, empty, monkeypatch):
    def refuse(*_):
        raise BuildError("the C++ compiler refused the design")

    monkeypatch.setattr(VerilatorTarget, "join_parts", refuse)
    checked = check(request(write_steps(tmp_path / "suite", 1, 2)), empty)
    assert (checked.result.verdict, len(binaries(checked))) == ("pass", 2)


def test_a_test_that_outlasts_its_quick_build_runs_in_an_optimized_one(
    tmp_path, empty, monkeypatch
):
    monkeypatch.setattr("farm.execute.simulation.QUICK_BUILD_CYCLES", 10)
    write_variant(tmp_path, "long", "{ increment; }", "{ repeat 40 { increment; } }")
    results = [
        check(request(tmp_path / "long.futil", target=target), empty).result
        for target in ("verilator", "icarus")
    ]
    assert [result.verdict for result in results] == ["pass", "pass"]
    assert results[0].cycles == results[1].cycles >= 40


@pytest.mark.parametrize(
    "options", [{"cache": False}, {"wave_cycles": "0:9"}, {"target": "cocotb"}]
)
def test_nothing_is_shared_where_a_build_would_not_find_it(tmp_path, workspace, options):
    suite = write_steps(tmp_path / "suite", 1, 2)
    kinds = [
        {task.kind for task in make_plan(request(suite, **given), workspace).tasks}
        for given in ({}, options)
    ]
    assert kinds == [{"together", "build", "simulate"}, {"build", "simulate"}]
