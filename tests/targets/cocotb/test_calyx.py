"""The cocotb target, on Calyx's own output."""

import struct

import pytest
from msgspec import structs

from farm.errors import BuildError
from farm.targets.cocotb.target import CocotbTarget
from farm.targets.verilator.target import VerilatorTarget
from tests.targets import lookup

COLUMNS = [2, 0, 1, 2]
SIMULATORS = ["icarus", pytest.param("verilator", marks=pytest.mark.full)]


@pytest.fixture
def make(native, compiler, tmp_path):
    return lambda ports=False, **options: lookup.design(
        native, compiler, tmp_path, ports=ports, **options
    )


@pytest.fixture
def run(native, tmp_path_factory):
    def run(design, columns=COLUMNS, simulator="icarus", waves=None, target=None):
        target = target or CocotbTarget(native, simulator, waves=bool(waves))
        built = target.build(design, tmp_path_factory.mktemp("a build"))
        given = lookup.stimulus(columns, waves)
        return target.run(design, built, given, tmp_path_factory.mktemp("a run"))

    return run


def test_every_kind_of_memory_gives_the_verilator_targets_cycles(make, run, native):
    cycles = run(make(), target=VerilatorTarget(native)).cycles
    for design in (make(), make(kind="comb"), make(ports=True)):
        execution = run(design)
        lookup.assert_looked_up(execution, COLUMNS)
        assert execution.cycles == cycles


@pytest.mark.parametrize("ports", [False, True])
def test_an_index_that_stays_inside_the_memory_can_leave_its_dimension(make, run, ports):
    assert run(make(ports), [0, 3, 0, 0]).fault == "used an index outside a dimension of grid"


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_calyx_checks_the_memories_that_are_not_external(make, run, simulator):
    fault = run(make(start="peek; keep;"), simulator=simulator).fault
    assert fault == "failed an assertion: comb_mem_d1: Out of bounds access addr0: 2 SIZE: 2"


def test_calyx_checks_for_two_drivers(make, run):
    fault = run(make(start="par { clear; step; }")).fault
    assert fault.startswith("failed an assertion: Multiple assignment to port `i.in'.")


def test_a_design_that_counts_on_its_reset_must_be_given_one(make, run, native):
    design = make(start="")
    lookup.assert_looked_up(run(design, target=CocotbTarget(native, needs_reset=True)), COLUMNS)
    assert run(design).fault == (
        "left 4 of the 4 words of result unwritten, the first at address 0, "
        "when run again without a reset"
    )


def test_verilog_that_icarus_refuses_is_a_build_error(make, run):
    design = make()
    with pytest.raises(BuildError, match="Icarus refused the design: syntax error"):
        run(structs.replace(design, verilog=design.verilog + "module ("))


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_waves_cover_their_window(make, run, simulator):
    execution = run(make(), simulator=simulator, waves=(5, 9))
    lookup.assert_looked_up(execution, COLUMNS)
    kind, _, start, end = struct.unpack_from(">BQQQ", execution.waves.read_bytes())
    assert kind == 0, "not an FST header"
    assert 40_000 <= end - start <= 60_000, "five cycles take 50,000 ps"
