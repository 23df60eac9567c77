from msgspec import structs

from farm.calyx import Stepper, compile_program, open_calyx, parse_flags
from farm.plan import Request, make_plan
from tests.diagnose.planted import write_snapshot

# It imports a component and Verilog of its own, and `tdcc` gives each thread its own group.
PROGRAM = """import "primitives/core.futil";
import "primitives/memories/comb.futil";
import "primitives/math.futil";
extern "own/same.sv" { comb primitive same(in: 32) -> (out: 32); }
component main() -> () {
  cells {
    @external given = comb_mem_d1(32, 4, 2);
    @external out = comb_mem_d1(32, 1, 1);
    power = pow(); copy = same(); a = std_reg(32);
  }
  wires { copy.in = power.out; }
  control { seq {
    par {
      seq { invoke power(base = 32'd2, exp = 32'd3)(); invoke a(in = copy.out)(); }
      invoke given(addr0 = 2'd0, write_data = 32'd7)();
    }
    invoke out(addr0 = 1'd0, write_data = a.out)();
  } }
}
"""
SAME = "module same(input [31:0] in, output [31:0] out);\n  assign out = in;\nendmodule\n"


def test_calyx_takes_a_program_up_again_after_any_pass(workspace, compiler, native, tmp_path):
    artifacts, path = workspace.artifacts, write_snapshot(tmp_path, PROGRAM, 8)
    (tmp_path / "own").mkdir()
    (tmp_path / "own/same.sv").write_text(SAME)
    (program,) = make_plan(Request(model=str(path), runtime="native"), workspace).programs.values()
    stepper = Stepper(open_calyx(compiler, native, artifacts), program)
    for name in ("well-formed", "static-promotion", "tdcc", "default-assigns"):
        count = stepper.pipeline.index(name) + 1
        source = artifacts.put_bytes(stepper.source_after(count).encode())
        flags = parse_flags(stepper.flags_for(stepper.pipeline[count:]))
        rest = structs.replace(program, source=source)
        verilog = compile_program(rest, compiler, flags, native, artifacts).verilog
        assert all(f"module {part}" in verilog for part in ("same", "pow", "main")), name
