"""Whole zoo networks, in each of the ways that they can be run."""

import json

import numpy as np
import pytest

from farm.execute import open_context
from farm.graph import GraphBuilder
from farm.models import Model
from farm.models.zoo import Layers
from farm.plan import make_plan
from farm.toolchain import Command
from tests.checks import check
from tests.execute.helpers import by_name, conv_and_pool, request
from tests.support import farm


@pytest.fixture(scope="module")
def lenet(workspace):
    return check(request("lenet"), workspace)


def assert_same_outputs(one, other):
    assert (one.result.verdict, other.result.verdict) == ("pass", "pass"), other.result.message
    np.testing.assert_array_equal(one.outputs()["softmax"], other.outputs()["softmax"])


def test_lenet_passes_with_every_element_compared(lenet):
    layers = by_name(lenet.result)
    assert list(layers) == [
        "conv1",
        "pool1",
        "conv2",
        "pool2",
        "flatten",
        "fc1",
        "fc2",
        "fc3",
        "softmax",
    ]
    assert (lenet.result.verdict, lenet.result.macs) == ("pass", 416_520)
    assert layers["conv1"].ops == ("nn.conv2d", "add", "nn.relu")
    assert layers["conv1"].compared == 6 * 28 * 28
    # A cycle for each of 25 terms at each pixel, one for each output, and the settings.
    assert 0 < layers["conv1"].cycles - (25 + 6) * 28 * 28 < 100
    assert (layers["flatten"].view, layers["flatten"].cycles) == (True, 0)
    assert lenet.outputs()["softmax"].sum() == pytest.approx(1, abs=1e-3)


def test_docker_gives_the_same_bits_and_cycles(workspace, docker_runtime, lenet):
    docker = check(request("lenet", runtime="docker"), workspace)
    assert_same_outputs(lenet, docker)
    assert docker.result.versions["runtime"] == "docker"
    assert [row.cycles for row in docker.result.layers] == [
        row.cycles for row in lenet.result.layers
    ]


@pytest.mark.parametrize(
    "schedule", ["pipelined", pytest.param("sequential", marks=pytest.mark.full)]
)
def test_lenet_as_one_program_gives_the_same_bits(workspace, lenet, schedule):
    whole = check(request("lenet", whole=True, schedule=schedule), workspace)
    assert_same_outputs(lenet, whole)
    assert len(whole.plan.tiles) == 1
    assert whole.result.layers[-1].cycles == whole.result.cycles > 0
    assert by_name(whole.result)["conv2"].compared == 16 * 10 * 10


def test_vgg_tiny_passes_apart_and_as_one_program(workspace):
    apart = check(request("vgg-tiny"), workspace)
    assert_same_outputs(apart, check(request("vgg-tiny", whole=True), workspace))
    assert len(apart.plan.programs) == 3


def test_without_fusion_every_tensor_is_compared(workspace):
    fused = check(request(), workspace, conv_and_pool())
    apart = check(request(fuse=False), workspace, conv_and_pool())
    rows = [(layer.name, layer.verdict, layer.compared) for layer in apart.result.layers]
    assert rows == [
        ("conv", "pass", 320),
        ("conv.biased", "pass", 320),
        ("conv.relu", "pass", 320),
        ("pool", "pass", 80),
    ]
    np.testing.assert_array_equal(fused.outputs()["pool"], apart.outputs()["pool"])


def test_the_sequential_schedule_runs_layer_by_layer(workspace):
    result = check(request(schedule="sequential"), workspace, conv_and_pool()).result
    assert result.verdict == "pass"
    assert result.cycles > 10 * result.macs


def test_a_result_that_is_read_in_two_ways_gets_two_memories(workspace):
    builder = GraphBuilder()
    square = builder.emit("abs", builder.input("x", (6, 6)))
    model = Model("square", builder.finish(builder.emit("matmul", square, square)))
    checked = check(request(whole=True, lanes=1), workspace, model)
    assert checked.result.verdict == "pass"
    assert by_name(checked.result)["abs"].compared == 2 * 36


def test_one_layer_reuses_the_reference_of_the_whole_run(workspace, lenet):
    alone = check(request("lenet", layer="conv2.relu"), workspace)
    assert [(layer.name, layer.verdict) for layer in alone.result.layers] == [("conv2", "pass")]
    assert alone.results["reference"].reused
    assert alone.outputs()["conv2.relu"].shape == (1, 16, 10, 10)


def test_generated_data_stays_lively_and_precise_through_a_hundred_layers(workspace):
    net = Layers(GraphBuilder())
    x = net.builder.input("input", (1, 3, 6, 6))
    for depth in range(100):
        x = net.relu(net.conv(f"conv{depth}", x, 3, 3, padding=1))
    plan = make_plan(request(), workspace, model=Model("deep", net.builder.finish(x)))
    with open_context(workspace) as context:
        tensors = context.tvm.reference(plan.reference).tensors
    assert max(tensors[layer.output].commonest_share for layer in plan.layers) < 0.9
    assert not any(facts.saturations for facts in tensors.values())
    assert tensors[x].error < plan.tolerance


def test_vgg16_is_the_real_one_and_needs_three_builds(workspace):
    plan = make_plan(request("vgg16"), workspace)
    graph = plan.reference.graph
    assert sum(layer.macs for layer in plan.layers) == 15_470_264_320
    assert sum(graph.tensors[name].size for name in graph.parameters) == 138_357_544
    assert len(plan.programs) == 3


def test_waves_cover_the_chosen_cycles(workspace):
    def record(cycles):
        checked = check(request(layer="pool", wave_cycles=cycles), workspace, conv_and_pool())
        (waves,) = checked.result.layers[0].waves
        header = workspace.artifacts.path(waves).read_bytes()
        # An FST file starts with its header block, which has the first and the last time.
        return [int.from_bytes(header[at : at + 8]) for at in (9, 17)]

    assert record("100:150") == [200, 301]


def test_an_emitted_layer_is_a_snapshot_test_that_passes(workspace, lenet, tmp_path):
    done = farm(
        "emit",
        "lenet",
        "--layer",
        "fc3",
        "--lanes",
        3,
        "--runtime",
        "native",
        "-o",
        tmp_path,
        home=workspace.home,
    )
    assert done.returncode == 0, done.stderr
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "fc3.expect",
        "fc3.futil",
        "fc3.futil.data",
        "fc3.sv",
    ]
    logits = json.loads((tmp_path / "fc3.expect").read_text())["result0"]
    expected = check(request("lenet", layer="fc3"), workspace).outputs()["fc3.biased"]
    assert [float(value) for value in logits] == expected[0].tolist()
    assert check(request(tmp_path / "fc3.futil"), workspace).result.verdict == "pass"


@pytest.mark.full
def test_vgg16_as_one_program_passes_verilators_lint(workspace, native, tmp_path):
    done = farm(
        "emit", "vgg16", "--whole", "--runtime", "native", "-o", tmp_path, home=workspace.home
    )
    assert done.returncode == 0, done.stderr
    assert "--data writes them too" in done.stderr
    assert (tmp_path / "vgg16.futil").read_text().count("invoke ") == 25
    outcome = native.run(
        Command(["verilator", "--lint-only", "--top-module", "main", "vgg16.sv"], tmp_path)
    )
    assert outcome.exit_code == 0, outcome.log
