"""The harness's own checks, on a design that writes what its first memory tells it to."""

import numpy as np
import pytest

from farm.calyx import Program, compile_program
from farm.design import Design, Memory, Stimulus, poison, to_image
from farm.errors import BuildError
from farm.execute.build import build_design
from farm.targets.verilator.target import VerilatorTarget

# orders = [where to read `given`, whether to write it too, where to write `made`]
SOURCE = """
import "primitives/core.futil";
import "primitives/memories/seq.futil";
component main() -> () {
  cells {
    @external orders = seq_mem_d1(32, 3, 32);
    @external given = seq_mem_d1(40, 2, 32);
    @external made = seq_mem_d1(40, 2, 32);
    address = std_reg(32);
    flag = std_slice(32, 1);
  }
  wires {
    static<1> group first { orders.addr0 = 32'd0; orders.content_en = 1'd1; }
    static<1> group second {
      orders.addr0 = 32'd1; orders.content_en = 1'd1;
      address.in = orders.read_data; address.write_en = 1'd1;
    }
    static<1> group third {
      orders.addr0 = 32'd2; orders.content_en = 1'd1; flag.in = orders.read_data;
      given.addr0 = address.out; given.content_en = 1'd1;
      given.write_en = flag.out; given.write_data = 40'd0;
    }
    static<1> group chosen {
      made.addr0 = orders.read_data; made.content_en = 1'd1;
      made.write_en = 1'd1; made.write_data = given.read_data;
    }
    static<1> group fixed {
      made.addr0 = 32'd0; made.content_en = 1'd1; made.write_en = 1'd1; made.write_data = 40'd7;
    }
  }
  control { static seq { first; second; third; chosen; fixed; } }
}
"""
MEMORIES = (
    Memory("orders", 32, "input", (3,)),
    Memory("given", 40, "input", (2,)),
    Memory("made", 40, "output", (2,)),
)


@pytest.fixture(scope="module", params=[True, False], ids=["ports", "held"])
def run(request, workspace, native, compiler):
    artifacts, target = workspace.artifacts, VerilatorTarget(native)
    program = Program(
        source=artifacts.put_bytes(SOURCE.encode()), memories=MEMORIES, ports=request.param
    )
    design = compile_program(program, compiler, [], native, artifacts)
    binary = artifacts.path(build_design(design, target, artifacts).binary)

    def run(*orders, limit=100):
        images = {
            "orders": to_image(np.array(orders), 32),
            "given": to_image(np.array([5, -2]), 40),
            "made": poison(MEMORIES[2], 2),
        }
        with artifacts.scratch() as folder:
            return target.run(design, binary, Stimulus(images, limit, 1), folder)

    return run


def test_a_clean_run_gives_its_memories_and_cycles(run):
    execution = run(1, 0, 1)
    assert (execution.status, execution.cycles) == ("done", 5)
    assert execution.images["made"].tolist() == [[7, 0], [0xFFFFFFFE, 0xFF]]


def test_the_limit_is_the_last_cycle_allowed(run):
    assert [run(1, 0, 1, limit=limit).status for limit in (4, 5)] == ["hang", "done"]


@pytest.mark.parametrize(
    ("orders", "faults"),
    [
        ((2, 0, 1), ("read address 2 of given, which has 2 words", "Out of bounds access")),
        ((1, 1, 1), ("wrote to address 1 of the input given",)),
        ((1, 0, 2), ("wrote to address 2 of made, which has 2 words",)),
        ((1, 0, 0), ("left 1 of the 2 words of made unwritten, the first at address 1",)),
    ],
)
def test_misuse_of_a_memory_is_a_fault(run, orders, faults):
    execution = run(*orders)
    assert execution.status == "fault"
    assert any(fault in execution.fault for fault in faults), execution.fault


@pytest.mark.parametrize(
    ("line", "tool"), [("assign = ;", "Verilator"), ('initial $c("absent();");', "the C")]
)
def test_a_refusal_names_the_step_of_the_build(native, tmp_path, line, tool):
    verilog = f"module main(input clk, reset, go, output done);\n{line}\nendmodule\n"
    with pytest.raises(BuildError, match=f"^{tool}.* refused the design"):
        VerilatorTarget(native, quick_build=True).build(Design(verilog, (), False), tmp_path)
