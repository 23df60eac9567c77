"""Icarus with the barest of benches, for a design that holds its memories and runs briefly.

It answers many times sooner than a C++ build does, and checks less than the real targets do. So it
only guides a search: what is reported has been seen on the run's own target.
"""

import re
from pathlib import Path
from typing import Self

from farm.artifacts import Workspace
from farm.design import Design, Execution, Stimulus
from farm.errors import BuildError, InfrastructureError
from farm.hashing import hash_fields
from farm.targets.cocotb.bench import TOP, bench_sources
from farm.targets.hexfiles import read_hex, write_hex
from farm.targets.target import Target, TargetSpec
from farm.toolchain import Command, Runtime, require_success

MOST_CYCLES = 10_000
"""Beyond this, Icarus takes longer to run than Verilator takes to build."""
UNKNOWN_BITS = "left unknown bits in a memory"

_SECONDS = 60
# The design's assertions report to `faults` and `fail`, as they do under cocotb.
_BENCH = f"""module {TOP};
  reg clk = 0, reset = 1, checking = 0;
  integer faults = 1, cycles = 0, limit;
  wire done;
  main main(.clk(clk), .reset(reset), .go(!reset), .done(done));
  task fail; begin $display("ended fault 0"); $finish; end endtask
  initial begin
    if (!$value$plusargs("LIMIT=%d", limit)) $finish;
    repeat (6) #1 clk = !clk;
    #1 reset = 0;
    #1 checking = 1;
    while (done !== 1 && cycles < limit) begin
      repeat (2) #1 clk = !clk;
      cycles = cycles + 1;
    end
    $display("ended %0s %0d", done === 1 ? "done" : "hang", cycles);
    $finish;
  end
endmodule
"""


class IcarusTarget(Target):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @classmethod
    def open(cls, spec: TargetSpec, workspace: Workspace, runtime: Runtime) -> Self:
        return cls(runtime)

    def build_key(self, design: Design) -> str:
        return hash_fields("icarus", bench_sources(design), _BENCH, self._runtime.identity)

    def build(self, design: Design, folder: Path) -> Path:
        (folder / "design.sv").write_text(bench_sources(design)["design.sv"])
        (folder / "bench.sv").write_text(_BENCH)
        argv = ["iverilog", "-g2012", "-s", TOP, "-o", "built", "design.sv", "bench.sv"]
        try:
            require_success("Icarus", self._runtime.run(Command(argv, folder, seconds=_SECONDS)))
        except InfrastructureError as error:
            raise BuildError(str(error)) from error
        return folder / "built"

    def run(self, design: Design, built: Path, stimulus: Stimulus, folder: Path) -> Execution:
        for memory in design.memories:
            write_hex(folder / f"{memory.name}.dat", stimulus.images[memory.name], memory)
        argv = ["vvp", "-n", str(built), "+DATA=.", f"+LIMIT={stimulus.cycle_limit}"]
        try:
            outcome = self._runtime.run(Command(argv, folder, readable=[built], seconds=_SECONDS))
        except InfrastructureError as error:
            # A combinational loop keeps Icarus from ever reaching the next edge.
            raise BuildError(str(error)) from error
        ending = re.search(r"^ended (done|hang) (\d+)$", outcome.log, re.MULTILINE)
        if not ending:
            return Execution("fault", 0, outcome.seconds, fault="failed an assertion")
        cycles, images = int(ending[2]), {}
        if ending[1] == "hang":
            return Execution("hang", cycles, outcome.seconds)
        for memory in design.memories:
            words = len(stimulus.images[memory.name])
            try:
                images[memory.name] = read_hex(folder / f"{memory.name}.out", memory, words)
            except InfrastructureError:
                return Execution("fault", cycles, outcome.seconds, fault=UNKNOWN_BITS)
        return Execution("done", cycles, outcome.seconds, images)
