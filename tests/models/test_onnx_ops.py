"""What ONNX's node tests leave out, mostly against the file's own runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from farm.models import load_model
from farm.plan import Request
from farm.reference.onnx_runtime import run_onnx
from tests.checks import check
from tests.models.helpers import evaluate, noise, onnx_model, refusal, relay, saved

IMAGE, STEPS = noise(2, 4, 6, 5), noise(20, 2, 3)


def assert_read_as_it_runs(folder, nodes, x, weights, opset=19):
    outputs = list(nodes[-1].output)
    model = load_model(saved(onnx_model(nodes, {"x": x.shape}, outputs, weights, opset), folder))
    expected = run_onnx(model.original.content, model.values | {"x": x})
    for name, result in zip(outputs, evaluate(model, x=x), strict=True):
        assert result.shape == expected[name].shape
        np.testing.assert_allclose(result, expected[name], atol=1e-4)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "corners", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
def test_a_resize_to_any_size(tmp_path, mode, corners):
    node = make_node(
        "Resize",
        ["x", "", "", "sizes"],
        ["y"],
        mode=mode,
        nearest_mode="floor",
        coordinate_transformation_mode=corners,
    )
    for sizes in [(12, 10), (20, 3), (1, 11), (14, 35)]:
        assert_read_as_it_runs(tmp_path, [node], IMAGE, {"sizes": [2, 4, *sizes]})


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_the_ops_that_came_before_resize(tmp_path, mode):
    scales = np.float32([1, 1, 2, 1.5])
    for opset, node in [
        (7, make_node("Upsample", ["x"], ["y"], mode=mode, scales=scales.tolist())),
        (9, make_node("Upsample", ["x", "up"], ["y"], mode=mode)),
        (10, make_node("Resize", ["x", "up"], ["y"], mode=mode)),
        (10, make_node("Resize", ["x", "down"], ["y"], mode=mode)),
    ]:
        assert_read_as_it_runs(tmp_path, [node], IMAGE, {"up": scales, "down": 1 / scales}, opset)


@pytest.mark.parametrize(
    "attributes",
    [
        {"strides": [2, 3], "pads": [1, 0, 2, 1], "output_padding": [1, 2], "group": 2},
        {"strides": [4, 1], "dilations": [2, 3], "pads": [0, 2, 0, 0]},
        {"strides": [2, 2], "auto_pad": "SAME_LOWER"},
        {"strides": [2, 2], "auto_pad": "SAME_UPPER"},
        {"strides": [2, 2], "output_shape": [10, 9]},
    ],
)
def test_a_transposed_convolution(tmp_path, attributes):
    node = make_node("ConvTranspose", ["x", "w"], ["y"], **attributes)
    assert_read_as_it_runs(tmp_path, [node], IMAGE, {"w": noise(4, 3, 3, 2)})


@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("LSTM", 4, {"direction": "bidirectional"}),
        ("LSTM", 4, {"direction": "reverse", "clip": 0.7}),
        ("GRU", 3, {"direction": "bidirectional", "linear_before_reset": 1}),
        ("GRU", 3, {"clip": 0.7}),
        ("RNN", 1, {"direction": "bidirectional", "activations": ["Sigmoid", "Tanh"]}),
    ],
)
def test_a_recurrent_layer(tmp_path, op, gates, attributes):
    ways = 1 + (attributes.get("direction") == "bidirectional")
    shapes = {"w": (gates * 5, 3), "r": (gates * 5, 5), "b": (gates * 10,), "h": (2, 5)}
    weights = {name: noise(ways, *shape) / 2 for name, shape in shapes.items()}
    outputs = ["y", "last", "memory"][: 2 + (op == "LSTM")]
    node = make_node(op, ["x", "w", "r", "b", "", "h"], outputs, hidden_size=5, **attributes)
    assert_read_as_it_runs(tmp_path, [node], STEPS, weights)


def test_sequences_of_other_lengths_are_refused(tmp_path):
    node = make_node("RNN", ["x", "w", "r", "", "lengths"], ["y"], hidden_size=5)
    weights = {"w": noise(1, 5, 3), "r": noise(1, 5, 5), "lengths": np.int32([20, 7])}
    proto = onnx_model([node], {"x": STEPS.shape}, ["y"], weights)
    assert "must have the full length" in refusal(saved(proto, tmp_path))


def test_conditions_combine(tmp_path):
    nodes = [
        make_node("Greater", ["x", "zero"], ["positive"]),
        make_node("IsNaN", ["x"], ["nan"]),
        make_node("Xor", ["positive", "flags"], ["either"]),
        make_node("Or", ["either", "nan"], ["chosen"]),
        make_node("Where", ["chosen", "x", "zero"], ["y"]),
    ]
    assert_read_as_it_runs(tmp_path, nodes, IMAGE, {"zero": np.float32(0), "flags": noise(5) > 0})


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_floats_are_read_as_float32(tmp_path, half):
    weights, code = noise(3, 4).astype(half), onnx.helper.np_dtype_to_tensor_dtype(np.dtype(half))
    nodes = [
        make_node("MatMul", ["x", "w"], ["h"]),
        make_node("Cast", ["h"], ["wide"], to=onnx.TensorProto.FLOAT),
        make_node("Cast", ["wide"], ["y"], to=code),
    ]
    proto = onnx_model(nodes, {"x": [2, 3]}, ["y"], {"w": weights})
    proto.graph.input[0].type.tensor_type.elem_type = code
    model, x = load_model(saved(proto, tmp_path)), noise(2, 3)
    assert "16-bit floats" in model.notices[0]
    for result in (
        *evaluate(model, x=x),
        run_onnx(model.original.content, model.values | {"x": x})["y"],
    ):
        np.testing.assert_allclose(result, x @ weights.astype(np.float32), atol=1e-5)
    name = np.dtype(half).name
    text = f'fn (%x: Tensor[(3), {name}]) {{ cast(%x * %x, dtype="{name}") + 1f16 }}'
    assert evaluate(relay(text), x=x[0])[0] == pytest.approx(x[0] ** 2 + 1)


SLOPES = noise(4)


@pytest.mark.parametrize(
    ("opset", "node", "expected"),
    [
        (1, make_node("Relu", ["x"], ["y"]), IMAGE.clip(0)),
        (4, make_node("Reshape", ["x"], ["y"], shape=[8, -1]), IMAGE.reshape(8, -1)),
        (
            6,
            make_node("Add", ["x", "w"], ["y"], broadcast=1, axis=1),
            IMAGE + SLOPES[:, None, None],
        ),
        (6, make_node("Dropout", ["x"], ["y"], is_test=1), IMAGE),
        (
            6,
            make_node("PRelu", ["x", "w"], ["y"]),
            IMAGE.clip(0) + IMAGE.clip(None, 0) * SLOPES[:, None, None],
        ),
    ],
)
def test_opsets_before_7_keep_their_meaning(tmp_path, opset, node, expected):
    proto = onnx_model([node], {"x": IMAGE.shape}, ["y"], {"w": SLOPES}, opset)
    (result,) = evaluate(load_model(saved(proto, tmp_path)), x=IMAGE)
    np.testing.assert_allclose(result, expected, atol=1e-6)


def test_a_refusal_names_the_command_that_checks_the_part_before_it(tmp_path, workspace):
    nodes = [
        make_node("Relu", ["x"], ["a"]),
        make_node("Neg", ["a"], ["b"]),
        make_node("Tan", ["b"], ["c"]),
        make_node("Add", ["c", "a"], ["y"]),
    ]
    path = saved(onnx_model(nodes, {"x": [8]}, ["y"]), tmp_path)
    request = Request(model=path, supported_part=True)
    assert refusal(path).endswith(f"to check the part before them, run: {request.command()}")
    checked = check(Request(model=path, supported_part=True, runtime="native"), workspace)
    assert (checked.result.verdict, list(checked.outputs())) == ("pass", ["b"])
    assert checked.result.notices == ("only the part up to 'b' is checked; the rest has 'op Tan'",)

    (tmp_path / "m.relay").write_text("fn (%x: Tensor[(8), float32]) { abs(tan(exp(%x))) }")
    assert "--supported-part" in refusal(tmp_path / "m.relay")
    part = load_model(str(tmp_path / "m.relay"), part=True).graph
    assert [node.op for node in part.nodes] == ["exp"]
    nothing = onnx_model([make_node("Tan", ["x"], ["y"])], {"x": [8]}, ["y"])
    assert "--supported-part" not in refusal(saved(nothing, tmp_path))
