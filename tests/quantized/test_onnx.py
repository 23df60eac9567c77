"""Exports of onnxruntime's quantizer, in each of its modes."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.helper import make_node

from farm.errors import ReferenceRunError
from farm.models import load_model
from farm.plan import Request, make_plan
from farm.reference.computation import compute_reference
from farm.reference.onnx_runtime import run_onnx
from tests.checks import check
from tests.models.helpers import noise, onnx_model, refusal, saved
from tests.quantized.helpers import attention, cnn, compute, dense, export

full = pytest.mark.full
UNFOLDED = {"AddQDQPairToWeight": True, "DedicatedQDQPair": True, "QuantizeBias": False}


@pytest.mark.parametrize(
    ("mode", "factors"),
    [
        ({"codes": "UInt8", "per_channel": True}, ("uint8", "int8")),
        pytest.param(
            {"form": "QOperator", "codes": "UInt8", "weights": "UInt8"},
            ("uint8", "int9"),
            marks=full,
        ),
        pytest.param({"codes": "Int16", "weights": "Int16"}, ("int16", "int16"), marks=full),
        pytest.param({"weights": "Int4", **UNFOLDED}, ("int8", "int4"), marks=full),
        pytest.param({"codes": "UInt16", "UseQDQContribOps": True}, ("uint16", "int8"), marks=full),
    ],
    ids=["QDQ", "QOperator", "16 bits", "4-bit float weights", "onnxruntime's domain"],
)
def test_every_product_is_of_the_files_own_codes(workspace, tmp_path, mode, factors):
    computed = compute(export(cnn, tmp_path, **mode), workspace)
    assert computed.factors == [factors] * 3
    assert computed.error < 1e-4


@full
@pytest.mark.parametrize(
    "mode",
    [{"form": "QOperator"}, {"form": "dynamic", "MatMulConstBOnly": False}],
    ids=["QOperator", "dynamic"],
)
def test_attention_multiplies_the_codes_of_two_activations(workspace, tmp_path, mode):
    computed = compute(export(attention, tmp_path, **mode), workspace)
    assert len(computed.factors) == 4
    assert {dtype for pair in computed.factors for dtype in pair} <= {"int8", "uint8", "int9"}
    assert computed.error < 1e-3


@pytest.mark.parametrize("form", ["QDQ", pytest.param("dynamic", marks=full)])
def test_hardware_gives_onnxruntimes_outputs(workspace, tmp_path, form):
    path, x = export(dense, tmp_path, form, per_channel=True), noise(4, 32)
    np.save(tmp_path / "x.npy", x)
    checked = check(Request(model=path, input=str(tmp_path / "x.npy"), runtime="native"), workspace)
    result = checked.result
    assert result.verdict == "pass", result.message
    wanted = run_onnx(onnx.load(path).SerializeToString(), {"x": x})["y"]
    np.testing.assert_allclose(checked.outputs()["y"], wanted, atol=np.ptp(wanted) / 200)
    assert list(map(str, result.agreements)) == [
        "the top class of y agrees with onnxruntime on 4 of 4 samples"
    ]


def halving(folder):
    """Codes with a scale of 1 are rounded to a scale of 2, so that every odd one is a tie."""
    nodes = [
        make_node("QuantizeLinear", ["x", "one", "zero"], ["fine"]),
        make_node("DequantizeLinear", ["fine", "one", "zero"], ["real"]),
        make_node("QuantizeLinear", ["real", "two", "three"], ["coarse"]),
        make_node("DequantizeLinear", ["coarse", "two", "three"], ["y"]),
    ]
    weights = {"one": np.float32(1), "two": np.float32(2), "zero": np.int8(0), "three": np.int8(3)}
    np.save(folder / "x.npy", np.arange(-20, 20, dtype=np.float32))
    return saved(onnx_model(nodes, {"x": [40]}, ["y"], weights), folder), str(folder / "x.npy")


def witnessed_by(edit, workspace, folder):
    """Checks a model against a runtime that is given an edited file."""
    path, data = halving(folder)
    model = load_model(path, data)
    theirs = onnx.ModelProto.FromString(model.original.content)
    edit(theirs)
    model = replace(model, original=replace(model.original, content=theirs.SerializeToString()))
    plan = make_plan(Request(model=path, runtime="native"), workspace, model=model)
    return compute_reference(plan.reference, workspace.artifacts)


def replace_operand(proto, output, position, value):
    (node,) = (node for node in proto.graph.node if output in node.output)
    node.input[position] = "replaced"
    proto.graph.initializer.append(numpy_helper.from_array(value, "replaced"))


@pytest.mark.parametrize("nudge", [1 - 1e-6, 1 + 1e-6])
def test_a_tie_that_the_runtime_rounds_the_other_way_is_no_failure(workspace, tmp_path, nudge):
    def edit(proto):
        replace_operand(proto, "coarse", 1, np.float32(2 * nudge))
        feeds = load_model(*halving(tmp_path)).values
        codes = run_onnx(proto.SerializeToString(), feeds)["coarse"]
        assert np.count_nonzero(codes != np.rint(feeds["x"] / 2) + 3) == 10

    assert witnessed_by(edit, workspace, tmp_path).tensors["y"].error == 0


@pytest.mark.parametrize(
    ("tensor", "position", "value", "message"),
    [
        ("coarse", 2, np.int8(4), "at 'coarse' by 1.5 steps of its scale"),
        ("coarse", 1, np.float32(2.2), "at 'coarse' by .* steps of its scale"),
        ("y", 2, np.int8(2), "at 'y' by a relative error"),
    ],
    ids=["zero point", "scale", "zero point of a dequantization"],
)
def test_a_misread_constant_is_named(workspace, tmp_path, tensor, position, value, message):
    with pytest.raises(ReferenceRunError, match=f"TVM and onnxruntime disagree {message}"):
        witnessed_by(lambda p: replace_operand(p, tensor, position, value), workspace, tmp_path)


def test_codes_that_are_floats_are_refused(tmp_path):
    node = make_node("QuantizeLinear", ["x", "s"], ["y"], output_dtype=onnx.TensorProto.FLOAT8E5M2)
    proto = onnx_model([node], {"x": [4]}, ["y"], {"s": np.float32(1)}, opset=21)
    assert "not integers of 2 to 16 bits" in refusal(saved(proto, tmp_path))
