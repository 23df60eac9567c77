"""Seeded property tests: random shapes and attributes, through Calyx and Verilator, against TVM.

FARM_TEST_SEED draws other cases.
"""

import os

import pytest

from farm.graph import OPS
from farm.graph.ops import LATER_OPS
from farm.plan import Request, make_plan
from farm.targets import Capacity
from tests.checks import check, check_plan
from tests.lowering.cases import RECIPES, Cases

SEED = int(os.environ.get("FARM_TEST_SEED", "0"))
INTEGER_OPS = [op for op in RECIPES if OPS[op].integers]
# Verilator's time grows faster than a program does, so the ops are shared between two.
FIRST = [op for op in RECIPES if op not in LATER_OPS]
LATER = [op for op in RECIPES if op in LATER_OPS]


def request(**options):
    return Request(model="cases", runtime="native", **options)


def assert_exact(checked, allowed=("pass",)):
    wrong = [
        (layer.name, layer.verdict, layer.message)
        for layer in checked.result.layers
        if layer.verdict not in allowed or layer.mismatches
    ]
    assert not wrong
    assert checked.outputs().keys() == checked.plan.outputs.keys()


def one_of_each(ops, seed, dtype="float32"):
    cases = Cases(seed, dtype)
    for op in ops:
        cases.add(op)
    return cases


def test_every_op_has_random_cases():
    # tests/quantized/test_rounding.py draws those that make or read codes.
    assert set(RECIPES) == {name for name, op in OPS.items() if not op.codes} - {"interpolate"}


def test_products_of_any_shape_are_exact_on_lanes_that_do_not_divide_them(workspace):
    cases = Cases(SEED).add("nn.conv2d", 16).add("linear", 4).add("matmul", 8)
    checked = check(request(lanes=3), workspace, cases.model())
    # With a long stride, every window of a drawn convolution can lie in the padding.
    assert_exact(checked, allowed=("pass", "vacuous"))
    assert len(checked.plan.programs) <= 4


def test_tiles_cover_a_layer_exactly_once(workspace):
    cases = Cases(SEED + 1).add("nn.conv2d", 4).add("matmul", 2).add("nn.max_pool2d", 2)
    small = Capacity("verilator", tile_steps=120, tile_bytes=600)
    plan = make_plan(request(lanes=3), workspace, model=cases.model(), capacity=small)
    checked = check_plan(plan, workspace)
    assert_exact(checked)
    assert len(plan.tiles) > 3 * len(plan.layers)
    sizes = [values.size for values in checked.outputs().values()]
    assert [layer.compared for layer in checked.result.layers] == sizes


def test_windows_of_any_shape_are_exact(workspace):
    cases = Cases(SEED).add("nn.max_pool2d", 8).add("nn.avg_pool2d", 8).add("mean", 4)
    assert_exact(check(request(), workspace, cases.model()))


def test_the_sequential_schedule_is_exact_with_each_kind_of_step(workspace):
    ops = ["nn.conv2d", "matmul", "nn.avg_pool2d", "nn.softmax", "sqrt", "concat"]
    assert_exact(
        check(request(schedule="sequential", whole=True), workspace, one_of_each(ops, SEED).model())
    )


@pytest.mark.parametrize(
    "schedule", ["pipelined", pytest.param("sequential", marks=pytest.mark.full)]
)
@pytest.mark.parametrize("ops", [FIRST, LATER], ids=["first", "later"])
def test_every_op_is_exact_and_close_to_float(workspace, schedule, ops):
    model = one_of_each(ops, SEED).model()
    options = request(schedule=schedule, lanes=2, whole=True, tolerance=0.002)
    assert_exact(check(options, workspace, model))


@pytest.mark.parametrize(
    "ops", [FIRST, pytest.param(LATER, marks=pytest.mark.full)], ids=["first", "later"]
)
def test_every_op_is_exact_at_the_ends_of_an_odd_format(workspace, ops):
    model = one_of_each(ops, SEED + 2).model(extreme="q6.7")
    checked = check(request(format="q6.7", lanes=3, whole=True), workspace, model)
    assert_exact(checked, allowed=("pass", "imprecise"))
    assert sum(layer.saturations for layer in checked.result.layers) > 10


@pytest.mark.parametrize("dtype", ["int32", pytest.param("uint8", marks=pytest.mark.full)])
def test_integers_wrap_as_in_tvm(workspace, dtype):
    model = one_of_each(INTEGER_OPS, SEED + 3, dtype).model(extreme=dtype)
    assert_exact(check(request(lanes=2, whole=True), workspace, model))


@pytest.mark.full
@pytest.mark.parametrize(
    ("schedule", "number", "ops"),
    [
        ("pipelined", "q16.16", FIRST),
        ("pipelined", "q1.31", FIRST),
        ("pipelined", "q1.31", LATER),
        ("pipelined", "uint32", INTEGER_OPS),
        ("sequential", "int16", INTEGER_OPS),
    ],
)
def test_every_op_is_exact_at_the_ends_of_wide_types(workspace, schedule, number, ops):
    fixed = number.startswith("q")
    cases = one_of_each(ops, SEED + 4, "float32" if fixed else number)
    options = request(format=number if fixed else None, schedule=schedule, lanes=2, whole=True)
    assert_exact(check(options, workspace, cases.model(extreme=number)), ("pass", "imprecise"))
