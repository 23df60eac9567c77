"""A suite of small Calyx tests, and the bare script that a user would otherwise run it with."""

import tempfile
from itertools import count, islice
from pathlib import Path

import numpy as np

from benchmarks.clocks import children_cpu
from farm.artifacts import Workspace
from farm.calyx import fud, read_futil
from farm.execute import open_context
from farm.explore.programs.batches import program_case
from farm.explore.programs.rig import open_rig, write_case
from farm.targets.hexfiles import read_hex, write_hex
from farm.toolchain import Command, open_runtime, resolve_compiler

TESTBENCH = """module bench;
  logic clk = 0, running = 0, done;
  main main(.clk, .reset(!running), .go(running), .done);
  always #10 clk = !clk;
  initial #75 running = 1;
  always @(negedge clk) if (running && done === 1) $finish;
endmodule
"""
SCRIPT = """set -e
for test in */; do
  cd "$test"
  "$1" -l "$2" -b verilog --disable-verify test.futil > test.sv
  iverilog -g2012 -s bench -o test.vvp ../bench.sv test.sv
  vvp -n test.vvp +DATA=. > test.log
  cd ..
done
"""


def write_suite(folder: Path, tests: int) -> None:
    """Writes the first generated programs that the pinned compiler gets right, all different."""
    compiler = resolve_compiler()
    folder.mkdir()
    with (
        tempfile.TemporaryDirectory() as home,
        open_context(Workspace(Path(home)), 1) as context,
        open_rig(context, "native", compiler) as (rig, _, _),
    ):
        cases = (program_case(0, number) for number in count())
        sound = (case for case in cases if rig.observe([case], compiler)[0].passed)
        for number, case in enumerate(islice(sound, tests)):
            write_case(case, compiler, context, folder / f"test{number}")


def bare_script_seconds(suite: Path) -> float:
    """The CPU time of `calyx`, `iverilog` and `vvp`. Converting and checking data is free."""
    compiler, expected = resolve_compiler(), []
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "bench.sv").write_text(TESTBENCH)
        for test in suite.glob("*.futil"):
            (folder := root / test.stem).mkdir()
            (folder / "test.futil").write_text(test.read_text())
            data = fud.read_data(test.with_suffix(".futil.data"), wrap=True)
            formats = {name: contents.format for name, contents in data.items()}
            after = fud.read_snapshot(test.with_suffix(".expect"), formats).memories
            for memory in read_futil(test).memories:
                write_hex(folder / f"{memory.name}.dat", data[memory.name].image(), memory)
                expected.append((folder / f"{memory.name}.out", memory, after[memory.name].image()))
        script = Command(["sh", "-c", SCRIPT, "sh", compiler.path, compiler.library], root)
        runtime, outcomes = open_runtime("native"), []
        seconds = children_cpu(lambda: outcomes.append(runtime.run(script)))
        assert outcomes[0].exit_code == 0, outcomes[0].log
        for dump, memory, image in expected:
            assert np.array_equal(read_hex(dump, memory, len(image)), image), dump
    return seconds
