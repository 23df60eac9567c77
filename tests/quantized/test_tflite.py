"""TFLite files, against LiteRT. FARM_TEST_SEED damages them in other ways."""

import os
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest

from farm.errors import InputError, ReferenceRunError
from farm.models import load_model, to_onnx
from farm.plan import Request, make_plan
from farm.reference.computation import compute_reference
from tests.checks import check
from tests.models.helpers import refusal, saved
from tests.quantized.helpers import compute
from tests.support import outside_data

SEED = int(os.environ.get("FARM_TEST_SEED", "0"))
SAMPLES = Path(__file__).with_name("tflite_samples")
CNN = SAMPLES / "cnn-int8.tflite"
full = pytest.mark.full


@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("cnn-int8", ("int8", "int8")),
        ("cnn-float", ("q16.16", "q16.16")),
        pytest.param("cnn-uint8", ("int8", "int8"), marks=full),
        pytest.param("cnn-int16", ("int16", "int8"), marks=full),
        *(
            pytest.param(f"{name}-int8", ("int8", "int8"), marks=full)
            for name in ("mobile", "seq", "unet", "lstm")
        ),
        *(
            pytest.param(name, ("q16.16", "q16.16"), marks=full)
            for name in ("cnn-fp16", "mobile-float", "unet-float")
        ),
    ],
)
def test_a_converted_network_agrees_with_litert_at_every_op(workspace, name, factors):
    computed = compute(SAMPLES / f"{name}.tflite", workspace)
    assert computed.factors[-1] == factors
    assert computed.error < 1e-3


def test_a_zero_point_that_is_off_by_one_is_named(workspace):
    model = load_model(str(CNN))
    rounding = next(node for node in model.graph.nodes if node.op == "quantize")
    zero_point = rounding.inputs[2]
    misread = replace(model, values=model.values | {zero_point: model.values[zero_point] + 1})
    plan = make_plan(Request(model=str(CNN)), workspace, model=misread)
    with pytest.raises(ReferenceRunError, match=f"LiteRT disagree at '{rounding.output}' by 1"):
        compute_reference(plan.reference, workspace.artifacts)


def test_weights_that_the_user_gives_reach_litert_too(workspace, tmp_path):
    model = load_model(str(CNN))
    name = next(name for name, array in model.values.items() if array.shape == (4, 3, 3, 3))
    np.savez(tmp_path / "weights.npz", **{name: -model.values[name]})
    given = compute(CNN, workspace, weights=str(tmp_path / "weights.npz"))
    assert given.reference.scores != compute(CNN, workspace).reference.scores


def test_an_export_to_onnx_has_the_usual_ops_and_reads_back(tmp_path):
    proto = to_onnx(load_model(str(CNN)))
    assert "Round" not in {node.op_type for node in proto.graph.node}
    assert "quantize" in {node.op for node in load_model(saved(proto, tmp_path)).graph.nodes}


def test_dynamic_range_quantization_is_refused_with_a_remedy():
    assert "convert with a representative dataset" in refusal(SAMPLES / "dense-dynamic.tflite")


@pytest.mark.parametrize("count", [4, pytest.param(12, marks=full)])
def test_a_damaged_file_is_refused_or_planned(workspace, tmp_path, count):
    random, whole, path = Random(SEED + count), CNN.read_bytes(), tmp_path / "damaged.tflite"
    for _ in range(count // 4):
        path.write_bytes(whole[: random.randrange(1, len(whole) - 64)])
        assert refusal(path).endswith("convert the model again")
    for _ in range(count):
        content = bytearray(whole)
        for _ in range(random.choice([1, 3, 10])):
            content[random.randrange(len(content))] = random.choice([0, 1, 2, 127, 128, 255])
        path.write_bytes(content)
        try:
            assert make_plan(Request(model=str(path)), workspace).tiles
        except InputError as error:
            assert str(path) in str(error)  # noqa: PT017 (some damage changes only a weight)


@full
@pytest.mark.parametrize(
    "name", ["ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8"]
)
def test_mlperf_tiny_passes_unedited(workspace, name):
    request = Request(model=str(outside_data(f"mlperf-tiny/{name}.tflite")), runtime="native")
    result = check(request, workspace).result
    assert result.verdict == "pass", result.message
    assert {layer.factors for layer in result.layers if layer.macs} == {("int8", "int8")}
