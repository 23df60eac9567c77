"""Multiply-accumulates per core-second on VGG's conv5, four ways.

The baseline is the `sequential` schedule under fud's Verilator flags, on a slice of the layer.
"""

import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.clocks import children_cpu
from farm.artifacts import Workspace
from farm.design import Design
from farm.execute import TileData
from farm.execute.runner import load_reference
from farm.graph import Graph, GraphBuilder, parse_dtype
from farm.models import ZOO, Model
from farm.models.zoo import Layers
from farm.numerics import quantize
from farm.plan import DEFAULT_FORMAT, Request
from farm.reference.integers import integer_node
from farm.reference.machine import CompiledNodes
from farm.targets.hexfiles import read_hex, write_hex
from farm.targets.verilator.target import VerilatorTarget
from farm.toolchain import Command, open_runtime
from tests.checks import Checked, check

VGG16_MACS = 15_470_264_320
FUD_FLAGS = ["--trace", "--binary", "-fno-inline"]
# Like fud's: a clock made of delays, and tracing that is compiled in but not switched on.
TESTBENCH = """module bench;
  logic clk = 0, running = 0, done;
  longint edges = 0;
  main main(.clk, .reset(!running), .go(running), .done);
  always #10 clk = !clk;
  always_ff @(posedge clk) begin
    edges <= edges + 1;
    running <= edges >= 3;
  end
  always @(negedge clk) if (running && done) begin
    $display("cycles=%0d", edges - 4);
    $finish;
  end
endmodule
"""


@dataclass(frozen=True)
class Rates:
    baseline: float
    harness: float
    """The baseline's own Verilog, on the farm's harness."""
    farm: float
    tvm: float
    """TVM's integer run of all of VGG-16, without compiling."""


def _conv5(channels: int, filters: int) -> Model:
    net = Layers(GraphBuilder())
    image = net.builder.input("input", (1, channels, 14, 14))
    return Model(
        "conv5", net.builder.finish(net.relu(net.conv("conv", image, filters, 3, padding=1)))
    )


def _bench(checked: Checked) -> tuple[TileData, Design, Path]:
    assert checked.result.verdict == "pass", checked.result.message
    work, artifacts = checked.plan.simulations["tile-0"], checked.workspace.artifacts
    program, built = work.build.program, checked.results[work.tile.program]
    reference = load_reference(checked.results, checked.workspace.artifacts)
    design = program.design(artifacts.text(built.verilog))
    return TileData(work, reference, artifacts), design, artifacts.path(built.binary)


def _on_the_harness(checked: Checked) -> float:
    bench, design, binary = _bench(checked)
    target, stimulus = VerilatorTarget(open_runtime("native")), bench.stimulus()
    with checked.workspace.artifacts.scratch() as folder:
        seconds = children_cpu(lambda: target.run(design, binary, stimulus, folder))
    return checked.result.macs / seconds


def _under_fuds_flags(checked: Checked) -> float:
    bench, design, _ = _bench(checked)
    runtime, images, logs = open_runtime("native"), bench.stimulus().images, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "design.sv").write_text(design.verilog + TESTBENCH)
        for memory in design.memories:
            write_hex(folder / f"{memory.name}.dat", images[memory.name], memory)
        argv = ["verilator", *FUD_FLAGS, "-Wno-fatal", "--top-module", "bench", "design.sv"]
        built = runtime.run(Command(argv, folder))
        assert built.exit_code == 0, built.log
        simulate = Command([str(folder / "obj_dir/Vbench"), "+DATA=."], folder)
        seconds = children_cpu(lambda: logs.append(runtime.run(simulate).log))
        assert int(re.search(r"cycles=(\d+)", logs[0])[1]) == checked.result.cycles
        for memory, binding in bench.bindings:
            if binding.expect:
                image = read_hex(folder / f"{memory.name}.out", memory, binding.words)
                assert np.array_equal(image, bench.image(binding.expect))
    return checked.result.macs / seconds


def tvm_integer_seconds(model: Graph) -> float:
    graph = quantize(model, parse_dtype(DEFAULT_FORMAT)).graph
    machine, random = CompiledNodes([(graph, integer_node)]), np.random.default_rng(0)
    tensors = {
        name: random.integers(-999, 999, graph.tensors[name].shape, np.int32)
        for name in graph.sources
    }
    started = time.process_time()
    for node in graph.nodes:
        tensors[node.output] = machine.run(graph, node, tensors)[0]
    return time.process_time() - started


def measure_rates(workspace: Workspace) -> Rates:
    def run(model: Model, schedule: str) -> Checked:
        return check(Request(model="conv5", schedule=schedule, runtime="native"), workspace, model)

    sequential = run(_conv5(128, 1), "sequential")
    return Rates(
        baseline=_under_fuds_flags(sequential),
        harness=_on_the_harness(sequential),
        farm=_on_the_harness(run(_conv5(512, 512), "pipelined")),
        tvm=VGG16_MACS / tvm_integer_seconds(ZOO["vgg16"]()),
    )
