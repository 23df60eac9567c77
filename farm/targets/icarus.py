"""`--target icarus`: four-state simulation in Icarus Verilog, with no Python in the simulator."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from farm.artifacts import Workspace
from farm.design import Design, Execution, Stimulus
from farm.errors import InfrastructureError
from farm.hashing import hash_fields
from farm.targets import bench
from farm.targets.target import Target, TargetSpec, TileSize
from farm.toolchain import Command, ProcessResult, Runtime

# Half of what cocotb takes, which runs each tile twice.
_SECONDS_PER_CYCLE, _SECONDS_PER_MAC = 150e-6, 12.5e-6
_SLOWDOWN = 1000
"""How many times slower than the Verilator target it is, with room to spare."""

# Does inside the bench what cocotb does from outside: reset, load, run once, dump and report.
_DRIVER = """
  logic ticking = 1, rests;
  integer plan, count, memories, sizes[];
  always #5 if (ticking) clk = !clk;

  task transfer(input loading);
    for (selected = 0; selected < memories; selected++) begin
      words = sizes[selected];
      #0.001 {load, dump} = {loading, !loading};
      #0.001 {load, dump} = 0;
    end
  endtask

  initial begin
    plan = $fopen("plan.txt", "r");
    count = $fscanf(plan, "%d %d %d %d %d", cycle_limit, first_wave, last_wave, rests, memories);
    sizes = new[memories];
    for (int i = 0; i < memories; i++) begin
      count = $fscanf(plan, "%d", words);
      sizes[i] = words;
    end
    repeat (4) @(posedge clk);
    #1 transfer(1);
    @(posedge clk) #1 {reset, start} = 2'b01;
    @(posedge go) #1;
    // Like Calyx's own testbench, count no cycle for a design that is done at once.
    if (done === 1) begin
      find_gaps;
      list_written;
    end else begin
      @(posedge finished) start = 0;
      if (rests && !failed && !hung) repeat (4) @(posedge clk);
    end
    ticking = 0;
    #1 transfer(0);
    plan = $fopen("result.txt", "w");
    $fdisplay(plan, "%0d %0d %0d end", failed, hung, cycles);
    $fclose(plan);
    $finish(0);
  end
"""


class IcarusTarget(Target):
    """Runs a design once on the shared bench. It needs no C++ build, but is slow for each cycle."""

    def __init__(self, runtime: Runtime, waves: bool = False, needs_reset: bool = False) -> None:
        self._runtime, self._waves = runtime, waves
        # A design that is reset before each run promises nothing about the cycles after `done`.
        self._rests = not needs_reset

    @classmethod
    def open(cls, spec: TargetSpec, workspace: Workspace, runtime: Runtime) -> Self:
        return cls(runtime, spec.waves is not None, spec.needs_reset)

    @classmethod
    def check_size(
        cls, spec: TargetSpec, workspace: Workspace, tiles: Sequence[TileSize], macs: int
    ) -> None:
        cycles = sum(tile.cycles for tile in tiles)
        seconds = cycles * _SECONDS_PER_CYCLE + macs * _SECONDS_PER_MAC
        remedy = "choose a --layer, or use --target verilator"
        bench.refuse_if_slow(seconds, cycles, "Icarus", remedy)

    def build_key(self, design: Design) -> str:
        setup = self._waves, self._rests, self._runtime.identity
        return hash_fields("icarus", bench.bench_key(design), _DRIVER, setup)

    def build(self, design: Design, folder: Path) -> Path:
        sources = bench.bench_sources(design, "icarus", _DRIVER)
        for name, text in sources.items():
            (folder / name).write_text(text)
        return bench.build_in_icarus(self._runtime, folder, bench.TOP, list(sources), self._waves)

    def run(self, design: Design, built: Path, stimulus: Stimulus, folder: Path) -> Execution:
        bench.write_memories(design, stimulus, folder)
        images = [stimulus.images[memory.name] for memory in design.memories]
        plan = stimulus.cycle_limit, *(stimulus.waves or (1, 0)), int(self._rests), len(images)
        (folder / "plan.txt").write_text(" ".join(map(str, (*plan, *map(len, images)))))
        command = Command(
            ["vvp", "-n", str(built), "-fst" if self._waves else "-none", "+DATA=."],
            folder,
            readable=[built],
            seconds=600 + _SLOWDOWN * stimulus.seconds,
            memory_bytes=(2 << 30) + 32 * sum(image.nbytes for image in images),
        )
        return bench.run_bench(self._runtime, command, design, stimulus, _read_ending)


def _read_ending(folder: Path, outcome: ProcessResult) -> bench.Ending:
    """How the driver says that the run ended. Only a whole result file counts."""
    path = folder / "result.txt"
    result = re.fullmatch(r"([01]) ([01]) (\d+) end\n", path.read_text()) if path.exists() else None
    if outcome.exit_code != 0 or not result:
        raise InfrastructureError(
            f"Icarus ended with status {outcome.exit_code} and no result; "
            f"check free disk and memory\n{outcome.log[-2000:]}"
        )
    for dump in list(folder.glob("*.dump")):
        dump.replace(dump.with_suffix(".last"))
    failed, hung, cycles = map(int, result.groups())
    if not failed:
        return "hang" if hung else "done", cycles, ""
    # The bench's own words about a memory are clearer than an assertion's.
    faults = (folder / "faults.txt").read_text(errors="replace")
    own = re.search(r"^(used|wrote|left|kept) .*", faults, re.MULTILINE)
    first = own[0] if own else re.split(r"\n(?=failed an assertion)", faults)[0]
    return "fault", cycles, " ".join(first.split())
