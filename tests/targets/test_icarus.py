"""The Icarus target, on the designs that exercise the other targets, and loops under cocotb too."""

import json
import struct

import pytest
from msgspec import structs

from farm.errors import UnsupportedError
from farm.targets import IcarusTarget, TargetSpec, TileSize
from farm.targets.cocotb.target import CocotbTarget
from farm.targets.verilator.target import VerilatorTarget
from tests.diagnose.planted import ADD_ONE, LOOPING, write_snapshot
from tests.support import farm
from tests.targets import lookup
from tests.targets.exerciser import (
    BROKEN_RULES,
    DESIGN,
    Step,
    assert_exact,
    random_stimulus,
    simple,
    stimulus,
)

COLUMNS = [2, 0, 1, 2]


@pytest.fixture
def run(native, tmp_path_factory):
    def run(given, design=DESIGN, kind=IcarusTarget, runtime=native, **options):
        target = kind(runtime, **options)
        built = target.build(design, tmp_path_factory.mktemp("a build"))
        return target.run(design, built, given, tmp_path_factory.mktemp("a run"))

    return run


@pytest.fixture
def make(native, compiler, tmp_path):
    return lambda ports=False, **more: lookup.design(
        native, compiler, tmp_path, ports=ports, **more
    )


def exerciser_with(declarations, statements):
    verilog = DESIGN.verilog.replace("  logic held;", f"  logic held; {declarations}")
    return structs.replace(DESIGN, verilog=verilog.replace("endmodule", f"{statements} endmodule"))


def test_memories_behind_ports_behave_as_calyx_defines_them(run):
    given = random_stimulus(2, 300, words=50)
    assert_exact(run(given), given)


@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_a_design_that_breaks_a_rule_is_told_which(run, rule):
    given, fault = BROKEN_RULES[rule]
    execution = run(given)
    assert (execution.status, execution.fault) == ("fault", fault)


def test_a_design_that_is_reset_for_each_run_may_hold_done(run):
    assert run(simple(halt=Step.HALT | Step.HOLD_DONE), needs_reset=True).status == "done"


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("force done = 1'bz;", "left done unknown (X)"),
        ("force bytes_content_en = 1'bx;", "left the enable of bytes unknown (X)"),
        ("force result_write_data = 'z;", "left unknown (X) bits in 1 of the 1 words of result"),
        ("assert (0);", "failed an assertion: design.sv:"),
        ("$fatal;", "failed an assertion: design.sv:"),
        ('$error("sum %0d", sum);', "failed an assertion: sum 1"),
        ("$finish;", "called $finish before it was done"),
    ],
)
def test_unknown_signals_and_a_designs_own_checks_are_faults(run, statement, fault):
    design = exerciser_with("", f"always @(posedge clk) if (go) {statement}")
    assert run(simple((0, 0, 0)), design).fault.startswith(fault)


def test_the_cycle_limit_is_exact(run):
    assert run(simple(cycle_limit=2)).status == "done"
    execution = run(stimulus([(Step.SPIN, 0, 0)], cycle_limit=30_077))
    assert (execution.status, execution.cycles) == ("hang", 30_077), "long is not a loop"


def test_every_kind_of_memory_gives_verilators_cycles(make, run):
    given = lookup.stimulus(COLUMNS)
    cycles = run(given, make(), VerilatorTarget).cycles
    for design in (make(), make(kind="comb"), make(ports=True)):
        execution = run(given, design)
        lookup.assert_looked_up(execution, COLUMNS)
        assert execution.cycles == cycles


@pytest.mark.parametrize(
    ("options", "columns", "fault"),
    [
        ({}, [0, 3, 0, 0], "used an index outside a dimension of grid"),
        ({"start": "peek; keep;"}, COLUMNS, "failed an assertion: comb_mem_d1: Out of bounds"),
        ({"start": "par { clear; step; }"}, COLUMNS, "failed an assertion: Multiple assignment"),
    ],
)
def test_a_design_that_holds_its_memories_is_checked(make, run, options, columns, fault):
    assert run(lookup.stimulus(columns), make(**options)).fault.startswith(fault)


def test_waves_cover_their_window(make, run):
    execution = run(lookup.stimulus(COLUMNS, waves=(5, 9)), make(), waves=True)
    kind, _, start, end = struct.unpack_from(">BQQQ", execution.waves.read_bytes())
    assert kind == 0, "not an FST header"
    assert 40_000 <= end - start <= 60_000, "five cycles take 50,000 ps"


@pytest.mark.parametrize("kind", [IcarusTarget, CocotbTarget])
def test_a_loop_that_no_port_shows_is_a_fault(run, kind):
    design = exerciser_with("wire [7:0] spare, count;", "assign count = go ? count + 1 : 0;")
    assert run(simple(), design, kind).fault == "has a combinational loop that never settles"


def test_the_toolchain_image_runs_it_and_stops_a_loop(run, docker_runtime):
    assert_exact(run(simple(), runtime=docker_runtime), simple())
    design = exerciser_with("wire ring;", "assign ring = go & ~ring;")
    assert "combinational loop" in run(simple(), design, runtime=docker_runtime).fault


@pytest.mark.parametrize(
    ("source", "code", "message"), [(ADD_ONE, 0, ""), (LOOPING, 1, "combinational loop")]
)
def test_the_command_takes_it(workspace, tmp_path, source, code, message):
    options = "--target=icarus", "--runtime=native", "--json"
    ran = farm("submit", write_snapshot(tmp_path, source, 8), *options, home=workspace.home)
    assert ran.returncode == code, ran.stderr
    assert message in json.loads(ran.stdout)["layers"][0].get("message", "")


def test_a_model_that_would_take_hours_is_refused(workspace):
    tile, spec = TileSize("conv", (), {}, True, 7_325_761), TargetSpec(name="icarus")
    with pytest.raises(UnsupportedError, match=r"about 1\.9 hours under Icarus"):
        IcarusTarget.check_size(spec, workspace, [tile], 462_422_016)
