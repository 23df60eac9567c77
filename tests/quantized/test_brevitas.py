"""Brevitas's exports, and QONNX's ops against values worked out by hand."""

from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node, make_opsetid

from farm.models import load_model
from farm.plan import Request, make_plan
from farm.reference.onnx_runtime import run_onnx
from tests.checks import check
from tests.models.helpers import evaluate, onnx_model, refusal, saved
from tests.quantized.helpers import compute

SAMPLES = Path(__file__).with_name("brevitas_samples")
DOMAIN = "qonnx.custom_op.general"
X = np.float32([-9, -1.25, -0.25, 0, 0.25, 0.75, 1.4, 9])
full = pytest.mark.full


@pytest.mark.parametrize(
    ("name", "last_factors"),
    [
        ("w2a2-qcdq", ("uint2", "int2")),
        pytest.param("w3a1-qonnx", ("uint1", "int3"), marks=full),
        pytest.param("w16-qonnx", ("uint16", "int16"), marks=full),
        pytest.param("shifted-qcdq", ("uint6", "int8"), marks=full),
        pytest.param("trunc-qonnx", ("uint4", "int8"), marks=full),
    ],
)
def test_products_have_the_widths_that_the_network_was_trained_with(workspace, name, last_factors):
    computed = compute(SAMPLES / f"{name}.onnx", workspace)
    assert computed.factors[-1] == last_factors
    assert computed.error < 1e-4


@full
def test_a_binary_network_passes_with_memories_of_one_bit(workspace):
    checked = check(Request(model=str(SAMPLES / "binary-qonnx.onnx"), runtime="native"), workspace)
    assert checked.result.verdict == "pass", checked.result.message
    assert checked.result.layers[-1].factors == ("uint1", "int2")
    assert min(m.width for p in checked.plan.programs.values() for m in p.memories) == 1


def test_multipliers_and_memories_are_as_narrow_as_the_codes(workspace):
    request = Request(model=str(SAMPLES / "w3a1-qonnx.onnx"), lanes=5, layer="/5/Conv_output_0")
    (program,) = make_plan(request, workspace).programs.values()
    # One unsigned bit is two with a sign.
    assert workspace.artifacts.text(program.source).count("farm_multiply(2, 3, 5)") == 5
    assert {1, 5 * 3} <= {memory.width for memory in program.memories}


def one_node(op, *constants, **attributes):
    weights = {f"c{n}": np.float32(value) for n, value in enumerate(constants)}
    node = make_node(op, ["x", *weights], ["y"], domain=DOMAIN, **attributes)
    proto = onnx_model([node], {"x": X.shape}, ["y"], weights)
    proto.opset_import.append(make_opsetid(DOMAIN, 1))
    return proto


@pytest.mark.parametrize(
    ("proto", "wanted"),
    [
        (one_node("Quant", 0.5, 0, 3), [-2, -1, 0, 0, 0, 1, 1.5, 1.5]),
        (one_node("Quant", 0.5, 0, 3, narrow=1), [-1.5, -1, 0, 0, 0, 1, 1.5, 1.5]),
        # The zero point is added first, so an odd one turns ties the other way.
        (one_node("Quant", 0.5, 1, 2, signed=0), [-0.5, -0.5, -0.5, 0, 0.5, 0.5, 1, 1]),
        (one_node("Quant", 1, 0, 4, rounding_mode="FLOOR"), [-8, -2, -1, 0, 0, 0, 1, 7]),
        (one_node("BipolarQuant", 3), [-3, -3, -3, 3, 3, 3, 3, 3]),
        (one_node("Trunc", 0.25, 0, 8, 6), [-2.25, -0.5, -0.25, 0, 0, 0, 0.25, 2.25]),
    ],
    ids=["signed", "narrow", "zero point", "floor", "bipolar", "truncation"],
)
def test_the_reader_and_its_witness_follow_the_definition(tmp_path, proto, wanted):
    assert evaluate(load_model(saved(proto, tmp_path)), x=X)[0].tolist() == wanted
    assert run_onnx(proto.SerializeToString(), {"x": X})["y"].tolist() == wanted


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (one_node("Quant", 1, 0, 2.5), "the bit width must be one integer from 1 to 32"),
        (one_node("Quant", 1, 0, 0), "the bit width must be one integer from 1 to 32"),
        (one_node("Quant", 1, 0, 4, rounding_mode="CEIL"), "not ROUND, HALF_EVEN or FLOOR"),
        (one_node("MultiThreshold", 1), "MultiThreshold"),
    ],
)
def test_what_is_not_supported_is_named(tmp_path, proto, message):
    assert message in refusal(saved(proto, tmp_path))
