"""Products on lanes: wide ones, those of two activations, and those that are cut into tiles."""

import pytest

from farm.graph import GraphBuilder
from farm.lowering import WIDE_LANES
from farm.models import Model
from farm.models.zoo import Layers
from farm.plan import make_plan, without_wide_lanes
from farm.targets import Capacity
from tests.checks import check, check_plan
from tests.execute.helpers import editing_compiler, request
from tests.lowering.cases import Cases
from tests.lowering.test_ops_in_hardware import SEED, assert_exact


def deep_convolution():
    """Neither its channels nor its filters fill the last word."""
    net = Layers(GraphBuilder())
    x = net.conv("conv", net.builder.input("input", (1, 70, 4, 5)), 19, 3, padding=1)
    return Model("deep", net.builder.finish(net.relu(x)))


def square(side):
    builder = GraphBuilder()
    x = builder.emit("nn.relu", builder.input("x", (side, side)), name="h")
    return Model("square", builder.finish(x, builder.emit("matmul", x, x, name="y")))


def test_products_of_any_shape_are_exact_on_wide_lanes(workspace):
    cases = Cases(SEED).add("nn.conv2d", 8).add("linear", 2).add("matmul", 4)
    checked = check(request(lanes=WIDE_LANES), workspace, cases.model(extreme="q16.16"))
    assert_exact(checked, allowed=("pass", "vacuous", "imprecise"))
    assert any(tile.is_wide for tile in checked.plan.tiles.values())


def test_wide_lanes_take_many_terms_a_cycle_in_each_tile(workspace):
    small = Capacity("verilator", tile_steps=400)
    plan = make_plan(request(lanes=WIDE_LANES), workspace, model=deep_convolution(), capacity=small)
    checked = check_plan(plan, workspace)
    assert_exact(checked)
    assert len(plan.tiles) > 1
    assert checked.result.cycles < checked.result.macs / 100


@pytest.mark.parametrize(
    ("sound", "faulty"),
    [("n < TERMS;", "n < TERMS - 1;"), (r"\$signed\((right\[32 \* .*?\])\)", r"\1")],
    ids=["a lost term", "unsigned weights"],
)
def test_a_fault_inside_a_wide_lane_is_a_mismatch(workspace, compiler, tmp_path, sound, faulty):
    calyx = editing_compiler(tmp_path, compiler, sound, faulty)
    result = check(request(lanes=WIDE_LANES, calyx=calyx), workspace, deep_convolution()).result
    assert result.verdict == "mismatch"


def test_icarus_agrees_with_verilator_on_wide_lanes(workspace):
    net = Layers(GraphBuilder())
    model = Model("dense", net.builder.finish(net.dense("y", net.builder.input("x", (1, 70)), 3)))
    results = [
        check(request(lanes=WIDE_LANES, target=target), workspace, model).result
        for target in ("verilator", "icarus")
    ]
    assert {(result.verdict, result.cycles) for result in results} == {("pass", results[0].cycles)}


def test_only_a_large_model_gets_wide_lanes_and_only_to_simulate(workspace):
    def is_wide(asked, **options):
        return any(tile.is_wide for tile in make_plan(asked, workspace, **options).tiles.values())

    large, small = request("squeezenet"), request("lenet")
    assert is_wide(large)
    assert not is_wide(small)
    assert not is_wide(large, internal_memories=True)
    assert without_wide_lanes(large, workspace).lanes == 64
    assert without_wide_lanes(small, workspace) == small


@pytest.mark.parametrize("lanes", [4, pytest.param(WIDE_LANES, marks=pytest.mark.full)])
def test_a_product_of_activations_uses_the_lanes_in_a_whole_network(workspace, lanes):
    checked = check(request(lanes=lanes, whole=True), workspace, square(30))
    assert_exact(checked)
    assert checked.result.cycles < checked.result.macs * 0.6


def test_a_wrongly_packed_activation_is_a_mismatch(workspace, compiler, tmp_path):
    calyx = editing_compiler(tmp_path, compiler, r"(assign word0_in =\s+)", r"\1~")
    result = check(request(lanes=4, whole=True, calyx=calyx), workspace, square(5)).result
    assert result.verdict == "mismatch"


def test_a_transposed_convolution_is_cut_into_tiles(workspace):
    builder = GraphBuilder()
    image, weight = builder.input("x", (1, 4, 6, 6)), builder.parameter("w", (4, 3, 4, 4))
    y = builder.emit("nn.conv2d_transpose", image, weight, strides=(2, 2), padding=(1, 1, 1, 1))
    small = Capacity("verilator", tile_steps=1000)
    model = Model("transposed", builder.finish(y))
    plan = make_plan(request(lanes=3), workspace, model=model, capacity=small)
    assert_exact(check_plan(plan, workspace))
    assert sum(layer.macs for layer in plan.layers) > 3 * 3 * small.tile_steps
    assert max(tile.estimated_cycles for tile in plan.tiles.values()) < 1.2 * small.tile_steps
